"""Loads users' own algorithms: from a file, an entry point, or a class. docs/plugins.md is the manual."""

import inspect
from importlib.metadata import entry_points
from pathlib import Path

from boltzgrid.errors import InputError, RunError
from boltzgrid.plugins.conformance import RunTrials, check_conformance
from boltzgrid.scenario.algorithm import TRIALS
from boltzgrid.scenario.schema import ControllerSettings
from boltzgrid_node.algorithms.plugin_guard import AlgorithmError, WrongShapeError, users_traceback
from boltzgrid_node.algorithms.registry import Plugin, adopted, algorithms_in, register
from boltzgrid_node.control.algorithm import Algorithm

ENTRY_POINT_GROUP = "boltzgrid.algorithms"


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
    try:
        found = [adopted(source)] if plugin is None else algorithms_in(plugin)  # type: ignore[arg-type]
        for algorithm in found:
            if taken := [key for key in algorithm.parameters if key in ControllerSettings.model_fields]:
                raise ValueError(f"the parameter {taken[0]!r} is already a key of [controller]; rename it")
            check_conformance(algorithm)
    except (ValueError, WrongShapeError) as error:
        raise InputError(f"{place}{error}") from None
    except AlgorithmError as error:
        raise RunError(f"{place}in the trial on loading, {error}") from None
    for algorithm in found:
        register(algorithm, plugin)
        TRIALS[algorithm] = RunTrials(algorithm)
    return [algorithm.name for algorithm in found]


def installed_names() -> set[str]:
    return entry_points(group=ENTRY_POINT_GROUP).names


def load_installed(name: str) -> None:
    """Load the file that an entry point leads to, as a plugin, so that it is hashed and shipped like one."""
    entry = entry_points(group=ENTRY_POINT_GROUP)[name]
    place = f"the entry point {name} = {entry.value!r}"
    try:
        path = inspect.getfile(entry.load())
    except Exception as error:
        raise InputError(f"{place} cannot be loaded:\n{users_traceback(error)}") from None
    if name not in (names := load_plugin(path)):
        raise InputError(f"{place} defines {', '.join(names)}; give the entry point its algorithm's name")


def _read(path: Path) -> Plugin:
    try:
        return Plugin(path.expanduser().absolute(), path.expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; a plugin is one Python file") from None
