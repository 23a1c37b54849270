"""A sweep's folder: what the sweep is, and the runs that it has finished. A kill loses none of them."""

import fcntl
import json
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from boltzgrid.errors import InputError, RunError
from boltzgrid.experiments.jobs import Row
from boltzgrid.record.folder import SCENARIO, claim, write_whole
from boltzgrid_node.control.arrays import Flags

DEFINITION, DATABASE, RESULTS, POINTS = "sweep.json", "runs.sqlite", "results.csv", "points.csv"


class Journal:
    """Rows by run number. With no folder, SQLite keeps them in a file that goes with this object."""

    def __init__(self, folder: Path | None) -> None:
        self._database = sqlite3.connect("" if folder is None else folder / DATABASE, check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("CREATE TABLE IF NOT EXISTS runs (run INTEGER PRIMARY KEY, row BLOB)")

    def add(self, runs: list[int], rows: Iterable[Row]) -> Iterator[Row]:
        """Return the rows as they will be read back: a number that is not finite is None, as in a summary."""
        texts = [to_json(row, inf_nan_mode="null") for row in rows]
        with self._database:
            self._database.executemany("INSERT INTO runs VALUES (?, ?)", zip(runs, texts, strict=True))
        return map(from_json, texts)

    def __len__(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM runs").fetchone()[0])

    def done(self, runs: int) -> Flags:
        done = np.zeros(runs, bool)
        done[np.fromiter((run for (run,) in self._database.execute("SELECT run FROM runs")), int)] = True
        return done

    def rows(self) -> Iterator[Row]:
        for (row,) in self._database.execute("SELECT row FROM runs ORDER BY run"):
            yield from_json(row)

    @property
    def published(self) -> bool:
        """Whether the final tables and the report have been written."""
        return bool(self._database.execute("PRAGMA user_version").fetchone()[0])

    def mark_published(self) -> None:
        self._database.execute("PRAGMA user_version = 1")


@contextmanager
def journal_in(folder: Path | None, definition: dict[str, Any], scenario_toml: str) -> Iterator[Journal]:
    """Start a sweep in `folder`, or resume the one that is there if it has the same definition."""
    if folder is None:
        yield Journal(None)
        return
    if not (folder / DEFINITION).exists():
        claim(folder)
        write_whole(folder / SCENARIO, scenario_toml.encode())
        write_whole(folder / DEFINITION, json.dumps(definition).encode() + b"\n")
    with ExitStack() as stack:
        _lock(folder, stack)
        _check_same(folder, definition)
        try:
            journal = Journal(folder)
            stack.callback(_leave_if_unused, folder, journal)
            yield journal
        except sqlite3.Error as error:
            raise RunError(f"{folder / DATABASE}: {error}; free some space, or choose a new --out") from None


def _lock(folder: Path, stack: ExitStack) -> None:
    file = stack.enter_context((folder / DEFINITION).open("r+b"))
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(f"{folder}: a sweep is running there now; wait, or choose a new --out") from None


def _check_same(folder: Path, definition: dict[str, Any]) -> None:
    try:
        earlier = dict(json.loads((folder / DEFINITION).read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{folder / DEFINITION}: is damaged; choose a new --out") from None
    # As text, since the order of the keys decides how runs are numbered.
    if changed := [
        key for key, value in definition.items() if json.dumps(earlier.get(key)) != json.dumps(value)
    ]:
        raise InputError(
            f"{folder}: holds a different sweep, which is never overwritten ({DEFINITION} differs in "
            f"{', '.join(changed)}); repeat that sweep's command to resume it, or choose a new --out"
        )


def _leave_if_unused(folder: Path, journal: Journal) -> None:
    """A sweep that failed before its first row, say in a plugin, must not bar the mended one."""
    if len(journal) == 0 and not (folder / "runs").exists():
        for name in (DATABASE, SCENARIO, DEFINITION):
            (folder / name).unlink(missing_ok=True)
