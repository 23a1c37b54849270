"""Large scenarios either run in bounded memory, or are refused at once."""

import json
import re
import resource
import subprocess

import numpy as np
import pytest

from boltzgrid import InputError, Scenario, simulate
from boltzgrid.report.curves import curves_of
from boltzgrid.report.plots import MAX_DRAWN_EDGES, Run, graph_plot
from boltzgrid.scenario.limits import check_memory
from support import COMMAND, boltzgrid, paper, summary_of


def in_4_gb(*arguments, cwd):
    return subprocess.run(
        [*COMMAND, *arguments],
        capture_output=True,
        text=True,
        cwd=cwd,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4_000_000 * 1024,) * 2),
    )


def test_too_many_messages_under_way_are_refused(tmp_path):
    done = in_4_gb("sim", "synthetic:3000", "--set", "tick_ms=20", "--latency", "200000", cwd=tmp_path)
    assert done.returncode == 2 and "7.68 GB is for the messages under way" in done.stderr
    assert "lower the delay" in done.stderr and not list(tmp_path.rglob("*.*"))


def test_the_densest_graph_runs_and_says_that_it_has_no_table_of_edges(tmp_path):
    options = ["--set", "graph.kind=complete", "--set", "duration_s=1"]
    summary = summary_of("sim", "synthetic:1000", *options, cwd=tmp_path)
    assert summary["messages"]["sent"] == 2 * 1000 * 999 and summary["edges"] == []
    assert any("not edge by edge" in note for note in summary["notes"])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"tick_ms": 20, "network.tail_ms": 2000}, "tail_ms counts 100 times"),
        ({"events.0": {"at_s": 9, "kind": "network", "latency_ms": 2e6}}, "delay of up to 4,000 ticks"),
        ({"controller.tau": [[second, 5] for second in range(20_000)]}, "20,000 points of controller.tau"),
        ({"tick_ms": 0.01, "plant.sensor_delay_ms": 5000}, "plant.sensor_delay_ms: 500,000 ticks"),
    ],
)
def test_a_scenario_that_is_too_large_to_run_can_still_be_read(values, cause):
    scenario = Scenario.load("synthetic:3000", values)
    with pytest.raises(InputError, match=cause):
        check_memory(scenario)


@pytest.mark.parametrize("command", ["sim", "run", "sweep"])
@pytest.mark.parametrize(("times", "key"), [("at_s=1e9", "at_s"), ("at_s=1, until_s=1e15", "until_s")])
def test_no_run_waits_for_an_event_that_is_out_of_reach(command, times, key, tmp_path):
    event = f'events.0={{kind="outage", {times}}}'
    done = boltzgrid(command, "--set", event, "--set", "duration_s=none", cwd=tmp_path)
    assert done.returncode == 2 and f"events.0.{key}: " in done.stderr and "set duration_s" in done.stderr


def test_with_a_duration_such_an_event_just_does_not_happen():
    result = simulate(paper({"kind": "outage", "at_s": 1e15}, tick_ms=0.001, duration_s=1e-5))
    assert result.ticks == 10 and "events.1 did not happen" in " ".join(result.notes)


def test_a_delay_that_grows_in_a_run_is_kept_to_the_tick():
    slower = [{"kind": "network", "at_s": at_s, "latency_ms": ms} for at_s, ms in ((0.1, 60), (0.5, 220))]
    grown = simulate(paper(*slower, duration_s=2))
    # A longer delay that never takes effect changes only how many messages are kept.
    spare = simulate(paper(*slower, {"kind": "network", "at_s": 9, "latency_ms": 5120}, duration_s=2))
    assert np.array_equal(grown.trace["setpoint"], spare.trace["setpoint"])


def test_the_report_draws_the_lossiest_edges_of_a_dense_graph():
    first, last = Scenario.load("synthetic:150").names[-2:]
    values = {
        "graph.kind": "complete",
        "network.links.0": {"edge": [first, last], "loss": 1, "one_way": True},
    }
    result = simulate(Scenario.load("synthetic:150", values | {"duration_s": 1}))
    plot = graph_plot(Run(result, curves_of(result), "", "#000000"))
    figure = json.loads(re.search(r'<script type="application/json">(.*)</script>', plot.html)[1])
    links = figure["graph"]["links"]
    assert len(links) == 2 * MAX_DRAWN_EDGES and "Of the 11,175 edges" in plot.html
    assert {tuple(link[:3]) for link in links} >= {(148, 149, 1.0), (149, 148, 0.0)}


@pytest.mark.parametrize(
    ("text", "message"),
    [("a = " + "[" * 5000 + "]" * 5000, "nested too deeply"), ("seed = " + "1" * 5000, "TOML")],
    ids=["brackets", "digits"],
)
def test_a_file_beyond_the_parsers_own_limits_is_bad_input(text, message, tmp_path):
    (tmp_path / "odd.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        Scenario.load(tmp_path / "odd.toml")


def test_a_profile_too_slow_to_count_is_bad_input():
    profile = {"times_s": [0, 3600], "values": [1, 2]}
    with pytest.raises(InputError, match="profile_speed"):
        paper(profiles__day=profile, generators__DG1__load_profile="day", profile_speed=1e-310)
