"""Overrides such as `network.loss=0.2`, applied to a scenario's plain data before it is validated."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from boltzgrid.errors import InputError
from boltzgrid.scenario.base import from_home, plain
from boltzgrid.scenario.grid import FROM_FILE, with_file_read
from boltzgrid_node.explain import suggestion

#: Keys that exclude each other: setting one drops its rivals from the same table.
_RIVALS = {
    "kind": ("edges",),
    "edges": ("kind",),
    "file": ("times_s", "values", "unit", "notes", "start_h"),
    "factor": ("c2", "c1", "c0", "points"),
    "points": ("c2", "c1", "c0", "factor"),
}
#: The tables that have such keys. Elsewhere the same words name a profile or a plugin's parameter.
_HAS_RIVALS = re.compile(r"(graph|profiles\.[^.]+|(generators|events)\..+\.cost)\.")
_LISTS = ("events", "links", "generators")
#: The places at which text is the name of a file.
_FILE_KEY = re.compile(
    r"profiles\..+\.file|grid\.file|graph\.edges|(network|events\.[^.]+)(\.links\.[^.]+)?\.trace"
)


def parse_value(text: str) -> Any:
    """A value as TOML would read it, or else the text itself. `none` removes a key."""
    if text.strip().lower() == "none":
        return None
    with suppress(ValueError, RecursionError):
        return tomllib.loads(f"value = {text}")["value"]
    with suppress(ValueError):
        return float(text) if "." in text else text  # TOML rejects .5 and 5.
    return text


def parse_assignment(assignment: str) -> tuple[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {assignment}: write KEY=VALUE, such as network.loss=0.2")
    return key.strip(), parse_value(text.strip())


def with_overrides(
    tables: dict[str, Any], values: Mapping[str, Any], folder: Path = Path()
) -> dict[str, Any]:
    """Files that `tables` names are relative to `folder`."""
    for key, value in values.items():
        if key.startswith(("grid.buses.", "grid.lines.")) and isinstance(tables.get("grid"), dict):
            tables = tables | {"grid": with_file_read(tables["grid"], folder)}  # The columns are in the file.
        tables = _overridden(tables, key, _with_absolute_files(key, plain(value)))
    return tables


def _with_absolute_files(key: str, value: Any) -> Any:
    """An override is typed in the working folder, so the files that it names are relative to that."""
    if isinstance(value, dict):
        return {name: _with_absolute_files(f"{key}.{name}", item) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_absolute_files(f"{key}.{number}", item) for number, item in enumerate(value)]
    if isinstance(value, Path) or (isinstance(value, str) and _FILE_KEY.fullmatch(key)):
        return str(from_home(value).absolute())
    return value


def _overridden(node: Any, path: str, value: Any, place: str = "") -> Any:
    """A copy of `node` with `value` at the dotted `path`. What is not on the path is shared, not copied."""
    if isinstance(node, list):
        return _in_list(node, path, value, place)
    if not isinstance(node, dict):
        raise InputError(f"{place}{path}: {place[:-1]} is a single value, not a table; set it whole")
    key, _, rest = path.partition(".")
    if rest:
        inner = node.get(key, [] if key in _LISTS else {})
        return node | {key: _overridden(inner, rest, value, f"{place}{key}.")}
    if value is None and key in node:
        return {k: v for k, v in node.items() if k != key}
    rivals = _RIVALS.get(key, ()) if _HAS_RIVALS.fullmatch(place) else ()
    if place + key == "grid.file" and value is not None:
        rivals = FROM_FILE
    return {k: v for k, v in node.items() if k not in rivals} | {key: value}


def _in_list(items: list[Any], path: str, value: Any, place: str) -> list[Any]:
    names = [str(item["name"]) if isinstance(item, dict) and "name" in item else None for item in items]
    # A name may itself hold dots or be a number, so names are tried first, the longest one winning.
    named = [name for name in names if name is not None and f"{path}.".startswith(f"{name}.")]
    key = max(named, key=len) if named else path.partition(".")[0]
    rest, items = path[len(key) + 1 :], list(items)
    if named:
        chosen = [names.index(key)]
    elif key == "*":
        chosen = list(range(len(items)))
    elif key.isdecimal() and int(key) <= len(items) and not any(name and name.isdecimal() for name in names):
        chosen = [int(key)]
        items += [{}] * (int(key) == len(items))
    elif any(names):
        raise InputError(f"{place}{key}: unknown node; {suggestion(key, filter(None, names))}")
    else:
        raise InputError(
            f"{place}{key}: entries count from 0, and there are {len(items)}; use {len(items)} to add one"
        )
    for i in chosen:
        items[i] = _overridden(items[i], rest, value, f"{place}{key}.") if rest else value
    return [item for item in items if item is not None]
