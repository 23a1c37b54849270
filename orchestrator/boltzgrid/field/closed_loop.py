"""The [secondary] table, with which a site corrects its balance from its tie's meter or its frequency."""

import math
from collections.abc import Iterable
from typing import Any

from boltzgrid.errors import InputError
from boltzgrid.scenario.contents import Plant
from boltzgrid.scenario.schema import Scenario
from boltzgrid_node.control.constants import SECONDARY_LOOP_GAIN
from boltzgrid_node.devices import SunSpecConfig
from boltzgrid_node.standalone.config import TIME_CONSTANT_S, DeviceConfig


def secondary_table(scenario: Scenario, devices: Iterable[DeviceConfig]) -> dict[str, Any]:
    """The same for every DG. A site with nothing to measure its balance by is refused."""
    table: dict[str, Any] = {} if scenario.tie is None else {"has_tie": True}
    if (plant := scenario.plant) is not None and scenario.controller.secondary_gain > 0:
        table |= {"frequency_hz": plant.frequency_hz, "droop": softest_droop(scenario, plant)}
    if not table:
        island = "add a [plant] table" if plant is None else "set controller.secondary_gain above 0"
        raise InputError(
            "nothing would correct this site's balance, so a dead node or an unmetered load would leave it "
            "short for good. If it is connected to a larger grid, add that connection as a generator with "
            f"tie = true. If it is an island, {island}, for frequency control. "
            "To run with neither, give --open-loop (in Python, open_loop=True)"
        )
    needed_s = math.ceil(10 * _delay_s(scenario, devices) / SECONDARY_LOOP_GAIN) / 10
    return table | {"time_constant_s": max(TIME_CONSTANT_S, needed_s)}


def softest_droop(scenario: Scenario, plant: Plant) -> float:
    return max(
        (unit.droop or plant.droop for unit in scenario.generators if not unit.tie), default=plant.droop
    )


def _delay_s(scenario: Scenario, devices: Iterable[DeviceConfig]) -> float:
    """From a correction until the controller sees its effect."""
    # A simulated device is usually replaced by a real one, with the default poll.
    usual_poll_s: float = SunSpecConfig.model_fields["poll_s"].default
    delay_s = scenario.tick_s + max(getattr(device, "poll_s", usual_poll_s) for device in devices)
    if (plant := scenario.plant) is not None:
        # A value that is held for a period is half a period old on average.
        held_ms = ((plant.meter_period_ms or 0) + (plant.command_period_ms or 0)) / 2
        delay_s += (plant.sensor_delay_ms + plant.lag_ms + plant.frequency_lag_ms + held_ms) / 1000
    return float(delay_s)
