"""A pause is blamed on no node. The run goes on, and says whether the pause has spoilt it."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from boltzgrid import Result, replay
from boltzgrid.analysis.verdict import verdict
from boltzgrid_broker.launch import find_mosquitto
from support import THREE_UNITS, by_tick, needs_mosquitto, setpoints, undisturbed, wait_until

#: The command, with so little patience that `PAUSE_S` would exhaust it.
IMPATIENT = """
import sys
from boltzgrid.cli import main
from boltzgrid.live import peers, session, startup
session.SILENCE_S = startup.PROGRESS_PATIENCE_S = peers._LOGIN_TIMEOUT_S = 3
sys.exit(main())
"""
PAUSE_S = 3.5
CRASH = '[[events]]\nat_s = 1.5\nuntil_s = 1.7\nkind = "crash"\nnode = "B"\n'


class Run:
    def __init__(self, folder, scenario, duration_s, broker, env):
        folder.mkdir()
        (folder / "three.toml").write_text(scenario)
        self.out = folder / "run"
        arguments = ["run", "three.toml", f"--set=duration_s={duration_s}", f"--broker={broker}", "--out=run"]
        self.process = psutil.Popen(
            [sys.executable, "-c", IMPATIENT, *arguments],
            cwd=folder,
            env=os.environ | env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            # If our own process group were orphaned during a pause, the kernel would hang up on all of it.
            start_new_session=True,
        )

    def everyone(self):
        return [self.process, *self.process.children(recursive=True)]

    def await_first_ticks(self):
        summary = self.out / "summary.json"
        wait_until(lambda: summary.exists() and json.loads(summary.read_text())["ticks"])

    def result(self):
        errors = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, errors
        result = Result.load(self.out)
        assert result.finished
        return result


@pytest.fixture
def start(tmp_path):
    runs = []

    def start(duration_s, scenario=THREE_UNITS, broker="embedded", env=None):
        runs.append(Run(tmp_path / str(len(runs)), scenario, duration_s, broker, env or {}))
        return runs[-1]

    yield start
    for run in runs:
        with suppress(psutil.NoSuchProcess):
            for process in run.everyone():
                process.kill()


def pause(processes, seconds=PAUSE_S, meanwhile=lambda: None):
    for process in processes:
        process.suspend()
    time.sleep(seconds)
    meanwhile()
    for process in processes:
        process.resume()


@pytest.mark.parametrize("whom", [slice(1), slice(None)], ids=["the orchestrator", "every process"])
def test_a_paused_run_goes_on_in_real_time_and_is_not_valid(start, whom):
    run = start(2)
    run.await_first_ticks()
    pause(run.everyone()[whom])
    result = run.result()
    assert (result.ticks, result["valid"]) == (100, False)
    assert verdict(result.summary)[0].startswith("Not valid: the run was paused for ")
    # Had the nodes raced to catch up, they would have missed every tick after the pause.
    assert result["missed_ticks"] < 3 * 50
    assert setpoints(result) == pytest.approx([3, 6, 3], abs=0.05)
    assert replay(result).max_difference < 1e-9


@needs_mosquitto
def test_a_pause_before_the_first_tick_spoils_nothing(start, tmp_path):
    # A Mosquitto that passes its trial, and then holds the run's start up for as long as a file exists.
    hold, holding, program = tmp_path / "hold", tmp_path / "holding", tmp_path / "mosquitto"
    program.write_text(
        f'#!/bin/sh\nif [ -e "$(dirname "$2")/../nodes.toml" ]; then touch {holding}\n'
        f'while [ -e {hold} ]; do sleep 0.01; done; fi\nexec {find_mosquitto()} "$@"\n'
    )
    program.chmod(0o755)
    hold.touch()
    run = start(0.2, broker="mosquitto", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    wait_until(holding.exists)
    pause([run.process, *run.process.children()], meanwhile=hold.unlink)
    assert run.result()["disturbance"] is None


@pytest.fixture
def sleeper(start, tmp_path):
    """Starts a run whose wall clock jumps by an hour while the monotonic one does not, as in a sleep."""
    woken = tmp_path / "woken"
    (tmp_path / "sitecustomize.py").write_text(
        f"import os, time\ntime.time = lambda real=time.time: real() + 3600 * os.path.exists({str(woken)!r})"
    )

    def sleeper(*arguments):
        woken.unlink(missing_ok=True)
        run = start(*arguments, env={"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])})
        run.await_first_ticks()
        woken.touch()
        return run

    return sleeper


def test_a_sleep_that_leaves_no_mark_spoils_nothing_not_even_a_later_restart(sleeper):
    result = undisturbed(lambda _: sleeper(2.5, THREE_UNITS + CRASH).result())
    assert by_tick(result.trace, "steps")[[80, -1], 1].tolist() == [-1, 1]


def test_a_sleep_that_leaves_a_mark_is_named(sleeper):
    run = sleeper(1.5)
    pause(run.everyone(), seconds=0.5)
    result = run.result()
    assert not result["valid"]
    assert result["disturbance"].startswith("this machine slept for 3,600 s")
