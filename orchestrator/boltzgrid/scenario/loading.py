"""From a name or a file to a scenario's plain data."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from boltzgrid.errors import InputError
from boltzgrid.importers.inputs import MAX_GENERATORS, check_fleet_size, read_text
from boltzgrid.importers.synthetic import synthetic_fleet
from boltzgrid.scenario.base import from_home
from boltzgrid.scenario.contents import ControllerSettings
from boltzgrid.scenario.grid import extended, refuse_unread_file
from boltzgrid_node.explain import suggestion
from boltzgrid_node.values import MAX_NAME_LENGTH

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "builtin").glob("*.toml"))}


@contextmanager
def opened(source: str | Path) -> Iterator[tuple[dict[str, Any], Path]]:
    """The tables, and the folder of the files that they name. A refusal within is led by the source."""
    path = from_home(source)
    if str(source) not in BUILT_IN and (path / "scenario.toml").is_file():
        source = path = path / "scenario.toml"
    tables = _tables_of(str(source), Path())
    try:
        if "extends" in tables:
            tables = _extend(tables.pop("extends"), tables, path.parent)
        yield tables, path.parent
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _tables_of(source: str, folder: Path) -> dict[str, Any]:
    if source.startswith("synthetic:"):
        if not (numbers := re.fullmatch(r"synthetic:(\d{1,100})(?::(\d{0,100}))?", source)):
            raise InputError(f"{source}: write synthetic:SIZE or synthetic:SIZE:SEED, with whole numbers")
        return synthetic_fleet(int(numbers[1]), int(numbers[2] or "1"))
    if source in BUILT_IN:
        return tomllib.loads(BUILT_IN[source].read_text("utf-8"))
    path = folder / from_home(source)
    if not path.is_file():
        nearby = map(str, path.parent.glob("*.*")) if path.suffix else ()
        raise InputError(
            f"{source}: no such file or built-in scenario; {suggestion(str(path), [*BUILT_IN, *nearby])}"
        )
    return {"name": path.stem[:MAX_NAME_LENGTH]} | _read(path)


def _extend(source: Any, tables: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Keys of a table replace the base's one by one, events and notes are added, and the rest is replaced."""
    if not isinstance(source, str) or source.lower().endswith(".toml"):
        raise InputError("extends: name a built-in scenario, synthetic:SIZE, a MATPOWER case or a CSV table")
    own = tables.get("generators")
    placed = isinstance(own, list) and any(isinstance(unit, dict) and "bus" in unit for unit in own)
    if placed and source.lower().endswith(".m"):
        # The case's graph and notes are about its own units, so only its grid is left.
        merged: dict[str, Any] = {"grid": {"file": source}}
    else:
        merged = _tables_of(source, folder)
        if own is not None:
            merged.pop("grid", None)
    if "generators" not in tables and len({str(t["unit"]) for t in (merged, tables) if "unit" in t}) > 1:
        raise InputError(
            f"unit: the powers of {source} are in {merged['unit']}, and are not converted; "
            f"give this file's in {merged['unit']} too"
        )
    for key, value in tables.items():
        if key in ("controller", "network", "plant") and isinstance(value, dict):
            value = merged.get(key, {}) | value
        elif key == "grid" and isinstance(value, dict):
            value = extended(merged.get(key, {}), value)
        elif key in ("events", "notes") and isinstance(value, list):
            value = merged.get(key, []) + value
        merged[key] = value
    return merged


def _read(path: Path) -> dict[str, Any]:
    refuse_unread_file(path)
    match path.suffix.lower():
        case ".m":
            from boltzgrid.importers.matpower import read_case

            return read_case(path)
        case ".csv" | ".tsv" | ".txt":
            from boltzgrid.importers.generators import read_generators

            return read_generators(path)
        case _:
            return _read_toml(path)


def _read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if (size := text.count("[[generators]]")) > MAX_GENERATORS:  # Parsing so many would take long.
        check_fleet_size(size, path)
    try:
        tables: dict[str, Any] = _in_lower_case(tomllib.loads(text), f"{path}: ")
        return tables
    except RecursionError:
        raise InputError(
            f"{path}: its brackets or keys are nested too deeply; a scenario needs few"
        ) from None
    except ValueError as error:  # Python also refuses a number of thousands of digits.
        raise InputError(
            f"{path}: is not valid TOML: {error}; text needs straight quotes, and numbers a decimal point"
        ) from None


def _in_lower_case(node: Any, place: str, parent: str = "") -> Any:
    """Keys and kinds in any letter case. The names of profiles and of parameters stay as they are."""
    if isinstance(node, list):
        return [_in_lower_case(item, place) if isinstance(item, dict) else item for item in node]
    if not isinstance(node, dict):
        return node.lower() if parent == "kind" and isinstance(node, str) else node
    folded = {}
    for key, value in node.items():
        is_own = parent == "profiles" or (
            parent == "controller" and key.lower() not in ControllerSettings.model_fields
        )
        if (name := key if is_own else key.lower()) in folded:
            raise InputError(f"{place}{key}: is given twice, in different letter case; keep one")
        folded[name] = _in_lower_case(value, f"{place}{key}.", "" if is_own else name)
    return folded
