"""The sensors through which each DG sees the plant."""

from collections import deque

import numpy as np

from boltzgrid.randomness import normal_pair, uniform_pair
from boltzgrid.world.layout import Layout
from boltzgrid.world.sampling import SampleAndHold
from boltzgrid.world.stretch import Stretch
from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.fleet import Fleet
from boltzgrid_node.control.readings import Readings


class Sensors:
    """Each DG's metered load, the frequency and its output, some ticks late, with noise and bias.

    With no plant there is no frequency, and the load is known at once.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._delay_ticks = layout.scenarios[0].sensor_delay_ticks
        self._loads: deque[Floats] = deque()
        self._errors = deque([np.zeros(len(layout.scenarios))] * (self._delay_ticks + 1))
        self._outputs = deque([np.full(layout.size, np.nan)] * (self._delay_ticks + 1))
        lines = 0 if layout.lines is None else len(layout.lines.rating)
        self._loadings = deque([np.zeros(lines)] * (self._delay_ticks + 1))
        self._meters = SampleAndHold(layout, "meter_period_ms", stream=3)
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

    def observe(self, error_hz: Floats, output: Floats) -> None:
        self._errors.append(error_hz)
        if self._layout.measures_output:
            self._outputs.append(output)

    def observe_lines(self, loading: Floats) -> None:
        self._loadings.append(loading)

    def read(self, stretch: Stretch, row: int, fleet: Fleet) -> Readings:
        """The next tick's readings, which go into the stretch too."""
        layout, now = self._layout, stretch.conditions
        load, error_hz, output = now.metered, self._errors.popleft()[layout.grid], None
        if layout.has_plant:
            self._loads.extend([load] * (self._delay_ticks + 1 - len(self._loads)))
            load = self._loads.popleft()
        factor = 1.0
        if stretch.sensor_faults is not None:
            factor, offset_hz = stretch.sensor_faults[row]
            load, error_hz = load * factor, error_hz + offset_hz
        if layout.measures_output:
            output = self._outputs.popleft() * np.where(layout.ties, factor, 1.0)
            load, error_hz, output = self._meters(np.array([load, error_hz, output]))
        stretch.measured_load[row], stretch.measured_error_hz[row] = load, error_hz
        if output is not None:
            # An inverter tells its DG whether it is in an island, and a unit that is out has no output.
            error_hz, output = error_hz * ~now.connected[layout.grid], np.where(now.tripped, np.nan, output)
        readings = Readings(fleet, load, error_hz if layout.has_plant else None, output)
        if layout.lines is None:
            return readings
        # What a DG's meters get wrong, it takes to be at its own bus.
        loads = now.load * layout.lines.is_metered
        loads[layout.own_load] += load - now.metered
        return readings._replace(loads=loads, loading=self._loadings.popleft())
