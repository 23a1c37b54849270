"""The tie, fallbacks, stuck units and slow meters in virtual time, against answers worked by hand."""

import numpy as np
import pytest

from boltzgrid import InputError, Replay, Result, simulate
from boltzgrid.analysis.verdict import verdict
from boltzgrid.virtual import batch
from support import by_tick, setpoints
from toys import three_units

#: Its price of 3 is met where A and C make 2, and B makes 4.
TIE = {"name": "T", "tie": True, "p_min": -1, "p_max": 6, "cost": {"c1": 3}}
plants = pytest.mark.parametrize("plant", [None, {}], ids=["ideal bus", "plant"])


def site(*events, tie=TIE, **values):
    tied = {"generators.3": tie, "graph.edges.3": ["C", "T"]} if tie else {}
    values = {key.replace("__", "."): value for key, value in values.items()}
    return three_units(duration_s=None).with_values(tied | {"events": list(events)} | values)


def event(kind, node, at_s=3, **keys):
    return {"kind": kind, "node": node, "at_s": at_s, **keys}


@plants
def test_the_tie_carries_what_is_left_over_and_corrects_for_loads_that_nobody_meters(plant):
    result = simulate(site(event("load", "A", change=6), plant=plant, **{"generators.*.metered": False}))
    power, load = by_tick(result.trace, "power"), by_tick(result.trace, "load")
    assert power.sum(axis=1) == pytest.approx(load.sum(axis=1)) and load[-1].tolist() == [15, 3, 0, 0]
    assert power[[0, 149, 150], 3] == pytest.approx([12, 4, 10], abs=0.02)
    assert result.converged and setpoints(result) == pytest.approx([3, 6, 3, 6], abs=0.02)
    beyond = np.maximum(power[:, 3] - 6, -1 - power[:, 3]) > 0.001 * load.sum(axis=1)
    assert result.tie["excess_s"] == pytest.approx(0.02 * beyond.sum())
    assert result.tie["peak_excess"] == pytest.approx(6) and result.totals["unserved"] == 0
    assert plant is None or result.frequency_min_hz == 60


def test_what_the_tie_carries_beyond_its_limit_is_paid_for_and_named():
    result = simulate(site(event("load", "A", change=30)))
    assert (result.cause, result.unserved) == ("overload", 0)
    assert result.tie["power"] == pytest.approx(12) and result.tie["excess"] == pytest.approx(6)
    assert result.cost == pytest.approx(60 + 35 + 60 + 3 * 12)
    assert "6 MW beyond the tie's limit" in verdict(result.summary)[0]


def test_a_tie_whose_controller_is_dead_still_carries_what_is_left_over():
    events = event("crash", "T"), event("crash", "A", at_s=4)
    result = simulate(site(*events, generators__A__fallback=0, generators__A__revert_s=1, duration_s=8))
    assert result.converged and setpoints(result) == pytest.approx([0, 4, 2, 6], abs=0.02)
    unmetered = {"generators.B.metered": False, "duration_s": 8}
    result = simulate(site(event("crash", "T"), event("load", "B", at_s=4, change=5), **unmetered))
    assert (result.cause, result.unserved) == ("stuck", 0) and result.tie["excess"] == pytest.approx(
        3, abs=0.02
    )


def test_the_end_of_an_outage_throws_no_unit_about():
    """The tie is at its limit and a little off when its links go, and stays so for a thousand ticks."""
    outage, step = {"kind": "outage", "at_s": 3, "until_s": 23}, event("load", "B", at_s=4, change=0.1)
    values = {"generators.T.p_max": 1, "generators.B.metered": False, "duration_s": 30}
    result = simulate(site(outage, step, **values))
    assert result.converged and np.ptp(by_tick(result.trace, "setpoint")[150:], axis=0).max() < 0.1


def test_prices_that_parted_in_an_outage_drive_no_surge_among_linear_costs():
    costs = {"generators.A.cost": {"c1": 0}, "generators.B.cost": {"c1": 2}, "generators.T.p_min": 0}
    outage, step = {"kind": "outage", "at_s": 1, "until_s": 6}, event("load", "C", at_s=2, change=1)
    result = simulate(site(outage, step, plant={}, duration_s=10, **costs))
    assert result.converged and np.ptp(by_tick(result.trace, "setpoint")[299:], axis=0).max() < 1.2


def test_a_trip_islands_the_site_and_its_end_reconnects_it():
    unmetered_step = event("load", "B", at_s=4, change=4)
    values = {"plant": {"frequency_bias_hz": 1e-4}, "generators.B.metered": False}
    result = simulate(site(event("trip", "T", until_s=12), unmetered_step, **values))
    power, frequency = by_tick(result.trace, "power"), by_tick(result.trace, "frequency_hz")[:, 0]
    assert power[599] == pytest.approx([4, 8, 4, 0], abs=0.02)
    assert frequency[200:600].min() < 59.7 and (frequency[:150] == 60).all() and (frequency[601:] == 60).all()
    assert result.converged and power[-1] == pytest.approx([2.5, 5, 2.5, 6], abs=0.02)


@pytest.mark.parametrize("kind", ["crash", "stall"])
def test_a_unit_reverts_when_its_controller_has_been_silent_for_long_enough(kind):
    values = {"generators.B.p_min": 1, "generators.B.fallback": 0, "generators.B.revert_s": 2}
    short, lasting = event(kind, "B", at_s=2, until_s=3.9), event(kind, "B", at_s=5)
    result = simulate(site(short, lasting, tie=None, plant={}, **values))
    of_b = by_tick(result.trace, "setpoint")[:, 1]
    assert of_b[100:350] == pytest.approx(6, abs=0.02) and not of_b[350:].any()
    assert [row["at_s"] for row in result.events if row["what"] == "revert B"] == [7]
    assert result.converged and setpoints(result) == pytest.approx([6, 0, 6], abs=0.02)
    assert result.limit_violation == 0

    open_loop = simulate(site(lasting, tie=None, duration_s=10, **values))
    assert not open_loop.converged and open_loop.unserved == pytest.approx(6, abs=0.01)


def test_the_timer_runs_on_through_faults_that_overlap():
    faults = event("stall", "B", until_s=9), event("crash", "B", at_s=8, until_s=14)
    result = simulate(site(*faults, generators__B__fallback=1))
    assert [row["at_s"] for row in result.events if row["what"] == "revert B"] == [13]
    assert result.converged and result.events[-1]["peak_imbalance"] < 0.05


@pytest.mark.parametrize("values", [{}, {"plant": {}}, {"controller.algorithm": "admm"}], ids=str)
def test_the_others_take_over_from_a_stuck_unit_until_it_follows_again(values):
    result = simulate(site(event("stuck", "B", p_max=2, until_s=10), tie=None, **values))
    assert by_tick(result.trace, "setpoint")[499] == pytest.approx([5, 2, 5], abs=0.02)
    assert result.events[0]["settling_s"] < 4
    assert result.converged and setpoints(result) == pytest.approx([3, 6, 3], abs=0.02)


def test_a_unit_that_ramps_slowly_is_not_derated():
    run = batch.Batch([site(event("load", "A", change=9), plant={"ramp": 0.002}, duration_s=20)])
    derated = []
    list(run.run(lambda *_: derated.append(np.isfinite(run.driver.dg.derating.reached).any())))
    assert len(derated) > 1 and not any(derated)


@pytest.mark.parametrize(("change", "end"), [(1.5, [2, 4, 2, 5.5]), (6, [3, 6, 3, 6])])
def test_a_tie_does_not_wind_up_behind_ramp_limits(change, end):
    step, values = event("load", "C", at_s=40, change=change), {"generators.C.metered": False}
    result = simulate(site(step, plant={"ramp": 0.02}, duration_s=100, **values))
    power = by_tick(result.trace, "power")
    assert result.converged and power[-1] == pytest.approx(end, abs=0.02)
    assert power[2000:, 3].min() > end[3] - 0.1
    # What it can take up itself waits for no unit. At half of their ramp, that would take 15 s.
    assert result.settling_s < 6 or change > 2


def test_slow_meters_and_inverters_hold_their_values_and_the_loop_does_not_ring():
    plant = {"meter_period_ms": 1000, "command_period_ms": 1000, "lag_ms": 1e-3, "load_noise": 1e-9}
    step = event("load", "C", at_s=40, change=8)
    result = simulate(site(step, plant=plant, generators__C__metered=False, duration_s=80))
    for column in ("measured_load", "power"):
        changes = np.flatnonzero(np.abs(np.diff(by_tick(result.trace, column)[:, 0])) > 1e-11)
        assert len(changes) > 20 and not (np.diff(changes) % 50).any()
    carried = by_tick(result.trace, "power")[:, 3]
    assert carried[2000] > 11.9 and carried[2200:].min() > 5.9 and carried[-1] == pytest.approx(6, abs=0.02)


def test_a_site_is_stored_replayed_and_batched_exactly(tmp_path, monkeypatch):
    events = event("crash", "A", until_s=6), event("stuck", "B", p_min=5, until_s=5), event("trip", "T", 4)
    values = {"generators.A.fallback": 0, "generators.A.revert_s": 1, "generators.B.metered": False}
    scenario = site(*events, plant={"meter_period_ms": 100, "command_period_ms": 60}, duration_s=8, **values)
    result = simulate(scenario, out=tmp_path / "run")
    assert Result.load(tmp_path / "run").scenario == result.scenario
    assert Replay(tmp_path / "run").compare().max_difference < 1e-9
    others = [site(tie=None, plant={}, **values), site(event("stuck", "A", p_max=0), plant={})]
    assert batch.summarise([*others, scenario])[2]["setpoints"] == pytest.approx(result.setpoints, abs=1e-9)
    monkeypatch.setattr(batch, "stretch_ticks", lambda _: 7)
    assert simulate(scenario).trace.equals(result.trace)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"generators.A.tie": True}, "'A' is the tie already"),
        ({"generators.T.fallback": 0}, "so it has no fallback"),
        ({"generators.A.revert_s": 5}, "give one, or remove revert_s"),
        ({"generators.A.fallback": 11}, "give 0 to 10"),
        ({"events.0": event("stuck", "T", p_max=1)}, "use a trip"),
        ({"events.0": event("stuck", "A")}, "give the p_min or p_max"),
    ],
)
def test_a_site_that_cannot_be_is_refused(values, words):
    with pytest.raises(InputError, match=words):
        site().with_values(values)


def test_a_load_that_nothing_can_show_gets_a_note():
    result = simulate(site(tie=None, generators__B__metered=False, duration_s=3))
    assert result.unserved == pytest.approx(3, abs=0.01) and "not metered" in result.notes[0]
