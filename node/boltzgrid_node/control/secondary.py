"""Secondary control: each DG adds to its load its share of the imbalance that only the frequency shows.

Under ramp limits the frequency stays off until a slow unit has reached its set-point, and an integrator that
went on meanwhile would order that power many times over. So a DG whose unit is behind adds nothing in that
direction. A DG that cannot move hands all that it adds to others, whose units it cannot see, so it adds no
more than its share of the slowest ramp.
"""

import numpy as np

from boltzgrid_node.control.algorithm import Algorithm, Inputs, State
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.constants import Constants


class SecondaryControl(State):
    def __init__(self, constants: Constants, ramps: Floats | None) -> None:
        """`ramps` has each unit's ramp limit, in power per second, or inf."""
        self._constants = constants
        self._leak_above = 2 * constants.fleet_size * constants.mean_range
        self.integral = np.zeros(len(constants.tick_s))
        self._minds_ramps = not np.isnan(constants.slowest_ramp).all()
        if self._minds_ramps:
            slowest = np.nan_to_num(constants.slowest_ramp, nan=np.inf)
            self._own_step = constants.tick_s * (np.inf if ramps is None else ramps)
            self._share_of_slowest = constants.tick_s * slowest / constants.fleet_size
            #: Where each unit has got to, going by its set-points and its ramp limit.
            self.reached = np.zeros(len(slowest))

    def step(self, algorithm: Algorithm, now: Inputs, setpoint: Floats, frequency_error: Floats) -> None:
        constants = self._constants
        change = -constants.secondary_gain * np.maximum(now.fleet.p_max, 0.0) * frequency_error
        # Stopping in both directions would latch the fleet at full output after an overload.
        cannot_rise, cannot_fall = algorithm.saturation(now, setpoint)
        change *= 1.0 - np.where(change > 0, cannot_rise, cannot_fall)
        if self._minds_ramps:
            before = np.where(now.age == 0, setpoint, now.fleet.clip(self.reached))
            self.reached = np.clip(setpoint, before - self._own_step, before + self._own_step)
            slow = np.clip(change, -self._share_of_slowest, self._share_of_slowest)
            change = np.where(algorithm.cannot_move(now, setpoint), slow, change)
            change[(setpoint - self.reached) * change > 0] = 0.0
        # Biased sensors drive the integrators apart. Leaking only the excess bounds that at no other cost.
        within = np.minimum(np.maximum(self.integral, -self._leak_above), self._leak_above)
        self.integral = self.integral + change - constants.secondary_leak * (self.integral - within)
