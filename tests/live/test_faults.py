"""Faults on real processes: live against virtual time, and against its own replay."""

import numpy as np
import psutil
import pytest

from boltzgrid import Scenario, replay, run, simulate
from support import BROKERS, PAPER_EQUILIBRIUM, ROOT, by_tick, paper, setpoints, summary_of, undisturbed


def nothing_late(result):
    return result.messages["late"] == 0 and result.missed_ticks == 0


def test_live_and_virtual_runs_drop_the_same_messages_and_agree():
    network = {"latency_ms": 200, "jitter_ms": 80, "loss": 0.2, "burst": 3, "reorder": 0.1, "duplicate": 0.2}
    scenario = paper(
        {"at_s": 0.3, "kind": "skew", "node": "DG5", "rate": 1.3},
        {"at_s": 1.0, "kind": "cost", "node": "DG2", "cost": {"points": [[0, 0], [2, -6], [3, -7]]}},
        {"at_s": 1.2, "until_s": 3.6, "kind": "cut", "edge": ["DG1", "DG2"], "one_way": True},
        {"at_s": 1.5, "until_s": 2.5, "kind": "trip", "node": "DG3"},
        {"at_s": 2.0, "until_s": 2.6, "kind": "stall", "node": "DG7"},
        {"at_s": 2.4, "kind": "network", "tail_ms": 30, "period_ms": 100},
        {"at_s": 3.0, "until_s": 4.0, "kind": "partition", "nodes": ["DG4", "DG5"]},
        network=network,
        tick_ms=50,
        duration_s=5,
        plant__load_noise=0.01,
        plant__frequency_bias_hz=0.002,
    )
    live, virtual = undisturbed(lambda _: run(scenario), nothing_late), simulate(scenario)
    assert live.messages == virtual.messages
    assert live.message_log.equals(virtual.message_log)
    for column in ("setpoint", "power", "frequency_hz", "measured_load"):
        assert np.abs(by_tick(live.trace, column) - by_tick(virtual.trace, column)).max() < 1e-9


def test_measured_loss_bursts_and_delay_match_the_scenario():
    network = {"latency_ms": 100, "jitter_ms": 30, "loss": 0.25, "burst": 4}
    result = undisturbed(lambda _: run(paper(network=network, graph={"kind": "complete"}, duration_s=4)))
    # 8,400 messages in about 520 bursts: these bounds are three standard errors.
    assert np.mean([edge["loss"] for edge in result.edges]) == pytest.approx(0.25, abs=0.032)
    assert np.mean([edge["burst"] for edge in result.edges]) == pytest.approx(4, abs=0.5)
    assert result.mean_delay_ms == pytest.approx(110, abs=1)


def test_a_run_with_a_crash_and_an_outage_replays_exactly(tmp_path):
    scenario = paper(
        {"at_s": 0.9, "until_s": 1.4, "kind": "crash", "node": "DG2"},
        {"at_s": 1.1, "until_s": 1.12, "kind": "crash", "node": "DG3"},
        {"at_s": 0.0, "until_s": 0.3, "kind": "crash", "node": "DG6"},
        {"at_s": 1.3, "until_s": 1.8, "kind": "outage"},
        network={"latency_ms": 30, "jitter_ms": 30, "loss": 0.2},
        duration_s=3,
    )
    result = run(scenario, out=tmp_path)
    assert (by_tick(result.trace, "steps") == -1).any(axis=0).nonzero()[0].tolist() == [1, 2, 5]
    assert summary_of("replay", tmp_path)["max_difference"] < 1e-9


def test_a_run_that_was_too_fast_for_the_machine_replays_too():
    result = run(paper(tick_ms=0.1, duration_s=0.05, plant=None))
    assert not result.valid
    assert replay(result).max_difference < 1e-9


def descendants():
    return {process.pid for process in psutil.Process().children(recursive=True)}


@pytest.mark.parametrize("broker", BROKERS)
def test_after_an_outage_of_five_seconds_every_dg_is_back_within_one(broker):
    scenario = paper({"at_s": 1, "until_s": 6, "kind": "outage"}, duration_s=9)
    processes = {}

    def count(observer, _):
        if observer.ticks in (10, 200, 400):
            processes[observer.ticks] = descendants()

    result = undisturbed(lambda _: run(scenario, broker=broker, progress=count))
    assert len(processes[10] - processes[200]) == 1, "the broker must really stop"
    assert len(processes[400] - processes[200]) == 1
    heard = ~np.isnan(by_tick(result.message_log, "used_tick"))
    assert not heard[52:300].any()
    assert heard[300:350].any(axis=0).all()
    assert by_tick(result.trace, "tick")[:, 0].tolist() == list(range(450))
    assert (by_tick(result.trace, "steps") == 1).all()
    assert result.converged
    assert setpoints(result) == pytest.approx(PAPER_EQUILIBRIUM, abs=2e-3)


def test_neighbours_and_then_all_dgs_restart_with_no_jump():
    names = Scenario.load("ieee30").names
    crashes = [{"at_s": 3.0, "until_s": 3.4, "kind": "crash", "node": name} for name in ("G8", "G11")]
    crashes += [{"at_s": 4.2, "until_s": 4.6, "kind": "crash", "node": name} for name in names]
    processes = {}

    def count(observer, _):
        if observer.ticks in (10, 280):
            processes[observer.ticks] = descendants()

    scenario = Scenario.load("ieee30", {"events": crashes, "plant": {}})
    result = undisturbed(lambda _: run(scenario, progress=count))
    assert len(processes[280] - processes[10]) == 6, "each DG must be a new process"
    power = by_tick(result.trace, "setpoint")
    assert (by_tick(result.trace, "steps")[-1] == 1).all()
    assert np.abs(power[149:] - power[149]).max() < 1e-4 * 283.4


def site(silence, plant):
    events = [
        {"at_s": 0.2, "until_s": 2.8, "kind": "stuck", "node": "DG2", "p_max": 0.5},
        {"at_s": 1.0, "until_s": 1.8, "kind": silence, "node": "DG1"},
        {"at_s": 2.0, "until_s": 2.5, "kind": "trip", "node": "utility"},
    ]
    values = {
        "generators.DG1.revert_s": 0.4,
        "generators.DG3.metered": False,
        "plant": plant,
        "events": events,
    }
    return Scenario.load(ROOT / "examples/site.toml", values | {"tick_ms": 40, "duration_s": 3.2})


def test_a_site_with_a_tie_runs_live_as_in_virtual_time():
    scenario = site("stall", {"meter_period_ms": 200, "command_period_ms": 150})
    live, virtual = undisturbed(lambda _: run(scenario), nothing_late), simulate(scenario)
    assert np.abs(by_tick(live.trace, "power") - by_tick(virtual.trace, "power")).max() < 1e-9


def test_a_node_that_rejoins_a_site_replays_exactly(tmp_path):
    assert "revert DG1" in [event["what"] for event in run(site("crash", None), out=tmp_path).events]
    assert summary_of("replay", tmp_path)["max_difference"] < 1e-9
