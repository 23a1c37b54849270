"""What is connected where in one grid."""

from typing import NamedTuple

import numpy as np

from boltzgrid.scenario.schema import Scenario
from boltzgrid_node.control.arrays import Floats, Ints

UNMETERED = -1


class Wiring(NamedTuple):
    """Buses and DGs are numbered within the grid.

    The first loads are the DGs' own, one each: `load` events change those, and they leave with their DGs.
    """

    dg_bus: Ints
    #: Per load: its bus, the DG in whose zone it is, the DG that is told it or `UNMETERED`, its power, and
    #: the profile that scales that.
    load_bus: Ints
    zone: Ints
    meter: Ints
    load: Floats
    profile: list[str | None]


def wiring_of(scenario: Scenario) -> Wiring:
    """A DG meters its own load and those of its zone, or else none. Its profile scales them all."""
    units, grid, zones = scenario.generators, scenario.grid, scenario.zones
    dgs, loads = np.arange(len(units)), scenario.loads
    dg_bus = load_bus = np.zeros(len(units), np.int64)
    if grid is not None and zones is not None and scenario.has_lines:
        dg_bus = np.array([grid.index[unit.bus or 0] for unit in units])
        dgs, loads, load_bus = np.append(dgs, zones.dg), scenario.each_load, np.append(dg_bus, zones.bus)
    meter = np.where(np.array([unit.metered for unit in units])[dgs], dgs, UNMETERED)
    return Wiring(dg_bus, load_bus, dgs, meter, loads, [units[dg].load_profile for dg in dgs.tolist()])
