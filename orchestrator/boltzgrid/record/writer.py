"""Fills a run's folder, in the order that recorder.py explains."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

import pyarrow as pa

from boltzgrid.errors import RunError
from boltzgrid.record.checksums import State, checksum_of, write_states
from boltzgrid.record.folder import CHECKSUMS, SCENARIO, SUMMARY, TABLES, cannot_write, claim, write_whole
from boltzgrid.record.storage import SUFFIXES, GroupsFile, StreamFile

#: By table.
Rows = dict[str, list[pa.RecordBatch]]


class Writer:
    """Any thread may use it."""

    def __init__(self, folder: Path, live: bool) -> None:
        claim(folder)
        self.folder, self._state, self._ticks = folder, State(), 0
        self._files = {name: (StreamFile if live else GroupsFile)(folder / name) for name in TABLES}
        self._failure: OSError | None = None
        self._committing = Lock()

    def write_scenario(self, text: str) -> None:
        with self._writing(), self._committing:
            self._commit(SCENARIO, text.encode(), self._state)

    def write(self, rows: Rows, summary: bytes | None, ticks: int, last: bool = False) -> None:
        """Append `rows`, and then write the summary of all `ticks` so far, if one is given."""
        with self._writing():
            for name, batches in rows.items():
                self._files[name].write(batches)
            if summary is None:
                return
            tables = State()
            for file in self._files.values():
                tables |= file.complete() if last else file.state()
            with self._committing:
                self._commit(SUMMARY, summary + b"\n", {SCENARIO: self._state[SCENARIO], **tables})
            self._ticks = ticks
            if last:
                for file in self._files.values():
                    if isinstance(file, StreamFile):
                        file.remove()
                write_states(self.folder, [self._state])

    def release(self) -> None:
        """Close the files. With no summary there is no record, and nothing is left behind."""
        for file in self._files.values():
            with suppress(OSError):
                file.release()
        if SUMMARY not in self._state:
            tables = [Path(name).stem + suffix for name in TABLES for suffix in SUFFIXES]
            with suppress(OSError):
                for name in (*tables, CHECKSUMS, SCENARIO):
                    (self.folder / name).unlink(missing_ok=True)
                self.folder.rmdir()

    def _commit(self, name: str, content: bytes, others: State) -> None:
        state = others | {name: checksum_of(content)}
        if SUMMARY in state:
            write_states(self.folder, [self._state, state])
        write_whole(self.folder / name, content)
        self._state = state

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if self._failure is None:
            try:
                yield
                return
            except OSError as error:
                self._failure = error
        kept = f"The first {self._ticks:,} ticks are kept there" if self._ticks else "Nothing was recorded"
        raise RunError(f"{cannot_write(self.folder, self._failure)}. {kept}")
