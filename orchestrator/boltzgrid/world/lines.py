"""The rated lines of all the grids of a layout, side by side."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.wiring import UNMETERED, Wiring
from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.open_rows import RowConstants
from boltzgrid_node.control.own_limits import LimitsConfig
from boltzgrid_node.control.readings import Readings


class Lines:
    """They are the DGs' `Limits`. A row is worked out only when a DG first needs it, since most never do."""

    def __init__(
        self, scenarios: Sequence[Scenario], wirings: Sequence[Wiring], first_dg: Ints, first_load: Ints
    ) -> None:
        from boltzgrid.world.dc_flow import DcFlow  # scipy takes a while to import.

        self._wirings, self._first_dg, self._first_load = wirings, first_dg, first_load
        alike: dict[tuple[int, int], DcFlow] = {}  # A sweep's seeds share theirs.
        self.flows = [
            alike.get(key := (id(scenario.grid), id(scenario.generators)))
            or alike.setdefault(key, DcFlow(scenario, wiring))
            for scenario, wiring in zip(scenarios, wirings, strict=True)
        ]
        self.first_line = np.cumsum([0, *(len(flow.numbers) for flow in self.flows)])
        self.grid = np.repeat(np.arange(len(scenarios)), np.diff(self.first_line))
        self.rating = np.concatenate([flow.rating for flow in self.flows])
        self.watched = np.concatenate([flow.numbers for flow in self.flows])
        self.watcher = np.concatenate([flow.watcher for flow in self.flows]) + first_dg[self.grid]
        self.meter = np.concatenate([w.zone + first for w, first in zip(wirings, first_dg, strict=False)])
        self.is_metered = np.concatenate([wiring.meter for wiring in wirings]) != UNMETERED

    def of(self, grid: int) -> slice:
        return slice(self.first_line[grid], self.first_line[grid + 1])

    def loading(self, power: Floats, load: Floats) -> Floats:
        parts = np.split(power, self._first_dg[1:-1]), np.split(load, self._first_load[1:-1])
        return np.concatenate([flow.loading(*own) for flow, *own in zip(self.flows, *parts, strict=True)])

    def read_by(self, dg: int, readings: Readings) -> tuple[list[float], list[float]]:
        assert readings.loads is not None and readings.loading is not None
        return readings.loads[self.meter == dg].tolist(), readings.loading[self.watcher == dg].tolist()

    def told_to(self, dg: int) -> LimitsConfig:
        own_loads = np.flatnonzero(self.meter == dg)
        rows = {
            number: [row.weight[dg], row.room[dg], row.offset[dg], *row.load_weight[own_loads]]
            for number, row in self._all_rows.items()
        }
        watched = self.watched[self.watcher == dg].tolist()
        return LimitsConfig(watched=watched, load_count=len(own_loads), rows=rows)

    @cached_property
    def _all_rows(self) -> dict[int, RowConstants]:
        return {number: row for number in self.watched.tolist() if (row := self.row(number)) is not None}

    def row(self, number: int) -> RowConstants | None:
        rows = [flow.row(number) for flow in self.flows]
        if all(row is None for row in rows):
            return None
        whole = (
            row or RowConstants._make([*np.zeros((3, len(wiring.dg_bus))), np.zeros(len(wiring.load))])
            for row, wiring in zip(rows, self._wirings, strict=True)
        )
        return RowConstants(*map(np.concatenate, zip(*whole, strict=True)))
