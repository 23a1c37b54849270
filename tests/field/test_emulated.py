import asyncio
from contextlib import AsyncExitStack

import pytest

from boltzgrid import InputError, Scenario
from boltzgrid.field import write_field_deployment
from boltzgrid_broker.launch import free_port
from boltzgrid_node.devices import SunSpecConfig, device_for
from boltzgrid_node.standalone.config import WATTS_PER
from boltzgrid_node.standalone.loading import load_node
from support import COMMAND, boltzgrid

UNITS = [
    {"name": "A", "p_max": 150, "load": 4.5, "cost": {"c2": 1}, "fallback": 0},
    {"name": "T", "tie": True, "p_min": -500, "p_max": 500, "load": 1, "cost": {"c1": 3}},
    {"name": "B", "p_min": -40, "p_max": 0, "load": 2, "cost": {"c2": 1}, "metered": False},
]


@pytest.mark.parametrize("unit", ["W", "MW"])
async def test_the_nodes_devices_drive_the_emulated_site(bench, tmp_path, unit):
    (tmp_path / "s.toml").write_text(Scenario(unit=unit, generators=UNITS).to_toml())
    emulator = "--emulator", f"127.0.0.1:{free_port()}"
    done = boltzgrid("deploy", "s.toml", "--field", "localhost", *emulator, "--out", "out", cwd=tmp_path)
    assert "boltzgrid emulate --site out/field/emulator.toml\n" in done.stdout
    bench.start(*COMMAND, "emulate", "--site", tmp_path / "out/field/emulator.toml")
    configs = [load_node(tmp_path / f"out/field/nodes/{name}/node.toml").device for name in "ATB"]
    async with AsyncExitStack() as stack, asyncio.timeout(60):
        a, tie, b = [await stack.enter_async_context(device_for(config)) for config in configs]
        watts = WATTS_PER[unit]
        # The tie carries all three loads and the charging, less what A makes.
        while (tie.read() and tie.read().output) != pytest.approx((7.5 + 33.5 - 120.5) * watts, rel=1e-3):
            a.write(120.5 * watts)
            b.write(-33.5 * watts)
            await asyncio.sleep(0.05)
        assert (a.read().load, b.read().load) == (pytest.approx(4.5 * watts), None)


@pytest.mark.parametrize(
    ("unit", "options", "words"),
    [
        ("GW", {"emulator": ("localhost", 5020)}, "generators.A: 150000 MW is more than"),
        ("kW", {"emulator": ("localhost", 65534)}, "cannot serve this site: .*port"),
        (
            "kW",
            {"devices": {"A": SunSpecConfig(host="localhost", meter_position="none", safe_setpoint_w=5)}},
            "its fallback in the scenario",
        ),
    ],
)
def test_devices_that_do_not_fit_are_refused(tmp_path, unit, options, words):
    with pytest.raises(InputError, match=words):
        write_field_deployment(Scenario(unit=unit, generators=UNITS), tmp_path, **options)
    assert not any(tmp_path.iterdir())


def test_a_site_of_a_few_watts_is_refused(tmp_path):
    with pytest.raises(InputError, match="too coarse"):
        write_field_deployment(
            Scenario(unit="W", generators=UNITS[1:]), tmp_path, emulator=("localhost", 5020)
        )
