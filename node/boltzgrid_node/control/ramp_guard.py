"""Keeps secondary control from winding up while units are held back by their ramp limits.

The frequency stays off until a slow unit has reached its set-point, and an integrator that went on meanwhile
would order that power many times over. So a DG whose unit is behind adds nothing in that direction. A DG
that cannot move hands all that it adds to others, whose units it cannot see, so it adds no more than its
share of the slowest ramp.
"""

import numpy as np

from boltzgrid_node.control.algorithm import Inputs, State
from boltzgrid_node.control.arrays import Flags, Floats
from boltzgrid_node.control.constants import Constants


class RampGuard(State):
    def __init__(self, constants: Constants, ramps: Floats) -> None:
        slowest = np.nan_to_num(constants.slowest_ramp, nan=np.inf)
        self._own_step = constants.tick_s * ramps
        self._share_of_slowest = constants.tick_s * slowest / constants.fleet_size
        #: Where each unit has got to, going by its set-points and its ramp limit.
        self.reached = np.zeros(len(slowest))

    def limit(self, change: Floats, now: Inputs, setpoint: Floats, stuck: Flags) -> Floats:
        """What is left of the integrators' `change`."""
        before = np.where(now.age == 0, setpoint, now.fleet.clip(self.reached))
        self.reached = np.clip(setpoint, before - self._own_step, before + self._own_step)
        change = np.where(stuck, np.clip(change, -self._share_of_slowest, self._share_of_slowest), change)
        return np.where((setpoint - self.reached) * change > 0, 0.0, change)
