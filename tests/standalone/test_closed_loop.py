"""A site of seven 5 kW units and 14 kW of load, on a fake clock. `sim` gives each end state."""

import numpy as np
import pytest

from boltzgrid import simulate
from boltzgrid_node.standalone.loading import load_node
from boltzgrid_node.standalone.station import Station
from fake_site import DEMAND, TICK_S, FakeSite

tied_or_not = pytest.mark.parametrize("tie", [True, False], ids=["tie", "island"])
ONE_PERCENT, FIVE_PERCENT = 0.01 * DEMAND, 0.05 * DEMAND


def running(tmp_path, tie=True, **options):
    site = FakeSite(tmp_path, tie, **options)
    site.run(30)
    return site


def errors(site, seconds):
    """The tie is cheap, so it belongs at its import limit."""
    share = 2 if "utility" in site.devices and not site.islanded else 0
    return np.abs(np.array(site.run(seconds)) - share)


def recovers(site, *events, within_s=30):
    site.run(within_s)
    assert errors(site, 8).max() < ONE_PERCENT
    at_once = {"events": [{"at_s": 0} | event for event in events], "plant": {}, "duration_s": None}
    predicted = simulate(site.scenario.with_values(at_once))
    assert predicted.converged
    assert sum(abs(power - predicted.setpoints[name]) for name, power in site.powers.items()) < ONE_PERCENT


@tied_or_not
def test_the_others_make_up_for_a_dead_node_and_it_comes_back_with_no_bump(tmp_path, tie):
    site = running(tmp_path, tie)
    del site.stations["DG1"]
    assert errors(site, 9).max() < ONE_PERCENT and errors(site, 2).max() > 3
    recovers(site, {"kind": "crash", "node": "DG1"}, within_s=28)
    if tie:
        (tmp_path / "DG1").unlink()  # As after a reboot.
    site.start("DG1")
    assert errors(site, 20).max() < FIVE_PERCENT
    recovers(site, within_s=0)


@tied_or_not
def test_a_node_that_is_stopped_hands_over_first(tmp_path, tie):
    site = running(tmp_path, tie)
    site.stations["DG1"].leave()
    assert site.stations["DG1"].state == "leaving"
    assert errors(site, 35).max() < FIVE_PERCENT
    assert "DG1" not in site.stations
    recovers(site, {"kind": "crash", "node": "DG1"}, within_s=0)


def test_a_unit_that_holds_keeps_what_the_others_cannot_take(tmp_path):
    values = {"generators.DG1.fallback": None, "generators.DG1.p_max": 20, "generators.DG1.cost.c2": 0.001}
    site = FakeSite(tmp_path, **values)
    site.units["DG1"].fallback, site.units["DG1"].keeps_to = None, (0, 20_000)
    site.units["DG1"].load = 30_000
    site.run(40)
    assert site.powers["DG1"] > 15
    site.stations["DG1"].leave()
    assert errors(site, 60).max() < 0.05 * 42
    # The others and the tie can make 32 of the 42 kW.
    assert "DG1" not in site.stations and 10 <= site.powers["DG1"] < 12


@tied_or_not
def test_a_battery_that_does_not_charge_is_derated_until_it_does(tmp_path, tie):
    site = running(tmp_path, tie)
    assert site.powers["DG7"] < -2 and not site.reading("DG7").derated
    site.units["DG7"].keeps_to = (0, 5000)
    recovers(site, {"kind": "stuck", "node": "DG7", "p_min": 0})
    assert [name for name in site.stations if site.reading(name).derated] == ["DG7"]
    assert site.reading("DG7").setpoint == pytest.approx(0, abs=0.15)
    site.units["DG7"].keeps_to = (-5000, 5000)
    assert errors(site, 20).max() < FIVE_PERCENT
    recovers(site, within_s=0)
    assert not site.reading("DG7").derated


def test_a_capped_unit_that_lacks_sun_joins_with_no_bump_and_is_no_fault(tmp_path):
    site = FakeSite(tmp_path)
    del site.stations["DG1"]
    site.run(30)
    site.units["DG1"].keeps_to, site.units["DG1"].only_capped = (0, 1000), True
    site.start("DG1")
    assert errors(site, 25).max() < FIVE_PERCENT
    recovers(site, {"kind": "stuck", "node": "DG1", "p_max": 1}, within_s=0)
    assert site.reading("DG1").setpoint < 1.2 and not site.reading("DG1").derated


def test_in_an_open_loop_too_the_neighbours_take_over_from_a_unit_that_does_not_follow(tmp_path):
    site = running(tmp_path, tie=False, open_loop=True)
    site.units["DG1"].keeps_to = (0, 1000)
    site.run(10)
    assert errors(site, 5).max() < 0.001 * DEMAND


@tied_or_not
def test_with_no_load_meters_a_step_settles_and_stays(tmp_path, tie):
    site = running(tmp_path, tie, metered=False)
    assert errors(site, 2).max() < ONE_PERCENT and site.reading("DG1").load is None
    site.units["DG3"].load += 5000
    recovers(site, {"kind": "load", "node": "DG3", "change": 5})
    assert np.ptp(site.run(5)) < 0.001 * DEMAND


def test_the_frequency_takes_over_only_while_the_tie_is_open(tmp_path):
    site = running(tmp_path)
    site.islanded = True
    site.units["DG3"].load += 2000
    step = {"kind": "load", "node": "DG3", "change": 2}
    recovers(site, step, {"kind": "trip", "node": "utility"})
    assert site.reading("utility").islanded
    site.islanded, site.grid_error_hz = False, 0.1
    recovers(site, step)
    assert not site.reading("utility").islanded


def test_a_tie_that_rests_at_zero_is_not_taken_to_be_open(tmp_path):
    site = running(tmp_path, **{"generators.utility.p_min": 0, "generators.utility.cost.c1": 0.3})
    site.run(20)
    assert np.abs(site.run(15)).max() < 1e-4 * DEMAND and not site.reading("utility").islanded


def test_a_ties_meter_with_the_wrong_sign_is_named_and_allowed_for(tmp_path):
    site = running(tmp_path)
    site.devices["utility"].sign = -1
    site.start("utility")
    recovers(site, within_s=60)
    assert "reversed" in site.reading("utility").meter_fault


def test_a_wrong_sign_that_leaves_all_units_idle_is_named_too(tmp_path):
    site = FakeSite(tmp_path, **{"generators.DG7.p_min": 0})
    site.devices["utility"].sign = -1
    site.run(25)
    assert "meter_sign" in site.reading("utility").meter_fault


def test_a_load_that_climbs_is_not_taken_for_a_wrong_sign(tmp_path):
    site = running(tmp_path, metered=False)
    site.start("utility")  # It has then no proof of its sign yet.
    for _ in range(20):
        site.units["DG3"].load += 600
        site.run(1)
        assert site.reading("utility").meter_fault is None


def test_the_time_for_which_a_tie_was_open_casts_no_doubt_on_its_sign(tmp_path):
    site = running(tmp_path, metered=False)
    site.islanded = True
    site.start("utility")  # It has then no proof of its sign yet.
    site.run(40)
    site.islanded = False
    site.units["DG3"].load -= 4000
    for _ in range(10):
        site.run(1)
        assert site.reading("utility").meter_fault is None


def test_new_limits_and_a_new_cost_come_with_no_bump(tmp_path):
    site = running(tmp_path)
    site.reload("DG1", p_max=0.5)
    site.reload("DG7", cost=site.stations["DG1"].config.cost)
    assert errors(site, 35).max() < FIVE_PERCENT
    site.scenario = site.scenario.with_values({"generators.DG1.p_max": 0.5, "generators.DG7.cost.c1": 0.1})
    recovers(site, within_s=0)


def test_in_maintenance_a_unit_gets_no_commands_and_the_others_follow_what_it_does(tmp_path):
    site = running(tmp_path)
    unit, station = site.units["DG1"], site.stations["DG1"]
    site.reload("DG1", maintenance=True)
    assert errors(site, 25).max() < FIVE_PERCENT
    assert station.state == "maintenance" and site.powers["DG1"] == pytest.approx(0, abs=1e-3)
    commands, unit.keeps_to = unit.commands, (5000, 5000)
    site.run(20)
    assert errors(site, 5).max() < ONE_PERCENT and unit.commands == commands
    unit.keeps_to, unit.target, unit.fallback = (0, 5000), 5000, None
    site.reload("DG1", maintenance=False)
    assert errors(site, 15).max() < FIVE_PERCENT
    recovers(site, within_s=0)


@pytest.mark.parametrize("open_loop", [False, True])
def test_a_neighbour_that_is_gone_is_dropped_with_no_bump(tmp_path, open_loop):
    site = running(tmp_path, tie=False, open_loop=open_loop)
    site.stations["DG2"].leave()
    site.run(25)
    for name in ("DG1", "DG3"):
        earlier = site.stations[name]
        others = [other for other in earlier.config.neighbours if other != "DG2"]
        config = earlier.config.model_copy(update={"neighbours": others})
        site.stations[name] = Station(config, site.units[name], tmp_path / name)
        site.stations[name].succeed(earlier)
    assert errors(site, 10).max() < ONE_PERCENT


def test_a_device_that_comes_back_counts_no_load_twice(tmp_path):
    site = FakeSite(tmp_path)
    site.units["DG1"].plugged = False
    site.run(30)
    site.units["DG1"].plugged = True
    assert errors(site, 400 * TICK_S).max() < FIVE_PERCENT
    recovers(site, within_s=0)


def test_a_cost_that_the_fleets_prices_could_never_reach_is_refused(tmp_path):
    path = FakeSite(tmp_path).paths["DG1"]
    path.write_text(path.read_text().replace("c1 = 0.1\n", "c1 = 10\n"))
    with pytest.raises(ValueError, match=r"widen tuning\.fitness_min"):
        load_node(path)
