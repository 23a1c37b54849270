"""Where a table's rows go as a run proceeds, and how they are read back."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from boltzgrid.errors import InputError
from boltzgrid.record.checksums import Checksum, State, checksum_of_file
from boltzgrid.record.folder import TABLES, damaged
from boltzgrid.record.tables import REPEATING

#: The endings of a table's file: once it is whole, while a live run writes it, and while a virtual one does.
SUFFIXES = PARQUET, STREAM, GROUPS = ".parquet", ".arrows", ".groups"
ROWS_PER_GROUP = 200_000
#: A live run's batches are tiny, and each costs kilobytes.
BATCHES_PER_GROUP = 2000
#: A Parquet file begins and ends with this.
_MAGIC = b"PAR1"


class _GrowingFile:
    """A file that only grows, so that a checksum of its beginning stays true."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: pa.OSFile | None = None
        self._checksum: Checksum | None = None

    def state(self) -> State:
        """The checksum of all that has been written."""
        if self._file is None:
            return {}
        self._checksum = checksum_of_file(self._path, self._path.stat().st_size, self._checksum)
        return {self._path.name: self._checksum}

    def release(self) -> None:
        if self._file is not None:
            self._file.close()

    def _opened(self) -> pa.OSFile:
        if self._file is None:
            self._file = pa.OSFile(str(self._path), "wb")
        return self._file


class GroupsFile(_GrowingFile):
    """Parquet is unreadable without its footer, so each group of rows gets one of its own.

    `complete` adds the footer of them all, and only then does the file get its name.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path.with_suffix(GROUPS))
        self._groups = 0

    def write(self, batches: list[pa.RecordBatch]) -> None:
        table, file = pa.Table.from_batches(batches), self._opened()
        if not self._groups:
            file.write(_MAGIC)
        elif not table.num_rows:
            return
        file.write(_encoded(table, file.tell()))
        self._groups += 1

    def complete(self) -> State:
        if self._file is not None:
            if self._groups > 1:
                footer = pa.BufferOutputStream()
                _joined_footers(self._path, self._file.tell()).write_metadata_file(footer)
                self._file.write(footer.getvalue()[len(_MAGIC) :])
            self.release()
            self._path = self._path.replace(self._path.with_suffix(PARQUET))
        return self.state()


class _Rest(io.BytesIO):
    """Keeps what is written to it from the moment that `keeping` is set."""

    keeping = False

    def write(self, data: Any) -> int:
        return super().write(data) if self.keeping else len(data)


def _encoded(table: pa.Table, offset: int) -> bytes:
    """A group of rows and its footer, as they must be to stand at `offset` in a file."""
    labels = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    stream = pa.PythonFile(rest := _Rest(), "w")
    with pq.ParquetWriter(
        stream,
        table.schema,
        use_dictionary=[*labels, *REPEATING],
        write_statistics=["tick"],
        store_schema=False,  # Names then read back as plain strings in every tool.
    ) as writer:
        # A writer cannot append, but takes its offsets from the stream, so filler moves them.
        filler = memoryview(bytes(min(offset, 1 << 22)))
        while missing := offset - stream.tell():
            stream.write(filler[:missing])
        rest.keeping = True
        writer.write_table(table)
    return rest.getvalue()


class StreamFile(_GrowingFile):
    """Appends to an Arrow stream, which takes small batches cheaply, and converts it at the end."""

    def __init__(self, path: Path) -> None:
        super().__init__(path.with_suffix(STREAM))
        self._stream: pa.RecordBatchStreamWriter | None = None

    def write(self, batches: list[pa.RecordBatch]) -> None:
        for batch in batches:
            if self._stream is None:
                self._stream = pa.ipc.new_stream(self._opened(), batch.schema)
            self._stream.write_batch(batch)

    def complete(self) -> State:
        """Write the Parquet file. The stream stays until `remove`."""
        if self._file is None:
            return {}
        self.release()
        file, group, rows = GroupsFile(self._path), [], 0
        try:
            for batch in _read_stream(self._path):
                group.append(batch)
                if (rows := rows + batch.num_rows) >= ROWS_PER_GROUP or len(group) >= BATCHES_PER_GROUP:
                    file.write(group)
                    group, rows = [], 0
            if group:
                file.write(group)
            return file.complete()
        finally:
            file.release()
            self._path.with_suffix(GROUPS).unlink(missing_ok=True)

    def remove(self) -> None:
        # Windows refuses while a reader has it open. It does no harm where it is.
        with suppress(FileNotFoundError, PermissionError):
            self._path.unlink()


class Stored(NamedTuple):
    """A table's file, and how many of its bytes count."""

    path: Path
    size: int

    @contextmanager
    def reading(self) -> Iterator[Path]:
        """Where the file is now. Whatever goes wrong in reading it is damage."""
        # The run may have completed the table since.
        path = self.path if self.path.exists() else self.path.with_suffix(PARQUET)
        if not path.exists():
            raise damaged(path.parent, self.path.name, "is missing")
        try:
            yield path
        except InputError:
            raise
        except (OSError, ValueError, IndexError, RuntimeError, pa.ArrowException) as error:
            cause = " ".join(str(error).split())[:200]
            raise damaged(path.parent, path.name, f"is damaged ({cause})") from None


def stored_tables(folder: Path, state: State | None = None) -> dict[str, Stored]:
    """The tables in a folder. With a `state`, only the files that it lists count."""
    if state is None:
        return {name: Stored(path, 0) for name in TABLES if (path := file_of(folder / name)).exists()}
    paths = ((name, (folder / name).with_suffix(suffix)) for name in TABLES for suffix in SUFFIXES)
    return {name: Stored(path, state[path.name]["size"]) for name, path in paths if path.name in state}


def file_of(path: Path) -> Path:
    """The Parquet file `path` or, if that was never completed, its stream."""
    stream = path.with_suffix(STREAM)
    return stream if not path.exists() and stream.exists() else path


def read_batches(path: Path, columns: list[str] | None = None, size: int = 0) -> Iterator[pa.RecordBatch]:
    """Those of `columns` that a table's file has, a batch at a time. Loose groups end at byte `size`."""
    if path.suffix == STREAM:
        yield from (select(batch, columns) for batch in _read_stream(path))
        return
    with _open_parquet(path, size) as file:
        # One reader for the whole file would hold on to all that it has read.
        for group in range(file.num_row_groups):
            table = file.read_row_group(group, columns)
            # A lone DG's table of messages is there, with no rows.
            yield from table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]


def outline(path: Path, size: int = 0) -> tuple[pa.Schema | None, int]:
    """The columns of a table's file, if it has any, and the number of its rows."""
    if path.suffix != STREAM:
        with _open_parquet(path, size) as file:
            return file.schema_arrow, file.metadata.num_rows
    schema, rows = None, 0
    for batch in _read_stream(path):
        schema, rows = batch.schema, rows + batch.num_rows
    return schema, rows


def select(batch: pa.RecordBatch, columns: list[str] | None) -> pa.RecordBatch:
    return batch if columns is None else batch.select([n for n in columns if n in batch.schema.names])


def _open_parquet(path: Path, end: int) -> pq.ParquetFile:
    return pq.ParquetFile(path, metadata=None if path.suffix == PARQUET else _joined_footers(path, end))


def _joined_footers(path: Path, end: int) -> pq.FileMetaData:
    footers = []
    with pa.OSFile(str(path)) as file:
        # A footer ends with its length and the magic word, and its group begins where the last footer ends.
        while end > len(_MAGIC):
            length = int.from_bytes(file.read_at(4, end - 8), "little") + 8
            footers.append(pq.read_metadata(pa.BufferReader(file.read_at(length, end - length))))
            first = footers[-1].row_group(0).column(0)
            end = min(first.dictionary_page_offset or first.data_page_offset, end - length)
    joined = footers.pop()
    for footer in reversed(footers):
        joined.append_row_groups(footer)
    return joined


def _read_stream(path: Path) -> Iterator[pa.RecordBatch]:
    # A kill can tear the last batch. All before it are whole.
    with pa.OSFile(str(path)) as file, suppress(pa.ArrowInvalid, OSError):
        for batch in pa.ipc.open_stream(file):
            batch.validate(full=True)  # Arrow trusts a stream's offsets, and would read beyond its memory.
            yield batch
