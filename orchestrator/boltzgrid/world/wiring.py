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
    #: Per load: its bus, the DG that is told it or `UNMETERED`, its power, and the profile that scales that.
    load_bus: Ints
    meter: Ints
    load: Floats
    profile: list[str | None]


def wiring_of(scenario: Scenario) -> Wiring:
    """One bus, at which a DG meters at most its own load."""
    dgs, profiles = np.arange(len(scenario.loads)), [unit.load_profile for unit in scenario.generators]
    bus = np.zeros(len(dgs), np.int64)
    meter = np.where([unit.metered for unit in scenario.generators], dgs, UNMETERED)
    return Wiring(bus, bus, meter, scenario.loads, profiles)
