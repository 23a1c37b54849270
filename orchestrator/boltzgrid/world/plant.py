"""One bus with droop-controlled inverters, and the sensors through which each DG sees it."""

from collections import deque

import numpy as np

from boltzgrid.randomness import normal_pair, uniform_pair
from boltzgrid.scenario import contents
from boltzgrid.world.layout import Layout
from boltzgrid.world.timeline import Conditions
from boltzgrid_node.control.arrays import Floats, Ints


def _setting(layout: Layout, name: str) -> Floats:
    """A key of [plant], per grid."""
    return np.array(
        [getattr(scenario.plant or contents.Plant(), name) for scenario in layout.scenarios], float
    )


class Plant:
    """Power lags its set-point, and the frequency lags the imbalance. Both are stepped exactly."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.nominal_hz = _setting(layout, "frequency_hz")
        units = [generator for scenario in layout.scenarios for generator in scenario.generators]
        droop = np.array([unit.droop for unit in units], float)
        droop = np.where(np.isnan(droop), _setting(layout, "droop")[layout.grid], droop)
        self._gain_per_p_max = 1 / (droop * self.nominal_hz[layout.grid])

        power_rate = 1000 * layout.tick_s / _setting(layout, "lag_ms")
        frequency_rate = 1000 * layout.tick_s / _setting(layout, "frequency_lag_ms")
        self._power_decay = np.exp(-power_rate)[layout.grid]
        self._frequency_decay = np.exp(-frequency_rate)
        # How much of a decaying surplus has reached the frequency after a tick; equal lags are the limit.
        apart = np.maximum(np.abs(frequency_rate - power_rate), 1e-12)
        slower = np.exp(-np.minimum(power_rate, frequency_rate))
        self._carry = frequency_rate * slower * -np.expm1(-apart) / apart
        # A lag that chases a target this far away moves at the ramp limit.
        reach = layout.ramps * layout.tick_s / (1 - self._power_decay)
        self._reach = None if np.isinf(reach).all() else reach

        self._now: Conditions | None = None
        self._power = np.zeros(layout.size)
        #: Per grid: the frequency minus its nominal value, at the start of the next tick.
        self.error_hz = np.zeros(len(layout.scenarios))

    def step(self, setpoint: Floats, now: Conditions) -> Floats:
        """Go through one tick, and return the power delivered at its start."""
        layout, target = self._layout, now.fleet.clip(setpoint)
        if now is not self._now:
            self._power = target if self._now is None else now.fleet.clip(self._power)
            self._now = now
            self._gain = self._gain_per_p_max * np.maximum(now.fleet.p_max, 0.0)
            self._hz_per_power = 1 / np.maximum(layout.per_grid(self._gain), 1e-30)
            self._demand = layout.per_grid(now.load)
        delivered: Floats = self._power - self._gain * self.error_hz[layout.grid]

        if self._reach is not None:
            target = np.minimum(np.maximum(target, self._power - self._reach), self._power + self._reach)
        behind = self._power - target
        steady = (layout.per_grid(target) - self._demand) * self._hz_per_power
        passing = layout.per_grid(behind) * self._hz_per_power
        error = steady + (self.error_hz - steady) * self._frequency_decay + passing * self._carry
        # With no generator left the frequency falls to zero, and no further.
        self.error_hz = np.minimum(np.maximum(error, -self.nominal_hz), self.nominal_hz)
        self._power = target + behind * self._power_decay
        return delivered


class Sensors:
    """Each DG's own load and the frequency, a fixed number of ticks late, with noise and bias."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.delay_ticks = layout.scenarios[0].sensor_delay_ticks
        self._loads: deque[Floats] = deque()
        self._errors = deque([np.zeros(len(layout.scenarios))] * (self.delay_ticks + 1))
        self._load_noise, self._frequency_noise, load_bias, frequency_bias = (
            _setting(layout, name)[layout.grid]
            for name in ("load_noise", "frequency_noise_hz", "load_bias", "frequency_bias_hz")
        )
        self._exact = not np.any([self._load_noise, self._frequency_noise, load_bias, frequency_bias])
        for_load, for_frequency = uniform_pair(layout.dg_keys, np.array([0]), 1)
        self._load_gain = 1 + load_bias * (2 * for_load[0] - 1)
        self._frequency_offset = frequency_bias * (2 * for_frequency[0] - 1)

    def faults(self, ticks: Ints) -> Floats | None:
        """For each tick, the factor on each DG's load and the offset on its frequency."""
        if self._exact:
            return None
        for_load, for_frequency = normal_pair(self._layout.dg_keys, ticks, 0)
        factor = self._load_gain + self._load_noise * for_load
        return np.stack([factor, self._frequency_offset + self._frequency_noise * for_frequency], axis=1)

    def observe(self, error_hz: Floats) -> None:
        self._errors.append(error_hz)

    def read(self, load: Floats, faults: Floats | None) -> tuple[Floats, Floats]:
        """The next tick's readings, given that tick's true load."""
        self._loads.extend([load] * (self.delay_ticks + 1 - len(self._loads)))
        load, error_hz = self._loads.popleft(), self._errors.popleft()[self._layout.grid]
        return (load, error_hz) if faults is None else (load * faults[0], error_hz + faults[1])
