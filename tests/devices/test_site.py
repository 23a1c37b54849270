"""The emulated site, and the meter at its tie."""

import asyncio
import re
import subprocess
import sys
from contextlib import AsyncExitStack
from time import monotonic

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boltzgrid_node.devices import Measurement, MeterConfig, UnfitDeviceError, device_for
from boltzgrid_node.devices.emulator.__main__ import main
from boltzgrid_node.devices.emulator.network import listen
from boltzgrid_node.devices.emulator.settings import SiteSettings, load_site
from boltzgrid_node.devices.emulator.site import Site
from boltzgrid_node.devices.sunspec.models import Controls, Meter

SITE = """
frequency_hz = 50
[[inverters]]
port = 0
load = 1000
meter_period = 0.1
[[inverters]]
port = 0
load = 2000
meter_position = "none"
[tie]
port = 0
meter_sign = "export"
meter_model = 213
meter_period = 0.1
"""


def site_of(*inverters, now=0, **keys):
    return Site(SiteSettings(inverters=[{"port": 0, "lag": 0} | each for each in inverters], **keys), now)


def tell(inverter, watts):
    inverter.write(inverter.controls[0].block, Controls.SETPOINT.offset, Controls.SETPOINT.type.encode(watts))


def shown(meter):
    meter.show()
    return meter.block.value(Meter.POWER)


def meter_at(port, **keys):
    return device_for(MeterConfig(host="127.0.0.1", port=port, **{"poll_s": 0.02, "retry_s": 0.05} | keys))


def test_an_island_shares_a_shortfall_by_rating_until_a_limit():
    site = site_of({"rating": 6000, "load": 3000}, {"rating": 3000}, {"available": 100}, {"frequency": 0})
    assert [each.output for each in site.inverters] == pytest.approx([2900 * 2 / 3, 2900 / 3, 100, 0])
    assert site.inverters[0].bus_frequency == pytest.approx(60 - 0.05 * 60 * 2900 / 9000)


@pytest.mark.parametrize(
    ("inverter", "frequency"),
    [({"load": 5001}, 48), ({"load": 5000}, 57), ({"load": -1}, 72), ({}, 60), ({"frequency": 0}, 0)],
)
def test_an_island_that_cannot_balance_goes_far_off(inverter, frequency):
    assert site_of(inverter).inverters[0].bus_frequency == pytest.approx(frequency)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 6000)] * 3, st.integers(-6000, 6000)), min_size=1, max_size=5))
def test_an_island_balances_if_it_can(units):
    site = site_of(
        *({"load": load, "available": most, "charge_rating": intake} for load, most, intake, _ in units)
    )
    for inverter, (*_, setpoint) in zip(site.inverters, units, strict=True):
        tell(inverter, setpoint)
    site.advance(0.01)
    can = min(sum(unit[0] for unit in units), sum(min(unit[1], 5000) for unit in units))
    assert sum(each.output for each in site.inverters) == pytest.approx(can, abs=1e-3)


def test_a_meter_shows_the_mean_of_the_second_before_and_holds_it():
    site = site_of({"load": 1000, "meter_position": "grid"}, {"load": 500}, tie={"port": 0})
    site.advance(0.75)
    tell(site.inverters[0], 400)
    seen = []
    for now in (0.99, 1.01, 1.99, 2.01, 86_400):
        site.advance(now)
        seen.append((shown(site.inverters[0].meter), shown(site.tie.meter)))
    assert seen == [(1000, 1500), (900, 1400), (900, 1400), (600, 1100), (600, 1100)]


async def test_a_site_runs_in_one_process_and_takes_changes(tmp_path, device_at, until):
    async def change(port, options):
        assert await asyncio.to_thread(main, ["--change", "--port", str(port), *options.split()]) == 0

    (tmp_path / "site.toml").write_text(SITE)
    command = [sys.executable, "-m", "boltzgrid_node.devices.emulator", "--site", tmp_path / "site.toml"]
    async with AsyncExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        line = r"SunSpec site listening on 127.0.0.1: inverters at (\d+) (\d+), tie at (\d+)\n"
        ports = [int(port) for port in re.fullmatch(line, process.stdout.readline()).groups()]
        one = await stack.enter_async_context(device_at(ports[0]))
        two = await stack.enter_async_context(device_at(ports[1], meter_position="none", meter_sign=None))
        tie = await stack.enter_async_context(meter_at(ports[2], meter_sign="export"))

        def tick():
            one.write(500)
            two.write(2000)
            tie.write(1)

        def imports(watts):
            return until(lambda: tie.read() and tie.read().output == pytest.approx(watts, abs=0.01), tick)

        assert tie.read() == Measurement(output=3000, frequency_hz=50)
        assert (one.read().load, two.read().load, one.read().grid_forming) == (1000, None, False)
        await imports(500)
        await change(ports[1], "--load 2500 --stuck-min 0 --stuck-max 1200")
        await imports(1800)
        assert two.fault is None
        await change(ports[2], "--tie open")
        await until(lambda: tie.read() == Measurement(output=0, frequency_hz=pytest.approx(49.1)), tick)
        await until(lambda: one.read().grid_forming and one.read().output == 2300, tick)
        await change(ports[1], "--unstuck")
        await change(ports[2], "--tie closed")
        await imports(1000)
        process.terminate()
        assert process.wait() == 0
        await until(lambda: tie.read() is None)
        assert tie.assumed_output() == pytest.approx(1000, abs=0.01)


async def test_a_tie_without_voltage_is_not_connected():
    site = site_of({"frequency": 0}, tie={"port": 0, "closed": False}, now=monotonic())
    async with listen(site) as ports, meter_at(ports.tie, meter_sign="import") as tie:
        assert tie.read() == Measurement(output=0, connected=False)


async def test_a_tie_needs_a_meter_and_an_inverter_is_no_tie(emulate, capsys):
    _, port = await emulate(meter_position="none")
    with pytest.raises(UnfitDeviceError, match=f"meter 127.0.0.1:{port}: unit 1 has no meter.*check unit_id"):
        async with meter_at(port, meter_sign="import"):
            pass
    assert await asyncio.to_thread(main, ["--change", "--port", str(port), "--tie", "open"]) == 1
    assert "is not an emulated tie" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot read"),
        ("[[inverters]", "is not TOML"),
        ("droop = 0.05", "inverters: is missing"),
        ("[[inverters]]\nratng = 1", "inverters.0.ratng: unknown key; did you mean 'rating'?"),
        ("[[inverters]]\nprofile = []", "inverters.0.profile"),
        ("[[inverters]]\n[[inverters]]", "port 5020 is used 2 times"),
        ("[[inverters]]\nport = 0\nfrequency = 50", "give frequency_hz"),
        ("[[inverters]]\n[tie]\nport = 0\nmeter_model = 205", "tie.meter_model: use one of 201"),
    ],
)
def test_a_bad_site_is_named(tmp_path, capsys, text, cause):
    if text:
        (tmp_path / "site.toml").write_text(text)
    with pytest.raises(SystemExit, match="2"):
        main(["--site", str(tmp_path / "site.toml")])
    assert cause in capsys.readouterr().err


def test_a_site_may_begin_with_a_byte_order_mark(tmp_path):
    (tmp_path / "site.toml").write_text(SITE, encoding="utf-8-sig")
    assert load_site(tmp_path / "site.toml").frequency_hz == 50
