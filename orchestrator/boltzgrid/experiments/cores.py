"""Runs a plan on this machine: in the calling process, joined by workers once they would pay."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack
from typing import TypeVar

from boltzgrid.experiments.jobs import Job, Keep, Row, code_of, run_job
from boltzgrid.experiments.plan import Plan
from boltzgrid_node.algorithms.bbdrd import Bbdrd
from boltzgrid_node.control.arrays import Flags

#: A worker starts on a spare core once this much is known to be waiting. Starting it costs more than that,
#: but most often there is far more.
WORTH_A_WORKER_S = 0.1
_POLL_S = 0.02

T = TypeVar("T")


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
        with ExitStack() as stack:
            try:
                worker = stack.enter_context(_worker())
                ready = worker.submit(code_of, Bbdrd.name)  # It loads the libraries before it is given a job.
            except (OSError, AssertionError):
                # There are no semaphores, or this is itself a daemonic worker, which may have no children.
                return None
            if self._answer(ready, wanted=lambda: bool(self._waiting)) is None:
                return None
            for job in self._jobs():
                try:
                    rows = self._answer(worker.submit(run_job, job))
                except BrokenExecutor:
                    rows = None
                if rows is None:
                    return job
                self._finish(job, rows)
        return None

    def _answer(self, future: Future[T], wanted: Callable[[], bool] = lambda: True) -> T | None:
        """None if the worker has failed or died, or the answer is no longer wanted."""
        while wanted() and not self._stop.is_set():
            if wait([future], _POLL_S).done:
                return None if future.exception() else future.result()
        return None


def _worker() -> AbstractContextManager[Executor]:
    from boltzgrid.experiments.worker import worker  # A quick sweep does not wait for loky to load.

    return worker()
