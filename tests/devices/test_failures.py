"""Devices and controllers that stall, die or disobey."""

import asyncio
import signal
import subprocess
import sys
from contextlib import closing
from time import monotonic

import pytest

from boltzgrid_node.devices.sunspec.models import Controls

WRITE_REGISTERS = 16
CONTROLLER = """
import asyncio, sys
from boltzgrid_node.devices import SunSpecConfig, device_for

async def run():
    config = SunSpecConfig(host="127.0.0.1", port=int(sys.argv[1]), meter_position="load",
                           meter_sign="import", safe_setpoint_w=400, revert_s=1, timeout_s=0.8)
    async with device_for(config) as device:
        while True:
            device.write(3000)
            await asyncio.sleep(0.02)

asyncio.run(run())
"""


def output_of(inverter):
    inverter.advance(monotonic())
    return inverter.output


async def test_a_killed_controller_leaves_the_safe_setpoint(emulate, until):
    inverter, port = await emulate()
    controller = subprocess.Popen([sys.executable, "-c", CONTROLLER, str(port)])
    try:
        await until(lambda: output_of(inverter) == 3000)
    finally:
        controller.kill()
        controller.wait()
    await until(lambda: output_of(inverter) == 400)
    assert inverter.controls[0].block.raw(Controls.ENABLE) == 1


async def test_only_the_tick_keeps_the_timer_from_running_out(emulate, device_at, until):
    inverter, port = await emulate()
    async with device_at(port, safe_setpoint_w=400, revert_s=1, timeout_s=0.9) as device:
        await until(lambda: inverter.output == 3000, lambda: device.write(3000))
        first_expiry = inverter.controls[0].expiry
        await until(lambda: inverter.controls[0].expiry > first_expiry + 0.2, lambda: device.write(3000))
        await until(lambda: device.read().output == 400)


async def test_a_stalled_device_is_given_up_and_taken_back(spawn, device_at, until, states, witness, capfd):
    process, port = spawn("--lag", "0")
    async with device_at(port, safe_setpoint_w=400, revert_s=2, timeout_s=0.5) as device:
        await until(lambda: device.read().output == 3000, lambda: device.write(3000))
        process.send_signal(signal.SIGSTOP)
        await until(lambda: device.read() is None, lambda: device.write(3000))
        assert device.assumed_output() == 3000
        assert device.fault
        await until(lambda: device.assumed_output() == 400, lambda: device.write(4999))
        process.send_signal(signal.SIGCONT)
        await until(device.read)
        assert witness(port).models[704][0].WSet.cvalue != 4999
        await until(lambda: device.read().output == 1000, lambda: device.write(1000))
        assert device.fault is None
    assert capfd.readouterr().err == ""  # Nor does the emulator complain of the abandoned connections.
    assert states() == ["ready", "out", "ready"]


async def test_a_killed_device_is_discovered_afresh(spawn, device_at, until, states, witness):
    process, port = spawn("--lag", "0")
    async with device_at(port, safe_setpoint_w=400) as device:
        await until(lambda: device.read().output == 3000, lambda: device.write(3000))
        process.kill()
        process.wait()
        await until(lambda: "cannot connect" in (device.fault or ""))
        assert device.read() is None
        spawn("--scale-factor", "2", "--base-address", "0", "--load", "70", port=port)
        assert (await until(device.read)).load == 70
        await until(lambda: device.read().output == 1200, lambda: device.write(1200))
    controls = witness(port).models[704][0]
    assert (controls.WSetRvrt.cvalue, controls.WSetRvrtTms.value) == (400, 10)
    assert states() == ["ready", "out", "ready"]


async def test_a_device_that_appears_late_is_checked_like_any_other(emulate, device_at, until, states):
    hang_up = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
    port = hang_up.sockets[0].getsockname()[1]
    async with device_at(port, timeout_s=0.5) as device:
        assert (device.read(), device.assumed_output()) == (None, 0)
        hang_up.close()
        await emulate(port=port, revert_timer="absent")
        await until(lambda: "no usable revert timer" in device.fault)
        assert device.read() is None
    assert states() == ["out", "refused"]


async def test_a_device_without_a_timer_holds_until_the_node_stops(emulate, device_at, until, states, caplog):
    inverter, port = await emulate(revert_timer="absent")
    async with device_at(port, allow_no_revert_timer=True, safe_setpoint_w=400) as device:
        await until(lambda: device.read().output == 3000, lambda: device.write(3000))
    assert output_of(inverter) == 400
    assert states() == ["ready"]
    assert "no revert timer" in caplog.text


async def test_a_timer_that_the_device_forgot_is_set_again(emulate, device_at, until):
    inverter, port = await emulate()
    async with device_at(port) as device:
        inverter.controls[0].block.put(Controls.REVERT_TIME, 0)
        inverter.controls[0].expiry = None
        await until(lambda: inverter.controls[0].expiry, lambda: device.write(100))
    assert inverter.controls[0].block.raw(Controls.REVERT_TIME) == 10


async def test_a_device_that_ignores_setpoints_gets_no_share_until_it_obeys(
    emulate, device_at, until, states
):
    inverter, port = await emulate(available=4200)
    async with device_at(port, timeout_s=0.6, command_s=0) as device:
        inverter.controls[0].block.put(Controls.ENABLE, 0)
        ignored = []
        inverter.write = lambda *request: ignored.append(request)
        await until(lambda: len(ignored) == 3, lambda: device.write(1000))
        assert "WSetEna reads 0" in device.fault
        assert device.assumed_output() == 4200
        assert states() == ["ready", "refused"]
        del inverter.write
        await until(device.read)
        assert output_of(inverter) == 0


async def test_a_restart_of_the_node_neither_moves_the_setpoint_nor_restarts_the_timer(
    emulate, device_at, until
):
    inverter, port = await emulate()
    async with device_at(port, revert_s=60) as device:
        device.write(3000)
        await until(lambda: device.read().output == 3000)
    expiry = inverter.controls[0].expiry
    async with device_at(port, revert_s=60) as device:
        assert (device.read().output, inverter.controls[0].expiry) == (3000, expiry)


async def test_a_device_that_only_reads_in_time_stays_out(emulate, device_at, until, states, relay):
    _, port = await emulate()
    lost_writes = []
    writes_get_through = True

    def is_lost(request):
        if lost := request[7] == WRITE_REGISTERS and not writes_get_through:
            lost_writes.append(request)
        return lost

    async with relay(port, is_lost) as front, device_at(front, timeout_s=0.5, command_s=0) as device:
        await until(lambda: device.read().output == 3000, lambda: device.write(3000))
        writes_get_through = False
        await until(lambda: len(lost_writes) == 3, lambda: device.write(3000))
        assert states() == ["ready", "out"]
        writes_get_through = True
        assert (await until(device.read)).output == 3000


@pytest.mark.parametrize("answer", [b"\x03\x02Su", b"\x03\x09S", b"\x83\x06"], ids=["short", "torn", "busy"])
async def test_a_broken_answer_is_no_measurement(device_at, states, answer):
    async def reply(reader, writer):
        with closing(writer):
            while request := await reader.read(300):
                writer.write(request[:4] + (1 + len(answer)).to_bytes(2) + request[6:7] + answer)

    server = await asyncio.start_server(reply, "127.0.0.1", 0)
    async with server, device_at(server.sockets[0].getsockname()[1], timeout_s=0.2) as device:
        assert device.read() is None
        assert "unit 1" in device.fault
    assert states() == ["out"]
