"""Opens a run's folder, and checks that its files are whole and belong together."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from boltzgrid.analysis.observer import RECORD_FORMAT, Summary
from boltzgrid.analysis.verdict import verdict
from boltzgrid.errors import InputError
from boltzgrid.record import shape, storage
from boltzgrid.record.checksums import State, checksum_of, checksum_of_file, damaged, read_states
from boltzgrid.record.folder import CHECKSUMS, MESSAGES, SCENARIO, SUMMARY, TABLES, TRACE
from boltzgrid.scenario.schema import Scenario

_ALTERED = "is damaged, or has been edited: its checksum is not the recorded one"


class Reader:
    """It refuses a record that cannot be read. One that can, but is not as it was written, has `damage`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damage: InputError | None = None
        # The checksums are read right after the summary, since a run that still goes on replaces both.
        try:
            text = (folder / SUMMARY).read_bytes()
            states = read_states(folder)
            self.summary: Summary = json.loads(text)
            version = self.summary["format"]
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            raise InputError(f"{folder}: has no readable {SUMMARY}; name a run's folder") from None
        if not (folder / SCENARIO).is_file():
            raise InputError(f"{folder}: {SCENARIO} is missing; copy the run's whole folder again")
        stated = checksum_of((folder / SCENARIO).read_bytes())

        if type(version) is int and version > RECORD_FORMAT:
            raise InputError(
                f"{folder}: this release reads formats up to {RECORD_FORMAT}, not {version}; "
                "upgrade boltzgrid"
            )
        if fault := shape.fault_of_summary(self.summary):
            raise damaged(folder, SUMMARY, fault)
        self.scenario = Scenario.load(folder / SCENARIO)
        self._check_summary()
        if states is None and version != 1:
            raise damaged(folder, CHECKSUMS, "is missing")
        if states is not None:
            if not (states := [state for state in states if state.get(SCENARIO) == stated]):
                raise InputError(f"{folder}: {SCENARIO} {_ALTERED}; undo the change to it, and edit a copy")
            if not (fitting := [state for state in states if state.get(SUMMARY) == checksum_of(text)]):
                self.damage = damaged(folder, SUMMARY, _ALTERED)
            states = fitting or states
        self.tables = Tables(folder, states[-1] if states else None)
        for name in TABLES:
            self._check_table(name)

    def _check_summary(self) -> None:
        # The tables are read by position, so other DGs would silently get each other's numbers.
        if self.scenario.names != list(self.summary["setpoints"]):
            raise InputError(
                f"{self.folder}: {SCENARIO} has other DGs than {SUMMARY}; undo the change to it, "
                "and edit a copy"
            )
        names = set(self.scenario.names)
        for key in ("equilibrium", "optimum"):
            if self.summary[key].keys() != names:
                raise damaged(self.folder, SUMMARY, f"has other DGs in {key} than in setpoints")
        if any(not {edge["sender"], edge["receiver"]} <= names for edge in self.summary.get("edges", [])):
            raise damaged(self.folder, SUMMARY, "has other DGs in edges than in setpoints")
        try:
            verdict(self.summary)
        except KeyError as key:
            raise damaged(self.folder, SUMMARY, f"lacks the key {key.args[0]}") from None
        except (TypeError, ValueError, AttributeError):
            raise damaged(
                self.folder, SUMMARY, "has a null or a wrong type in a key of its verdict"
            ) from None

    def _check_table(self, name: str) -> None:
        if (found := self.tables.find(name)) is None:
            if name == TRACE:
                raise damaged(self.folder, name, "is missing")
            return
        path, size = found
        with _reading(self.folder, path.name):
            if self.damage is None and not self.tables.is_as_written(name):
                self.damage = damaged(self.folder, path.name, _ALTERED)
            schema, rows = storage.outline(path, size)
        ticks, live = self.summary["ticks"], self.summary["mode"] == "live"
        if schema is None or rows < ticks * rows_per_tick(self.scenario, name):
            raise damaged(self.folder, path.name, f"ends before the summary's {ticks:,} ticks")
        if fault := shape.fault_of_columns(name, schema, self.scenario, live):
            raise damaged(self.folder, path.name, fault)


class Tables:
    """The tables in a folder. With a `state`, only the files that it lists count."""

    def __init__(self, folder: Path, state: State | None = None) -> None:
        self._folder, self._state = folder, state

    def find(self, name: str) -> tuple[Path, int] | None:
        """The table's file, and how many of its bytes count. None if the run has no such table."""
        whole = self._folder / name
        if self._state is None:
            return (path, 0) if (path := storage.file_of(whole)).exists() else None
        if (listed := self._listed(name)) is None:
            return None
        # The run may have completed the table since.
        path = listed if listed.exists() else whole
        if not path.exists():
            raise damaged(self._folder, listed.name, "is missing")
        return path, self._state[listed.name]["size"]

    def is_as_written(self, name: str) -> bool:
        listed, found = self._listed(name), self.find(name)
        if self._state is None or listed is None or found is None:
            return True
        path, size = found
        # A table that was never completed may go on beyond its summary.
        stop = size + 1 if listed.suffix == storage.PARQUET else size
        return checksum_of_file(path, stop) == self._state[listed.name]

    def batches(self, name: str, columns: list[str] | None) -> Iterator[pa.RecordBatch]:
        if (found := self.find(name)) is None:
            return
        path, size = found
        with _reading(self._folder, path.name):
            for batch in storage.read_batches(path, columns, size):
                for column, values in zip(batch.schema.names, batch.columns, strict=True):
                    if values.null_count and column not in shape.MAY_BE_NULL:
                        raise damaged(self._folder, path.name, f"has nulls in the column {column}")
                yield batch

    def _listed(self, name: str) -> Path | None:
        endings = (storage.PARQUET, storage.JOURNAL, storage.GROUPS)
        paths = ((self._folder / name).with_suffix(ending) for ending in endings)
        return next((path for path in paths if path.name in (self._state or ())), None)


def rows_per_tick(scenario: Scenario, table: str) -> int:
    return 2 * len(scenario.pairs) if table == MESSAGES else len(scenario.generators)


@contextmanager
def _reading(folder: Path, name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, IndexError, RuntimeError, pa.ArrowException) as error:
        raise damaged(folder, name, f"is damaged ({' '.join(str(error).split())[:200]})") from None
