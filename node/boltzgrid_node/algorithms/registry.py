"""Algorithms by name: the built-in ones, and users' own that have been loaded."""

import hashlib
import inspect
import linecache
import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from boltzgrid_node.algorithms.admm import Admm, AdmmBalanced
from boltzgrid_node.algorithms.bbdrd import Bbdrd
from boltzgrid_node.algorithms.consensus_innovations import ConsensusInnovations
from boltzgrid_node.algorithms.euler import BbdrdEuler, BbdrdPrinted, Replicator
from boltzgrid_node.algorithms.plugin_guard import AlgorithmError, guarded, users_traceback
from boltzgrid_node.algorithms.ratio_consensus import RatioConsensus
from boltzgrid_node.control.algorithm import Algorithm
from boltzgrid_node.control.message import MAX_NUMBERS, RESERVED_NAMES, ROLE_BOUNDS, Field


@dataclass(frozen=True)
class Plugin:
    """A plugin file as it was when it was loaded."""

    path: Path
    code: bytes

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.code).hexdigest()


BUILT_IN: Mapping[str, type[Algorithm]] = {
    algorithm.name: algorithm
    for algorithm in (
        Bbdrd,
        BbdrdPrinted,
        BbdrdEuler,
        Replicator,
        Admm,
        AdmmBalanced,
        RatioConsensus,
        ConsensusInnovations,
    )
}
ALGORITHMS: dict[str, type[Algorithm]] = dict(BUILT_IN)
#: For each algorithm that came from a file, that file.
PLUGINS: dict[str, Plugin] = {}


def install_plugin(plugin: Plugin) -> list[type[Algorithm]]:
    """Run a plugin's code, and make the algorithms that it defines available by name."""
    found = algorithms_in(plugin)
    for algorithm in found:
        register(algorithm, plugin)
    return found


def algorithms_in(plugin: Plugin) -> list[type[Algorithm]]:
    """Run a plugin's code, and return its algorithms, each `adopted`. Raises ValueError for a bad file."""
    name, path = f"boltzgrid_plugin_{plugin.sha256[:12]}", str(plugin.path)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    try:
        compiled = compile(plugin.code, path, "exec")
        # A traceback must quote the code that ran, also where the file has changed or never was.
        linecache.cache[path] = (len(plugin.code), None, decode_source(plugin.code).splitlines(True), path)
        exec(compiled, vars(module))
    except (Exception, SystemExit) as error:
        remedy = "; save it as UTF-8" if isinstance(error, UnicodeError) or b"\0" in plugin.code else ""
        raise ValueError(f"cannot be loaded as Python{remedy}:\n{users_traceback(error)}") from None
    defined = dict.fromkeys(
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Algorithm) and value.__module__ == name
    )
    # A class with no name of its own that others build on is only their base.
    found = [adopted(cls) for cls in defined if "name" in vars(cls) or not cls.__subclasses__()]
    if not found:
        raise ValueError("defines no algorithm; write a subclass of boltzgrid.Algorithm")
    names = [algorithm.name for algorithm in found]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two classes have the name {twice[0]!r}; give each its own")
    return found


def adopted(algorithm: type[Algorithm]) -> type[Algorithm]:
    """A user's class, ready to run. Raises ValueError if it is not declared as the interface asks."""
    if fault := _fault_of(algorithm):
        raise ValueError(f"class {algorithm.__name__}: {fault}")
    return guarded(algorithm)


def register(algorithm: type[Algorithm], plugin: Plugin | None) -> None:
    """It replaces any earlier algorithm of its name."""
    ALGORITHMS[algorithm.name] = algorithm
    PLUGINS.pop(algorithm.name, None)
    if plugin is not None:
        PLUGINS[algorithm.name] = plugin


def find_algorithm(name: str, plugin_path: Path | None = None) -> type[Algorithm]:
    if plugin_path is not None:
        install_plugin(Plugin(plugin_path, plugin_path.read_bytes()))
    if name not in ALGORITHMS:
        raise AlgorithmError(
            f"the algorithm {name!r} is in no plugin file, and a live DG needs one; "
            "save its class as FILE.py and load that"
        )
    return ALGORITHMS[name]


def label(name: str) -> str:
    """How a summary names what ran: a plugin's algorithm carries the hash of its file."""
    if name in BUILT_IN:
        return name
    return f"{name}@{PLUGINS[name].sha256[:16] if name in PLUGINS else 'unsaved'}"


def _fault_of(algorithm: type[Algorithm]) -> str | None:
    name = getattr(algorithm, "name", None)
    if not (isinstance(name, str) and name.isprintable() and name.strip() and "@" not in name):
        return 'needs a name for scenarios, with no @ in it; add one such as name = "mine"'
    if name in BUILT_IN:
        return f"the name {name!r} is that of a built-in algorithm; give it another"
    if inspect.isabstract(algorithm):
        return f"has no method {' or '.join(sorted(algorithm.__abstractmethods__))}; add it"
    for key in ("fields", "nullable", "checkpointed"):
        names, kind = getattr(algorithm, key, None), str | Field if key == "fields" else str
        if not (isinstance(names, tuple | list) and all(isinstance(each, kind) for each in names)):
            return f'{key} should be a tuple of names; even one needs a comma, as in {key} = ("price",)'
    for field in algorithm.fields:
        if isinstance(field, Field) and (fault := _fault_of_field(field)):
            return fault
    form = algorithm.message_format()
    if not 0 < form.width <= MAX_NUMBERS or len(form.rows) < len(form.fields):
        return f"fields should name from 1 to {MAX_NUMBERS:,} numbers, each once"
    if reserved := [name for name in form.rows if name in RESERVED_NAMES]:
        return f"the field name {reserved[0]!r} is reserved, as are {', '.join(RESERVED_NAMES)}; rename it"
    if unknown := [name for name in algorithm.nullable if name not in form.rows]:
        return f"nullable names {unknown[0]!r}, which is not in fields; add it there or remove it"
    if not isinstance(algorithm.parameters, Mapping):
        return 'parameters should map each name to its meaning, as in parameters = {"gain": "the step"}'
    return None


def _fault_of_field(field: Field) -> str | None:
    if not isinstance(field.name, str) or not (
        field.size is None or (type(field.size) is int and field.size > 0)
    ):
        return f'the field {field.name!r} needs a name and, for a vector, a size above 0: Field("plan", 96)'
    if field.role not in ROLE_BOUNDS:
        return f"the field {field.name!r} has an unknown role; use one of {', '.join(ROLE_BOUNDS)}"
    match field.bounds_under(None):
        case (int() | float() as least, int() | float() as most) if -math.inf < least <= most < math.inf:
            return None
    return f"the bounds of the field {field.name!r} should be two finite numbers, the least first"
