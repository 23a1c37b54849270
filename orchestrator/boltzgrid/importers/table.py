"""Delimited text as people save it: any separator or decimal mark, titles, blank rows and totals."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from boltzgrid.errors import InputError
from boltzgrid.importers.inputs import MAX_TABLE_LINES, read_text

HEADER_SEARCH_ROWS = 100
POWER_UNITS = {"w": "W", "kw": "kW", "mw": "MW", "gw": "GW"}
#: Headings, as `key` leaves them, of columns that only label a row.
LABELS = {"", "id", "index", "name", "label", "note", "notes", "comment", "comments", "remark", "remarks"}

_GROUPING = " '’\u202f\u2009"
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?(?:(?:[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+−]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
# Most cells are like these. The key is the table's decimal mark, if it is known.
_SIMPLE_NUMBER = {
    None: re.compile(r"-?\d{1,15}"),
    ".": re.compile(r"-?\d{1,15}(?:\.\d+)?"),
    ",": re.compile(r"-?\d{1,15}(?:,\d+)?"),
}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(other + _GROUPING, ""))
    for mark, other in (".,", ",.")
}
_BLANK = re.compile(r"[-–=_:+]*")
_COMMENT = re.compile(r"#(?!\d|[A-Z/0]+[!?]$|N/A$)")  # Not "#1", nor a spreadsheet's error value.
_UNIT = re.compile(r"(?<![a-z])(?:[kmg]?wh?|p\.?u)(?![a-z])|[%$€£]|^[\[(].*[\])]$", re.IGNORECASE)
# The label of a sum, as `key` leaves it: "Total", "Subtotal", "Total capacity (MW)", "Sum of all units".
_TOTAL = re.compile(
    r"(grand|sub|fleet|system)?(totals?|sum|summe|gesamt)(of|all|in|units|fleet|system|capacity|load|[kmg]?wh?)*"
)


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#") and _COMMENT.match(self.cells[0]) is not None

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))


def words(heading: str) -> list[str]:
    """A heading without its case and punctuation: "P_max (MW)" gives p, max, mw."""
    return re.findall(r"[^\W_]+|[%$€£¢]", unicodedata.normalize("NFKC", heading).casefold())


def key(heading: str) -> str:
    return "".join(words(heading))


def is_total(label: str) -> bool:
    return _TOTAL.fullmatch(key(label)) is not None


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark with which it is a number."""
    return {mark: float(cell.translate(_PLAIN[mark])) for mark in ".," if _NUMBER[mark].fullmatch(cell)}


@dataclass(frozen=True)
class Table:
    """Rows under a header, all of its width. `units` is the row of units below the header, or blanks."""

    path: Path
    separator: str
    header: list[str]
    units: list[str]
    rows: list[Row]
    skipped: list[Row]  # Comments, totals and footnotes below the header.

    def texts(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]

    def numbers(self, column: int) -> list[float]:
        return [self.number(row, column) for row in self.rows]

    def number(self, row: Row, column: int) -> float:
        cell = row.cells[column]
        if _SIMPLE_NUMBER[self._decimal_mark].fullmatch(cell):
            return float(cell.replace(",", "."))
        values = readings(cell)
        if not values or not all(map(math.isfinite, values.values())):
            problem = f"{cell[:40]!r} is not a finite number" if cell else "the cell is empty"
            raise self.error(row, column, f"{problem}. Write a plain number there.")
        if len(set(values.values())) == 1:
            return values.popitem()[1]
        if len(self._proved_marks) == 1:
            return values[self._proved_marks[0]]
        if "." in cell and self._decimal_mark == ".":
            return values["."]
        small, large = sorted(values.values(), key=abs)
        raise self.error(
            row,
            column,
            f"{cell!r} is ambiguous: it may mean {small:g} or {large:g}, and the other numbers do not "
            f"show which decimal mark is used. Drop the thousands separators, or write {cell}0.",
        )

    def error(self, row: Row, column: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {row.line}, column {self.header[column]!r}: {problem}")

    @cached_property
    def _proved_marks(self) -> list[str]:
        """The decimal marks proved by cells that can be read in one way only, such as 0,5 or 1,234.5."""
        cells = chain.from_iterable(row.cells for row in self.rows)
        marked = list(islice((cell for cell in cells if "." in cell or "," in cell), 100_000))
        return [
            mark
            for mark, other in (".,", ",.")
            if any(_NUMBER[mark].fullmatch(cell) and not _NUMBER[other].fullmatch(cell) for cell in marked)
        ]

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The proved one. With no proof, it is the point where commas or spaces part the columns."""
        if not self._proved_marks and self.separator in ", ":
            return "."
        return self._proved_marks[0] if len(self._proved_marks) == 1 else None


def read_rows(path: Path, most_rows: int = MAX_TABLE_LINES) -> tuple[list[Row], str]:
    """The rows that hold something, with their cells trimmed, and the separator."""
    # Names that look alike must be alike, whichever system typed them.
    text = unicodedata.normalize("NFC", read_text(path)).replace("\u00a0", " ")
    if text.count("\n") > MAX_TABLE_LINES:
        raise InputError(
            f"{path}: more than the limit of {MAX_TABLE_LINES:,} lines. Shorten it, or take longer steps."
        )
    separator = _separator(text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for raw in reader:
            cells = list(map(str.strip, raw))
            is_hint = line == 1 and cells and cells[0].lower().startswith("sep=")
            if not is_hint and not all(map(_BLANK.fullmatch, cells)):
                rows.append(Row(line, cells))
                if len(rows) > most_rows:
                    raise InputError(f"{path}: more than the limit of {most_rows:,} rows. Leave some out.")
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: not valid CSV ({error}). Check its quotes.") from None
    if not rows:
        raise InputError(f"{path}: the file is empty.")
    return rows, separator


def read_table(
    path: Path, find_header: Callable[[list[Row]], int | None], example: str, most_rows: int = MAX_TABLE_LINES
) -> Table:
    """Read the table whose header `find_header` picks from the first rows. `example` is a good header."""
    rows, separator = read_rows(path, most_rows)
    start = find_header(rows[:HEADER_SEARCH_ROWS])
    if start is None:
        raise InputError(f"{path}: no header was found. Name the columns in a first row, such as: {example}")
    header = rows[start].cells
    body: list[Row] = []
    skipped: list[Row] = []
    for row in rows[start + 1 :]:
        (skipped if row.is_comment else body).append(row)
    while body and _is_footer(body[-1]):
        skipped.append(body.pop())

    unnamed = [column for column, heading in enumerate(header) if column and not heading]
    for row in body:
        if len(row.cells) == len(header) and not unnamed:
            continue
        row.cells.extend([""] * (len(header) - len(row.cells)))
        if any(row.cells[len(header) :]) or any(row.cells[column] for column in unnamed):
            raise InputError(
                f"{path}, line {row.line}: a cell has no heading in line {rows[start].line}. Name every "
                "column. If commas mark both decimals and columns, save the file with semicolons."
            )
    units = body.pop(0).cells if body and _is_units(body[0]) else [""] * len(header)
    if not body:
        raise InputError(f"{path}: there are no rows of data below the header in line {rows[start].line}.")
    return Table(path, separator, header, units, body, skipped)


def _separator(text: str) -> str:
    if hint := re.match(r'"?sep=([^"\n])', text, re.IGNORECASE):
        return hint[1]
    sample = re.sub(r'"[^"]*"', "", text[:200_000]).split("\n")
    lines = [line for line in sample if line.strip() and not line.startswith("# ")]
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
    # The comma comes last, since it may be in every line as a decimal mark.
    most = max(counts.values())
    return next((mark for mark, count in counts.items() if count > most / 2 and count >= len(lines) / 4), " ")


def _is_footer(row: Row) -> bool:
    first = row.filled[0]
    is_footnote = len(row.filled) == 1 and re.match(r"[^\d:]+:\s", first) is not None
    return is_footnote or is_total(first)


def _is_units(row: Row) -> bool:
    return any(map(_UNIT.search, row.cells)) and not any(re.match(r"[-+]?\d", cell) for cell in row.cells)
