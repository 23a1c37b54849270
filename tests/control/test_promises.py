"""The promises of docs/controller.md."""

from random import Random

import numpy as np
import pytest

from boltzgrid import Scenario, simulate
from boltzgrid.virtual.batch import summarise
from fault_schedules import Trial, run_trials
from random_grids import random_grid, random_storm
from support import PAPER_EQUILIBRIUM, by_tick, paper, setpoints


@pytest.mark.parametrize("first_seed", range(4), ids=["ideal bus", "plant", "tie", "site with a plant"])
def test_promises_1_to_4_hold_under_random_fault_schedules(first_seed):
    assert run_trials([Trial(seed) for seed in range(first_seed, 60, 4)]) == {}


def test_promises_1_and_2_hold_under_random_ramp_limits():
    trials = [Trial(seed, ramps=True) for seed in range(12)]
    assert min((trial.scenario.ramps / trial.scenario.fleet.ratings).min() for trial in trials) < 0.0021
    assert run_trials(trials) == {}


def test_a_restart_among_high_impedances_does_not_ring(monkeypatch):
    """In this schedule a DG restarts at rest while its neighbours' ρ is 150 times the nominal one."""
    monkeypatch.setattr("boltzgrid.virtual.batch.STRETCH_MESSAGES", 1)
    assert run_trials([trial := Trial(4534)]) == {}
    assert trial.figures["move at rest, as a share of demand"] < 1e-7


def test_promises_1_and_2_hold_on_random_fleets_graphs_and_links():
    scenarios = [Scenario(**random_grid(Random(seed))) for seed in range(1000, 1100)]
    for summary in summarise(scenarios):
        assert summary["converged"]
        assert summary["limit_violation"] == 0


@pytest.mark.parametrize("seed", range(8))
def test_promise_5_news_travels_one_edge_a_tick_at_most(seed):
    """A DG that peeked beyond its neighbours would learn of a far load change too early."""
    tables = random_grid(Random(seed)) | {"duration_s": 3, "graph": {"kind": "line"}, "network": {}}
    first = tables["generators"][0]
    step = {"at_s": 2, "kind": "load", "node": first["name"], "change": 10 * first["p_max"]}
    quiet, stepped = (by_tick(simulate(Scenario(**tables, events=e)).trace, "setpoint") for e in ([], [step]))
    differs = quiet != stepped
    assert differs[:, 1:].any()
    for hops in range(len(tables["generators"])):
        assert not differs[: 100 + hops, hops].any()


def test_promise_5_a_grid_is_not_affected_by_others_in_its_batch():
    scenarios = []
    for seed in range(6):
        tables = random_grid(rng := Random(seed), plant=True)
        scenarios.append(Scenario(**tables, events=random_storm(rng, tables), duration_s=4 + seed / 3))
    for together, scenario in zip(summarise(scenarios), scenarios, strict=True):
        (alone,) = summarise([scenario])
        for key in ("messages", "settling_s", "ticks"):
            assert together[key] == alone[key]
        for key in ("setpoints", "optimum", "imbalance_integral", "frequency_min_hz"):
            assert together[key] == pytest.approx(alone[key], rel=1e-9)


@pytest.mark.parametrize("plant", [None, {}], ids=["ideal bus", "plant"])
@pytest.mark.parametrize("crashed", [["G2"], ["G8", "G11"], ["G1", "G2", "G5", "G8", "G11", "G13"]])
@pytest.mark.parametrize("seconds", [0.1, 3])
def test_restarts_at_rest_move_no_set_point(plant, crashed, seconds):
    events = [{"at_s": 16, "until_s": 16 + seconds, "kind": "crash", "node": name} for name in crashed]
    values = {"events": events, "duration_s": 22, "network.latency_ms": 40, "network.loss": 0.1}
    trace = simulate(Scenario.load("ieee30", values | ({} if plant is None else {"plant": plant}))).trace
    power = by_tick(trace, "setpoint")
    assert (by_tick(trace, "steps")[800] == -1).sum() == len(crashed)
    assert np.abs(power[799:] - power[799]).max() < 1e-6 * 283.4


@pytest.mark.parametrize(
    "network", [{"period_ms": 1000}, {"latency_ms": 1200}], ids=["one in 50", "60 ticks"]
)
def test_links_slower_than_the_patience_still_converge(network):
    result = simulate(paper(network=network, duration_s=None))
    assert result.converged
    assert setpoints(result) == pytest.approx(PAPER_EQUILIBRIUM, abs=5e-3)


@pytest.mark.parametrize("values", [{"plant": None}, {}], ids=["ideal bus", "plant"])
def test_demand_above_capacity_is_unserved_and_the_grid_recovers(values):
    overload = {"at_s": 2, "kind": "load", "node": "DG4", "change": 15}
    during = simulate(paper(overload, duration_s=30, **values))
    assert during.unserved == pytest.approx(27 - 23.6)
    assert not during.converged
    assert "unserved" in repr(during)

    after = simulate(paper(overload, overload | {"at_s": 30, "change": -15}, duration_s=36, **values))
    assert after.settling_s < 3
    assert setpoints(after) == pytest.approx(PAPER_EQUILIBRIUM, abs=1e-3)
