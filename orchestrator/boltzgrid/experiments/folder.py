"""A sweep's folder: what the sweep is, and the runs that it has finished. A kill loses none of them."""

import json
import re
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from boltzgrid.analysis.observer import RECORD_FORMAT
from boltzgrid.errors import InputError, RunError
from boltzgrid.experiments.jobs import Row
from boltzgrid.experiments.spreadsheet import write_csv
from boltzgrid.record.folder import NO_ROOM, SCENARIO, cannot_write, occupied, refusal, write_whole
from boltzgrid.scenario.schema import Scenario
from boltzgrid_node.control.arrays import Flags

DEFINITION, DATABASE, RESULTS, POINTS = "sweep.json", "runs.sqlite", "results.csv", "points.csv"
LOCK, LIVE_RUNS = "sweep.lock", "runs"
#: Where an unfinished sweep of format 1 is put aside.
FORMAT_1 = "format-1"


class FinishedRuns:
    """Rows by run number. With no folder, SQLite keeps them in a file that goes with this object."""

    def __init__(self, folder: Path | None) -> None:
        self._database = sqlite3.connect("" if folder is None else folder / DATABASE, check_same_thread=False)
        self.close = weakref.finalize(self, self._database.close)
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
        return np.isin(np.arange(runs), [run for (run,) in self._database.execute("SELECT run FROM runs")])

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
def open_sweep(
    folder: Path | None, definition: dict[str, Any], scenario: Scenario, runs: int
) -> Iterator[FinishedRuns]:
    """Start a sweep in `folder`, or resume the one that is there if it has the same definition."""
    if folder is None:
        yield FinishedRuns(None)
        return
    definition, text = {"format": RECORD_FORMAT, **definition}, scenario.to_toml().encode()
    _claim(folder, text)
    # A scenario.toml that was there before may be someone's own.
    ours = [] if (folder / SCENARIO).exists() and not (folder / DEFINITION).exists() else [SCENARIO]
    try:
        with _locked(folder):
            if not (folder / DEFINITION).exists():
                _define(folder, definition)
            elif _check_same(folder, definition, scenario) == 1:
                _restart_unless_finished(folder, definition, runs)
            if not (folder / SCENARIO).exists() or not (folder / SCENARIO).stat().st_size:
                write_whole(folder / SCENARIO, text)
            finished = FinishedRuns(folder)
            try:
                yield finished
            finally:
                _leave_if_unused(folder, finished, ours)
    except (sqlite3.Error, OSError) as error:
        if isinstance(error, OSError):
            why = cannot_write(folder, error) if error.errno in NO_ROOM else str(error)
        else:
            remedy = "make room, raise any limit on file size, or choose a new --out"
            why = f"{folder / DATABASE}: cannot be written ({error}); {remedy}"
        failure = RunError(why)
        failure.__notes__ = getattr(error, "__notes__", [])
        raise failure from None


def _claim(folder: Path, scenario: bytes) -> None:
    """The folder must be a sweep's, or hold no more than one leaves that is killed as it starts."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        found = {path.name for path in folder.iterdir()} - {LOCK, "sweep.partial", "scenario.partial"}
        if DEFINITION not in found and (
            found - {SCENARIO} or (found and (folder / SCENARIO).read_bytes() not in (b"", scenario))
        ):
            raise FileExistsError
        # Closing any handle on the file would end a lock that this process has on it.
        if not (folder / LOCK).exists():
            (folder / LOCK).touch()
    except FileExistsError:
        raise occupied(folder) from None
    except OSError as error:
        raise refusal(folder, error) from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """SQLite's lock works on every system, and ends with its process."""
    with closing(sqlite3.connect(folder / LOCK, timeout=0)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise InputError(f"{folder}: a sweep is running there now; wait, or choose a new --out") from None
        try:
            yield
        finally:
            if not (folder / DEFINITION).exists():
                lock.close()
                with suppress(OSError):
                    (folder / LOCK).unlink()


def _define(folder: Path, definition: dict[str, Any]) -> None:
    write_whole(folder / DEFINITION, json.dumps(definition).encode() + b"\n")


def _check_same(folder: Path, definition: dict[str, Any], scenario: Scenario) -> int:
    """Returns the format of the sweep that is there."""
    try:
        earlier = {"format": 1} | dict(json.loads((folder / DEFINITION).read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{folder / DEFINITION}: is damaged; choose a new --out") from None
    # As text, since the order of the keys decides how runs are numbered.
    changed = [key for key, value in definition.items() if json.dumps(earlier.get(key)) != json.dumps(value)]
    if earlier["format"] == 1:
        # Its rows are never added to, so the release does not matter. A plugin's hash does.
        codes = {re.sub(r" in boltzgrid [^']+", "", str(each.get("code"))) for each in (earlier, definition)}
        same = {"format": True, "code": len(codes) == 1}
        if "scenarios" in changed:
            same["scenarios"] = _has_scenario(folder, scenario, definition["vary"])
        changed = [key for key in changed if not same.get(key)]
    if changed:
        raise InputError(
            f"{folder}: holds a different sweep, which is never overwritten ({DEFINITION} differs in "
            f"{', '.join(changed)}); repeat that sweep's command to resume it, or choose a new --out"
        )
    return earlier["format"]


def _has_scenario(folder: Path, scenario: Scenario, vary: dict[str, Any]) -> bool:
    """The scenarios' digest changes with each key that a release adds. The stored scenario does not.

    It cannot speak for files that are varied, whose content it does not hold.
    """
    if re.search("file|trace|edges", json.dumps(vary)) or not (folder / SCENARIO).exists():
        return False
    return Scenario.load(folder / SCENARIO, {"seed": scenario.seed}) == scenario


def _restart_unless_finished(folder: Path, definition: dict[str, Any], runs: int) -> None:
    """Rows that were judged by different rules must not share a table. A kill may come after any step."""
    aside = folder / FORMAT_1
    with closing(FinishedRuns(folder)) as old:
        if (kept := len(old)) == runs:
            return
        if kept:
            aside.mkdir(exist_ok=True)
            write_csv(aside / RESULTS, old.rows())
    if kept:
        for name in (DEFINITION, SCENARIO):
            write_whole(aside / name, (folder / name).read_bytes())
        (folder / RESULTS).unlink(missing_ok=True)
        for name in (LIVE_RUNS, DATABASE):
            with suppress(FileNotFoundError):
                (folder / name).replace(aside / name)
    _define(folder, definition)


def _leave_if_unused(folder: Path, finished: FinishedRuns, ours: list[str]) -> None:
    """A sweep that failed before its first row, say in a plugin, must not bar the mended one."""
    if len(finished) == 0 and not any((folder / name).exists() for name in (LIVE_RUNS, FORMAT_1)):
        finished.close()  # Windows deletes no file that is open.
        for name in (DATABASE, *ours, DEFINITION):
            (folder / name).unlink(missing_ok=True)
