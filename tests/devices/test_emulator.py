import asyncio
import math
import socket
import sys

import pytest
from sunspec2.modbus.modbus import ModbusClientException

from boltzgrid_node.devices.emulator.__main__ import main
from boltzgrid_node.devices.emulator.inverter import EmulatedInverter
from boltzgrid_node.devices.emulator.settings import Settings
from boltzgrid_node.devices.sunspec.models import Controls


def command(inverter, **values):
    for name, raw in values.items():
        point = getattr(Controls, name.upper())
        inverter.write(inverter.controls[0].block, point.offset, point.type.encode(raw))


def test_the_lag_is_exact_across_the_timers_expiry():
    inverter = EmulatedInverter(Settings(lag=2), now=0)
    command(inverter, revert_setpoint=100, revert_enable=1, revert_time=3, setpoint=1000)
    inverter.advance(2)
    assert inverter.output == pytest.approx(1000 * (1 - math.exp(-1)))
    inverter.show()
    assert inverter.controls[0].block.raw(Controls.REVERT_REMAINING) == 1
    inverter.advance(7)
    assert inverter.output == pytest.approx(100 + (1000 * (1 - math.exp(-1.5)) - 100) * math.exp(-2))


def test_a_timer_that_reverts_to_disabled_releases_full_output():
    inverter = EmulatedInverter(Settings(lag=0, available=4200), now=0)
    command(inverter, revert_time=3, setpoint=1000)
    inverter.advance(2.9)
    assert inverter.output == 1000
    inverter.advance(3.1)
    assert inverter.output == 4200


@pytest.mark.parametrize(("setpoint", "output"), [(9000, 5000), (-300, -300), (-9000, -2000)])
def test_output_stays_within_the_ratings(setpoint, output):
    inverter = EmulatedInverter(Settings(lag=0, charge_rating=2000, available=8000), now=0)
    command(inverter, setpoint=setpoint)
    inverter.advance(1)
    assert inverter.output == output


async def test_pysunspec2_reads_what_is_emulated_and_nothing_else(emulate, witness):
    _, port = await emulate(rating=250_000, load=41_230, available=700, frequency=49.987)
    client = await asyncio.to_thread(witness, port)
    seen = {
        model.model_id: {
            name: point.cvalue
            for name, point in model.points.items()
            if point.value is not None and name not in ("ID", "L", "Pad") and not name.endswith("_SF")
        }
        for model in client.model_list
        if model.model_def and not model.error_info
    }
    timer = {"WSetRvrt": 0, "WSetEnaRvrt": 0, "WSetRvrtTms": 0, "WSetRvrtRem": 0}
    assert seen == {
        1: {"Mn": "boltzgrid", "Md": "emulated meter", "SN": "1"},
        701: {"ConnSt": 1, "DERMode": 1, "W": 0, "Hz": pytest.approx(49.987)},
        702: {"WMaxRtg": 250_000, "WChaRteMaxRtg": 0},
        704: {"WSetEna": 1, "WSetMod": 1, "WSet": 0} | timer,
        122: {"WAval": 700},
        203: {"PhV": 230, "Hz": pytest.approx(49.99), "W": 41_230},
    }


@pytest.mark.parametrize(
    ("position", "sign", "watts"),
    [("load", "import", 500), ("load", "export", -500), ("grid", "import", -700), ("grid", "export", 700)],
)
async def test_pysunspec2_commands_it_and_reads_the_meter(emulate, witness, position, sign, watts):
    _, port = await emulate(load=500, meter_position=position, meter_sign=sign, scale_factor=1)

    def drive():
        controls = witness(port).models[704][0]
        controls.WSet.cvalue = 1200
        controls.write()
        return witness(port).models[203][0].W.cvalue

    assert await asyncio.to_thread(drive) == watts


@pytest.mark.parametrize(("name", "value", "code"), [("WSetMod", 0, 3), ("WSetEna", 7, 3), ("WSet_SF", 2, 2)])
async def test_a_bad_write_is_rejected_and_changes_nothing(emulate, witness, name, value, code):
    inverter, port = await emulate()
    controls = (await asyncio.to_thread(witness, port)).models[704][0]
    before = list(inverter.controls[0].block.registers)
    controls.points[name].value = value
    with pytest.raises(ModbusClientException, match=f"exception:? {code}"):
        await asyncio.to_thread(controls.write)
    assert inverter.controls[0].block.registers == before


def test_a_running_process_takes_changes_and_stops_cleanly(spawn, witness):
    process, port = spawn("--load", "100", "--available", "900")
    assert main(["--change", "--port", str(port), "--load", "-2500.5", "--frequency", "59.9"]) == 0
    models = witness(port).models
    seen = (models[203][0].W.cvalue, models[701][0].Hz.cvalue, models[122][0].WAval.cvalue)
    assert seen == pytest.approx((-2500.5, 59.9, 900))
    process.terminate()
    assert process.wait() == 0


async def test_change_writes_to_no_other_makers_device(emulate, capsys):
    inverter, port = await emulate(load=100)
    inverter.units[1].models[0].registers[2] = 0x4142
    before = list(inverter.surroundings.registers)
    assert await asyncio.to_thread(main, ["--change", "--port", str(port), "--load", "5"]) == 1
    assert "not an emulated inverter" in capsys.readouterr().err
    assert inverter.surroundings.registers == before


@pytest.mark.parametrize(
    "options",
    [
        *("--rating -1", "--load nan", "--load 1,5", "--meter-position roof", "--change", "--lag -1"),
        *("--profile acme", "--stuck-max 1 --stuck-min 2", "--tie open", "--site x", "--output-model 104"),
    ],
)
def test_bad_options_are_named(options, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--port", "0", *options.split()])
    assert options.split()[0] in capsys.readouterr().err.splitlines()[-1]


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["--port", str(port)]) == 1
    assert f"cannot listen on 127.0.0.1:{port}" in capsys.readouterr().err


def test_a_missing_extra_is_named(monkeypatch, capsys, device_at):
    monkeypatch.setitem(sys.modules, "pymodbus", None)
    assert main(["--port", "0"]) == 1
    assert "boltzgrid[sunspec]" in capsys.readouterr().err
    with pytest.raises(ValueError, match=r"boltzgrid\[sunspec\]"):
        device_at(1)
