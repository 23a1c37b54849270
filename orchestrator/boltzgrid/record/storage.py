"""Where a table's rows go as a run proceeds, and how they are read back."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_ROWS_PER_GROUP = 200_000
#: A live run's batches are tiny, and each costs kilobytes.
_BATCHES_PER_GROUP = 2000
#: Columns with few distinct values, which a dictionary makes smaller and quicker to read.
_REPEATING = ("tick", "time_s", "load", "equilibrium", "optimum", "p_max", "steps")


class MemorySink:
    def __init__(self) -> None:
        self.batches: list[pa.RecordBatch] = []

    def write(self, batch: pa.RecordBatch) -> None:
        self.batches.append(batch)

    def close(self) -> None:
        pass


class ParquetSink(MemorySink):
    """Writes one group of rows while the next is made. The file gets its name only once it is whole."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._partial = path, path.with_suffix(".partial")
        self._writer: pq.ParquetWriter | None = None
        self._rows = 0
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def write(self, batch: pa.RecordBatch) -> None:
        self.batches.append(batch)
        self._rows += batch.num_rows
        if self._rows >= _ROWS_PER_GROUP or len(self.batches) >= _BATCHES_PER_GROUP:
            self._flush()

    def close(self) -> None:
        if self.batches:
            self._flush()
        self._thread.shutdown()
        if self._writer is not None and self._writing is not None:
            self._writing.result()
            self._writer.close()
            self._partial.replace(self._path)

    def _flush(self) -> None:
        table = pa.Table.from_batches(self.batches)
        if self._writer is None:
            labels = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
            # Without the Arrow schema, names read back as plain strings in every tool.
            self._writer = pq.ParquetWriter(
                self._partial,
                table.schema,
                use_dictionary=[*labels, *_REPEATING],
                write_statistics=["tick"],
                store_schema=False,
            )
        if self._writing is not None:
            self._writing.result()
        self._writing = self._thread.submit(self._writer.write_table, table)
        self.batches, self._rows = [], 0


class JournalSink(MemorySink):
    """Appends to an Arrow stream, which survives SIGKILL as Parquet does not, and converts it at the end."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._stream: pa.RecordBatchStreamWriter | None = None

    def write(self, batch: pa.RecordBatch) -> None:
        if self._stream is None:
            self._stream = pa.ipc.new_stream(str(_journal_of(self._path)), batch.schema)
        self._stream.write_batch(batch)

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()
            convert_journal(self._path)


def convert_journal(path: Path) -> None:
    """Write the Parquet file `path` from its journal, if that is all there is. The journal then goes."""
    if _journal_of(path).exists():
        sink = ParquetSink(path)
        for batch in _read_journal(path):
            sink.write(batch)
        sink.close()
        _journal_of(path).unlink()


def read_batches(path: Path, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Those of `columns` that a table has, a batch at a time. With no such table there are no batches.

    They come from its Parquet file or, for a run that was killed or still goes on, from its journal.
    """
    if path.exists():
        with pq.ParquetFile(path) as file:
            # One reader for the whole file would hold on to all that it has read.
            for group in range(file.num_row_groups):
                table = file.read_row_group(group, columns)
                # A lone DG's table of messages is there, with no rows.
                yield from table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]
    elif _journal_of(path).exists():
        yield from (select(batch, columns) for batch in _read_journal(path))


def select(batch: pa.RecordBatch, columns: list[str] | None) -> pa.RecordBatch:
    return batch if columns is None else batch.select([n for n in columns if n in batch.schema.names])


def join(batches: list[pa.RecordBatch]) -> pa.Table:
    """One table, with the types that it would have if read from Parquet."""
    table = pa.Table.from_batches(batches)
    plain = [
        field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    return table.cast(pa.schema(plain))


def _read_journal(path: Path) -> Iterator[pa.RecordBatch]:
    # A kill can tear the last batch. All before it are whole.
    with pa.OSFile(str(_journal_of(path))) as file, suppress(pa.ArrowInvalid, OSError):
        yield from pa.ipc.open_stream(file)


def _journal_of(path: Path) -> Path:
    return path.with_suffix(".arrows")
