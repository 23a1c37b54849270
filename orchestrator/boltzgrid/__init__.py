"""Distributed economic dispatch over delayed, lossy MQTT."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from boltzgrid.errors import InputError, RunError
from boltzgrid_node import __version__

if TYPE_CHECKING:
    from boltzgrid.api import replay, run, simulate
    from boltzgrid.experiments.margin import margin
    from boltzgrid.experiments.sweep import sweep
    from boltzgrid.plugins.loading import load_plugin
    from boltzgrid.results.replay import Replay
    from boltzgrid.results.result import Result
    from boltzgrid.scenario.schema import Scenario
    from boltzgrid_node.control.algorithm import Algorithm, Inputs

__all__ = [
    "Algorithm",
    "InputError",
    "Inputs",
    "Replay",
    "Result",
    "RunError",
    "Scenario",
    "__version__",
    "load_plugin",
    "margin",
    "replay",
    "run",
    "simulate",
    "sweep",
]

# Imported on first use, so that `boltzgrid --help` does not wait for numpy, nor a plugin in a node for us.
_MODULES = {
    "Algorithm": "boltzgrid_node.control.algorithm",
    "Inputs": "boltzgrid_node.control.algorithm",
    "Replay": "boltzgrid.results.replay",
    "Result": "boltzgrid.results.result",
    "Scenario": "boltzgrid.scenario.schema",
    "load_plugin": "boltzgrid.plugins.loading",
    "margin": "boltzgrid.experiments.margin",
    "replay": "boltzgrid.api",
    "run": "boltzgrid.api",
    "simulate": "boltzgrid.api",
    "sweep": "boltzgrid.experiments.sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'boltzgrid' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
