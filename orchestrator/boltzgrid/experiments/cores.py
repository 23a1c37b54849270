"""Runs a plan on this machine: in the calling process, joined by workers once they would pay."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from boltzgrid.experiments.jobs import Job, Keep, Row, run_job
from boltzgrid.experiments.plan import Plan
from boltzgrid_node.control.arrays import Flags

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

#: A worker starts on a spare core once this much is known to be waiting. Starting it costs more than that,
#: but most often there is far more.
WORTH_A_WORKER_S = 0.1
_POLL_S = 0.02


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def run_on_cores(cores: int, plan: Plan, done: Flags, keep: Keep) -> None:
    """The calling thread runs batches itself. Each other thread feeds a worker from the same queue."""
    waiting = deque(plan.batches(done, cores))
    batches, keeping, stop = len(waiting), threading.Lock(), threading.Event()
    began = latest_began = time.monotonic()

    def work_through(run: Callable[[Job], list[Row] | None]) -> None:
        nonlocal latest_began
        while not stop.is_set():
            try:
                batch = waiting.popleft()
            except IndexError:
                return
            latest_began = time.monotonic()
            if (rows := run(job := plan.job(batch))) is None:
                waiting.append(batch)
                return
            with keeping:
                keep(job.runs, rows)

    def backlog_s() -> float:
        """How long the waiting batches will take, going by those taken so far or, if slower, the latest."""
        left, now = len(waiting), time.monotonic()
        return left * max((now - began) / max(batches - left, 1), now - latest_began)

    def ask(worker: "Connection", job: Job | None) -> list[Row] | None:
        """None if the worker has ended, or is no longer wanted. With no job, wait until it is ready."""
        with suppress(EOFError, OSError):
            if job is not None:
                worker.send(job)
            while not stop.is_set() and (job or waiting):
                if worker.poll(_POLL_S):
                    return list(worker.recv())
        return None

    def feed_worker(rank: int) -> None:
        while backlog_s() < WORTH_A_WORKER_S:
            if stop.wait(_POLL_S) or not waiting:
                return
        if len(waiting) <= rank:
            return
        from boltzgrid.experiments.worker import start_worker  # A quick sweep does not wait for loky to load.

        with ExitStack() as stack:
            try:
                worker = stack.enter_context(start_worker())
            except (OSError, AssertionError):
                return  # No process may start, as when this is itself a daemonic worker.
            if ask(worker, None) is not None:
                work_through(lambda job: ask(worker, job))

    with ThreadPoolExecutor(cores, "boltzgrid") as threads:
        try:
            feeders = [threads.submit(feed_worker, rank) for rank in range(min(cores, batches) - 1)]
            work_through(run_job)
            for feeder in feeders:
                feeder.result()
            # What a worker failed at is run here, where a fault in it shows as it does in `sim`.
            work_through(run_job)
        finally:
            stop.set()
