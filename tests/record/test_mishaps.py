"""Signals, kills and write errors at seeded moments. Each leaves a record that opens, and is true."""

import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from boltzgrid import Result, Scenario, load_plugin, replay, simulate, sweep
from boltzgrid.analysis.metrics import Metrics
from boltzgrid.cli import main
from boltzgrid_node.algorithms.registry import ALGORITHMS, PLUGINS
from support import COMMAND, ROOT, paper

SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"]
SMALL = ["sim", "ieee30", "--loss=0.2", "--set=tick_ms=20", "--set=duration_s=24"]
#: With too many edges for a table of messages.
LARGE = ["sim", "synthetic:120", "--set=tick_ms=20", "--set=duration_s=24"]
LIVE = ["run", "ieee30", "--broker=embedded", "--loss=0.2", "--set=tick_ms=20", "--set=duration_s=0.8"]
SWEEP = ["sweep", "ieee30", "--loss=0.2", "--vary=duration_s=0.2,0.4,0.6", "--seeds=2", "--workers=1"]


def signals(seed, count, changes, longest_s):
    draw = random.Random(seed)
    return [
        {
            "kind": SIGNALS[number % 3],
            "at": draw.randrange(changes),
            "delay_s": draw.uniform(0, longest_s),
            "times": draw.choice([1, 2, 100]),
        }
        for number in range(count)
    ]


def at(kind, moments):
    return [{"kind": kind, "at": moment} for moment in moments]


def endings(folder, arguments, mishaps):
    trials = [{"arguments": arguments, "out": str(folder / f"{n}"), **m} for n, m in enumerate(mishaps)]
    program = [sys.executable, Path(__file__).with_name("mishaps.py"), json.dumps(trials)]
    done = subprocess.run(program, capture_output=True, text=True, check=True)
    return [trial | ending for trial, ending in zip(trials, json.loads(done.stdout), strict=True)]


def check_message(ending):
    assert "Traceback" not in ending["errors"], ending
    if ending["kind"] in ("full", "limit"):
        assert ending["status"] == 0 or (ending["status"] == 1 and "cannot be written" in ending["errors"])
    else:
        number = signal.Signals[ending["kind"]]
        assert ending["status"] in (0, -number if ending["kind"] == "SIGKILL" else 128 + number), ending


def check_run(ending, planned_ticks):
    """Returns the ticks on record."""
    check_message(ending)
    out = Path(ending["out"])
    if not (out / "summary.json").exists():
        assert ending["recorded"] == 0 and ending["status"] != 0, ending
        assert ending["kind"] == "SIGKILL" or not list(out.glob("*")), ending
        return 0
    result = Result.load(out)
    assert result.ticks >= ending["recorded"]
    assert result.trace.num_rows == result.ticks * len(result.setpoints)
    # This recomputes the summary too, so its figures are those of its ticks.
    assert replay(out).max_difference < 1e-9, ending
    assert result.finished or ending["status"] != 0
    if result.finished or ending["kind"] in SIGNALS:
        assert pq.read_table(out / "trace.parquet").equals(result.trace)
        assert not result.finished or result.ticks == planned_ticks
    assert (out / "report.html").exists() if ending["kind"] in SIGNALS else main(["report", str(out)]) == 0
    return result.ticks


def check_sweep(ending, whole):
    check_message(ending)
    assert main([*ending["arguments"], "--out", ending["out"]]) == 0, ending
    for name in ("results.csv", "points.csv", "scenario.toml"):
        assert Path(ending["out"], name).read_bytes() == (whole / name).read_bytes(), ending


@pytest.fixture(autouse=True)
def own_signals():
    """`main` sets its handlers."""
    before = {number: signal.getsignal(number) for number in map(signal.Signals.__getitem__, SIGNALS)}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.parametrize(
    ("arguments", "mishaps"),
    [
        (SMALL, signals(1, 3, 8, 0.05) + at("SIGINT", [3, 14]) + at("SIGKILL", range(2, 32, 5))),
        (SMALL, at("full", [0, 5, 11, 17, 23]) + at("limit", [100, 20_000, 150_000, 1_000_000])),
        (LARGE, signals(2, 1, 3, 0.1) + at("SIGTERM", [4]) + at("SIGKILL", [10])),
    ],
    ids=["signals", "write errors", "large"],
)
def test_a_virtual_run_keeps_its_record(tmp_path, arguments, mishaps):
    kept = [check_run(ending, 1200) for ending in endings(tmp_path, arguments, mishaps)]
    assert any(0 < ticks < 1200 for ticks in kept)


def test_a_live_run_keeps_its_record(tmp_path):
    mishaps = [
        {"kind": "SIGTERM", "at": 9, "delay_s": 0.1, "times": 100},
        *at("limit", [40 * 512]),
        *at("full", [12]),
        *at("SIGKILL", [22]),
    ]
    for ending in endings(tmp_path, LIVE, mishaps):
        assert check_run(ending, 40) > 0
        assert ending["status"] != 0 or ending["kind"] == "SIGTERM"


def test_a_sweep_resumes_from_any_moment(tmp_path):
    assert main([*SWEEP, "--out", str(tmp_path / "whole")]) == 0
    mishaps = at("SIGKILL", [0, 1, 2, 4, 5, 7, 9, 12]) + at("full", [1, 8]) + at("limit", [8000, 13_000])
    for ending in endings(tmp_path, SWEEP, mishaps + signals(3, 3, 8, 0.02)):
        assert ending["status"] != 0 or ending["kind"] in SIGNALS
        check_sweep(ending, tmp_path / "whole")


def test_a_sweep_takes_a_folder_with_only_its_own_scenario(tmp_path):
    rows = list(sweep("ieee30", out=tmp_path / "whole"))
    for name, text in {"claimed": "", "written": (tmp_path / "whole/scenario.toml").read_text()}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "scenario.toml").write_text(text)
        assert list(sweep("ieee30", out=tmp_path / name)) == rows
    (tmp_path / "other").mkdir()
    (tmp_path / "other/scenario.toml").write_text(paper().to_toml())
    assert main(["sweep", "ieee30", "--out", str(tmp_path / "other")]) == 2
    assert [path.name for path in (tmp_path / "other").iterdir()] == ["scenario.toml"]


@pytest.mark.parametrize("by_signal", [True, False])
def test_an_interrupt_while_a_stretch_is_judged_does_not_tear_the_summary(tmp_path, monkeypatch, by_signal):
    absorb = Metrics.absorb

    def interrupted(judge, stretch):
        scores = absorb(judge, stretch)
        if stretch.stop > 1200:
            if not by_signal:
                raise KeyboardInterrupt
            signal.raise_signal(signal.SIGINT)
        return scores

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Metrics, "absorb", interrupted)
        simulate(paper(duration_s=600, events=[]), out=tmp_path)
    result = Result.load(tmp_path)
    assert not result.finished
    assert 1200 < result.ticks < 2000 if by_signal else result.ticks <= 1200
    assert replay(tmp_path).max_difference == 0
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


_HANGING = """
import signal

class Hanging(PriceFlows):
    name = "hanging"

    def start(self, now):
        super().start(now)
        if len(now.load) == 123:
            signal.raise_signal(signal.SIGINT)
            raise RuntimeError("the interrupt was held back")
"""


def test_an_algorithm_that_hangs_can_be_interrupted(tmp_path):
    (tmp_path / "hanging.py").write_text((ROOT / "examples/price_flows.py").read_text() + _HANGING)
    before = dict(ALGORITHMS), dict(PLUGINS)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        load_plugin(tmp_path / "hanging.py")
        with pytest.raises(KeyboardInterrupt) as interrupt:
            simulate(Scenario.load("synthetic:123", {"controller.algorithm": "hanging"}))
        assert interrupt.value.__context__ is None
    finally:
        for registry, content in zip((ALGORITHMS, PLUGINS), before, strict=True):
            registry.clear()
            registry.update(content)


@pytest.mark.parametrize(("options", "unbuffered"), [(["--json"], ""), ([], "1"), (["--help"], "")])
def test_a_closed_pipe_is_no_failure(tmp_path, options, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, "sim", "ieee30", "--out", tmp_path, *options],
        stdout=writer,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
    )
    os.close(writer)
    assert (done.returncode, b"Error" in done.stderr) == (0, False)
    assert options == ["--help"] or Result.load(tmp_path).finished


def test_sim_sweep_and_report_need_nothing_that_only_unix_has(tmp_path):
    script = """
import signal, sys
sys.modules.update(dict.fromkeys(["fcntl", "resource", "uvloop"]))
del signal.SIGHUP
from boltzgrid.cli import main
for arguments in ("sim ieee30 --out run", "report run", "replay run", "sweep ieee30 --out swept"):
    assert main(arguments.split()) == 0
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
