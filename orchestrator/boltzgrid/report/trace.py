"""Reads a run's trace a piece at a time, so that memory does not grow with the run's length."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from boltzgrid.record.folder import TRACE
from boltzgrid.record.record import Record
from boltzgrid_node.control.arrays import Floats

_ROWS_PER_PIECE = 100_000
#: A spreadsheet takes a cell that starts like this for a formula.
FORMULA_START = r"^(\s*[=+\-@])"


def read_ticks(result: Record, columns: Sequence[str]) -> Iterator[dict[str, Floats]]:
    """Those of `columns` that the trace has, as arrays with a row per tick and a column per DG."""
    size = len(result.scenario.generators)
    for piece in _pieces(result, list(columns)):
        # Unlike to_numpy, a tensor does not import pandas.
        values = np.asarray(piece.to_tensor(null_to_nan=True, row_major=False), np.float64)
        yield {name: values[:, n].reshape(-1, size) for n, name in enumerate(piece.schema.names)}


def write_csv(result: Record, file: BinaryIO) -> None:
    """The whole trace, in the form that a spreadsheet opens with every name as text."""
    import pyarrow.compute as pc

    # Excel reads UTF-8 only after a byte order mark.
    file.write("\ufeff".encode())
    for number, piece in enumerate(_pieces(result, None)):
        names = pc.replace_substring_regex(piece["node"].cast(pa.string()), FORMULA_START, r"'\1")
        safe = piece.set_column(piece.schema.get_field_index("node"), "node", names)
        pyarrow.csv.write_csv(safe, file, pyarrow.csv.WriteOptions(include_header=number == 0))


def _pieces(result: Record, columns: list[str] | None) -> Iterator[pa.RecordBatch]:
    """The trace in pieces of whole ticks."""
    size = len(result.scenario.generators)
    left, piece_rows = result.row_count(TRACE), max(_ROWS_PER_PIECE // size, 1) * size
    waiting: list[pa.RecordBatch] = []
    rows = 0
    for batch in result.batches(TRACE, columns):
        waiting.append(batch)
        rows += batch.num_rows
        while rows >= (wanted := min(piece_rows, left)):
            table = pa.Table.from_batches(waiting)
            yield table.slice(0, wanted).combine_chunks().to_batches()[0]
            waiting, rows, left = table.slice(wanted).to_batches(), rows - wanted, left - wanted
            if left == 0:
                return
