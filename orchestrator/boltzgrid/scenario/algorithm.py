"""The algorithm that a scenario names."""

import math
from collections.abc import Callable

from boltzgrid.errors import InputError
from boltzgrid.scenario.base import suggestion
from boltzgrid.scenario.schema import ControllerSettings, Scenario
from boltzgrid_node.algorithms.registry import ALGORITHMS
from boltzgrid_node.control.algorithm import Algorithm

#: For each plugin loaded in this process, the check that it keeps the rules under a run's own settings.
TRIALS: dict[type[Algorithm], Callable[[ControllerSettings], None]] = {}


def algorithm_of(scenario: Scenario) -> type[Algorithm]:
    """The scenario's algorithm. Plugins may add names after a scenario is read, so it is checked here."""
    name = scenario.controller.algorithm
    if name not in ALGORITHMS:
        from boltzgrid.plugins.loading import installed_names, load_installed

        if name not in (installed := installed_names()):
            raise InputError(
                f"controller.algorithm: unknown algorithm {name!r}; "
                f"{suggestion(name, [*ALGORITHMS, *sorted(installed)])} (your own needs --plugin FILE.py)"
            )
        load_installed(name)
    algorithm = ALGORITHMS[name]
    for key, value in (scenario.controller.model_extra or {}).items():
        if key not in algorithm.parameters:
            known = [*ControllerSettings.model_fields, *algorithm.parameters]
            raise InputError(f"controller.{key}: unknown key for {name}; {suggestion(key, known)}")
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
            raise InputError(f"controller.{key}: should be a number above 0, not {value!r}")
    if algorithm in TRIALS:
        TRIALS[algorithm](scenario.controller)
    return algorithm
