"""The summary against the same figures worked out from the trace."""

import numpy as np
import pytest

from boltzgrid import Scenario, simulate
from support import by_tick, paper, setpoints

LOSSY = {"latency_ms": 60, "loss": 0.3}
SLOW = {"latency_ms": 400, "loss": 0.3}


def test_the_summary_agrees_with_the_trace():
    result = simulate(
        paper({"at_s": 5, "kind": "load", "node": "DG5", "change": -2}, network=LOSSY, duration_s=10)
    )
    power, load, target = (by_tick(result.trace, key) for key in ("setpoint", "load", "equilibrium"))
    frequency, demand = by_tick(result.trace, "frequency_hz")[:, 0], load.sum(axis=1)
    imbalance = np.abs(power.sum(axis=1) / demand - 1)
    unsettled = (imbalance > 1e-3) | (np.abs(power - target).sum(axis=1) > 1e-3 * demand)

    assert result.settling_s == pytest.approx((np.flatnonzero(unsettled)[-1] + 1 - 250) * 0.02)
    assert result.peak_imbalance == pytest.approx(imbalance[40:].max())
    assert result.imbalance_integral == pytest.approx(imbalance[40:].sum() * 0.02)
    assert (result.frequency_min_hz, result.frequency_max_hz) == pytest.approx(
        (frequency.min(), frequency.max())
    )
    for event, span in zip(result.events, (slice(40, 250), slice(250, None)), strict=True):
        assert event["settling_s"] == pytest.approx((np.flatnonzero(unsettled[span])[-1] + 1) * 0.02)
        assert event["peak_imbalance"] == pytest.approx(imbalance[span].max())
        assert event["imbalance_integral"] == pytest.approx(imbalance[span].sum() * 0.02)
        assert event["frequency_dip_hz"] == pytest.approx(60 - frequency[span].min())


def test_extra_cost_is_what_a_known_misallocation_costs():
    """With no messages each unit serves its own load: 4 + 0 costs 16 an hour, against 8 for 2 + 2."""
    units = [
        {"name": name, "p_max": 9, "load": load, "cost": {"c2": 1}} for name, load in (("a", 4), ("b", 0))
    ]
    start = {"at_s": 0, "kind": "network", "loss": 1}
    result = simulate(Scenario(generators=units, events=[start], duration_s=36))
    assert (result.cost, result.optimal_cost, result.converged) == pytest.approx((16, 8, False))
    assert result.events[0]["extra_cost"] == pytest.approx(8 * 36 / 3600)


def test_a_run_must_stay_settled_for_ten_ticks_and_a_tenth_of_the_time_since_its_last_event():
    settled_s = 0.8 + simulate(paper()).settling_s
    assert not simulate(paper(duration_s=settled_s + 0.18)).converged
    assert simulate(paper(duration_s=settled_s + 0.2)).converged
    slow_s = simulate(paper(network=SLOW, duration_s=30)).settling_s
    assert 0.05 * slow_s > 0.2
    assert not simulate(paper(network=SLOW, duration_s=0.8 + 1.05 * slow_s)).converged
    assert simulate(paper(network=SLOW, duration_s=0.8 + 1.15 * slow_s)).converged


def test_a_crashed_dg_is_no_part_of_what_the_others_can_reach():
    crash = {"at_s": 3, "kind": "crash", "node": "DG3"}
    result = simulate(paper(crash, {"at_s": 4, "kind": "load", "node": "DG6", "change": 2}, duration_s=10))
    rest = Scenario.load(
        "paper", {"generators.DG3": None, "events": [], "demand": 14 - result.setpoints["DG3"]}
    )
    assert result.converged
    assert result.equilibrium["DG3"] == pytest.approx(2.938, abs=5e-3)
    assert np.delete(setpoints(result), 2) == pytest.approx(
        list(simulate(rest).equilibrium.values()), abs=1e-3
    )


def test_each_side_of_a_partition_serves_and_shares_its_own_load_change():
    partition = {"at_s": 3, "kind": "partition", "nodes": ["DG1", "DG2", "DG3"]}
    result = simulate(
        paper(partition, {"at_s": 5, "kind": "load", "node": "DG6", "change": 2}, duration_s=9, plant=None)
    )
    change = setpoints(result) - by_tick(result.trace, "setpoint")[149]
    assert (result.converged, result.converged_in_groups, result.islands) == (False, True, 2)
    assert change[:3] == pytest.approx(0, abs=1e-6)
    assert change[3:].sum() == pytest.approx(2)
    assert change[3:].min() > 0.2


def test_a_tripped_unit_gives_nothing_and_costs_nothing():
    values = {"events": [{"at_s": 1, "kind": "trip", "node": "G2"}], "generators.G2.cost.c0": 1e6}
    result = simulate(Scenario.load("ieee30", values))
    without = simulate(Scenario.load("ieee30", {"generators.G2": None, "graph": {}, "demand": 283.4}))
    assert result.converged
    assert result.setpoints["G2"] == 0
    assert result.cost == pytest.approx(without.optimal_cost, rel=1e-5)


def test_a_cost_event_moves_the_grid_to_the_new_optimum():
    changed = simulate(paper({"at_s": 2, "kind": "cost", "node": "DG7", "cost": {"factor": 0.1}}))
    assert changed.converged
    assert setpoints(changed) == pytest.approx(
        setpoints(simulate(paper(generators__DG7__cost__factor=0.1))), abs=1e-3
    )


def test_an_event_after_the_end_is_noted():
    assert "events.0 did not happen" in simulate(paper(duration_s=0.5)).notes[-1]


@pytest.mark.parametrize(
    "extra",
    [
        {"p_max": 150, "cost": {"c1": 10_000}},
        {"p_max": 1e6, "cost": {"c1": 50}},
        {"p_min": -1e6, "p_max": 1e6, "cost": {"c1": 11.4}},
    ],
    ids=["load shedding", "slack", "tie line"],
)
def test_one_odd_unit_does_not_loosen_what_settled_means(extra):
    costs = [(0.01, 10), (0.02, 9), (0.01, 11)]
    units = [{"name": f"G{c1}", "p_max": 100, "load": 50, "cost": {"c2": c2, "c1": c1}} for c2, c1 in costs]
    scenario = Scenario(generators=[*units, extra | {"name": "odd"}])
    result = simulate(scenario)
    assert result.converged
    assert setpoints(result) == pytest.approx([70, 60, 20, 0], abs=0.2)
    assert not simulate(scenario.with_values({"network.loss": 1, "duration_s": 2})).converged


def test_a_profiles_step_ends_an_events_span():
    profile = {"times_s": [0, 4, 8], "values": [1, 1.2, 0.8]}
    scenario = paper(
        profiles={"day": profile}, profile_speed=1, duration_s=12, generators__DG2__load_profile="day"
    )
    assert [event["settling_s"] for event in simulate(scenario).events] == [simulate(paper()).settling_s]


@pytest.mark.parametrize("values", [{"demand": 120}, {"generators.0.load": 50}])
def test_a_profile_in_power_is_never_scaled_by_mistake(tmp_path, values):
    (tmp_path / "load.csv").write_text("hour,load (MW)\n0,100\n1,120\n")
    unit = {"name": "G", "p_max": 200, "load_profile": "day", "cost": {"c1": 1}}
    scenario = Scenario(generators=[unit], profiles={"day": {"file": str(tmp_path / "load.csv")}})
    assert simulate(scenario).totals["demand"] == pytest.approx(220)
    with pytest.raises(ValueError, match="normalise"):
        scenario.with_values(values)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"plant.ramp": 0.01, "controller.secondary_gain": 0}, "This judges set-points"),
        ({"events": [{"at_s": 0, "kind": "outage"}]}, "6 groups that cannot talk"),
    ],
)
def test_the_verdict_says_what_it_rests_on(values, words):
    assert words in repr(simulate(Scenario.load("ieee30", values)))
    assert words not in repr(simulate(Scenario.load("ieee30", {"plant": {}})))
