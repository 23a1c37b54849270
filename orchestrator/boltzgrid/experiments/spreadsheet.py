"""Rows as CSV files, in which text stays text."""

import csv
import io
import itertools
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from boltzgrid.experiments.jobs import Row
from boltzgrid.record.folder import replacing
from boltzgrid.report.trace import FORMULA_START

_ROWS_PER_WRITE = 2_000
_FORMULA = re.compile(FORMULA_START)


def write_csv(path: Path, rows: Iterable[Row]) -> None:
    """A reader, or a kill, finds the old table or the new, never a part."""
    rows = iter(rows)
    with replacing(path) as partial:
        partial.write_bytes(b"")
        while some := list(itertools.islice(rows, _ROWS_PER_WRITE)):
            append_csv(partial, some)


def append_csv(path: Path, rows: list[Row]) -> None:
    """With no byte order mark, which scripts would read as part of the first column's name."""
    text = io.StringIO()
    writer = csv.writer(text)
    if (size := path.stat().st_size if path.exists() else 0) == 0:
        writer.writerow(rows[0])
    writer.writerows(
        [_text(cell) if type(cell) in (str, bool) else cell for cell in row.values()] for row in rows
    )
    try:
        with path.open("ab") as file:
            file.write(text.getvalue().encode())
    except OSError:
        # Half a row would end in half a number.
        with suppress(OSError):
            os.truncate(path, size)
        raise


def _text(cell: str | bool) -> str:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return f"'{cell}" if _FORMULA.match(cell) else cell
