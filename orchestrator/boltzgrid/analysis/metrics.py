"""Scores each grid's dispatch against its targets, a stretch at a time and in constant memory."""

from typing import NamedTuple

import numpy as np

from boltzgrid.analysis.reference import TOLERANCE, Reference
from boltzgrid.analysis.settling import Settling, has_lasted
from boltzgrid.analysis.solver import Targets
from boltzgrid.analysis.spans import Spans
from boltzgrid.analysis.tie_limits import TieLimits
from boltzgrid.world.layout import Layout
from boltzgrid.world.profiles import TickLengths
from boltzgrid.world.stretch import Stretch
from boltzgrid_node.control.arrays import Flags, Floats, Ints

#: A set-point is still if it moves by less than this share of the tolerance in a tick.
_STILL = 1e-6


class Scores(NamedTuple):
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
    optimal_cost_in_groups: Floats
    extra_cost_in_groups: Floats


class Metrics:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.reference = Reference(layout)
        grids = len(layout.scenarios)
        self.settling = Settling(grids)
        self.spans = Spans(layout, self.settling)
        self._tick_lengths = TickLengths(layout.scenarios)
        self._capacity, self._typical_demand = np.array(
            [(scenario.capacity, abs(scenario.typical_demand)) for scenario in layout.scenarios]
        ).T
        self._renewable = np.array(
            [g.available_profile is not None for s in layout.scenarios for g in s.generators]
        )
        #: The power within which a grid is on target.
        self.tolerance = 1e-9 * self._capacity
        self._last_setpoint = np.zeros(layout.size)
        self._own_split: Flags | None = None
        self.limit_violation = np.zeros(grids)
        self.ties = TieLimits(layout) if layout.ties.any() else None
        #: Energies in unit·hours, and costs, over the hours that the ticks stand for.
        self.totals = {
            key: np.zeros(grids)
            for key in ("hours", "demand", "generation", "unserved", "curtailed", "cost", "optimal_cost")
        }

    def absorb(self, stretch: Stretch) -> Scores:
        for grid, events in stretch.changes.items():
            self.spans.open(grid, stretch.start, events)
        self.stretch, self.scores, self._own_split = stretch, self._score(stretch), None
        scores, hours = self.scores, self._tick_lengths.hours(stretch.ticks)
        self._add_totals(hours)
        if self.ties is not None:
            self.ties.absorb(stretch, self.tolerance)
        extra_costs = hours * scores.extra_cost, hours * scores.extra_cost_in_groups
        self.spans.add(stretch, scores.imbalance, *extra_costs)
        return scores

    def converged(self, grid: int) -> bool:
        return self._has_lasted(self.settling.settled_from, grid)

    def is_still(self, grid: int) -> bool:
        return self._has_lasted(self.settling.still_from, grid)

    def converged_in_groups(self, grid: int) -> bool:
        if self._has_lasted(self.settling.settled_in_groups_from, grid):
            return True
        if self.reference.groups[grid] > 1 or self.reference.lines or not self.is_still(grid):
            return False
        # A single group is not solved for its own output at each tick, but may rest with an imbalance.
        if self._own_split is None:
            last = self.stretch.setpoint[-1:]
            distance = self.reference.in_groups(last, np.arange(len(self.tolerance))).distance(last)
            self._own_split = self.layout.per_grid(distance[0]) <= self.tolerance
        return bool(self._own_split[grid])

    def _has_lasted(self, since: Ints, grid: int) -> bool:
        return has_lasted(since[grid], self.settling.last_change[grid], self.stretch.stop)

    def _score(self, stretch: Stretch) -> Scores:
        per_grid, now, setpoint = self.layout.per_grid, stretch.conditions, stretch.setpoint
        targets = self.reference.whole_grid(stretch)
        demand, generation = now.demand, per_grid(setpoint)
        if stretch.changes:
            self._set_tolerance(now.load, targets.equilibrium[0])
        surplus, distance = generation - demand, targets.distance(setpoint)
        off_target, balanced = per_grid(distance), np.abs(surplus) <= self.tolerance
        near = off_target <= self.tolerance
        if (lines := self.reference.lines) is not None:
            near &= lines.absorb(stretch, self.tolerance)
        settled = near & balanced
        arrived = near & (np.abs(generation - per_grid(targets.equilibrium)) <= self.tolerance)
        still = ~settled if settled.all() else self._still(setpoint)
        self._last_setpoint = setpoint[-1]

        def cost_of(power: Floats) -> Floats:
            cost = now.fleet.cost(power)
            cost[:, now.tripped] = 0.0
            return np.broadcast_to(per_grid(cost), generation.shape)

        cost, optimal_cost = cost_of(setpoint), cost_of(targets.optimum)
        worth = setpoint - targets.optimum
        worth *= targets.price
        extra_cost = cost - optimal_cost + per_grid(worth)
        in_groups, settled_in_groups = targets, arrived
        optimal_cost_in_groups, extra_cost_in_groups = optimal_cost, extra_cost
        split = self.reference.groups > 1
        if lines is not None:
            # What a group could reach depends on the others' flows, so there is no such figure.
            unknown = np.where(split[self.layout.grid], np.nan, 0.0)
            in_groups, settled_in_groups = Targets(*(each + unknown for each in targets)), arrived & ~split
            optimal_cost_in_groups, extra_cost_in_groups = np.where(split, np.nan, [optimal_cost, extra_cost])
            arrived = arrived | (still & (split | lines.cannot_hold()))
        elif split.any():
            in_groups = self.reference.in_groups(setpoint, np.flatnonzero(split))
            best_split = per_grid(in_groups.distance(setpoint)) <= self.tolerance
            settled_in_groups = np.where(split, best_split, arrived)
            optimal_cost_in_groups = cost_of(in_groups.optimum)
            extra_cost_in_groups = np.where(split, cost - optimal_cost_in_groups, extra_cost)
            arrived = arrived | (split & best_split & (balanced | still))
        if self.ties is not None:  # What it carries is paid for, whatever its set-point.
            cost = cost_of(now.with_leftover(setpoint))

        error = off_target + np.abs(surplus)
        self.settling.absorb(stretch, error, settled, settled_in_groups, arrived, still & ~settled)
        self._check_limits(stretch)
        imbalance = np.abs(surplus) / np.maximum(np.abs(demand), TOLERANCE * self._capacity)
        return Scores(
            *(targets, distance, generation, imbalance, settled, cost, optimal_cost, extra_cost),
            *(in_groups, optimal_cost_in_groups, extra_cost_in_groups),
        )

    def _set_tolerance(self, load: Floats, equilibrium: Floats) -> None:
        """It follows from the power that flows, so that an idle unit has no part in it."""
        layout = self.layout
        gross = np.maximum(layout.demand(np.abs(load)), layout.per_grid(np.abs(equilibrium)))
        power = np.maximum(np.abs(layout.demand(load)), 0.1 * np.maximum(gross, self._typical_demand))
        # Where nothing flows at all, the last tolerance stands.
        self.tolerance = np.where(power > 1e-6 * self.tolerance, TOLERANCE * power, self.tolerance)

    def _still(self, setpoint: Floats) -> Flags:
        steps = np.vstack([self._last_setpoint, setpoint[:-1]])
        steps -= setpoint
        still: Flags = self.layout.per_grid(np.abs(steps, out=steps)) <= _STILL * self.tolerance
        return still

    def _check_limits(self, stretch: Stretch) -> None:
        highest = lowest = stretch.setpoint
        if len(stretch.p_max) == 1:
            highest, lowest = highest.max(axis=0), lowest.min(axis=0)
        beyond = np.maximum(highest - stretch.p_max, stretch.p_min - lowest).max(axis=0)
        worst = np.maximum.reduceat(beyond, self.layout.first_dg[:-1])
        self.limit_violation = np.maximum(self.limit_violation, worst)

    def _add_totals(self, hours: Floats) -> None:
        stretch, scores, demand = self.stretch, self.scores, self.stretch.conditions.demand
        served = scores.generation
        if self.ties is not None:
            served = np.where(stretch.conditions.connected, demand, served)
        rates: dict[str, Floats | float] = {
            "hours": 1.0,
            "demand": demand,
            "generation": served,
            "unserved": np.maximum(demand - served, 0.0),
            "cost": scores.cost,
            "optimal_cost": scores.optimal_cost,
        }
        if self._renewable.any():
            rates["curtailed"] = self.layout.per_grid(self._renewable * (stretch.p_max - stretch.setpoint))
        for key, rate in rates.items():
            self.totals[key] += (hours * rate).sum(axis=0)
