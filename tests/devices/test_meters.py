"""Meters that are slow, reversed, elsewhere or gone."""

import random
from time import monotonic

import pytest

from boltzgrid_node.devices import SunSpecConfig, UnfitDeviceError
from boltzgrid_node.devices.emulator.network import listen
from boltzgrid_node.devices.emulator.registers import Surroundings
from boltzgrid_node.devices.emulator.settings import Settings
from boltzgrid_node.devices.emulator.site import Site
from boltzgrid_node.devices.sunspec.load import LocalLoad
from boltzgrid_node.devices.sunspec.models import Controls, FloatMeter, Meter


def minute(control, seed, period=1, position="grid", sign="import", load=lambda now: 1500):
    """The load and the fault at each poll, in virtual time. `control` turns a load into a set-point."""
    meter = {"meter_position": position, "meter_sign": sign, "meter_period": period}
    site = Site(Settings(load=load(0), **meter), now=-period * random.Random(seed).random())
    config = SunSpecConfig(
        host="127.0.0.1", meter_position=position, meter_sign="import", meter_period_s=period
    )
    [inverter], local, seen = site.inverters, LocalLoad(config, clear_w=100), []
    for poll in range(600):
        site.advance(now := poll / 10)
        inverter.meter.show()
        seen.append(local.estimate(now, inverter.meter.block.value(Meter.POWER), inverter.output))
        inverter.write(
            inverter.surroundings, Surroundings.LOAD.offset, Surroundings.LOAD.type.encode(10 * load(now))
        )
        if poll % 11 == 0:
            watts = Controls.SETPOINT.type.encode(round(control(seen[-1][0])))
            inverter.write(inverter.controls[0].block, Controls.SETPOINT.offset, watts)
    return [load for load, _ in seen], [fault for _, fault in seen]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("period", [0, 1, 3])
def test_a_unit_that_follows_a_slow_grid_meter_does_not_swing(period, seed):
    loads, faults = minute(lambda load: load, seed, period, load=lambda now: 1500 if now < 30 else 2500)
    assert loads[:300] == pytest.approx([1500] * 300, abs=0.2)
    assert loads[300:] == pytest.approx(sorted(loads[300:]), abs=0.2)
    assert loads[-100:] == pytest.approx([2500] * 100, abs=0.2)
    assert not any(faults)


@pytest.mark.parametrize("seed", range(10))
def test_a_restless_output_neither_moves_the_load_nor_discredits_the_meter(seed):
    draw = random.Random(seed)
    loads, faults = minute(lambda _: draw.uniform(0, 5000), seed)
    assert loads == pytest.approx([1500] * 600, abs=0.5)
    assert not any(faults)


@pytest.mark.parametrize("seed", range(3))
def test_a_reversed_grid_meter_is_corrected_and_named(seed):
    ramp = iter(range(1000, 20_000, 200))
    loads, faults = minute(lambda _: min(next(ramp), 4000), seed, sign="export")
    assert loads[-300:] == pytest.approx([1500] * 300, abs=0.2)
    assert all('taken as reversed: set meter_sign = "export"' in fault for fault in faults[-300:])


@pytest.mark.parametrize("position", ["load", "grid"])
def test_a_load_that_only_reads_negative_is_named(position):
    _, faults = minute(lambda load: load, 0, position=position, sign="export")
    assert not any(faults[:50])
    assert all("check meter_sign" in fault for fault in faults[51:])


def test_a_load_that_has_been_positive_may_be_negative():
    loads, faults = minute(lambda _: 0, 0, position="load", load=lambda now: 1500 if now < 2 else -900)
    assert (loads[-1], any(faults)) == (-900, False)


async def test_a_slow_grid_meter_causes_no_swing_over_modbus(emulate, device_at, until):
    inverter, port = await emulate(profile="like-fronius", load=1500, lag=0.05)
    loads = []
    keys = {"meter_position": "grid", "meter_unit_id": 240, "safe_setpoint_w": "hold", "poll_s": 0.1}
    async with device_at(port, **keys) as device:

        def follow():
            loads.append(device.read().load)
            device.write(loads[-1])

        await until(lambda: inverter.meter.block.value(FloatMeter.POWER) == pytest.approx(0, abs=1), follow)
        assert device.read().output == pytest.approx(1500, abs=1)
    assert loads == pytest.approx([1500] * len(loads), abs=1)


async def test_the_inverter_outlives_a_meter_on_another_port(emulate, device_at, until):
    _, port = await emulate(meter_position="none")
    site = Site(Settings(port=0, meter_port=0, load=700, meter_model=211), monotonic())
    meter_host = listen(site)
    [meter_port] = (await meter_host.__aenter__()).meters
    async with device_at(port, meter_host="127.0.0.1", meter_port=meter_port, command_s=0) as device:
        assert device.read().load == 700
        await meter_host.__aexit__(None, None, None)
        await until(lambda: "cannot connect" in (device.read().meter_fault or ""))
        await until(lambda: device.read().output == 900, lambda: device.write(900))
        assert (device.read().load, device.fault) == (None, None)
        assert f"127.0.0.1:{meter_port}" in device.read().meter_fault
        await emulate(port=meter_port, load=800)
        await until(lambda: (device.read().load, device.read().meter_fault) == (800, None))


async def test_another_port_without_a_meter_is_refused(emulate, device_at):
    (_, port), (_, other) = await emulate(), await emulate(meter_position="none")
    with pytest.raises(UnfitDeviceError, match=f"meter 127.0.0.1:{other}: unit 1 has no meter.*meter_host"):
        async with device_at(port, meter_port=other):
            pass


async def test_the_inverter_outlives_a_silent_unit_on_its_connection(
    emulate, device_at, until, relay, states
):
    _, port = await emulate(meter_unit_id=240, load=700)
    silent = set()
    async with (
        relay(port, lambda request: request[6] in silent) as front,
        device_at(front, meter_unit_id=240, command_s=0) as device,
    ):
        silent.add(240)
        assert "unit 240" in await until(lambda: device.read().meter_fault)
        await until(lambda: device.read().output == 900, lambda: device.write(900))
        assert device.read().load is None
        silent.clear()
        await until(lambda: device.read().load == 700)
    assert states() == ["ready", "the", "its"]


async def test_a_meter_that_stops_giving_power_is_a_meter_fault(emulate, device_at, until):
    inverter, port = await emulate(load=700)
    async with device_at(port) as device:
        inverter.meter.show = lambda: None
        inverter.meter.block.registers[Meter.POWER.offset] = 0x8000
        assert "not implemented" in await until(lambda: device.read().meter_fault)
        assert device.read().load is None
