"""The units that the controllers command, and their state: what they hold, deliver and can still do."""

import numpy as np

from boltzgrid.world.layout import Layout
from boltzgrid.world.sampling import SampleAndHold
from boltzgrid_node.control.arrays import Flags, Floats
from boltzgrid_node.control.fleet import Fleet


class Devices:
    """Ideal units, which make their set-points at once. Other kinds override what they do differently."""

    #: What narrows the limits, such as a charge, at the start of the next tick. Replace it; never alter it.
    state: Floats | None = None
    _setpoint: Floats | None = None

    def limits(self, fleet: Fleet, state: Floats) -> Fleet:
        """What is left of the conditions' limits in this `state`, which may be an earlier one."""
        return fleet

    def hold(self, setpoint: Floats, idle: Flags | None, fleet: Fleet, load: Floats) -> None:
        """Replace in `setpoint` those of controllers that did not step: by the last, or at first the load."""
        if idle is not None:
            np.copyto(setpoint, fleet.clip(load if self._setpoint is None else self._setpoint), where=idle)
        self._setpoint = setpoint

    def follow(self, setpoint: Floats, fleet: Fleet) -> tuple[Floats, Floats]:
        """Go through a tick. Returns the power at its start, and the power that it heads for."""
        return setpoint, setpoint

    def deliver(self, power: Floats) -> None:
        """Take note of what the grid really drew in that tick."""


class Inverters(Devices):
    """Power lags its set-point, within a ramp limit. The lag is stepped exactly."""

    def __init__(self, layout: Layout) -> None:
        self._decay = np.exp(-1000 * layout.tick_s / layout.plant_setting("lag_ms"))[layout.grid]
        # A lag that chases a target this far away moves at the ramp limit.
        reach = layout.ramps * layout.tick_s / (1 - self._decay)
        self._reach = None if np.isinf(reach).all() else reach
        self._fleet: Fleet | None = None
        self._power = np.zeros(layout.size)
        self._command = SampleAndHold(layout, "command_period_ms", stream=2)

    def follow(self, setpoint: Floats, fleet: Fleet) -> tuple[Floats, Floats]:
        power, target = self._power, fleet.clip(self._command(setpoint))
        if fleet is not self._fleet:
            power = target if self._fleet is None else fleet.clip(power)
            self._fleet = fleet
        if self._reach is not None:
            target = np.minimum(np.maximum(target, power - self._reach), power + self._reach)
        self._power = target + (power - target) * self._decay
        return power, target


def devices_of(layout: Layout) -> Devices:
    return Inverters(layout) if layout.has_plant else Devices()
