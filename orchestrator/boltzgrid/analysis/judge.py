"""Measures how well each grid dispatches, a stretch at a time and in constant memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzgrid.analysis.reference import TOLERANCE, Reference, Targets
from boltzgrid.world.layout import Layout
from boltzgrid.world.stretch import Stretch
from boltzgrid_node.control.arrays import Flags, Floats, Ints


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


class Span:
    """Per grid: metrics over the ticks since `restart`."""

    def __init__(self, grids: int) -> None:
        self.start = np.zeros(grids, np.int64)
        self.settled_from = np.zeros(grids, np.int64)
        self.peak_imbalance, self.summed_imbalance, self.extra_cost, self.dip_hz, self.rise_hz = np.zeros(
            (5, grids)
        )

    def restart(self, grid: int, tick: int) -> None:
        self.start[grid] = self.settled_from[grid] = tick
        for metric in (
            self.peak_imbalance,
            self.summed_imbalance,
            self.extra_cost,
            self.dip_hz,
            self.rise_hz,
        ):
            metric[grid] = 0.0

    def add(self, ticks: Ints, scores: Scores, error_hz: Floats | None) -> None:
        self.settled_from = np.maximum(self.settled_from, _after_last(ticks, ~scores.settled))
        self.peak_imbalance = np.maximum(self.peak_imbalance, scores.imbalance.max(axis=0))
        self.summed_imbalance += scores.imbalance.sum(axis=0)
        self.extra_cost += scores.extra_cost.sum(axis=0)
        if error_hz is not None:
            self.dip_hz = np.maximum(self.dip_hz, -error_hz.min(axis=0))
            self.rise_hz = np.maximum(self.rise_hz, error_hz.max(axis=0))


class Judge:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.reference = Reference(layout)
        grids = len(layout.scenarios)
        self._has_plant = layout.scenarios[0].plant is not None
        self._capacity = np.array([scenario.capacity for scenario in layout.scenarios])
        self._renewable = np.array(
            [g.available_profile is not None for s in layout.scenarios for g in s.generators]
        )
        self.whole_run, self.since_first_event, self.since_last_event = Span(grids), Span(grids), Span(grids)
        #: Per grid: the finished spans between events, and the events that opened the present one.
        self._earlier_events: list[list[dict[str, Any]]] = [[] for _ in range(grids)]
        self._opened_by: list[list[str]] = [[] for _ in range(grids)]
        self.last_change = np.zeros(grids, np.int64)
        #: Whether the first event came after the start, but before the grid had settled.
        self.disturbed_early = np.zeros(grids, bool)
        #: The tick from which the DGs have been as near to their targets as can be, also in an overload.
        self.arrived_from = np.zeros(grids, np.int64)
        self.settled_ticks = np.zeros(grids, np.int64)
        self.limit_violation = np.zeros(grids)
        #: Sums over ticks.
        self.sums = {
            key: np.zeros(grids)
            for key in ("demand", "generation", "unserved", "curtailed", "cost", "optimal_cost")
        }

    def absorb(self, stretch: Stretch) -> Scores:
        for grid, events in stretch.changes.items():
            self.last_change[grid] = stretch.start
            if events or self._opened_by[grid]:  # A profile's step ends an event's span too.
                self._open_span(grid, stretch.start, events)
        self.stretch, self.scores = stretch, self._score(stretch)
        for span in (self.whole_run, self.since_first_event, self.since_last_event):
            span.add(stretch.ticks, self.scores, stretch.error_hz if self._has_plant else None)
        return self.scores

    def events(self, grid: int) -> list[dict[str, Any]]:
        """Metrics from each event to the next."""
        present = [self._span_metrics(grid, self.stretch.stop)] if self._opened_by[grid] else []
        return self._earlier_events[grid] + present

    def _open_span(self, grid: int, tick: int, events: list[str]) -> None:
        if self._opened_by[grid]:
            self._earlier_events[grid].append(self._span_metrics(grid, tick))
        elif not self._earlier_events[grid]:
            self.since_first_event.restart(grid, tick)
            self.disturbed_early[grid] = 0 < tick == self.whole_run.settled_from[grid]
        self._opened_by[grid] = events
        self.since_last_event.restart(grid, tick)

    def _span_metrics(self, grid: int, stop: int) -> dict[str, Any]:
        span, tick_s = self.since_last_event, self.layout.tick_s
        start, settled_from = int(span.start[grid]), int(span.settled_from[grid])
        stayed = 10 * (stop - settled_from) >= stop - start
        return {
            "at_s": round(start * tick_s, 9),
            "what": "; ".join(self._opened_by[grid]),
            "settling_s": round((settled_from - start) * tick_s, 9) if stayed else None,
            "peak_imbalance": span.peak_imbalance[grid].item(),
            "imbalance_integral": span.summed_imbalance[grid].item() * tick_s,
            "frequency_dip_hz": span.dip_hz[grid].item() if self._has_plant else None,
            "extra_cost": span.extra_cost[grid].item() * tick_s * self.layout.scenarios[grid].speed / 3600,
        }

    def _score(self, stretch: Stretch) -> Scores:
        per_grid, now, setpoint = self.layout.per_grid, stretch.conditions, stretch.setpoint
        targets = self.reference.targets(stretch)
        demand, generation = per_grid(now.load), per_grid(setpoint)
        tolerance = TOLERANCE * np.maximum(np.abs(demand), 0.1 * self._capacity)
        surplus = generation - demand
        distance = np.maximum(np.maximum(targets.low - setpoint, setpoint - targets.high), 0.0)
        near = per_grid(distance) <= tolerance
        settled = near & (np.abs(surplus) <= tolerance)
        arrived = near & (np.abs(generation - per_grid(targets.equilibrium)) <= tolerance)

        cost = per_grid(now.fleet.cost(setpoint) * ~now.tripped)
        optimal_cost = np.broadcast_to(per_grid(now.fleet.cost(targets.optimum) * ~now.tripped), cost.shape)
        extra_cost = cost - optimal_cost + per_grid(targets.price * (setpoint - targets.optimum))

        self.arrived_from = np.maximum(self.arrived_from, _after_last(stretch.ticks, ~arrived))
        self.settled_ticks += settled.sum(axis=0)
        beyond = np.maximum(setpoint.max(axis=0) - now.fleet.p_max, now.fleet.p_min - setpoint.min(axis=0))
        self.limit_violation = np.maximum(
            self.limit_violation, np.maximum.reduceat(beyond, self.layout.first_dg[:-1])
        )
        self.sums["demand"] += len(setpoint) * demand
        self.sums["generation"] += generation.sum(axis=0)
        self.sums["unserved"] += np.maximum(-surplus, 0.0).sum(axis=0)
        self.sums["curtailed"] += per_grid(
            self._renewable * (len(setpoint) * now.fleet.p_max - setpoint.sum(axis=0))
        )
        self.sums["cost"] += cost.sum(axis=0)
        self.sums["optimal_cost"] += optimal_cost.sum(axis=0)

        imbalance = np.abs(surplus) / np.maximum(np.abs(demand), TOLERANCE * self._capacity)
        return Scores(targets, distance, generation, imbalance, settled, cost, optimal_cost, extra_cost)


def _after_last(ticks: Ints, happened: Flags) -> Ints:
    """For each column, the tick after the last one at which it `happened`; 0 if it never did."""
    after: Ints = (happened * (ticks[:, None] + 1)).max(axis=0)
    return after
