"""Fills a run's folder so that at every moment it holds a summary, and all the rows that this speaks of."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa

from boltzgrid.errors import RunError
from boltzgrid.record import folder as names
from boltzgrid.record.checksums import Seal, State
from boltzgrid.record.storage import GROUPS, JOURNAL, PARQUET, JournalSink, ParquetSink

#: By table.
Rows = dict[str, list[pa.RecordBatch]]


class Writer:
    """After one write has failed, it writes no more. The folder then stays as of its last summary."""

    def __init__(self, folder: Path, live: bool) -> None:
        names.claim(folder)
        self.folder, self._seal = folder, Seal(folder)
        self._sinks = {name: (JournalSink if live else ParquetSink)(folder / name) for name in names.TABLES}
        self._failure: OSError | None = None
        self._ticks = 0

    def write_scenario(self, text: str) -> None:
        with self._writing():
            self._seal.write_scenario(text.encode())

    def write_rows(self, rows: Rows) -> None:
        with self._writing():
            for name, batches in rows.items():
                self._sinks[name].write(batches)

    def write_summary(self, text: bytes, ticks: int) -> None:
        """The summary of the rows so far."""
        with self._writing():
            self._commit(text, ticks, [sink.state() for sink in self._sinks.values()])

    def complete(self, text: bytes, ticks: int) -> None:
        """The tables go first, since only the last summary can say that the run finished."""
        with self._writing():
            self._commit(text, ticks, [sink.complete() for sink in self._sinks.values()])
            for sink in self._sinks.values():
                if isinstance(sink, JournalSink):
                    sink.remove()
            self._seal.close()

    def release(self) -> None:
        """Close the files. With no summary there is no record, and nothing is left behind."""
        for sink in self._sinks.values():
            with suppress(OSError):
                sink.release()
        if not self._seal.has_summary:
            tables = [Path(n).with_suffix(end) for n in names.TABLES for end in (PARQUET, JOURNAL, GROUPS)]
            with suppress(OSError):
                for name in (*tables, names.CHECKSUMS, names.SCENARIO):
                    (self.folder / str(name)).unlink(missing_ok=True)
                self.folder.rmdir()

    def _commit(self, text: bytes, ticks: int, tables: list[State]) -> None:
        self._seal.write_summary(text + b"\n", {name: s[name] for s in tables for name in s})
        self._ticks = ticks

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if self._failure is None:
            try:
                yield
                return
            except OSError as error:
                self._failure = error
        kept = f"The first {self._ticks:,} ticks are kept there" if self._ticks else "Nothing was recorded"
        raise RunError(f"{names.cannot_write(self.folder, self._failure)}. {kept}")
