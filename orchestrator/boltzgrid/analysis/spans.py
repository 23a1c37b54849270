"""Peaks and sums over parts of a run: all of it, all since its first event, and from event to event."""

from typing import Any

import numpy as np

from boltzgrid.analysis.settling import Settling, has_lasted
from boltzgrid.world.layout import Layout
from boltzgrid.world.stretch import Stretch
from boltzgrid_node.control.arrays import Floats

WHOLE_RUN, SINCE_FIRST_EVENT, SINCE_LAST_EVENT = range(3)


class Spans:
    def __init__(self, layout: Layout, settling: Settling) -> None:
        self._layout, self._settling, grids = layout, settling, len(layout.scenarios)
        #: Each figure has a row per span and a column per grid.
        self._figures = np.zeros((6, 3, grids))
        self.peak_imbalance, self.dip_hz, self.rise_hz = self._figures[:3]
        self.summed_imbalance, self._extra_cost, self._extra_cost_in_groups = self._figures[3:]
        #: Per grid: the finished spans between events, and when and by which events the present one began.
        self._finished: list[list[dict[str, Any]]] = [[] for _ in range(grids)]
        self._opened: dict[int, tuple[int, list[str]]] = {}
        #: Whether the first event came after the start, but before the grid had settled.
        self.disturbed_early = np.zeros(grids, bool)

    def open(self, grid: int, tick: int, events: list[str]) -> None:
        """At a change, before `settling` has seen it. A profile's step ends an event's span too."""
        if grid in self._opened:
            self._finished[grid].append(self._present(grid, tick))
            del self._opened[grid]
        if events:
            self._opened[grid] = tick, events
            self._figures[:, SINCE_LAST_EVENT, grid] = 0.0
            if not self._finished[grid]:
                self._figures[:, SINCE_FIRST_EVENT, grid] = 0.0
                self.disturbed_early[grid] = 0 < tick == self._settling.settled_from[grid]

    def add(self, stretch: Stretch, imbalance: Floats, extra_cost: Floats, in_groups: Floats) -> None:
        """The arrays have a row per tick. The extra costs are those of a tick, not of an hour."""
        np.maximum(self.peak_imbalance, imbalance.max(axis=0), out=self.peak_imbalance)
        self.summed_imbalance += imbalance.sum(axis=0)
        self._extra_cost += extra_cost.sum(axis=0)
        self._extra_cost_in_groups += in_groups.sum(axis=0)
        if self._layout.has_plant:
            np.maximum(self.dip_hz, -stretch.error_hz.min(axis=0), out=self.dip_hz)
            np.maximum(self.rise_hz, stretch.error_hz.max(axis=0), out=self.rise_hz)

    def events(self, grid: int, stop: int) -> list[dict[str, Any]]:
        """The figures from each event to the next, and from the last one to `stop`."""
        return self._finished[grid] + ([self._present(grid, stop)] if grid in self._opened else [])

    def _present(self, grid: int, stop: int) -> dict[str, Any]:
        (start, events), span, tick_s = self._opened[grid], (SINCE_LAST_EVENT, grid), self._layout.tick_s

        def settling_s(since: int) -> float | None:
            return round(max(since - start, 0) * tick_s, 9) if has_lasted(since, start, stop) else None

        return {
            "at_s": round(start * tick_s, 9),
            "what": "; ".join(events),
            "settling_s": settling_s(int(self._settling.settled_from[grid])),
            "peak_imbalance": self.peak_imbalance[span].item(),
            "imbalance_integral": self.summed_imbalance[span].item() * tick_s,
            "frequency_dip_hz": self.dip_hz[span].item() if self._layout.has_plant else None,
            "extra_cost": self._extra_cost[span].item(),
            "settling_in_groups_s": settling_s(int(self._settling.settled_in_groups_from[grid])),
            "extra_cost_in_groups": self._extra_cost_in_groups[span].item(),
        }
