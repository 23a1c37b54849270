"""Runs a plan on a Dask cluster. Every job brings its scenarios and its plugin, so any worker can take it."""

import logging
from collections import deque
from concurrent.futures import CancelledError
from typing import Any

from boltzgrid.errors import RunError
from boltzgrid.experiments.jobs import Job, Keep, Row, run_job
from boltzgrid.experiments.plan import Plan
from boltzgrid_node.control.arrays import Flags

CONNECT_TIMEOUT_S = 10
#: Enough that no worker waits for its next job, and few enough to keep the scheduler's memory small.
JOBS_PER_WORKER = 3


def connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise RunError("--scheduler: Dask is not installed; pip install 'boltzgrid[dask]'") from None
    try:
        return distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise RunError(
            f"--scheduler {address}: no Dask scheduler answers ({error}); "
            "start one with `dask scheduler`, and give its address as tcp://HOST:PORT"
        ) from None


def run_on_cluster(client: Any, plan: Plan, done: Flags, keep: Keep) -> None:
    from distributed.comm.core import CommClosedError

    try:
        _feed(client, plan, done, keep)
    except Exception as error:
        # Which exception Dask raises depends on the moment at which the scheduler went.
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise RunError("the Dask scheduler was lost; start it again") from None


def _feed(client: Any, plan: Plan, done: Flags, keep: Keep) -> None:
    import distributed

    workers = len(client.nthreads())
    if workers == 0:
        logging.getLogger(__name__).warning("The Dask scheduler has no workers yet; waiting for one.")
    waiting = deque(plan.batches(done, max(workers, 1)))
    under_way: dict[Any, Job] = {}
    finished: Any = distributed.as_completed(loop=client.loop)  # type: ignore[no-untyped-call]
    while waiting or under_way:
        while waiting and len(under_way) < JOBS_PER_WORKER * (workers + 1):
            job = plan.job(waiting.popleft())
            future = client.submit(run_job, job, pure=False)
            under_way[future] = job
            finished.add(future)
        future = next(finished)
        job = under_way.pop(future)
        keep(job.runs, _rows(future, job))
        workers = len(client.nthreads())


def _rows(future: Any, job: Job) -> list[Row]:
    from distributed import KilledWorker

    try:
        return list(future.result())
    except CancelledError:
        raise
    except KilledWorker:
        raise RunError("one batch ended several Dask workers in turn; see their logs") from None
    except Exception as error:
        failure = f"{type(error).__name__}: {error}"
    # If the fault is in the job, such as in its plugin, this shows it as `sim` does.
    run_job(job)
    raise RunError(f"a batch that runs here failed on a Dask worker with {failure}")
