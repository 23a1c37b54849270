"""Turns events and profiles into the conditions that hold from one change to the next."""

import heapq
from collections import defaultdict
from copy import copy
from functools import cached_property

import numpy as np

from boltzgrid.scenario import events
from boltzgrid.scenario.base import whole_ticks
from boltzgrid.scenario.network import LayerStack, Link, directions
from boltzgrid.world.layout import Layout
from boltzgrid.world.profiles import ProfilePlayer
from boltzgrid_node.control.arrays import Flags, Floats
from boltzgrid_node.control.costs import Cost
from boltzgrid_node.control.fleet import Fleet


class Conditions:
    """The state of the world between two changes. The timeline hands out a new one at each change."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        dgs, ends, grids = layout.size, len(layout.edges), len(layout.scenarios)
        #: Per load, and their sums: per grid, and over those that each DG meters.
        self.load, self.demand, self.metered = np.zeros(layout.first_load[-1]), np.zeros(grids), np.zeros(dgs)
        #: With rated limits, and by DG the costs that events have replaced.
        self.rated = Fleet.join([scenario.fleet for scenario in layout.scenarios])
        self.costs: dict[int, Cost] = {}
        #: Per DG. One that is absent is also tripped and crashed, and its own load is zero.
        self.absent, self.tripped, self.crashed = np.zeros((3, dgs), bool)
        self.available, self.clock_rate = self.rated.p_max, np.ones(dgs)
        #: The least and the most to which a unit keeps, unknown to its controller: it is stuck, or reverted.
        self.kept_within = np.repeat([[-np.inf], [np.inf]], dgs, axis=1)
        #: Per end: an index into `links`, and whether a fault stops its messages.
        self.link, self.blocked = np.zeros(ends, np.int64), np.zeros(ends, bool)
        self.links: list[Link] = []
        self.broker_down = np.zeros(grids, bool)

    @cached_property
    def fleet(self) -> Fleet:
        """With the limits that hold now, before the devices' state narrows them."""
        p_max = np.where(self.tripped, 0.0, self.available)
        return self.rated.with_limits(np.where(self.tripped, 0.0, np.minimum(self.rated.p_min, p_max)), p_max)

    @cached_property
    def able(self) -> Fleet:
        """With the limits to which the units really keep. A fallback of 0 may be below p_min."""
        fleet = self.fleet
        if not self.kept.any():
            return fleet
        limits = np.array([fleet.p_min, fleet.p_max])
        kept = np.clip(self.kept_within, np.minimum(fleet.p_min, 0.0), np.maximum(fleet.p_max, 0.0))
        return fleet.narrowed(*np.where(self.kept, np.clip(limits, *kept), limits))

    @cached_property
    def kept(self) -> Flags:
        """The units that are stuck or have reverted."""
        return np.asarray(np.isfinite(self.kept_within).any(axis=0))

    @cached_property
    def closed_ties(self) -> Flags:
        return np.where(self.tripped, False, self._layout.ties)

    @cached_property
    def connected(self) -> Flags:
        """The grids that are tied to a larger one."""
        connected = np.zeros(len(self.demand), bool)
        connected[self._layout.grid[self.closed_ties]] = True
        return connected

    def with_leftover(self, power: Floats) -> Floats:
        """`power`, with a closed tie carrying what the others leave of the demand."""
        shortfall = self.demand - self._layout.per_grid(power)
        return np.where(self.closed_ties, power + shortfall[..., self._layout.grid], power)

    def copy(self) -> "Conditions":
        new = copy(self)
        vars(new).update(
            {key: old.copy() for key, old in vars(self).items() if isinstance(old, np.ndarray | dict)}
        )
        for derived in ("fleet", "able", "kept", "closed_ties", "connected"):
            vars(new).pop(derived, None)
        return new


class Timeline:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._grids = [_GridState(layout, grid) for grid in range(len(layout.scenarios))]
        #: For each tick with a change, the grids that it concerns.
        self._due: defaultdict[int, set[int]] = defaultdict(set)
        self._due_ticks: list[int] = []
        self.conditions = Conditions(layout)
        for grid, scenario in enumerate(layout.scenarios):
            self._expect(0, grid)
            for event in scenario.events:
                self.add(grid, event)

    @property
    def next_change(self) -> int | None:
        return self._due_ticks[0] if self._due_ticks else None

    def add(self, grid: int, event: events.AnyEvent) -> None:
        """Schedule an event, which must not start at a tick that is already planned."""
        tick = event.first_tick(self._layout.tick_s)
        self._grids[grid].starting[tick].append(event)
        self._expect(tick, grid)
        if isinstance(event, events.Fault) and (end := event.end_tick(self._layout.tick_s)) is not None:
            self._expect(end, grid)

    def end(self, grid: int, fault: events.Fault, tick: int) -> None:
        """End at `tick` a fault that starts before it and was to last longer."""
        self._grids[grid].ended_early[id(fault)] = tick
        self._expect(tick, grid)

    def advance(self, tick: int) -> dict[int, list[str]]:
        """Update `conditions` to `tick`. For each grid that changed, say which events began or ended."""
        if tick != self.next_change:
            return {}
        heapq.heappop(self._due_ticks)
        layout, before = self._layout, self.conditions
        self.conditions = now = before.copy()
        due = [grid for grid in sorted(self._due.pop(tick)) if self._grids[grid].changes_at(tick)]
        changes = {grid: self._grids[grid].advance(tick, now) for grid in due}
        if now.absent.any():
            now.tripped |= now.absent
            now.crashed |= now.absent
            now.blocked |= now.absent[layout.owner]
            now.load[layout.own_load[now.absent]] = 0.0
        now.demand, now.metered = layout.demand(now.load), layout.metered(now.load)
        if now.costs != before.costs:
            now.rated = Fleet.join([state.fleet for state in self._grids])
        for grid in changes:
            state = self._grids[grid]
            for later in (state.profiles.next_step(tick), *state.reverts_at.values()):
                if later is not None and later > tick:
                    self._expect(later, grid)
        return changes

    def _expect(self, tick: int, grid: int) -> None:
        if tick not in self._due:
            heapq.heappush(self._due_ticks, tick)
        self._due[tick].add(grid)


class _GridState:
    """What events have done to one grid so far. It writes its own part of the conditions."""

    def __init__(self, layout: Layout, grid: int) -> None:
        self._layout, self._grid = layout, grid
        self._scenario = scenario = layout.scenarios[grid]
        self._dgs, self._loads, self._ends = layout.dgs_of(grid), layout.loads_of(grid), layout.ends_of(grid)
        self._added_load = np.zeros(len(layout.wirings[grid].load))
        self._layers = LayerStack()
        self._layers.add(scenario.network)
        self._faults: list[events.AnyEvent] = []
        self.starting: defaultdict[int, list[events.AnyEvent]] = defaultdict(list)
        self.ended_early: dict[int, int] = {}
        #: By DG whose controller is silent: the tick at which its unit goes to its fallback.
        self.reverts_at: dict[str, int] = {}
        self.profiles = ProfilePlayer(scenario, layout.wirings[grid])
        self.fleet = scenario.fleet

    def changes_at(self, tick: int) -> bool:
        """Whether a tick that was due still is: a fault may have ended before its end, or before a revert."""
        return (
            tick == 0
            or tick in self.reverts_at.values()
            or tick in self.starting
            or tick in map(self._end_of, self._faults)
            or tick == self.profiles.next_step(tick - 1)
        )

    def advance(self, tick: int, now: Conditions) -> list[str]:
        ending = [fault for fault in self._faults if self._end_of(fault) == tick]
        self._faults = [fault for fault in self._faults if self._end_of(fault) != tick]
        starting = self.starting.pop(tick, [])
        for event in starting:
            match event:
                case events.LoadChange():
                    self._added_load[self._scenario.index[event.node]] += event.change
                case events.CostChange():
                    self._change_cost(event, now)
                case events.NetworkChange():
                    self._layers.add(event)
                case _:
                    self._faults.append(event)
        load, now.available[self._dgs] = self.profiles.at(tick)
        now.load[self._loads] = load + self._added_load
        if tick == 0 or any(isinstance(event, events.NetworkChange) for event in starting):
            self._write_links(now)
        if ending or self._faults:
            self._write_faults(now)
            self._write_reverts(tick, now)
        return [
            *(f"end of {events.describe(fault)}" for fault in ending),
            *map(events.describe, starting),
            *(f"revert {name}" for name, at in self.reverts_at.items() if at == tick),
        ]

    def _end_of(self, fault: events.AnyEvent) -> int | None:
        assert isinstance(fault, events.Fault)
        return self.ended_early.get(id(fault), fault.end_tick(self._layout.tick_s))

    def _change_cost(self, event: events.CostChange, now: Conditions) -> None:
        now.costs[self._layout.dg(self._grid, event.node)] = event.cost
        costs = [
            now.costs.get(dg, generator.cost).pieces(generator.p_max)
            for dg, generator in enumerate(self._scenario.generators, self._dgs.start)
        ]
        self.fleet = Fleet.of(self.fleet.p_min.tolist(), self.fleet.p_max.tolist(), costs)

    def _write_links(self, now: Conditions) -> None:
        ordinary, special = self._layers.links()
        now.link[self._ends] = len(now.links)
        now.links.append(ordinary)
        for (sender, receiver), link in special.items():
            now.link[self._layout.end(self._grid, sender, receiver)] = len(now.links)
            now.links.append(link)

    def _write_faults(self, now: Conditions) -> None:
        layout, grid, dgs, ends = self._layout, self._grid, self._dgs, self._ends
        now.tripped[dgs], now.crashed[dgs], now.clock_rate[dgs] = False, False, 1.0
        now.blocked[ends], now.broker_down[grid] = False, False
        now.kept_within[:, dgs] = [[-np.inf], [np.inf]]
        for fault in self._faults:
            match fault:
                case events.Trip():
                    now.tripped[layout.dg(grid, fault.node)] = True
                case events.Crash():
                    now.crashed[layout.dg(grid, fault.node)] = True
                    now.blocked[layout.ends_at(layout.dg(grid, fault.node))] = True
                case events.Stall():
                    now.clock_rate[layout.dg(grid, fault.node)] = 0.0
                case events.Skew():
                    dg = layout.dg(grid, fault.node)
                    now.clock_rate[dg] = fault.rate if now.clock_rate[dg] else 0.0
                case events.Stuck():
                    dg = layout.dg(grid, fault.node)
                    now.kept_within[:, dg] = np.clip(now.kept_within[:, dg], *fault.limits)
                case events.Cut():
                    for sender, receiver in directions(fault.edge, fault.one_way):
                        now.blocked[layout.end(grid, sender, receiver)] = True
                case events.Partition():
                    inside = [layout.dg(grid, name) for name in fault.nodes]
                    crosses = np.isin(layout.owner[ends], inside) != np.isin(layout.neighbour[ends], inside)
                    now.blocked[ends] |= crosses
                case events.Outage():
                    now.blocked[ends], now.broker_down[grid] = True, True

    def _write_reverts(self, tick: int, now: Conditions) -> None:
        """A unit's timer runs from its controller's last command, also through faults that overlap."""
        scenario, before, self.reverts_at = self._scenario, self.reverts_at, {}
        for name in (fault.node for fault in self._faults if isinstance(fault, events.Crash | events.Stall)):
            unit, dg = scenario.generators[scenario.index[name]], self._layout.dg(self._grid, name)
            if (after_s := unit.reverts_after_s) is not None:
                self.reverts_at[name] = before.get(name, tick + max(whole_ticks(after_s, scenario.tick_s), 1))
                if self.reverts_at[name] <= tick:
                    now.kept_within[:, dg] = np.clip(unit.fallback or 0.0, *now.kept_within[:, dg])
