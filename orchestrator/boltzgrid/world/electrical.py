"""What joins the units to the loads: an ideal bus, or one bus with droop; and a tie to a larger grid."""

from typing import Protocol

import numpy as np

from boltzgrid.world.layout import Layout
from boltzgrid.world.timeline import Conditions
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.fleet import Fleet


class ElectricalModel(Protocol):
    #: Per grid: the frequency minus its nominal value, at the start of the next tick.
    error_hz: Floats

    def step(self, power: Floats, target: Floats, fleet: Fleet, now: Conditions) -> Floats:
        """Go through a tick in which `power` heads for `target`. Returns what is delivered at its start."""


class IdealBus:
    def __init__(self, layout: Layout) -> None:
        self.error_hz = np.zeros(len(layout.scenarios))

    def step(self, power: Floats, target: Floats, fleet: Fleet, now: Conditions) -> Floats:
        return power


class DroopBus:
    """The frequency lags the imbalance, which the units' droop takes up. The lag is stepped exactly."""

    def __init__(self, layout: Layout) -> None:
        self._layout, setting = layout, layout.plant_setting
        self._nominal_hz = setting("frequency_hz")
        droop = np.array([unit.droop for scenario in layout.scenarios for unit in scenario.generators], float)
        droop = np.where(np.isnan(droop), setting("droop")[layout.grid], droop)
        self._gain_per_p_max = 1 / (droop * self._nominal_hz[layout.grid])

        power_rate = 1000 * layout.tick_s / setting("lag_ms")
        frequency_rate = 1000 * layout.tick_s / setting("frequency_lag_ms")
        self._decay = np.exp(-frequency_rate)
        # How much of a decaying surplus has reached the frequency after a tick; equal lags are the limit.
        apart = np.maximum(np.abs(frequency_rate - power_rate), 1e-12)
        slower = np.exp(-np.minimum(power_rate, frequency_rate))
        self._carry = frequency_rate * slower * -np.expm1(-apart) / apart
        self._fleet: Fleet | None = None
        self.error_hz = np.zeros(len(layout.scenarios))

    def step(self, power: Floats, target: Floats, fleet: Fleet, now: Conditions) -> Floats:
        layout = self._layout
        if fleet is not self._fleet:
            self._fleet, self._gain = fleet, self._gain_per_p_max * np.maximum(fleet.p_max, 0.0)
            self._hz_per_power = 1 / np.maximum(layout.per_grid(self._gain), 1e-30)
        delivered: Floats = power - self._gain * self.error_hz[layout.grid]

        steady = (layout.per_grid(target) - now.demand) * self._hz_per_power
        passing = layout.per_grid(power - target) * self._hz_per_power
        error = steady + (self.error_hz - steady) * self._decay + passing * self._carry
        # With no generator left the frequency falls to zero, and no further.
        self.error_hz = np.minimum(np.maximum(error, -self._nominal_hz), self._nominal_hz)
        return delivered


class TiedBus:
    """While its tie is closed, the larger grid holds the frequency and takes up whatever is left over."""

    def __init__(self, island: ElectricalModel) -> None:
        self._island, self.error_hz = island, island.error_hz

    def step(self, power: Floats, target: Floats, fleet: Fleet, now: Conditions) -> Floats:
        delivered = self._island.step(power, target, fleet, now)
        self._island.error_hz = self.error_hz = self._island.error_hz * ~now.connected
        return now.with_leftover(delivered)


def electrical_model_of(layout: Layout) -> ElectricalModel:
    island = DroopBus(layout) if layout.has_plant else IdealBus(layout)
    return TiedBus(island) if layout.ties.any() else island
