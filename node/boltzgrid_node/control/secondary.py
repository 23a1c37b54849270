"""Secondary control: a DG adds to its load the shortfall that its own sensor shows, and no message does.

At the tie to a larger grid, that is what its meter reads beyond its set-point. In an island it is each DG's
share of what the frequency shows. All else is the same for both.

Under ramp limits the frequency stays off until a slow unit has reached its set-point, and an integrator that
went on meanwhile would order that power many times over. So a DG whose unit is behind adds nothing in that
direction. A DG that cannot move hands all that it adds to others, whose units it cannot see, so it adds no
more than its share of the slowest ramp. The tie adds for all, so it asks for at most half of that ramp.
"""

import numpy as np

from boltzgrid_node.control.algorithm import Algorithm, Inputs, State
from boltzgrid_node.control.arrays import Flags, Floats
from boltzgrid_node.control.constants import Constants
from boltzgrid_node.control.readings import Readings


class SecondaryControl(State):
    def __init__(self, constants: Constants, ramps: Floats, ties: Flags) -> None:
        """`ramps` has each unit's ramp limit, in power per second, or inf."""
        self._constants, self._ties = constants, ties
        self._tie_gain = constants.tie_gain * ties if ties.any() else None
        # A tie may hold the whole of an unmetered load, and has no other sensor to drift from.
        self._leak_above = np.where(ties, np.inf, 2 * constants.fleet_size * constants.mean_range)
        self.integral = np.zeros(len(constants.tick_s))
        self._minds_ramps = not np.isnan(constants.slowest_ramp).all()
        if self._minds_ramps:
            slowest = np.nan_to_num(constants.slowest_ramp, nan=np.inf)
            self._own_step = constants.tick_s * ramps
            self._share_of_slowest = constants.tick_s * slowest / np.where(ties, 2, constants.fleet_size)
            #: Where each unit has got to, going by its set-points and its ramp limit.
            self.reached = np.zeros(len(slowest))

    def step(self, algorithm: Algorithm, now: Inputs, setpoint: Floats, readings: Readings) -> None:
        constants, change = self._constants, None
        if readings.frequency_error is not None:
            per_hz = -constants.secondary_gain * np.maximum(readings.fleet.p_max, 0.0)
            change = per_hz * readings.frequency_error
        if self._tie_gain is not None and readings.output is not None:
            by_meter = self._tie_gain * np.where(np.isnan(readings.output), 0.0, readings.output - setpoint)
            change = by_meter if change is None else np.where(self._ties, by_meter, change)
        if change is None:
            return
        # Stopping in both directions would latch the fleet at full output after an overload.
        cannot_rise, cannot_fall = algorithm.saturation(now, setpoint)
        change *= 1.0 - np.where(change > 0, cannot_rise, cannot_fall)
        if self._minds_ramps:
            before = np.where(now.age == 0, setpoint, readings.fleet.clip(self.reached))
            self.reached = np.clip(setpoint, before - self._own_step, before + self._own_step)
            # What a tie takes up itself is asked of no unit.
            most = self._share_of_slowest + self._ties * np.maximum(
                np.sign(change) * (setpoint - before), 0.0
            )
            slow = np.clip(change, -most, most)
            change = np.where(algorithm.cannot_move(now, setpoint) | self._ties, slow, change)
            change[(setpoint - self.reached) * change > 0] = 0.0
        # Biased sensors drive the integrators apart. Leaking only the excess bounds that at no other cost.
        usual = self._leak_above
        if constants.measures_output:  # It may then hold loads that nobody meters.
            usual = usual + 2 * (constants.base_power + readings.fleet.ratings)
        within = np.minimum(np.maximum(self.integral, -usual), usual)
        self.integral = self.integral + change - constants.secondary_leak * (self.integral - within)
