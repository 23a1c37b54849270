"""However a run ends, it says why, leaves no process and no secret behind, and keeps its record."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from boltzgrid import Result
from support import COMMAND, boltzgrid, summary_of, wait_until


class Running:
    """A long run that has recorded its first second."""

    def __init__(self, tmp_path):
        self.out, self.temporary = tmp_path / "run", tmp_path / "tmp"
        self.temporary.mkdir()
        self.process = subprocess.Popen(
            [*COMMAND, "run", "--set", "duration_s=600", "--broker", "embedded", "--out", self.out],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            env=os.environ | {"TMPDIR": str(self.temporary)},
        )
        summary = self.out / "summary.json"
        wait_until(lambda: summary.exists() and json.loads(summary.read_text())["ticks"] >= 50)
        self.family = psutil.Process(self.process.pid).children(recursive=True)
        by_size = sorted(psutil.Process(self.process.pid).children(), key=lambda p: len(p.children()))
        (self.broker,), self.supervisor = by_size[0].children(), by_size[1]
        self.nodes = sorted(self.supervisor.children(), key=lambda p: (p.create_time(), p.pid))

    def survivors(self):
        alive = []
        for process in self.family:
            with suppress(psutil.NoSuchProcess):
                alive += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        return alive

    def end(self):
        """Returns the exit status and the messages, once all is cleared up."""
        _, errors = self.process.communicate(timeout=60)
        wait_until(lambda: not self.survivors())
        assert not list(self.temporary.glob("*/*.toml"))
        assert "Traceback" not in errors
        result = Result.load(self.out)
        assert not result.finished
        assert result.ticks >= 50
        assert result.trace.num_rows == 7 * result.ticks
        return self.process.returncode, [
            line for line in errors.splitlines() if line.startswith("boltzgrid:")
        ]


@pytest.fixture
def running(tmp_path):
    running = Running(tmp_path)
    yield running
    running.process.kill()
    for process in running.survivors():
        process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_completes_the_record(running, number):
    assert len(running.nodes) == 7
    os.killpg(running.process.pid, number)
    status, (message,) = running.end()
    assert status == 128 + number
    assert str(running.out) in message
    assert {"trace.parquet", "report.html"} <= {path.name for path in running.out.iterdir()}


def test_a_killed_run_can_be_read_reported_and_replayed(running):
    running.process.kill()
    running.end()
    assert summary_of("replay", running.out)["max_difference"] < 1e-9
    assert boltzgrid("report", running.out).returncode == 0
    assert "Stopped early" in (running.out / "report.html").read_text()


@pytest.mark.parametrize(
    ("victim", "number", "words"),
    [
        (lambda r: r.nodes[2], signal.SIGKILL, "the node 'DG3' died unexpectedly: it was killed by SIGKILL"),
        (lambda r: r.nodes[4], signal.SIGSTOP, "the node 'DG5' hangs"),
        (lambda r: r.broker, signal.SIGKILL, "the embedded broker died unexpectedly"),
        (lambda r: r.supervisor, signal.SIGKILL, "the supervisor of the node 'DG1' died"),
    ],
    ids=["node dies", "node hangs", "broker dies", "supervisor dies"],
)
def test_a_failed_process_gives_one_message_that_names_it(running, victim, number, words):
    victim(running).send_signal(number)
    status, (message,) = running.end()
    assert status == 1
    assert words in message
    summary = Result.load(running.out).summary
    assert not summary["valid"]
    assert words in summary["disturbance"]


def test_nothing_outlives_an_orchestrator_and_supervisors_that_are_killed_together(running):
    parents = [psutil.Process(running.process.pid), running.supervisor, running.broker.parent()]
    # Stopped first, so that none can clear up after another. A stopped node does not see its channel close.
    for process in [*parents, running.nodes[0]]:
        process.suspend()
    for process in parents:
        process.kill()
    running.process.communicate(timeout=60)
    wait_until(lambda: not running.survivors(), 20)
