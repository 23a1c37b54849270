"""`boltzgrid report`: what it writes, and what it refuses."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from boltzgrid import Result, simulate
from boltzgrid.cli import main
from boltzgrid.experiments.sweep import sweep
from support import ROOT, boltzgrid, paper

NAMES = {"generators.DG2.name": "=1+1", "generators.DG3.name": '<script>"é,', "generators.DG4.name": "@a"}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    simulate(paper(duration_s=1).with_values(NAMES), out=folder / "a")
    simulate(paper(duration_s=1, network__loss=0.3), out=folder / "b")
    simulate(paper(duration_s=1, unit="MW"), out=folder / "large")
    return folder


@pytest.fixture(autouse=True)
def among_copies(recorded, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(recorded, tmp_path / "runs"))


def test_it_writes_the_same_report_again_and_the_trace_as_csv(capsys):
    first = Path("a/report.html").read_bytes()
    Path("a/report.html").unlink()
    assert main(["report", "a", "--csv", "out/trace.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"report": "a/report.html", "csv": "out/trace.csv"}
    assert Path("a/report.html").read_bytes() == first

    with Path("out/trace.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    trace = Result.load("a").trace
    assert list(rows[0]) == trace.column_names
    assert [row["node"] for row in rows[:4]] == ["DG1", "'=1+1", '<script>"é,', "'@a"]
    for column in set(trace.column_names) - {"node"}:
        assert [float(row[column]) for row in rows] == trace[column].to_pylist()


def test_an_overlay_replaces_nothing():
    own = Path("a/report.html").read_bytes()
    assert main(["report", "a", "b"]) == main(["report", "a", "b"]) == 0
    assert sorted(path.name for path in Path().glob("*.html")) == ["comparison-2.html", "comparison.html"]
    assert Path("a/report.html").read_bytes() == own


def test_a_plugins_run_is_reported_without_its_file():
    plugin = ["--plugin", ROOT / "examples/price_flows.py", "--set", "controller.algorithm=price-flows"]
    assert boltzgrid("sim", *plugin, "--out", "own").returncode == 0
    done = boltzgrid("report", "own")
    assert done.returncode == 0, done.stderr
    assert "boltzgrid sim scenario.toml --plugin FILE.py" in Path("own/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere", "name a run's folder"),
        ("a/report.html", "name a run's folder"),
        ("a large", "cannot share an axis"),
        ("a " * 9, "1 to 8 runs"),
        ("a b --csv t.csv", "takes one run"),
        ("a --csv a/trace.parquet", "ends in .csv"),
        ("a --csv a/summary.json/t.csv", "choose another file with --csv"),
        ("a --out a/summary.json", "choose another file with --out"),
        ("a --out figure.pdf", "a report is an .html file"),
        ("a --out b", "that run's own report"),
        ("a b --out a/report.html", "that run's own report"),
    ],
)
def test_bad_arguments_are_refused(arguments, message, capsys):
    assert main(["report", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_sweeps_report_is_not_replaced(tmp_path, capsys):
    sweep("paper", values={"duration_s": 0.1}, out=tmp_path / "swept")
    assert main(["report", "a", "--out", str(tmp_path / "swept")]) == 2
    assert "that sweep's own report" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("trace.parquet", None, "trace.parquet is missing"),
        ("trace.parquet", lambda data: data[:2000], "trace.parquet is damaged"),
        ("summary.json", lambda data: data[:200], "no readable summary.json"),
        ("summary.json", lambda data: data.replace(b'"ticks": 50', b'"ticks": 51'), "ends before"),
        ("summary.json", lambda data: data.replace(b'"format": 2', b'"format": 3'), "upgrade boltzgrid"),
        ("scenario.toml", None, "scenario.toml"),
        ("scenario.toml", lambda data: data.replace(b"DG7", b"DG8"), "has other DGs"),
    ],
)
def test_a_damaged_run_is_refused_and_keeps_its_report(name, change, message, capsys):
    path, report = Path("b", name), Path("b/report.html").read_bytes()
    if change is None:
        path.unlink()
    else:
        path.write_bytes(change(path.read_bytes()))
    assert main(["report", "b"]) == 2
    assert message in capsys.readouterr().err
    assert Path("b/report.html").read_bytes() == report
