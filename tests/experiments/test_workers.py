"""Real worker processes, local and Dask's, and real signals."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from boltzgrid import RunError
from boltzgrid.experiments import cores
from boltzgrid.experiments.sweep import sweep
from support import summary_of, wait_until

VARY = {"network.loss": [0.1, 0.3], "duration_s": [0.9, 1, 1.1]}
MARKING = {"controller.algorithm": "marking"}
SEEDS = 20


def command(marking, out):
    varied = [f"--vary={key}={','.join(map(str, values))}" for key, values in VARY.items()]
    plugin = ["--plugin", marking.path, "--set", "controller.algorithm=marking"]
    return ["sweep", "paper", *varied, "--seeds", SEEDS, *plugin, "--out", out]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_quick_sweep_starts_no_worker(monkeypatch):
    sweep("paper", {"duration_s": [0.1]}, workers=1)  # The first run in a process also loads libraries.
    monkeypatch.setattr(
        "boltzgrid.experiments.worker.start_worker", lambda: pytest.fail("a worker was started")
    )
    assert len(list(sweep("paper", {"duration_s": [0.1, 0.2]}, 10, workers=8))) == 20


def test_a_script_without_a_main_guard_shares_out_its_plugin(tmp_path, marking, start, assert_equals_sim):
    (tmp_path / "json.py").write_text("raise SystemExit('the working directory was imported from')")
    (script := tmp_path / "scripts" / "script.py").parent.mkdir()
    script.write_text(
        "import json, pathlib, boltzgrid\n"
        "from boltzgrid.experiments.sweep import sweep\n"
        "print('begun')\n"
        "boltzgrid.load_plugin('marking.py')\n"
        "pathlib.Path('marking.py').unlink()\n"
        f"print(json.dumps(list(sweep('paper', {VARY}, {SEEDS}, values={MARKING}, workers=3))))\n"
    )
    marking.hold.touch()
    process = start(script, program=[sys.executable], cwd=tmp_path)
    wait_until(lambda: len(marking.pids()) == 3)
    killed, survivor = marking.pids() - {process.pid}
    os.kill(killed, signal.SIGKILL)
    marking.hold.unlink()

    output, errors = process.communicate()
    begun, rows = output.splitlines()
    assert (process.returncode, begun, errors, has_ended(survivor)) == (0, "begun", "", True)
    assert json.loads(rows) == list(sweep("paper", VARY, SEEDS, values=MARKING, workers=1))
    for row in json.loads(rows)[::SEEDS]:
        assert_equals_sim(row, VARY, MARKING)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_worker_and_the_sweep_resumes(tmp_path, marking, start, read_csv, number):
    out, whole = tmp_path / "out", tmp_path / "whole"
    vary = {"controller.algorithm": ["bbdrd", "marking"], "duration_s": [0.9, 1]}
    arguments = [
        "sweep",
        "--vary=controller.algorithm=bbdrd,marking",
        "--vary=duration_s=0.9,1",
        "--loss=0.2",
    ]
    arguments += ["--seeds", SEEDS, "--plugin", marking.path, "--workers", 2, "--out", out]
    marking.hold.touch()
    process = start(*arguments)
    wait_until(lambda: len(marking.pids()) == 2)
    [worker] = marking.pids() - {process.pid}
    process.send_signal(number)
    errors = process.communicate()[1]
    wait_until(lambda: has_ended(worker))
    assert "Warning" not in errors  # Such as one of leaked semaphores.
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        assert f"40 of 80 runs are kept; the same command with --out {out} resumes" in errors
    assert [row["algorithm"] for row in read_csv(out / "results.csv")] == ["bbdrd"] * 40

    marking.hold.unlink()
    if number != signal.SIGKILL:
        assert sweep("paper", vary, SEEDS, values={"network.loss": 0.2}, out=out).resumed == 40
    else:
        assert summary_of(*arguments)["resumed"] == 40
    sweep("paper", vary, SEEDS, values={"network.loss": 0.2}, out=whole, workers=1)
    assert (out / "results.csv").read_bytes() == (whole / "results.csv").read_bytes()


def test_a_worker_that_is_killed_halfway_through_its_answer_hangs_nothing(tmp_path, marking, start):
    marking.hold.touch()
    plugin = ["--plugin", marking.path, "--set=controller.algorithm=marking"]
    # The rows are more than a pipe holds, so the worker cannot send them all while the sweep stands still.
    process = start(
        "sweep", *plugin, "--set=duration_s=0.9", "--seeds=2200", "--workers=2", "--json", cwd=tmp_path
    )
    wait_until(lambda: len(marking.pids()) == 2)
    [worker] = map(psutil.Process, marking.pids() - {process.pid})
    process.send_signal(signal.SIGSTOP)
    marking.hold.unlink()
    wait_until(lambda: worker.cpu_percent(0.2) == 0 and worker.status() == psutil.STATUS_SLEEPING)
    worker.kill()
    process.send_signal(signal.SIGCONT)
    assert json.loads(process.communicate(timeout=30)[0])["valid"] == 2200


def test_ctrl_c_gives_no_traceback_from_a_worker_that_is_still_starting(tmp_path, marking, start):
    (tmp_path / "sitecustomize.py").write_text(
        "import pathlib, sys, time\n"
        "if 'loky.backend.popen_loky_posix' in sys.orig_argv:\n"
        f"    pathlib.Path({str(tmp_path / 'starting')!r}).touch()\n"
        "    time.sleep(60)\n"
    )
    marking.hold.touch()
    path = os.pathsep.join([str(tmp_path), *sys.path])
    arguments = [*command(marking, tmp_path / "out"), "--workers", 2]
    process = start(*arguments, start_new_session=True, env=os.environ | {"PYTHONPATH": path})
    wait_until((tmp_path / "starting").exists)
    family = psutil.Process(process.pid).children()
    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate(timeout=30)[1]
    assert (process.returncode, "Traceback" in errors, "Warning" in errors) == (130, False, False)
    wait_until(lambda: all(has_ended(member.pid) for member in family))


def test_a_sweep_runs_where_no_worker_may_start(monkeypatch):
    alone = list(sweep("paper", VARY, SEEDS, workers=1))
    monkeypatch.setattr(cores, "WORTH_A_WORKER_S", 0)
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)  # As in a user's pool.
    assert list(sweep("paper", VARY, SEEDS, workers=2)) == alone


@pytest.fixture
def dask(tmp_path, start):
    """A scheduler on loopback, its address, and a function that starts a worker."""
    pytest.importorskip("distributed", reason="Dask is not installed")
    quiet = {
        "program": [sys.executable, "-m", "dask"],
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    file = tmp_path / "scheduler.json"
    scheduler = start("scheduler", *local, "--port", 0, "--scheduler-file", file, **quiet)
    wait_until(lambda: file.exists() and file.read_text().endswith("}"))
    address = json.loads(file.read_text())["address"]
    own = ["--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
    return scheduler, address, lambda: start("worker", address, *local, *own, **quiet)


def test_dask_gives_the_same_rows_though_a_worker_is_killed(
    tmp_path, marking, dask, start, assert_equals_sim
):
    scheduler, address, start_worker = dask
    marking.hold.touch()
    code = marking.path.read_text()
    marking.path.unlink()
    first, second = start_worker(), start_worker()
    with ThreadPoolExecutor(1) as thread:
        sweeping = thread.submit(sweep, "paper", VARY, SEEDS, values=MARKING, scheduler=address)
        try:
            wait_until(lambda: marking.pids() == {first.pid, second.pid})
            first.kill()
            # One that joins later has never seen the plugin either.
            third = start_worker()
            wait_until(lambda: third.pid in marking.pids())
        finally:
            marking.hold.unlink()
        rows = list(sweeping.result())
    assert os.getpid() not in marking.pids()
    assert rows == list(sweep("paper", VARY, SEEDS, values=MARKING, workers=1))
    for row in rows[::7]:
        assert_equals_sim(row, VARY, MARKING)

    marking.path.write_text(code + "            1 / 0\n")
    faulty = start(*command(marking, tmp_path / "faulty"), "--scheduler", address)
    assert ("in start\n    1 / 0" in faulty.communicate()[1], faulty.returncode) == (True, 1)

    marking.path.write_text(code)
    for mark in marking.marks.iterdir():
        mark.unlink()
    marking.hold.touch()
    orphaned = start(*command(marking, tmp_path / "orphaned"), "--scheduler", address)
    wait_until(marking.pids)
    scheduler.kill()
    assert ("scheduler was lost" in orphaned.communicate()[1], orphaned.returncode) == (True, 1)


def test_a_malformed_scheduler_address_is_explained(tmp_path):
    pytest.importorskip("distributed", reason="Dask is not installed")
    with pytest.raises(RunError, match="tcp://HOST:PORT"):
        sweep("paper", scheduler="nonsense://", out=tmp_path / "out")
    assert list(tmp_path.iterdir()) == []
