"""The algorithm that a scenario names."""

import inspect
import math
from importlib.metadata import entry_points
from pathlib import Path

from boltzgrid.errors import InputError
from boltzgrid.scenario.contents import ControllerSettings
from boltzgrid.scenario.schema import Scenario
from boltzgrid_node.algorithms.plugin_guard import users_traceback
from boltzgrid_node.algorithms.registry import ALGORITHMS, Plugin, install_plugin
from boltzgrid_node.control.algorithm import Algorithm
from boltzgrid_node.explain import suggestion

ENTRY_POINT_GROUP = "boltzgrid.algorithms"


def algorithm_of(scenario: Scenario) -> type[Algorithm]:
    """The scenario's algorithm. Plugins may add names after a scenario is read, so it is checked here.

    Whatever starts a new run calls `plugins.loading.tried_algorithm` first, which also tries a plugin.
    """
    name = scenario.controller.algorithm
    if name not in ALGORITHMS:
        _install_entry_point(name)
    algorithm = ALGORITHMS[name]
    for key, value in (scenario.controller.model_extra or {}).items():
        if key not in algorithm.parameters:
            known = [*ControllerSettings.model_fields, *algorithm.parameters]
            raise InputError(f"controller.{key}: unknown key for {name}; {suggestion(key, known)}")
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
            raise InputError(f"controller.{key}: should be a number above 0, not {value!r}")
    return algorithm


def _install_entry_point(name: str) -> None:
    """Its file is loaded as a plugin, so that it is hashed and shipped like one."""
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        raise InputError(
            f"controller.algorithm: unknown algorithm {name!r}; "
            f"{suggestion(name, [*ALGORITHMS, *sorted(installed.names)])} (your own needs --plugin FILE.py)"
        )
    place = f"the entry point {name} = {installed[name].value!r}"
    try:
        path = Path(inspect.getfile(installed[name].load()))
        plugin = Plugin(path.absolute(), path.read_bytes())
    except Exception as error:
        raise InputError(f"{place} cannot be loaded:\n{users_traceback(error)}") from None
    try:
        names = [algorithm.name for algorithm in install_plugin(plugin)]
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if name not in names:
        raise InputError(f"{place} defines {', '.join(names)}; give the entry point its algorithm's name")
