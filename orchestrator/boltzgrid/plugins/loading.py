"""Loads users' own algorithms, and tries each before it runs. docs/plugins.md is the manual."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from boltzgrid.errors import InputError, RunError
from boltzgrid.plugins.conformance import RunTrials, check_conformance
from boltzgrid.scenario.algorithm import algorithm_of
from boltzgrid.scenario.contents import ControllerSettings
from boltzgrid.scenario.schema import Scenario
from boltzgrid_node.algorithms.plugin_guard import AlgorithmError, WrongShapeError
from boltzgrid_node.algorithms.registry import BUILT_IN, PLUGINS, Plugin, adopted, algorithms_in, register
from boltzgrid_node.control.algorithm import Algorithm


def load_plugin(source: str | Path | type[Algorithm]) -> list[str]:
    """Make the algorithms of a Python file available to scenarios, and return their names.

    A class, such as one defined in a notebook, is taken too, but runs only in this process.
    """
    if isinstance(source, str | Path):
        plugin, place = _read(Path(source)), f"{source}: "
    elif isinstance(source, type) and issubclass(source, Algorithm):
        plugin, place = None, ""
    else:
        raise InputError(f"load_plugin takes a file or a subclass of boltzgrid.Algorithm, not {source!r}")
    with _refusing(place):
        found = [adopted(source)] if plugin is None else algorithms_in(plugin)  # type: ignore[arg-type]
        for algorithm in found:
            _admitted(algorithm)
    for algorithm in found:
        register(algorithm, plugin)
    return [algorithm.name for algorithm in found]


def tried_algorithm(scenario: Scenario) -> type[Algorithm]:
    """The scenario's algorithm. A user's own must first keep the rules under this scenario's settings."""
    algorithm = algorithm_of(scenario)
    if (name := algorithm.name) not in BUILT_IN:
        with _refusing(f"{PLUGINS[name].path}: " if name in PLUGINS else ""):
            trials = _admitted(algorithm)  # One from an entry point has had no trial yet.
        trials(scenario.controller)
    return algorithm


@cache
def _admitted(algorithm: type[Algorithm]) -> RunTrials:
    """Try it once with its defaults, and return the trials for its runs."""
    if taken := [key for key in algorithm.parameters if key in ControllerSettings.model_fields]:
        raise ValueError(f"the parameter {taken[0]!r} is already a key of [controller]; rename it")
    check_conformance(algorithm)
    return RunTrials(algorithm)


@contextmanager
def _refusing(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, WrongShapeError) as error:
        raise InputError(f"{place}{error}") from None
    except AlgorithmError as error:
        raise RunError(f"{place}in the trial on loading, {error}") from None


def _read(path: Path) -> Plugin:
    try:
        return Plugin(path.expanduser().absolute(), path.expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; a plugin is one Python file") from None
