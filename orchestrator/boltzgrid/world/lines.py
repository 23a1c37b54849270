"""The rated lines of all the grids of a layout, side by side."""

from collections.abc import Sequence

import numpy as np

from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.wiring import UNMETERED, Wiring
from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.open_rows import RowConstants


class Lines:
    """They are the DGs' `Limits`. A row is worked out only when a DG first needs it, since most never do."""

    def __init__(self, scenarios: Sequence[Scenario], wirings: Sequence[Wiring], first_dg: Ints, first_load: Ints) -> None:
        from boltzgrid.world.dc_flow import DcFlow  # scipy takes a while to import.

        self._wirings, self._first_dg, self._first_load = wirings, first_dg, first_load
        alike: dict[tuple[int, int], DcFlow] = {}  # A sweep's seeds share theirs.
        self.flows = [
            alike.get(key := (id(scenario.grid), id(scenario.generators))) or alike.setdefault(key, DcFlow(scenario, wiring))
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

    def row(self, number: int) -> RowConstants | None:
        rows = [flow.row(number) for flow in self.flows]
        if all(row is None for row in rows):
            return None
        whole = (
            row or RowConstants(*np.zeros((3, len(wiring.dg_bus))), np.zeros(len(wiring.load)))
            for row, wiring in zip(rows, self._wirings, strict=True)
        )
        return RowConstants(*map(np.concatenate, zip(*whole, strict=True)))
