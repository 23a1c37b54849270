"""Distributed economic dispatch over delayed, lossy MQTT."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from boltzgrid.errors import InputError as InputError
from boltzgrid.errors import RunError as RunError
from boltzgrid_node import __version__ as __version__

if TYPE_CHECKING:
    from boltzgrid.api import replay as replay
    from boltzgrid.api import run as run
    from boltzgrid.api import simulate as simulate
    from boltzgrid.experiments.margin import margin as margin
    from boltzgrid.experiments.sweep import sweep as sweep
    from boltzgrid.plugins.loading import load_plugin as load_plugin
    from boltzgrid.results.replay import Replay as Replay
    from boltzgrid.results.result import Result as Result
    from boltzgrid.scenario.schema import Scenario as Scenario
    from boltzgrid_node.control.algorithm import Algorithm as Algorithm
    from boltzgrid_node.control.algorithm import Inputs as Inputs
    from boltzgrid_node.control.message import Field as Field

# Imported on first use, so that `boltzgrid --help` does not wait for numpy, nor a plugin in a node for us.
_MODULES = {
    "Algorithm": "boltzgrid_node.control.algorithm",
    "Field": "boltzgrid_node.control.message",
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
__all__ = sorted(["InputError", "RunError", "__version__", *_MODULES])


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'boltzgrid' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
