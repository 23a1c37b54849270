"""A small grid and a device with a state, for the tests of the world and of the live session."""

import tomllib

import numpy as np

from boltzgrid import Scenario
from boltzgrid.world.devices import Devices
from support import THREE_UNITS


def three_units(**values):
    """A triangle, at 20 ms a tick. Its optimum is 3, 6 and 3."""
    graph = {"edges": [["A", "B"], ["B", "C"], ["A", "C"]]}
    return Scenario(**tomllib.loads(THREE_UNITS) | {"tick_ms": 20, "graph": graph} | values)


class Store(Devices):
    """One of the three units has only so much energy, in power times ticks."""

    def __init__(self, dg, energy):
        self.state = np.where(np.arange(3) == dg, energy, np.inf)

    def limits(self, fleet, state):
        return fleet.with_limits(fleet.p_min, np.minimum(fleet.p_max, state))

    def deliver(self, power):
        self.state = self.state - power
