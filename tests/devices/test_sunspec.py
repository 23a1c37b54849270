"""The driver, on devices of many shapes."""

import math
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from boltzgrid_node.devices import Measurement, SunSpecConfig, UnfitDeviceError
from boltzgrid_node.devices.emulator.profiles import PROFILES
from boltzgrid_node.devices.emulator.registers import Surroundings, blank_model, show
from boltzgrid_node.devices.emulator.settings import Settings, SiteSettings
from boltzgrid_node.devices.sunspec.models import Controls, Meter


def without(*model_ids):
    def alter(inverter):
        chain = inverter.units[1]
        chain.models = [model for model in chain.models if model.registers[0] not in model_ids]

    return alter


def unimplemented(point):
    def alter(inverter):
        span = slice(point.span.start, point.span.stop)
        inverter.controls[0].block.registers[span] = blank_model(704).registers[span]

    return alter


def second_meter(watts):
    def alter(inverter):
        meter = blank_model(201)
        if watts is not None:
            show(meter, {Meter.POWER: watts})
        inverter.units[1].models.append(meter)

    return alter


async def test_pysunspec2_sees_the_commanded_power(spawn, device_at, until, witness):
    _, port = spawn("--load", "1500", "--scale-factor", "-1")
    async with device_at(port, safe_setpoint_w=250, revert_s=30) as device:
        assert device.read() == Measurement(load=1500, frequency_hz=60, available=5000, output=0, intake=0)
        await until(lambda: witness(port).models[701][0].W.cvalue == 2345.6, lambda: device.write(2345.62))
    controls = witness(port).models[704][0]
    assert (controls.WSetEna.value, controls.WSetMod.value, controls.WSet.cvalue) == (1, 1, 2345.6)
    assert (controls.WSetEnaRvrt.value, controls.WSetRvrt.cvalue, controls.WSetRvrtTms.value) == (1, 250, 30)


@pytest.mark.parametrize(
    ("wiring", "emulator"),
    [
        ({"meter_position": "load", "meter_sign": "export"}, {"meter_model": 201, "base_address": 0}),
        ({"meter_position": "grid", "meter_sign": "import"}, {"meter_model": 202, "base_address": 50_000}),
        ({"meter_position": "grid", "meter_sign": "export"}, {"meter_model": 204, "scale_factor": 2}),
        ({"unit_id": 126, "meter_unit_id": 240}, {"scale_factor": -3}),
    ],
)
async def test_the_load_is_found_however_the_meter_is_wired(emulate, device_at, until, wiring, emulator):
    inverter, port = await emulate(load=800, rating=90_000, **wiring, **emulator)
    async with device_at(port, meter_period_s=0.1, **wiring) as device:
        await until(lambda: device.read().output == 61_200, lambda: device.write(61_200))
        assert device.read().load == pytest.approx(800)
        # The meter needs another scale factor for this.
        inverter.write(inverter.surroundings, 2, Surroundings.LOAD.type.encode(4_500_000))
        await until(lambda: device.read().load == pytest.approx(450_000))


@pytest.mark.parametrize(
    ("alter", "keys", "expected"),
    [
        (without(), {}, Measurement(10, 50.123, 700, 0, intake=0)),
        (without(), {"use_available_power": False}, Measurement(10, 50.123, 5000, 0, intake=0)),
        (without(122, 701, 702), {}, Measurement(10, 50.12, None, None)),
        (second_meter(77), {"meter_number": 2}, Measurement(77, 50.123, 700, 0, intake=0)),
    ],
)
async def test_optional_models(emulate, device_at, alter, keys, expected):
    _, port = await emulate(alter, load=10, available=700, frequency=50.123)
    async with device_at(port, **keys) as device:
        for name in Measurement.__slots__:
            assert getattr(device.read(), name) == pytest.approx(getattr(expected, name))


async def test_a_disconnected_inverter_has_no_power_and_no_frequency(emulate, device_at):
    _, port = await emulate(frequency=0)
    async with device_at(port) as device:
        assert device.read() == Measurement(
            load=0, frequency_hz=None, available=0, output=0, connected=False, intake=0
        )


@pytest.mark.parametrize(
    ("scale_factor", "asked", "held"), [(0, 1e300, 5000), (-6, 4000, 2147.483647), (1, -1234, -1230)]
)
async def test_setpoints_stay_within_rating_and_register(
    emulate, device_at, until, scale_factor, asked, held
):
    inverter, port = await emulate(scale_factor=scale_factor, charge_rating=2000)
    async with device_at(port) as device:
        with pytest.raises(ValueError, match="finite"):
            device.write(math.nan)
        device.write(asked)
        await until(lambda: device.assumed_output() == pytest.approx(held))
        assert inverter.controls[0].block.value(Controls.SETPOINT) == pytest.approx(held)


@pytest.mark.parametrize(
    ("emulator", "keys", "cause"),
    [
        ({"revert_timer": "absent"}, {}, "not implement WSetRvrt, WSetEnaRvrt, WSetRvrtTms.*allow_no_revert"),
        ({"revert_timer": "ignored"}, {}, "WSetEnaRvrt reads 0 after a write of 1.*allow_no_revert_timer"),
        (
            {"alter": unimplemented(Controls.REVERT_TIME)},
            {},
            "timer: model 704 does not implement WSetRvrtTms",
        ),
        ({"alter": unimplemented(Controls.SETPOINT)}, {}, "does not implement WSet,"),
        ({"alter": unimplemented(Controls.SCALE)}, {}, "does not implement WSet_SF"),
        ({"alter": without(704)}, {}, "no model 704.*it has models 1, 701"),
        ({"meter_unit_id": 2}, {}, "no meter.*meter_unit_id"),
        ({"alter": second_meter(5)}, {}, "2 meter.*meter_number"),
        ({"alter": second_meter(None)}, {"meter_number": 2}, "meter reports W .* not implemented"),
        ({"alter": without(701)}, {"meter_position": "grid"}, "no model 701"),
        ({}, {"control": "cap_123"}, "no model 123.*check control"),
        ({}, {"control": "cap_704"}, "does not implement WMaxLimPctEna, WMaxLimPct,"),
        ({"profile": "like-fronius"}, {"control": "storage"}, "no battery in WChaMax"),
        ({"profile": "pv-123", "alter": without(120, 121)}, {}, "a rating that the unit does not give"),
        ({"profile": "pv-123"}, {"safe_setpoint_w": 5000, "revert_s": 70_000}, "revert_s of at most 65534"),
        ({"base_address": 1000}, {}, "no SunSpec marker"),
        ({}, {"safe_setpoint_w": 6000}, "above the rating of 5000 W"),
        ({"scale_factor": -7}, {"safe_setpoint_w": 1000}, "does not fit"),
    ],
)
async def test_an_unfit_device_is_refused_with_the_cause(emulate, device_at, emulator, keys, cause):
    _, port = await emulate(**emulator)
    with pytest.raises(UnfitDeviceError, match=f"127.0.0.1:{port}: .*{cause}"):
        async with device_at(port, **keys):
            pass


async def test_a_wrong_unit_id_is_named(emulate, device_at):
    _, port = await emulate()
    async with device_at(port, unit_id=9) as device:
        assert device.read() is None
        assert "unit 9" in device.fault


@pytest.mark.parametrize(
    "keys",
    [
        {"revert_s": 1},
        {"unit_id": 0},
        {"safe_setpoint_w": math.inf},
        {"safe_setpoint_w": "keep"},
        {"meter_sign": None},
        {"revert": 5},
        {"command_s": 5},
        {"meter_host": "127.0.0.1:502"},
        {"meter_port": 1, "meter_position": "none"},
    ],
)
def test_bad_settings_are_named(device_at, keys):
    with pytest.raises(ValueError, match=next(iter(keys))):
        device_at(1, **keys)


def test_the_manual_has_every_key_and_a_valid_example():
    manual = (Path(__file__).parents[2] / "docs/devices.md").read_text()
    SunSpecConfig(**tomllib.loads(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])["device"])
    SiteSettings(**tomllib.loads(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)[1]))
    assert [name for name in PROFILES if f"`{name}`" not in manual] == []
    assert [key for key in Settings.model_fields if f"`--{key.replace('_', '-')}`" not in manual] == []
    assert [key for key in SunSpecConfig.model_fields if f"`{key}`" not in manual] == []


def test_settings_and_help_load_without_pymodbus():
    code = "import sys, boltzgrid_node.devices.emulator.__main__; sys.exit('pymodbus' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
