import json
import shutil

import pyarrow.parquet as pq
import pytest

from boltzgrid import Replay, Result, Scenario, __version__
from support import PAPER_EQUILIBRIUM, boltzgrid, setpoints, summary_of

SUMMARY_KEYS = {
    *("format", "version", "mode", "algorithm", "unit", "ticks", "demand", "generation", "unserved"),
    *("setpoints", "equilibrium", "optimum", "cost", "optimal_cost", "converged", "settling_s"),
    *("peak_imbalance", "imbalance_integral", "messages", "missed_ticks", "valid"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("sim") / "run"
    printed = summary_of("sim", "--latency", 40, "--loss", 0.2, "--seed", 3, "--out", out)
    assert printed == json.loads((out / "summary.json").read_text())
    return out


def test_version():
    assert boltzgrid("--version").stdout == f"boltzgrid {__version__}\n"


def test_a_runs_folder_has_the_fixed_names(folder):
    result = Result.load(folder)
    assert result.summary.keys() >= SUMMARY_KEYS
    assert result.messages.keys() >= {"sent", "dropped", "delivered", "late"}
    assert setpoints(result) == pytest.approx(PAPER_EQUILIBRIUM, abs=1e-3)
    trace = pq.read_table(folder / "trace.parquet")
    assert set(trace.column_names) >= {"tick", "time_s", "node", "load", "setpoint", "fitness"}
    last = trace.slice(trace.num_rows - 1).to_pylist()[0]
    assert (last["node"], last["tick"], last["time_s"]) == ("DG7", 299, 5.98)
    assert last["fitness"] == pytest.approx(2 * (1 - last["setpoint"] / 3.6))
    assert "Settled" in (folder / "report.html").read_text()


def test_the_stored_scenario_reruns_on_its_own(folder, tmp_path):
    shutil.copy(folder / "scenario.toml", tmp_path)
    assert summary_of("sim", "scenario.toml", cwd=tmp_path) == Result.load(folder).summary


def test_an_earlier_run_is_never_overwritten(folder, tmp_path):
    before = (folder / "summary.json").read_bytes()
    done = boltzgrid("sim", "ieee30", "--out", folder, "--json")
    assert done.returncode == 2
    assert "never overwritten" in json.loads(done.stdout)["error"]
    assert (folder / "summary.json").read_bytes() == before

    for _ in range(2):
        assert "Settled at the economic optimum" in boltzgrid("sim", "ieee30", cwd=tmp_path).stdout
    assert len(list((tmp_path / "runs").iterdir())) == 2


def test_not_converging_is_a_result(tmp_path):
    summary = summary_of("sim", "--loss", 1, cwd=tmp_path)
    assert (summary["converged"], summary["settling_s"]) == (False, None)


def test_init_writes_a_scenario_that_runs_and_keeps_an_existing_one(tmp_path):
    assert boltzgrid("init", "ieee30", "--loss", 0.1, cwd=tmp_path).returncode == 0
    assert "# one way" in (tmp_path / "scenario.toml").read_text()
    assert boltzgrid("init", cwd=tmp_path).returncode == 2
    assert summary_of("sim", "scenario.toml", cwd=tmp_path)["cost"] == pytest.approx(767.60, abs=0.005)


def test_overrides_apply_in_the_order_given(tmp_path):
    assignments = ["network.loss=0.1", "network={latency_ms=40}", "network.loss=0.5"]
    summary_of("init", *(f"--set={assignment}" for assignment in assignments), cwd=tmp_path)
    network = Scenario.load(tmp_path / "scenario.toml").network
    assert (network.latency_ms, network.loss) == (40, 0.5)


@pytest.mark.parametrize("column", ["setpoint", "load", "measured_frequency_hz"])
def test_replay_finds_one_altered_value(folder, tmp_path, column):
    copy = shutil.copytree(folder, tmp_path / "copy")
    trace = pq.read_table(copy / "trace.parquet")
    values = trace[column].to_numpy().copy()
    values[100 * 7 + 2] += 1e-6
    pq.write_table(
        trace.set_column(trace.column_names.index(column), column, [values]), copy / "trace.parquet"
    )
    found = summary_of("replay", copy)
    assert found == {"max_difference": pytest.approx(1e-6), "tick": 100, "node": "DG3", "column": column}


def test_a_replay_can_be_stepped_through(folder):
    controller = next(controller for tick, controller in Replay(folder).steps() if tick == 50)
    assert controller.setpoint.tolist() == Result.load(folder).trace["setpoint"].to_pylist()[350:357]
    assert controller.algorithm.flow.shape == (14,)


def test_replay_refuses_what_is_no_run(tmp_path):
    done = boltzgrid("replay", tmp_path)
    assert done.returncode == 2
    assert "summary.json" in done.stderr
