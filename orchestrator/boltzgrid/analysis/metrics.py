"""Measures how well each grid dispatches, a stretch at a time and in constant memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzgrid.analysis.reference import TOLERANCE, Reference, Targets
from boltzgrid.world.layout import Layout
from boltzgrid.world.profiles import TickLengths
from boltzgrid.world.stretch import Stretch
from boltzgrid_node.control.arrays import Flags, Floats, Ints

#: A grid that only passes through its target stays there for fewer ticks than this.
PROOF_TICKS = 10
#: A set-point is still if it moves by less than this share of the tolerance in a tick.
_STILL = 1e-6


@dataclass
class Scores:
    """One stretch as judged. Arrays have a row per tick and, unless per DG, a column per grid."""

    targets: Targets
    #: Per DG: how far its set-point is from its target.
    distance: Floats
    generation: Floats
    #: |generation − demand| / demand.
    imbalance: Floats
    settled: Flags
    cost: Floats
    optimal_cost: Floats
    #: The cost above the optimum, with any imbalance valued at the optimal price.
    extra_cost: Floats
    #: The same against what each group of DGs that can talk could still reach.
    targets_in_groups: Targets
    settled_in_groups: Flags
    optimal_cost_in_groups: Floats
    extra_cost_in_groups: Floats


class Span:
    """Per grid: metrics over the ticks since `restart`."""

    def __init__(self, grids: int) -> None:
        self.start = np.zeros(grids, np.int64)
        self._metrics = np.zeros((6, grids))
        self.peak_imbalance, self.summed_imbalance, self.dip_hz, self.rise_hz = self._metrics[:4]
        self.extra_cost, self.extra_cost_in_groups = self._metrics[4:]

    def restart(self, grid: int, tick: int) -> None:
        self.start[grid], self._metrics[:, grid] = tick, 0.0

    def add(self, scores: Scores, hours: Floats, error_hz: Floats | None) -> None:
        np.maximum(self.peak_imbalance, scores.imbalance.max(axis=0), out=self.peak_imbalance)
        self.summed_imbalance += scores.imbalance.sum(axis=0)
        self.extra_cost += (hours * scores.extra_cost).sum(axis=0)
        self.extra_cost_in_groups += (hours * scores.extra_cost_in_groups).sum(axis=0)
        if error_hz is not None:
            np.maximum(self.dip_hz, -error_hz.min(axis=0), out=self.dip_hz)
            np.maximum(self.rise_hz, error_hz.max(axis=0), out=self.rise_hz)


class Metrics:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.reference = Reference(layout)
        grids = len(layout.scenarios)
        self._has_plant = layout.scenarios[0].plant is not None
        self._tick_lengths = TickLengths(layout.scenarios)
        self._capacity, self._typical_demand = np.array(
            [(scenario.capacity, abs(scenario.typical_demand)) for scenario in layout.scenarios]
        ).T
        self._renewable = np.array(
            [g.available_profile is not None for s in layout.scenarios for g in s.generators]
        )
        self.whole_run, self.since_first_event, self.since_last_event = Span(grids), Span(grids), Span(grids)
        #: Per grid: the finished spans between events, and the events that opened the present one.
        self._earlier_events: list[list[dict[str, Any]]] = [[] for _ in range(grids)]
        self._opened_by: list[list[str]] = [[] for _ in range(grids)]
        #: Whether the first event came after the start, but before the grid had settled.
        self.disturbed_early = np.zeros(grids, bool)
        #: The power within which a grid is on target.
        self.tolerance = 1e-9 * self._capacity
        #: Ticks. Those of the last change, and from which a grid has been settled, also in its groups.
        self.last_change, self.settled_from, self.settled_in_groups_from = np.zeros((3, grids), np.int64)
        #: From which it has been as near to its targets as can be, also in an overload or a partition.
        self.arrived_from = np.zeros(grids, np.int64)
        #: From which no set-point has moved, and at which it was nearest to its targets since the change.
        self.still_from, self.nearest_at = np.zeros((2, grids), np.int64)
        self._least_error = np.full(grids, np.inf)
        self._last_setpoint = np.zeros(layout.size)
        self._own_split: Flags | None = None
        self.settled_ticks = np.zeros(grids, np.int64)
        self.limit_violation = np.zeros(grids)
        #: Energies in unit·hours, and costs, over the hours that the ticks stand for.
        self.totals = {
            key: np.zeros(grids)
            for key in ("hours", "demand", "generation", "unserved", "curtailed", "cost", "optimal_cost")
        }

    def absorb(self, stretch: Stretch) -> Scores:
        for grid, events in stretch.changes.items():
            self.last_change[grid] = self.still_from[grid] = self.nearest_at[grid] = stretch.start
            self._least_error[grid] = np.inf
            if events or self._opened_by[grid]:  # A profile's step ends an event's span too.
                self._open_span(grid, stretch.start, events)
        self.stretch, self.scores, self._own_split = stretch, self._score(stretch), None
        hours = self._tick_lengths.hours(stretch.ticks)
        self._add_totals(hours)
        for span in (self.whole_run, self.since_first_event, self.since_last_event):
            span.add(self.scores, hours, stretch.error_hz if self._has_plant else None)
        return self.scores

    def converged(self, grid: int) -> bool:
        return has_lasted(self.settled_from[grid], self.last_change[grid], self.stretch.stop)

    def is_still(self, grid: int) -> bool:
        return has_lasted(self.still_from[grid], self.last_change[grid], self.stretch.stop)

    def converged_in_groups(self, grid: int) -> bool:
        if has_lasted(self.settled_in_groups_from[grid], self.last_change[grid], self.stretch.stop):
            return True
        if self.reference.groups[grid] > 1 or not self.is_still(grid):
            return False
        # A single group is not solved for its own output at each tick, but may rest with an imbalance.
        if self._own_split is None:
            last = self.stretch.setpoint[-1:]
            distance = self.reference.in_groups(last, np.arange(len(self.tolerance))).distance(last)
            self._own_split = self.layout.per_grid(distance[0]) <= self.tolerance
        return bool(self._own_split[grid])

    def events(self, grid: int) -> list[dict[str, Any]]:
        """Metrics from each event to the next."""
        present = [self._span_metrics(grid, self.stretch.stop)] if self._opened_by[grid] else []
        return self._earlier_events[grid] + present

    def _open_span(self, grid: int, tick: int, events: list[str]) -> None:
        if self._opened_by[grid]:
            self._earlier_events[grid].append(self._span_metrics(grid, tick))
        elif not self._earlier_events[grid]:
            self.since_first_event.restart(grid, tick)
            self.disturbed_early[grid] = 0 < tick == self.settled_from[grid]
        self._opened_by[grid] = events
        self.since_last_event.restart(grid, tick)

    def _span_metrics(self, grid: int, stop: int) -> dict[str, Any]:
        span, tick_s = self.since_last_event, self.layout.tick_s
        start = int(span.start[grid])

        def settling_s(since: int) -> float | None:
            return round(max(since - start, 0) * tick_s, 9) if has_lasted(since, start, stop) else None

        return {
            "at_s": round(start * tick_s, 9),
            "what": "; ".join(self._opened_by[grid]),
            "settling_s": settling_s(int(self.settled_from[grid])),
            "peak_imbalance": span.peak_imbalance[grid].item(),
            "imbalance_integral": span.summed_imbalance[grid].item() * tick_s,
            "frequency_dip_hz": span.dip_hz[grid].item() if self._has_plant else None,
            "extra_cost": span.extra_cost[grid].item(),
            "settling_in_groups_s": settling_s(int(self.settled_in_groups_from[grid])),
            "extra_cost_in_groups": span.extra_cost_in_groups[grid].item(),
        }

    def _score(self, stretch: Stretch) -> Scores:
        per_grid, now, setpoint = self.layout.per_grid, stretch.conditions, stretch.setpoint
        targets = self.reference.whole_grid(stretch)
        demand, generation = per_grid(now.load), per_grid(setpoint)
        if stretch.changes:
            self._set_tolerance(now.load, targets)
        surplus, distance = generation - demand, targets.distance(setpoint)
        off_target, balanced = per_grid(distance), np.abs(surplus) <= self.tolerance
        near = off_target <= self.tolerance
        settled = near & balanced
        arrived = near & (np.abs(generation - per_grid(targets.equilibrium)) <= self.tolerance)
        moved = self._follow_progress(stretch, off_target + np.abs(surplus), settled)

        def cost_of(power: Floats) -> Floats:
            return np.broadcast_to(per_grid(now.fleet.cost(power) * ~now.tripped), generation.shape)

        cost, optimal_cost = cost_of(setpoint), cost_of(targets.optimum)
        extra_cost = cost - optimal_cost + per_grid(targets.price * (setpoint - targets.optimum))
        in_groups, settled_in_groups = targets, arrived
        optimal_cost_in_groups, extra_cost_in_groups = optimal_cost, extra_cost
        if (split := self.reference.groups > 1).any():
            in_groups = self.reference.in_groups(setpoint, np.flatnonzero(split))
            best_split = per_grid(in_groups.distance(setpoint)) <= self.tolerance
            settled_in_groups = np.where(split, best_split, arrived)
            optimal_cost_in_groups = cost_of(in_groups.optimum)
            extra_cost_in_groups = np.where(split, cost - optimal_cost_in_groups, extra_cost)
            arrived = arrived | (split & best_split & (balanced | ~moved))

        for since, holds in (
            (self.settled_from, settled),
            (self.settled_in_groups_from, settled_in_groups),
            (self.arrived_from, arrived),
        ):
            np.maximum(since, _after_last(stretch.ticks, ~holds), out=since)
        self.settled_ticks += settled.sum(axis=0)
        beyond = np.maximum(setpoint.max(axis=0) - now.fleet.p_max, now.fleet.p_min - setpoint.min(axis=0))
        self.limit_violation = np.maximum(
            self.limit_violation, np.maximum.reduceat(beyond, self.layout.first_dg[:-1])
        )
        imbalance = np.abs(surplus) / np.maximum(np.abs(demand), TOLERANCE * self._capacity)
        return Scores(
            *(targets, distance, generation, imbalance, settled, cost, optimal_cost, extra_cost),
            *(in_groups, settled_in_groups, optimal_cost_in_groups, extra_cost_in_groups),
        )

    def _set_tolerance(self, load: Floats, targets: Targets) -> None:
        """It follows from the power that flows, so that an idle unit has no part in it."""
        per_grid = self.layout.per_grid
        gross = np.maximum(per_grid(np.abs(load)), per_grid(np.abs(targets.equilibrium[0])))
        power = np.maximum(np.abs(per_grid(load)), 0.1 * np.maximum(gross, self._typical_demand))
        # Where nothing flows at all, the last tolerance stands.
        self.tolerance = np.where(power > 1e-6 * self.tolerance, TOLERANCE * power, self.tolerance)

    def _follow_progress(self, stretch: Stretch, error: Floats, settled: Flags) -> Flags:
        """Keep what tells why a grid does not settle. Returns where a set-point moved, if not settled."""
        setpoint, before, self._last_setpoint = stretch.setpoint, self._last_setpoint, stretch.setpoint[-1]
        moved = np.zeros_like(settled)
        if not settled.all():
            steps = np.abs(np.diff(setpoint, axis=0, prepend=before[None]))
            moved = ~(self.layout.per_grid(steps) <= _STILL * self.tolerance)
        self.still_from = np.maximum(self.still_from, _after_last(stretch.ticks, moved | settled))
        least = error.min(axis=0)
        nearer = least < self._least_error
        self.nearest_at = np.where(nearer, stretch.ticks[error.argmin(axis=0)], self.nearest_at)
        self._least_error = np.where(nearer, least, self._least_error)
        return moved

    def _add_totals(self, hours: Floats) -> None:
        per_grid, now, scores = self.layout.per_grid, self.stretch.conditions, self.scores
        demand = per_grid(now.load)
        rates: dict[str, Floats | float] = {
            "hours": 1.0,
            "demand": demand,
            "generation": scores.generation,
            "unserved": np.maximum(demand - scores.generation, 0.0),
            "cost": scores.cost,
            "optimal_cost": scores.optimal_cost,
        }
        if self._renewable.any():
            rates["curtailed"] = per_grid(self._renewable * (now.fleet.p_max - self.stretch.setpoint))
        for key, rate in rates.items():
            self.totals[key] += (hours * rate).sum(axis=0)


def has_lasted(since: int, last_change: int, stop: int) -> bool:
    """Whether a state that began at the tick `since` has lasted long enough to count at the tick `stop`."""
    return bool(10 * (stop - since) >= min(max(stop - last_change, 10 * PROOF_TICKS), stop))


def _after_last(ticks: Ints, happened: Flags) -> Ints:
    """For each column, the tick after the last one at which it `happened`; 0 if it never did."""
    after: Ints = (happened * (ticks[:, None] + 1)).max(axis=0)
    return after
