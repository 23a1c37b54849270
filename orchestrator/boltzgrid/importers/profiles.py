"""Series of load or available power over time."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from boltzgrid.errors import InputError
from boltzgrid.importers.inputs import listing
from boltzgrid.importers.table import POWER_UNITS, Table, key, read_table, words
from boltzgrid.importers.time_axis import find_header, read_times
from boltzgrid.importers.timestamps import DAY, usual_step

# Energy and percent count too, since either would be wrong as a power or as a factor.
_UNITS = POWER_UNITS | {f"{word}h": f"{unit}h" for word, unit in POWER_UNITS.items()} | {"%": "%"}


class _TimedTable(NamedTuple):
    table: Table
    value_columns: list[int]
    newest_first: bool
    #: The keys that all of the file's profiles share.
    timing: dict[str, Any]


def read_profile(path: Path, column: str | None = None) -> dict[str, Any]:
    """The keys of a [profiles] table, from one column of a file, which is parsed once for all its columns."""
    stat = path.stat() if path.is_file() else None
    timed = _read_timed(path, stat and (stat.st_ino, stat.st_size, stat.st_mtime_ns))
    table, index = timed.table, _choose(timed, column)
    values = table.numbers(index)[:: -1 if timed.newest_first else 1]
    return timed.timing | {"values": values, "unit": _unit(f"{table.header[index]} {table.units[index]}")}


@lru_cache(maxsize=8)
def _read_timed(path: Path, version: object) -> _TimedTable:
    """`version` keeps a file that has changed from being served out of the cache."""
    table = read_table(path, find_header, "time,load")
    notes: list[str] = []
    with np.errstate(all="ignore"):  # Absurd times overflow, and are refused just below.
        times, time_columns = read_times(table, notes)
        start_h = round(float(np.round(times.min()) % DAY) / 3600, 4)
        times = np.round(times - times.min(), 4)  # Drops the float error of large origins.
    if not np.isfinite(times).all():
        raise table.error(
            table.rows[times.argmax()], time_columns[0], "the time is out of range. Correct it."
        )
    newest_first = len(times) > 2 and bool((np.diff(times) < 0).all())
    if not newest_first and (stuck := np.flatnonzero(np.diff(times) <= 0)).size:
        earlier, row = table.rows[stuck[0] : stuck[0] + 2]
        raise table.error(
            row,
            time_columns[0],
            f"the time is not later than in line {earlier.line}. Sort the rows and remove repeats. "
            "If the clocks changed, give the times with their UTC offsets.",
        )
    times = np.sort(times)
    step = usual_step(times)
    if gaps := int((np.diff(times) > 1.5 * step + 1e-3).sum()):
        notes.append(f"The usual step is {step:g} s, and {gaps:,} of the steps are longer.")
    columns = [c for c, heading in enumerate(table.header) if heading and c not in time_columns]
    named_notes = tuple(f"{path.name}: {note}" for note in notes)
    timing = {"times_s": tuple(times.tolist()), "notes": named_notes, "start_h": start_h}
    return _TimedTable(table, columns, newest_first, timing)


def _choose(timed: _TimedTable, name: str | None) -> int:
    header, columns = timed.table.header, timed.value_columns
    if name is None:
        found = columns if len(columns) == 1 else [c for c in columns if _holds_numbers(timed.table, c)]
    else:
        found = [c for c in columns if header[c] == name] or [
            c for c in columns if key(header[c]) == key(name)
        ]
    if len(found) == 1:
        return found[0]
    if not columns:
        raise InputError(f"{timed.table.path}: there are times, but no column of values. Add one.")
    problem = "no column was chosen" if name is None else f"{len(found) or 'no'} columns are called {name!r}"
    choices = listing([repr(header[column]) for column in columns], most=30)
    raise InputError(f"{timed.table.path}: {problem}. Name one of {choices}.")


def _unit(heading: str) -> str | None:
    """It stands in brackets or last, as in "Load [MW], Germany" and "load_kw"."""
    candidates = [*map(key, re.findall(r"[(\[](.*?)[)\]]", heading)), *words(heading)[-1:]]
    return next((_UNITS[word] for word in candidates if word in _UNITS), None)


def _holds_numbers(table: Table, column: int) -> bool:
    return any(cell.lstrip("+-−.,")[:1].isdigit() for cell in table.texts(column))
