"""The sensors through which each DG sees the plant."""

from collections import deque

import numpy as np

from boltzgrid.randomness import normal_pair, uniform_pair
from boltzgrid.world.layout import Layout
from boltzgrid_node.control.arrays import Floats, Ints


class Sensors:
    """Each DG's metered load and the frequency, a fixed number of ticks late, with noise and bias."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._delay_ticks = layout.scenarios[0].sensor_delay_ticks
        self._loads: deque[Floats] = deque()
        self._errors = deque([np.zeros(len(layout.scenarios))] * (self._delay_ticks + 1))
        self._load_noise, self._frequency_noise, load_bias, frequency_bias = (
            layout.plant_setting(name)[layout.grid]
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
        self._loads.extend([load] * (self._delay_ticks + 1 - len(self._loads)))
        load, error_hz = self._loads.popleft(), self._errors.popleft()[self._layout.grid]
        return (load, error_hz) if faults is None else (load * faults[0], error_hz + faults[1])
