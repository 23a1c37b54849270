"""The flows on a network's lines by the DC approximation, which has no losses and flat voltages."""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from boltzgrid.errors import InputError
from boltzgrid.scenario.graph import components
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.wiring import Wiring
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.open_rows import RowConstants

#: A line whose flow changes by less than this share of a DG's move is beyond the DGs' reach.
_LEAST_SENSITIVITY = 1e-7
#: A line with no reactance gets this share of the median one, so that its flow is defined.
_COUPLER = 1e-6


class DcFlow:
    """Only lines with a rating are of interest. They keep their numbers in the grid."""

    def __init__(self, scenario: Scenario, wiring: Wiring) -> None:
        assert scenario.grid is not None and scenario.zones is not None
        self._wiring, lines, (start, end) = wiring, scenario.grid.lines, scenario.grid.ends
        buses, tap, rating = len(scenario.grid.index), lines.column("tap"), lines.column("rating")
        self.numbers = np.flatnonzero(rating)
        self.rating = rating[self.numbers]
        self.watcher = np.maximum(scenario.zones.nearest[start[self.numbers]], 0)

        each = np.arange(len(start))
        incidence = sparse.csr_array(
            (np.repeat([1.0, -1.0], len(each)), (np.tile(each, 2), np.append(start, end))), (len(each), buses)
        )
        reactance = lines.column("reactance")
        coupler = _COUPLER * (np.median(np.abs(reactance[reactance != 0])) if reactance.any() else 1.0)
        susceptance = 1 / (np.where(reactance == 0, coupler, reactance) * np.where(tap == 0, 1.0, tap))
        per_angle = sparse.diags_array(susceptance) @ incidence
        # One bus of each island is earthed. With balanced injections, no flow depends on which.
        earthed = sparse.diags_array((components(buses, start, end) == np.arange(buses)).astype(float))
        try:
            self._solve = splu(sparse.csc_array(incidence.T @ per_angle + earthed)).solve
        except RuntimeError:
            raise InputError("grid: its reactances cancel, so its flows are not defined") from None
        self._per_angle = sparse.csr_array(per_angle)[self.numbers]
        shifted = -susceptance * np.radians(lines.column("shift_deg")) * scenario.grid.base_power
        self._of_shifts = shifted[self.numbers] - self._per_angle @ self._solve(incidence.T @ shifted)

        # An imbalance has to go somewhere. It goes evenly to the units that can move, so no bus is special.
        self._movers = ~scenario.fleet.fixed | scenario.fleet.fixed.all()
        self._slack = np.bincount(wiring.dg_bus[self._movers], minlength=buses) / self._movers.sum()
        self.sensitivity = cache(self._sensitivity)

    def loading(self, power: Floats, load: Floats) -> Floats:
        """Each line's flow from its first bus, as a share of its rating."""
        wiring, buses = self._wiring, len(self._slack)
        injected = np.bincount(wiring.dg_bus, power, buses) - np.bincount(wiring.load_bus, load, buses)
        angles = self._solve(injected - injected.sum() * self._slack)
        loading: Floats = (self._per_angle @ angles + self._of_shifts) / self.rating
        return loading

    def row(self, number: int) -> RowConstants | None:
        """Scaled so that its weights have an RMS of 1, which lets one impedance suit all rows."""
        line = int(np.searchsorted(self.numbers, number))
        if line == len(self.numbers) or self.numbers[line] != number:
            return None
        of_dgs, of_loads = self.sensitivity(line)
        if (size := float(np.sqrt(np.mean(of_dgs[self._movers] ** 2)))) < _LEAST_SENSITIVITY:
            return None
        share = np.full(len(of_dgs), 1 / size / len(of_dgs))
        return RowConstants(
            of_dgs / size, self.rating[line] * share, -self._of_shifts[line] * share, of_loads / size
        )

    def _sensitivity(self, line: int) -> tuple[Floats, Floats]:
        """How much the line's flow grows with power added at each DG, and at each load."""
        by_bus = self._solve(self._per_angle[[line]].toarray()[0])
        by_bus -= by_bus @ self._slack
        return by_bus[self._wiring.dg_bus], by_bus[self._wiring.load_bus]
