"""Where a plan runs: on this machine's cores, on a Dask cluster, or live."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from boltzgrid.errors import InputError
from boltzgrid.experiments.cluster import connect, run_on_cluster
from boltzgrid.experiments.cores import run_on_cores, usable_cores
from boltzgrid.experiments.jobs import Keep, row_of, scenarios_of
from boltzgrid.experiments.plan import Plan
from boltzgrid.record.folder import new_folder
from boltzgrid_node.control.arrays import Flags

#: Runs those of a plan's runs that are not yet done, and hands over their rows as they finish.
Runner = Callable[[Plan, Flags, Keep], None]
#: Called as batches finish, with the runs that are finished and those that are planned.
Progress = Callable[[int, int], None]


@contextmanager
def virtual_runner(workers: int | None, scheduler: str | None) -> Iterator[Runner]:
    if workers is not None and scheduler is not None:
        raise InputError("--workers: a Dask cluster has its own workers; leave it out with --scheduler")
    if workers is not None and workers < 1:
        raise InputError(f"--workers: should be 1 or more, not {workers}")
    if scheduler is None:
        yield partial(run_on_cores, workers or usable_cores())
    else:
        with connect(scheduler) as client:
            yield partial(run_on_cluster, client)


def run_live(folder: Path | None, broker: str, plan: Plan, done: Flags, keep: Keep) -> None:
    """One run at a time, so that none disturbs another. Each keeps its record under `folder`."""
    from boltzgrid.api import run

    # Seed by seed, so that a busy spell on the machine does not fall on one point's runs alone.
    for number in sorted(np.flatnonzero(~done).tolist(), key=lambda number: number % len(plan.seeds)):
        [scenario] = scenarios_of(plan.job(np.array([number])))
        out = None if folder is None else new_folder(f"run-{number + 1}", folder / "runs")
        row = row_of(run(scenario, out=out, broker=broker).summary, scenario)
        keep([number], [row if out is None else row | {"folder": f"runs/{out.name}"}])
