"""A job: one batch of runs, with all that another process or machine needs to run it."""

import pickle
import threading
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from boltzgrid.analysis.observer import Summary
from boltzgrid.errors import RunError
from boltzgrid.scenario.schema import Scenario
from boltzgrid.virtual.batch import summarise
from boltzgrid_node import __version__
from boltzgrid_node.algorithms.registry import PLUGINS, Plugin, install_plugin, label

Row = dict[str, Any]
#: Takes the numbers of finished runs, and their rows.
Keep = Callable[[list[int], list[Row]], None]

# Algorithms are found by name, and a Dask worker's threads may hold two plugins of one name.
_one_job_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Job:
    runs: list[int]
    #: Each point's packed scenario, and the seeds to run it with.
    points: list[tuple[bytes, list[int]]]
    algorithm: str
    plugin: Plugin | None
    #: The code that the sweep means, as `code_of` names it.
    code: str


def pack(scenario: Scenario) -> bytes:
    """What the scenario has derived is packed with it, so that no seed derives it again."""
    return zlib.compress(pickle.dumps(scenario), 1)


def code_of(algorithm: str) -> str:
    return f"{label(algorithm)} in boltzgrid {__version__}"


def scenarios_of(job: Job) -> list[Scenario]:
    points = ((pickle.loads(zlib.decompress(packed)), seeds) for packed, seeds in job.points)
    return [point.model_copy(update={"seed": seed}) for point, seeds in points for seed in seeds]


def run_job(job: Job) -> list[Row]:
    with _one_job_at_a_time:
        if job.plugin is not None and PLUGINS.get(job.algorithm) != job.plugin:
            install_plugin(job.plugin)
        if (here := code_of(job.algorithm)) != job.code:
            raise RunError(f"a worker has {here}, not {job.code}; install the same release on all of them")
        scenarios = scenarios_of(job)
        return list(map(row_of, summarise(scenarios), scenarios))


def row_of(summary: Summary, scenario: Scenario) -> Row:
    """The summary's scalar keys, its counts of messages, and the notes that the run itself added."""
    return {
        **{key: value for key, value in summary.items() if not isinstance(value, (dict, list))},
        **{f"messages_{key}": count for key, count in summary["messages"].items()},
        "notes": " ".join(note for note in summary["notes"] if note not in scenario.notes),
    }
