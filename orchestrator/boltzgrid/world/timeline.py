"""Turns events and profiles into the conditions that hold from one change to the next."""

import heapq
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from boltzgrid.scenario import events
from boltzgrid.scenario.network import LayerStack, Link, directions
from boltzgrid.world.layout import Layout
from boltzgrid.world.profiles import ProfilePlayer
from boltzgrid_node.control.arrays import Flags, Floats, Ints
from boltzgrid_node.control.costs import Cost
from boltzgrid_node.control.fleet import Fleet


@dataclass
class Conditions:
    """The state of the world between two changes. The timeline hands out a new one at each change."""

    #: Per DG.
    load: Floats
    available: Floats
    tripped: Flags
    crashed: Flags
    clock_rate: Floats
    #: Per end: an index into `links`, and whether a fault stops its messages.
    link: Ints
    blocked: Flags
    #: Per grid.
    broker_down: Flags
    #: With rated limits.
    rated: Fleet
    links: list[Link]
    #: By DG, the costs that events have replaced.
    costs: dict[int, Cost] = field(default_factory=dict)

    @cached_property
    def fleet(self) -> Fleet:
        """With the limits that hold now."""
        p_max = np.where(self.tripped, 0.0, self.available)
        return self.rated.with_limits(np.where(self.tripped, 0.0, np.minimum(self.rated.p_min, p_max)), p_max)

    def copy(self) -> "Conditions":
        arrays: dict[str, Any] = {
            name: value.copy() for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays, costs=dict(self.costs))


class Timeline:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._grids = [_GridState(layout, grid) for grid in range(len(layout.scenarios))]
        #: For each tick with a change, the grids that it concerns.
        self._due: defaultdict[int, set[int]] = defaultdict(set)
        self._due_ticks: list[int] = []
        size, ends = layout.size, len(layout.edges)
        rated = Fleet.join([scenario.fleet for scenario in layout.scenarios])
        self.conditions = Conditions(
            load=np.zeros(size),
            available=rated.p_max,
            tripped=np.zeros(size, bool),
            crashed=np.zeros(size, bool),
            clock_rate=np.ones(size),
            link=np.zeros(ends, np.int64),
            blocked=np.zeros(ends, bool),
            broker_down=np.zeros(len(self._grids), bool),
            rated=rated,
            links=[],
        )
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
        self.conditions = now = self.conditions.copy()
        due = [grid for grid in sorted(self._due.pop(tick)) if self._grids[grid].changes_at(tick)]
        changes = {grid: self._grids[grid].advance(tick, now) for grid in due}
        if any(self._grids[grid].cost_tick == tick for grid in changes):
            now.rated = Fleet.join([state.fleet for state in self._grids])
        for grid in changes:
            if (step := self._grids[grid].profiles.next_step(tick)) is not None:
                self._expect(step, grid)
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
        self._dgs, self._ends = layout.dgs_of(grid), layout.ends_of(grid)
        self._added_load = np.zeros(len(scenario.generators))
        self._layers = LayerStack()
        self._layers.add(scenario.network)
        self._faults: list[events.AnyEvent] = []
        self.starting: defaultdict[int, list[events.AnyEvent]] = defaultdict(list)
        self.ended_early: dict[int, int] = {}
        self.profiles = ProfilePlayer(scenario)
        self.fleet = scenario.fleet
        self.cost_tick = -1

    def changes_at(self, tick: int) -> bool:
        """Whether a tick that was due still is: a fault that was to end there may have ended early."""
        return (
            not self.ended_early
            or tick == 0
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
                    self.cost_tick = tick
                case events.NetworkChange():
                    self._layers.add(event)
                case _:
                    self._faults.append(event)
        load, now.available[self._dgs] = self.profiles.at(tick)
        now.load[self._dgs] = load + self._added_load
        if tick == 0 or any(isinstance(event, events.NetworkChange) for event in starting):
            self._write_links(now)
        if ending or self._faults:
            self._write_faults(now)
        return [f"end of {events.describe(fault)}" for fault in ending] + list(map(events.describe, starting))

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
                case events.Cut():
                    for sender, receiver in directions(fault.edge, fault.one_way):
                        now.blocked[layout.end(grid, sender, receiver)] = True
                case events.Partition():
                    inside = [layout.dg(grid, name) for name in fault.nodes]
                    crosses = np.isin(layout.owner[ends], inside) != np.isin(layout.neighbour[ends], inside)
                    now.blocked[ends] |= crosses
                case events.Outage():
                    now.blocked[ends], now.broker_down[grid] = True, True
