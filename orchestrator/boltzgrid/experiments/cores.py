"""Runs a plan on this machine: in the calling process, joined by workers once they would pay.

multiprocessing's own workers would import the caller's script again, and outlive a caller that is killed.
"""

import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from boltzgrid.experiments.jobs import Job, Keep, Row, run_job
from boltzgrid.experiments.plan import Plan
from boltzgrid_node.control.arrays import Flags

#: A worker starts on a spare core once this much is known to be waiting. Most often there is far more.
WORTH_A_WORKER_S = 0.1
_POLL_S = 0.02


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def run_on_cores(cores: int, plan: Plan, done: Flags, keep: Keep) -> None:
    _Crew(cores, plan, done, keep).run()


class _Crew:
    """The calling thread runs batches itself. Each other thread feeds a worker from the same queue."""

    def __init__(self, cores: int, plan: Plan, done: Flags, keep: Keep) -> None:
        self._plan, self._keep = plan, keep
        self._waiting = deque(plan.batches(done, cores))
        self._batches = len(self._waiting)
        self._workers = min(cores, self._batches) - 1
        self._keeping, self._stop = threading.Lock(), threading.Event()
        self._began = self._latest_began = time.monotonic()

    def run(self) -> None:
        with ThreadPoolExecutor(max(self._workers, 1), "boltzgrid") as threads:
            try:
                feeders = [threads.submit(self._feed_worker, rank) for rank in range(self._workers)]
                for job in self._jobs():
                    self._finish(job, run_job(job))
                # A job that a worker failed at is run here, where a fault in it shows as it does in `sim`.
                for feeder in feeders:
                    if (failed := feeder.result()) is not None:
                        self._finish(failed, run_job(failed))
            finally:
                self._stop.set()

    def _jobs(self) -> Iterator[Job]:
        while not self._stop.is_set():
            try:
                batch = self._waiting.popleft()
            except IndexError:
                return
            self._latest_began = time.monotonic()
            yield self._plan.job(batch)

    def _finish(self, job: Job, rows: list[Row]) -> None:
        with self._keeping:
            self._keep(job.runs, rows)

    def _backlog_s(self) -> float:
        """How long the waiting batches will take, going by those taken so far or, if slower, the latest."""
        waiting, now = len(self._waiting), time.monotonic()
        return waiting * max((now - self._began) / max(self._batches - waiting, 1), now - self._latest_began)

    def _feed_worker(self, rank: int) -> Job | None:
        """Return the job that the worker failed at, if any."""
        while self._backlog_s() < WORTH_A_WORKER_S:
            if self._stop.wait(_POLL_S) or not self._waiting:
                return None
        if len(self._waiting) <= rank:
            return None
        with _worker() as connection:
            if self._answer(connection, wanted=lambda: bool(self._waiting)) is None:
                return None
            for job in self._jobs():
                with suppress(ConnectionError):
                    connection.send(job)
                if (rows := self._answer(connection)) is None:
                    return job
                self._finish(job, rows)
        return None

    def _answer(self, connection: Connection, wanted: Callable[[], bool] = lambda: True) -> Any:
        """The worker's next message; None if it has died, or the message is no longer wanted."""
        with suppress(EOFError, OSError):
            while wanted() and not self._stop.is_set():
                if connection.poll(_POLL_S):
                    return connection.recv()
        return None


@contextmanager
def _worker() -> Iterator[Connection]:
    ours, theirs = Pipe()
    with theirs:
        # In a session of its own, Ctrl-C reaches the sweep alone.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "boltzgrid.experiments.worker", str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
    try:
        with ours:
            yield ours
    finally:
        process.kill()
        process.wait()
