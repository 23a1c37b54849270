"""A sweep's rows, its folder, and what it refuses."""

import json

import numpy as np
import pytest

from boltzgrid import InputError, RunError, load_plugin
from boltzgrid.experiments.axes import parse_axes
from boltzgrid.experiments.plan import BATCH_BACKLOG, WIDE, Plan
from boltzgrid.experiments.sweep import sweep
from boltzgrid_node.algorithms.registry import BUILT_IN
from support import boltzgrid, summary_of, undisturbed

SHORT = {"duration_s": 1}


def test_rows_equal_single_runs_for_every_algorithm(assert_equals_sim):
    vary = {"controller.algorithm": list(BUILT_IN), "network.latency_ms": [0, 90]}
    fixed = {"network.loss": 0.2, "network.jitter_ms": 25, "duration_s": 2}
    rows = list(sweep("paper", vary, 2, values=fixed))
    assert [(row["algorithm"], row["network.latency_ms"], row["seed"]) for row in rows] == [
        (name, latency, seed) for name in BUILT_IN for latency in (0, 90) for seed in (1, 2)
    ]
    for row in rows:
        assert_equals_sim(row, vary, fixed)


def test_open_ended_runs_of_different_grids_equal_single_runs(assert_equals_sim):
    vary = {"graph.kind": ["line", "complete"], "network.loss": [0.1, 0.8]}
    rows = list(sweep("ieee30", vary, [7], values={"duration_s": None}))
    assert len({row["ticks"] for row in rows}) > 1
    for row in rows:
        assert_equals_sim(row, vary, {"duration_s": None}, "ieee30")


def test_a_diverged_run_is_a_row_and_spoils_no_other(assert_equals_sim):
    vary, fixed = {"controller.alpha": [1, 1e6]}, {"controller.algorithm": "bbdrd-euler", "network.loss": 0.1}
    result = sweep("paper", vary, 2, values=fixed)
    assert [row["diverged"] for row in result] == [False, False, True, True]
    for row in result:
        assert_equals_sim(row, vary, fixed)
    assert result.points[1]["mean_imbalance_integral"] == np.inf
    assert "2 diverged." in result.verdict
    json.dumps(result.summary, allow_nan=False)


def test_the_command_writes_a_row_per_run(tmp_path, read_csv):
    summary = summary_of(
        *("sweep", "paper", "--set", "duration_s=1", "--seed", 5, "--seeds", 2),
        *("--vary", "name==1+1,é", "--vary", "controller.tau=[[0, 1], [1, 5]],none", "--vary", "demand=9"),
        cwd=tmp_path,
    )
    rows = read_csv(tmp_path / summary["folder"] / "results.csv")
    assert summary["runs"] == len(rows) == 8
    assert list(rows[0])[:4] == ["name", "controller.tau", "demand", "seed"]
    assert list(rows[0].values())[:4] == ["'=1+1", "[[0, 1], [1, 5]]", "9", "5"]
    assert list(rows[-1].values())[:4] == ["é", "none", "9", "6"]
    assert rows[0]["summary.name"] == "'=1+1"
    assert float(rows[0]["summary.demand"]) == pytest.approx(12)
    assert float(rows[0]["cost"]) < 0
    assert (rows[0]["converged"], rows[0]["settling_s"]) == ("false", "")


def test_values_may_hold_commas():
    assert parse_axes(["a = 1, .5 ,ring", "b={c2=1,c1=2},{points=[[0,0],[1,2]]}", """c="x,]",O'a,O'b"""]) == {
        "a": [1, 0.5, "ring"],
        "b": [{"c2": 1, "c1": 2}, {"points": [[0, 0], [1, 2]]}],
        "c": ["x,]", "O'a", "O'b"],
    }


@pytest.mark.parametrize("options", [["a"], ["=1"], ["a="], ["a=1,,2"], ["a=[1,2"], ["a=1", "a=2"]])
def test_a_malformed_option_is_refused(options):
    with pytest.raises(InputError, match="--vary"):
        parse_axes(options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vary": {"network.loss": [0, 0.1, 20]}}, r"write 0\.2.*network\.loss=20"),
        ({"vary": {"network.los": [0]}}, "did you mean 'loss'"),
        ({"vary": {"controller.algorithm": ["bbdrd", "adm"]}}, "did you mean 'admm'"),
        ({"vary": {"network.loss": [0, 0.1, 0.0]}}, "lists 0 twice"),
        ({"vary": {"network.loss": []}}, "no values"),
        ({"vary": {"graph.kind": "ring"}}, "needs a list"),
        ({"vary": {"network.loss": [0]}, "values": {"network.loss": 0.1}}, "both set and varied"),
        ({"vary": {"network.loss": [0], "network": [{}]}}, "would replace"),
        ({"vary": {"network": [{}]}, "values": {"network.loss": 0.5}}, "would replace the set network.loss"),
        ({"vary": {"seed": [1, 2]}, "seeds": 3}, "keep one"),
        ({"seeds": 0}, "1 or more"),
        ({"seeds": [1, -1]}, "not a seed"),
        ({"seeds": 10**12}, "limit of 1,000,000"),
        ({"vary": {"demand": range(1, 1002)}, "seeds": 1000}, "1,001,000 runs are over the limit"),
        ({"vary": {"demand": range(1, 1001), "tick_ms": range(1, 1001)}}, "points are over the limit"),
        ({"workers": 0}, "1 or more"),
        ({"live": True, "workers": 2}, "one point at a time"),
        ({"broker": "embedded"}, "add --live"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        sweep("paper", **arguments, out=tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_a_varied_key_may_complete_the_scenario(tmp_path):
    fleet = tmp_path / "fleet.csv"
    fleet.write_text("name,p_max,c2,c1\nA,10,0.5,1\nB,10,0.25,1\n")
    table = sweep(fleet, {"demand": np.array([3, 6]), "seed": np.arange(4, 6)}).table
    assert table["seed"].to_pylist() == [4, 5, 4, 5]
    assert table["generation"].to_pylist() == pytest.approx([3, 3, 6, 6], rel=1e-3)


def test_values_that_come_to_the_same_ticks_are_named():
    result = sweep("paper", {"network.latency_ms": [0, 5, 20, 21, 40, 41]}, values=SHORT | {"events": []})
    assert [point["mean_delay_ms"] for point in result.points] == [20, 20, 20, 40, 40, 60]
    assert [note.partition(" come to the same delay")[0] for note in result.notes] == [
        "network.latency_ms: 0, 5 and 20",
        "network.latency_ms: 21 and 40",
    ]
    # With jitter, or a shorter tick, the same two values do differ.
    assert Plan("paper", {"network.latency_ms": [25, 35]}, 1, {"network.jitter_ms": 20}).notes == []
    [note] = Plan("paper", {"network.latency_ms": [25, 35], "tick_ms": [10, 20]}, 1, {}).notes
    assert "ticks of 20 ms, at 1 of 2 settings" in note


def test_it_says_when_the_graph_changes_the_default_tick():
    graphs = {"graph.kind": ["ring", "complete"]}
    [note] = Plan("synthetic:12", graphs, 1, {}).notes
    assert "ticks of 20 to 100 ms" in note
    assert Plan("synthetic:12", graphs, 1, {"tick_ms": 20}).notes == []


def test_it_says_when_an_event_outranks_a_varied_key():
    event = {"events.1": {"at_s": 0, "kind": "network", "loss": 0.1}}
    [note] = Plan("paper", {"network.loss": [0.1, 0.5], "network.latency_ms": [20, 40]}, 1, event).notes
    assert note.startswith("network.loss: a link or a network event")


def test_it_says_when_seeds_add_nothing():
    assert "seed made no difference" in sweep("paper", seeds=3, values=SHORT).notes[0]
    assert sweep("paper", seeds=3, values=SHORT | {"network.loss": 0.3, "events": []}).notes == []


def test_batches_hold_each_run_once_and_stay_small():
    plan = Plan("paper", {"network.latency_ms": [0, 100_000]}, 5000, {})
    done = np.arange(len(plan)) % 7 == 0
    batches = plan.batches(done, 1)
    assert np.array_equal(np.sort(np.concatenate(batches)), np.flatnonzero(~done))
    for batch in batches:
        assert 21 * (len(batch) - 1) <= (WIDE if batch[0] < 5000 else BATCH_BACKLOG / 5000)


def test_a_folder_is_never_overwritten(tmp_path):
    same = {"vary": {"network.loss": [0, 0.1]}, "seeds": 2, "values": SHORT, "out": tmp_path}
    rows = list(sweep("paper", **same))
    (tmp_path / "results.csv").write_text("edited")
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.suffix != ".sqlite"}

    again = sweep("paper", **same)
    assert (again.resumed, list(again)) == (4, rows)
    for change in ({"seeds": 3}, {"vary": {"network.loss": [0, 0.2]}}, {"values": {"duration_s": 2}}):
        with pytest.raises(InputError, match="holds a different sweep"):
            sweep("paper", **same | change)
    assert {path: path.read_bytes() for path in before} == before

    (tmp_path / "sweep.json").unlink()
    with pytest.raises(InputError, match="is not empty"):
        sweep("paper", **same)


def test_a_folder_takes_one_sweep_at_a_time(tmp_path):
    def intrude(done, total):
        with pytest.raises(InputError, match="running there now"):
            sweep("paper", values=SHORT, out=tmp_path)

    assert len(list(sweep("paper", values=SHORT, out=tmp_path, progress=intrude))) == 1


def test_an_edited_plugin_is_a_different_sweep(tmp_path, marking):
    same = {"values": SHORT | {"controller.algorithm": "marking"}, "out": tmp_path / "out"}
    sweep("paper", **same)
    marking.path.write_text(marking.path.read_text().replace("0.2", "0.1"))
    load_plugin(marking.path)
    with pytest.raises(InputError, match="differs in code"):
        sweep("paper", **same)


def test_a_plugins_fault_shows_its_line_and_leaves_the_folder_free(tmp_path, marking):
    marking.path.write_text(marking.path.read_text() + "            1 / 0\n")
    load_plugin(marking.path)
    with pytest.raises(RunError, match=r'"marking.py", line \d+, in start\n +1 / 0'):
        sweep("paper", seeds=20, values={"controller.algorithm": "marking"}, out=tmp_path / "out")
    assert list((tmp_path / "out").iterdir()) == []


def test_bad_input_exits_with_2_and_leaves_no_folder(tmp_path):
    done = boltzgrid("sweep", "paper", "--vary", "network.loss=0,2", cwd=tmp_path)
    assert (done.returncode, "network.loss=2" in done.stderr) == (2, True)
    assert list(tmp_path.glob("runs/*")) == []


def test_live_runs_lose_the_messages_that_virtual_ones_lose(tmp_path):
    slow = {"duration_s": 0.8, "tick_ms": 100, "network.latency_ms": 200, "plant.sensor_delay_ms": 200}
    same = {"vary": {"network.loss": [0.1, 0.3]}, "values": slow}

    def live(attempt):
        result = sweep("paper", **same, live=True, out=tmp_path / str(attempt))
        worst = max(result, key=lambda row: row["messages_late"] + row["missed_ticks"])
        return worst | {"messages": worst["messages_late"], "result": result}

    result = undisturbed(live, lambda worst: worst["messages"] == worst["missed_ticks"] == 0)["result"]
    for row, virtual in zip(result, sweep("paper", **same), strict=True):
        assert (row["mode"], row["messages_dropped"]) == ("live", virtual["messages_dropped"])
        assert row["cost"] == pytest.approx(virtual["cost"], rel=1e-9)
        assert json.loads((result.folder / row["folder"] / "summary.json").read_text())["cost"] == row["cost"]


def test_a_sweep_says_when_targets_differ_and_how_long_runs_had_to_settle():
    result = sweep("paper", {"controller.algorithm": ["bbdrd", "admm"]}, 1, values=SHORT)
    assert any("the optimum for admm" in note for note in result.notes)
    assert "Runs lasted 1 s" in result.verdict[-1]
