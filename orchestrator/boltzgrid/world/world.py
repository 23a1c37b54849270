"""The world as a driver meets it: `plan` a stretch, then `sense` and `act` for each of its ticks.

The readings of tick k have the conditions' limits at k, but the state of the devices and of the grid at the
start of tick k − `reading_age`. So `sense` may lead `act` by that many ticks, as it does live, and gives the
same as in virtual time. An age of 0 means that no reading depends on a set-point, and allows any lead.
"""

from collections import deque

import numpy as np

from boltzgrid.scenario.base import whole_ticks
from boltzgrid.world.devices import devices_of
from boltzgrid.world.electrical import electrical_model_of
from boltzgrid.world.layout import Layout
from boltzgrid.world.links import Links
from boltzgrid.world.sensors import Sensors
from boltzgrid.world.stretch import CRASHED, Stretch
from boltzgrid.world.timeline import Conditions, Timeline
from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.readings import Readings


class World:
    """It takes no part in the dispatch."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.timeline = Timeline(layout)
        self.planned_ticks = 0
        self._links = Links(layout)
        self._devices, self._electrical = devices_of(layout), electrical_model_of(layout)
        self._sensors = Sensors(layout) if layout.scenarios[0].sensor_delay_ticks else None
        self.reading_age = layout.scenarios[0].sensor_delay_ticks
        #: The devices' states that no reading has used yet, oldest first.
        self._states: deque[Floats] = deque()
        if (state := self._devices.state) is not None:
            delay_s = layout.plant_setting("sensor_delay_ms")[0] / 1000  # With no plant, the default.
            self.reading_age = max(whole_ticks(delay_s, layout.tick_s), 1)
            self._states.extend([state] * (self.reading_age + 1))

    def plan(self, stop: int) -> Stretch:
        """The next ticks, up to `stop` or the next change. No result depends on where stretches end."""
        changes = self.timeline.advance(self.planned_ticks)
        ticks = np.arange(self.planned_ticks, min(stop, self.timeline.next_change or stop))
        self.planned_ticks += len(ticks)
        now, faults = self.timeline.conditions, self._sensors.faults(ticks) if self._sensors else None
        rows = 1 if self._devices.state is None else len(ticks)
        limits = np.array([[now.able.p_min], [now.able.p_max]]).repeat(rows, axis=1)
        fates = self._links.fates(ticks, now)
        stretch = Stretch(ticks, now, changes, _steps(ticks, now), *fates, faults, *limits)
        if self.layout.lines is not None:
            stretch.loading = np.empty((len(ticks), len(self.layout.lines.rating)))
            stretch.price = np.full(stretch.setpoint.shape, np.nan)
        return stretch

    def sense(self, stretch: Stretch, row: int) -> Readings:
        now, fleet = stretch.conditions, stretch.conditions.fleet
        if self._devices.state is not None:
            fleet = self._devices.limits(fleet, self._states.popleft())
        if self._sensors is None:
            return Readings(fleet, now.metered, None)
        return self._sensors.read(stretch, row, fleet)

    def act(self, stretch: Stretch, row: int, setpoint: Floats) -> None:
        """Take the set-points, and go through the tick."""
        now, devices, electrical = stretch.conditions, self._devices, self._electrical
        stretch.setpoint[row] = setpoint
        able, setpoint = now.able, stretch.setpoint[row]
        if devices.state is not None:
            able = devices.limits(able, devices.state)
            stretch.p_min[row], stretch.p_max[row] = able.p_min, able.p_max
        devices.hold(setpoint, None if stretch.steps is None else stretch.steps[row] <= 0, able, now.metered)
        if now.able is not now.fleet:  # What is judged is the set-point that the unit really goes by.
            np.copyto(setpoint, able.clip(setpoint), where=now.kept)
        if stretch.steps is not None and self.layout.measures_output:  # With no controller, a tie has none.
            idle_ties = now.closed_ties & (stretch.steps[row] <= 0)
            np.copyto(setpoint, able.clip(now.with_leftover(setpoint)), where=idle_ties)
        if devices.state is not None:
            setpoint = able.clip(setpoint)  # Its DG knew only an older state.
        error_hz = electrical.error_hz
        own_power, target = devices.follow(setpoint, able)
        power = electrical.step(own_power, target, now.fleet, now)
        devices.deliver(power)
        if devices.state is not None:
            stretch.power[row] = power
            self._states.append(devices.state)
        if self._sensors is not None:
            stretch.power[row], stretch.error_hz[row] = power, error_hz
            output = np.where(now.closed_ties, power, own_power) if self.layout.measures_output else power
            self._sensors.observe(electrical.error_hz, output)
            if self.layout.lines is not None and stretch.loading is not None:
                stretch.loading[row] = self.layout.lines.loading(power, now.load)
                self._sensors.observe_lines(stretch.loading[row])


def _steps(ticks: Ints, now: Conditions) -> Ints | None:
    if not now.crashed.any() and (now.clock_rate == 1).all():
        return None
    own_ticks = np.floor(np.append(ticks, ticks[-1] + 1)[:, None] * now.clock_rate + 1e-9).astype(np.int64)
    return np.where(now.crashed, CRASHED, np.diff(own_ticks, axis=0))
