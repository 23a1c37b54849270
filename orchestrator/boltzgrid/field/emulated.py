"""A scenario's site as `boltzgrid emulate --site` serves it, and the devices by which its nodes reach it."""

import math
from typing import Any

import tomli_w
from pydantic import ValidationError

from boltzgrid.errors import InputError
from boltzgrid.field.closed_loop import softest_droop
from boltzgrid.field.node_config import mean_load_w
from boltzgrid.scenario.contents import Plant
from boltzgrid.scenario.schema import Scenario
from boltzgrid_node.devices import MeterConfig, SunSpecConfig
from boltzgrid_node.devices.emulator.settings import MAX_POWER, SiteSettings
from boltzgrid_node.explain import first_finding
from boltzgrid_node.standalone.config import WATTS_PER, DeviceConfig

_HEADER = "# The site's devices. Run them with: boltzgrid emulate --site emulator.toml\n\n"
#: Its meters count in 0.1 W, which is a thousandth of this.
_LEAST_SITE_W = 100
_TIES_LOAD = "# The last inverter is disconnected, and only carries the load that stands at the tie.\n"


def emulated_site(scenario: Scenario, host: str, first_port: int) -> tuple[str, dict[str, DeviceConfig]]:
    """The emulator's file, and each DG's device. Their ports follow in the order of the generators."""
    plant, ports = scenario.plant or Plant(), range(first_port, first_port + len(scenario.names))
    inverters = [_inverter(scenario, dg, port) for dg, port in enumerate(ports) if dg != scenario.tie]
    if sum(inverter["rating"] for inverter in inverters) < _LEAST_SITE_W:
        raise InputError(
            f"the emulator's registers are too coarse for units of under {_LEAST_SITE_W} W in all; "
            "emulate a larger site, as with --set unit=kW"
        )
    site = {"host": host, "frequency_hz": plant.frequency_hz, "droop": softest_droop(scenario, plant)}
    header, tie = _HEADER, {}
    if scenario.tie is not None:
        tie = {"tie": {"port": ports[scenario.tie]}}
        # The emulator keeps every load at an inverter, and no DG's meter may see this one.
        if load := _held(scenario, scenario.tie, mean_load_w(scenario, scenario.tie)):
            inverters.append({"port": ports.stop, "load": load, "meter_position": "none", "frequency": 0})
            header = _TIES_LOAD + header
    site |= {"inverters": inverters} | tie
    try:
        SiteSettings.model_validate(site)
        devices = {name: _device(scenario, dg, host, ports[dg]) for dg, name in enumerate(scenario.names)}
    except ValidationError as error:
        raise InputError(f"the emulator cannot serve this site: {first_finding(error)}") from None
    return header + tomli_w.dumps(site), devices


def _inverter(scenario: Scenario, dg: int, port: int) -> dict[str, Any]:
    unit, watts = scenario.generators[dg], WATTS_PER[scenario.unit]
    most, intake = (_held(scenario, dg, max(0.0, power) * watts) for power in (unit.p_max, -unit.p_min))
    # A rating cannot be zero, so a unit that makes nothing gets one, and no source.
    rating = most or intake or 1.0
    inverter = {
        "port": port,
        "rating": rating,
        "charge_rating": intake,
        "load": _held(scenario, dg, mean_load_w(scenario, dg)),
        "meter_position": "load" if unit.metered else "none",
    }
    if not most:
        inverter["available"] = 0.0
    # Whole watts would be coarser than a thousandth of a small unit.
    if (scale_factor := math.floor(math.log10(max(rating, intake))) - 3) < 0:
        inverter["scale_factor"] = scale_factor
    return inverter


def _device(scenario: Scenario, dg: int, host: str, port: int) -> DeviceConfig:
    if dg == scenario.tie:
        return MeterConfig(host=host, port=port, meter_sign="import")
    if scenario.generators[dg].metered:
        return SunSpecConfig(host=host, port=port, meter_position="load", meter_sign="import")
    return SunSpecConfig(host=host, port=port, meter_position="none")


def _held(scenario: Scenario, dg: int, watts: float) -> float:
    if abs(watts) > MAX_POWER:
        raise InputError(
            f"generators.{scenario.names[dg]}: {watts / 1e6:g} MW is more than the "
            f"{MAX_POWER / 1e6:g} MW that the emulator's registers hold; "
            "emulate a smaller site, as with --set unit=kW"
        )
    return watts
