"""The text of a DG's node.toml."""

from collections.abc import Mapping
from typing import Any

import tomli_w
from pydantic import ValidationError

from boltzgrid.errors import InputError
from boltzgrid.provision import GridProvision
from boltzgrid.scenario.contents import Generator
from boltzgrid.scenario.schema import Scenario
from boltzgrid_node.devices import SimulatedConfig
from boltzgrid_node.explain import first_finding
from boltzgrid_node.standalone.config import WATTS_PER, DeviceConfig, StandaloneConfig

_HEADER = """\
# One DG. Run it with: boltzgrid-node node.toml
# [tuning] and [secondary] must be the same at every DG.
"""
_TIE_DEVICE = """\
# To read the meter at the site's connection, make [device]:
#   kind = "meter"
#   host = "192.0.2.10"
#   meter_sign = "import"      # or "export"
"""
_INVERTER = """\
# To drive an inverter, make [device]:
#   kind = "sunspec"
#   host = "192.0.2.10"
"""
_LOAD_METER = """\
#   meter_position = "load"    # or "grid"
#   meter_sign = "import"      # or "export"
"""
_NO_METER = """\
#   meter_position = "none"
"""


def mean_load_w(scenario: Scenario, dg: int) -> float:
    load: float = scenario.loads[dg].item()
    if (profile := scenario.generators[dg].load_profile) is not None:
        load *= float(scenario.profiles[profile].factors.mean())
    return load * WATTS_PER[scenario.unit]


def simulated_device(scenario: Scenario, dg: int) -> SimulatedConfig:
    return SimulatedConfig(load_w=mean_load_w(scenario, dg))


def node_text(provision: GridProvision, dg: int, device: DeviceConfig, shared: Mapping[str, Any]) -> str:
    """`shared` has the keys that come from the site, and outranks the scenario."""
    generator = provision.scenario.generators[dg]
    config = provision.dg_settings(dg) | _fallback(generator) | dict(shared)
    if "safe_setpoint_w" in device.model_fields_set:
        raise InputError(
            f"the device of {generator.name!r} has a safe_setpoint_w; make that its fallback in the scenario"
        )
    config["device"] = {"kind": device.kind} | device.model_dump(mode="json", exclude_defaults=True)
    if "slowest_ramp" not in config["tuning"]:
        config.pop("ramp_per_s", None)
    try:
        StandaloneConfig.model_validate(config)
    except ValidationError as error:
        raise InputError(f"{generator.name} cannot run on its own: {first_finding(error)}") from None
    example = _TIE_DEVICE if generator.tie else _INVERTER + (_LOAD_METER if generator.metered else _NO_METER)
    return f"{_HEADER}{example}\n{tomli_w.dumps(config)}"


def holding_units(scenario: Scenario) -> list[str]:
    """Those that keep their last output if their node dies."""
    return [unit.name for unit in scenario.generators if not unit.tie and unit.fallback is None]


def _fallback(generator: Generator) -> dict[str, Any]:
    if (revert_s := generator.reverts_after_s) is None:
        return {} if generator.tie else {"fallback": "hold"}
    if revert_s != int(revert_s):
        raise InputError(
            f"generators.{generator.name}.revert_s: an inverter's revert timer counts whole seconds; "
            f"round {revert_s:g}"
        )
    return {"fallback": generator.fallback, "revert_s": int(revert_s)}
