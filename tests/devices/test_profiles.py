"""Inverters as they are sold: each quirk gives the right power, or a fault that names it."""

import asyncio
from time import monotonic

import pytest

from boltzgrid_node.devices import UnfitDeviceError
from boltzgrid_node.devices.emulator.inverter import EmulatedInverter
from boltzgrid_node.devices.emulator.profiles import PROFILES
from boltzgrid_node.devices.emulator.registers import Surroundings
from boltzgrid_node.devices.emulator.settings import Settings
from boltzgrid_node.devices.sunspec.models import METERS, OUTPUTS, Cap123, Controls, Storage

#: What pysunspec2 must see once each profile has been told 1500 W.
COMMANDED = {
    "setpoint": (704, {"WSetEna": 1, "WSetMod": 1, "WSet": 1500}),
    "pv-704": (704, {"WMaxLimPctEna": 1, "WMaxLimPct": 30}),
    "pv-123": (123, {"WMaxLim_Ena": 1, "WMaxLimPct": 30}),
    "storage-124": (124, {"StorCtl_Mod": 3, "OutWRte": 30, "InWRte": -30, "ChaGriSet": 0}),
    "like-fronius": (123, {"WMaxLim_Ena": 1, "WMaxLimPct": 30}),
    "like-sma": (123, {"WMaxLim_Ena": 1, "WMaxLimPct": 30}),
    "like-agate": (704, {"WSetEna": 1, "WSetMod": 1, "WSet": 1500}),
}
SHORT_TIMER = {"revert_s": 1, "timeout_s": 0.8}


@pytest.fixture
def driver(device_at):
    """For an emulated inverter as it is wired. It holds, and commands at once, unless told otherwise."""

    def build(inverter, port, **keys):
        wiring = inverter.settings.model_dump(include={"meter_position", "meter_unit_id"})
        return device_at(port, **wiring | {"safe_setpoint_w": "hold", "command_s": 0} | keys)

    return build


@pytest.fixture
def drive(until):
    """Command a power until the output is that, or `output`."""

    def wait(device, watts, output=None):
        expected = pytest.approx(watts if output is None else output)
        return until(lambda: device.read() and device.read().output == expected, lambda: device.write(watts))

    return wait


def write(inverter, values, control=-1):
    for point, raw in values.items():
        inverter.write(inverter.controls[control].block, point.offset, point.type.encode(raw))
    inverter.advance(inverter.now)


def spy_on_writes(inverter):
    """The time and the offset of each write from now on."""
    seen, real = [], inverter.write

    def spy(model, offset, registers):
        seen.append((monotonic(), offset))
        real(model, offset, registers)

    inverter.write = spy
    return seen


@pytest.mark.parametrize("profile", PROFILES)
async def test_pysunspec2_reads_each_profile_and_sees_the_command(emulate, driver, drive, witness, profile):
    inverter, port = await emulate(profile=profile, load=700)
    async with driver(inverter, port) as device:
        assert device.read().available == 5000
        await drive(device, 1500)
        assert device.read().frequency_hz == 60
        assert device.read().load == (700 if inverter.meter else None)
        assert device.read().meter_fault is None
    client = await asyncio.to_thread(witness, port)
    assert [model.error_info for model in client.model_list if model.model_def and model.error_info] == []
    model_id, points = COMMANDED[profile]
    assert {name: client.models[model_id][0].points[name].cvalue for name in points} == pytest.approx(points)
    assert client.models[inverter.settings.output_model][0].W.cvalue == 1500


@pytest.mark.parametrize(("output", "meter"), list(zip([*OUTPUTS, 701], METERS, strict=True)))
async def test_every_measurement_model_reads_alike(emulate, driver, drive, witness, output, meter):
    inverter, port = await emulate(output_model=output, meter_model=meter, load=812.5, frequency=50.25)
    async with driver(inverter, port) as device:
        await drive(device, 1500)
        assert (device.read().load, device.read().frequency_hz) == (812.5, 50.25)
        inverter.write(inverter.surroundings, Surroundings.FREQUENCY.offset, [0, 0])
        await drive(device, 1500, output=0)
        assert (device.read().connected, device.read().available) == (False, 0)
    models = (await asyncio.to_thread(witness, port)).models
    for model_id, ours in ((meter, {"W", "Hz", "PhV"}), (output, {"W", "Hz", "St", "ConnSt", "DERMode"})):
        seen = {name for name, point in models[model_id][0].points.items() if point.value is not None}
        assert {name for name in seen if not name.endswith("_SF")} <= ours | {"ID", "L"}


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ("pv-123", "model 123 only caps the output.*cannot be 0 W, only the full rating of 5000 W"),
        ("pv-704", "model 704 only caps the output"),
        ("storage-124", "hands the battery back to its own control"),
        ("like-agate", "count its timer down and never revert"),
    ],
)
async def test_a_unit_that_cannot_revert_to_zero_is_refused_untouched(emulate, driver, drive, profile, cause):
    inverter, port = await emulate(profile=profile)
    writes = spy_on_writes(inverter)
    with pytest.raises(UnfitDeviceError, match=f'{cause}.*fallback = "hold"'):
        async with driver(inverter, port, safe_setpoint_w=0):
            pass
    assert writes == []
    async with driver(inverter, port, safe_setpoint_w=0, allow_no_revert_timer=True) as device:
        await drive(device, 1500)
    inverter.advance(monotonic() + 1000)
    assert inverter.output == 0


@pytest.mark.parametrize("profile", ["pv-704", "like-fronius"])
async def test_a_cap_can_fall_back_to_the_full_rating(emulate, driver, drive, until, profile):
    inverter, port = await emulate(profile=profile)
    async with driver(inverter, port, safe_setpoint_w=5000, **SHORT_TIMER) as device:
        await drive(device, 1500)
        await until(lambda: device.read().output == 5000 == device.assumed_output())
        await drive(device, 1500)


@pytest.mark.parametrize("profile", ["setpoint", "pv-123", "like-fronius", "storage-124"])
async def test_hold_switches_off_a_timer_left_from_before(emulate, driver, until, profile):
    inverter, port = await emulate(profile=profile)
    number = -1 if profile == "like-fronius" else 0
    control = inverter.controls[number]
    write(inverter, {control.TIMER[-1]: 60, control.ENABLE: 1}, number)
    assert control.expiry
    async with driver(inverter, port) as device:
        device.write(5000)  # Which a cap's registers hold already.
        await until(
            lambda: control.expiry is None and device.read().output == 5000 == device.assumed_output()
        )


async def test_a_cap_above_the_sun_is_not_assumed_to_be_delivered(emulate, driver, drive, until):
    inverter, port = await emulate(profile="pv-123", available=900)
    async with driver(inverter, port) as device:
        await drive(device, -300, output=0)
        assert device.read().intake == 0
        await drive(device, 4000, output=900)
        await until(lambda: device.assumed_output() == 900, lambda: device.write(4000))


async def test_a_battery_goes_both_ways_within_its_rating(emulate, driver, drive):
    inverter, port = await emulate(profile="storage-124", charge_rating=3000, load=700)
    async with driver(inverter, port) as device:
        assert (device.read().output, device.read().intake, device.read().available) == (700, 3000, 3000)
        for watts, output in ((1500, 1500), (-600, -600), (9000, 3000), (-9000, -3000), (0, 0)):
            await drive(device, watts, output)
    assert inverter.controls[0].setting_writes == 2  # StorCtl_Mod and ChaGriSet.


async def test_a_negative_setpoint_that_is_refused_ends_the_charging(emulate, driver, drive, states, caplog):
    inverter, port = await emulate(profile="like-agate")
    async with driver(inverter, port) as device:
        assert device.read().intake == 5000
        await drive(device, 1500)
        await drive(device, -1000, output=0)
        assert device.read().intake == 0
        await drive(device, 1500)
    assert states() == ["ready", "refuses"]
    assert "refuses a negative set-point" in caplog.text


async def test_a_setpoint_that_is_stored_but_not_delivered_shows_in_the_output(emulate, driver, until):
    inverter, port = await emulate(profile="like-agate", stuck_max=0)
    async with driver(inverter, port) as device:
        await until(lambda: inverter.controls[0].block.raw(Controls.SETPOINT), lambda: device.write(1500))
        before = device.read()
        await until(lambda: device.read() is not before)
        assert device.read().output == 0


async def test_a_unit_that_latches_its_cap_needs_the_enable_repeated(emulate, driver, drive, until):
    inverter, port = await emulate(profile="like-fronius")
    async with driver(inverter, port) as device:
        await drive(device, 1500)
        await drive(device, 2500)
    async with driver(inverter, port, repeat_enable=False) as device:
        await until(
            lambda: inverter.controls[1].block.raw(Cap123.PERCENT) == 2000, lambda: device.write(1000)
        )
    inverter.advance(monotonic())
    assert inverter.output == 2500


async def test_by_default_commands_are_a_second_apart_and_settings_are_written_once(
    emulate, device_at, drive, states
):
    inverter, port = await emulate(profile="like-sma")
    writes = spy_on_writes(inverter)
    async with device_at(port, meter_position="none", safe_setpoint_w=5000, revert_s=600) as device:
        await drive(device, 1000)
        await drive(device, 2000)
        device.write(2500)
        device.write(3000)  # A node that leaves has its last word sent.
    inverter.advance(monotonic())
    assert inverter.output == 3000
    times = [time for time, offset in writes if offset == Cap123.PERCENT.offset]
    assert len(times) == 3
    assert min(times[1] - times[0], times[2] - times[1]) >= 1
    inverter.show()
    assert inverter.surroundings.raw(Surroundings.SETTING_WRITES) == 2  # The timer, and WMaxLim_Ena.
    assert states() == ["ready"]


async def test_commands_that_are_too_quick_for_a_unit_name_the_key(emulate, driver, until):
    inverter, port = await emulate(profile="like-sma")
    async with driver(inverter, port, timeout_s=0.5) as device:
        watts = iter(range(0, 5000, 2))
        await until(lambda: "command_s" in (device.fault or ""), lambda: device.write(next(watts)))


@pytest.mark.parametrize("keys", [{}, {"safe_setpoint_w": 0, "revert_s": 600}])
async def test_a_setpoint_that_the_unit_holds_is_not_written_again(emulate, driver, drive, until, keys):
    inverter, port = await emulate()
    async with driver(inverter, port, **keys) as device:
        await drive(device, 1500)
        writes = spy_on_writes(inverter)
        for _ in range(5):
            last = device.read()
            await until(lambda last=last: device.read() is not last, lambda: device.write(1500.2))
        assert writes == []
        write(inverter, {Controls.SETPOINT: 70})  # As another controller would.
        await until(lambda: len(writes) == 2 and inverter.output == 1500, lambda: device.write(1500))


def test_the_emulated_quirks_are_real():
    agate = EmulatedInverter(Settings(profile="like-agate", lag=0), now=0)
    write(agate, {Controls.REVERT_ENABLE: 1, Controls.REVERT_TIME: 3, Controls.SETPOINT: 1000})
    agate.advance(60)
    assert agate.output == 1000

    battery = EmulatedInverter(Settings(profile="storage-124", lag=0, load=700), now=0)
    write(battery, {Storage.REVERT_TIME: 3, Storage.MODE: 3, Storage.DISCHARGE: -2000}, control=0)
    assert battery.output == 0
    write(battery, {Storage.GRID_CHARGING: 1}, control=0)
    assert battery.output == -1000
    with pytest.raises(ValueError, match="leave no power"):
        write(battery, {Storage.CHARGE: 0}, control=0)
    battery.advance(60)
    assert battery.output == 700
