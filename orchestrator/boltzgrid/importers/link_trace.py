"""Recorded delays and losses of a link, a row per message."""

from collections.abc import Container
from itertools import pairwise
from pathlib import Path
from typing import Any

from boltzgrid.errors import InputError
from boltzgrid.importers.table import LABELS, Row, Table, key, read_table

_MILLISECONDS = {"ms": 1.0, "s": 1e3, "us": 1e-3, "μs": 1e-3}
_DELAYS = {
    word + unit: ms for word in ("delay", "latency", "onewaydelay") for unit, ms in _MILLISECONDS.items()
}
_TIMES = {word + unit: ms / 1e3 for word in ("time", "t") for unit, ms in _MILLISECONDS.items()}
#: For each heading, whether yes means lost.
_FLAGS = {"lost": True, "loss": True, "dropped": True, "delivered": False, "received": False}
_ANSWERS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_NO_DELAY = {"", "lost", "timeout"}
_LABELS = LABELS | {"seq", "n"}
_EXAMPLE = "delay_ms,lost. The delay is one way, so halve a round trip, and its heading needs the unit"


def read_link_trace(path: Path) -> dict[str, Any]:
    """The columns of a [network] `trace`: `delay_ms`, `lost`, and `time_s` if the file has times."""
    table = read_table(path, _find_header, _EXAMPLE)
    delay, time, flag = (_column(table, headings) for headings in (_DELAYS, _TIMES, _FLAGS))
    assert delay is not None
    for column, heading in enumerate(table.header):
        if column not in (delay, time, flag) and key(heading) not in _LABELS:
            raise InputError(f"{path}: unknown column {heading!r}. Keep only delay_ms, lost, time_s and seq.")
    if len(table.header) == 1:
        _refuse_empty_lines(table)
    if (counter := _column(table, {"seq"})) is not None:
        _refuse_missing_messages(table, counter)

    lost = [cell.lower() in _NO_DELAY for cell in table.texts(delay)]
    if flag is not None:
        yes_is_lost = _FLAGS[key(table.header[flag])]
        for index, row in enumerate(table.rows):
            if row.cells[flag]:
                lost[index] = _is_yes(table, row, flag) == yes_is_lost
    scale = _DELAYS[key(table.header[delay])]
    delays = [
        0.0 if gone else scale * table.number(row, delay) for row, gone in zip(table.rows, lost, strict=True)
    ]
    if min(delays) < 0:
        row = table.rows[delays.index(min(delays))]
        raise table.error(row, delay, "a delay cannot be negative. Write lost for a lost message.")
    times = None
    if time is not None:
        seconds = _TIMES[key(table.header[time])]
        times = [seconds * value for value in table.numbers(time)]
    return {"delay_ms": delays, "lost": lost, "time_s": times}


def _find_header(rows: list[Row]) -> int | None:
    return next((i for i, row in enumerate(rows) if any(key(cell) in _DELAYS for cell in row.cells)), None)


def _column(table: Table, headings: Container[str]) -> int | None:
    return next((column for column, heading in enumerate(table.header) if key(heading) in headings), None)


def _is_yes(table: Table, row: Row, flag: int) -> bool:
    if (word := row.cells[flag].lower().removesuffix(".0")) not in _ANSWERS:
        raise table.error(row, flag, f"{row.cells[flag]!r} is neither 1 nor 0. Write one of them.")
    return _ANSWERS[word]


def _refuse_empty_lines(table: Table) -> None:
    for before, after in pairwise(table.rows):
        if after.line > before.line + 1:
            raise InputError(
                f"{table.path}, line {before.line + 1}: a row without a delay may be a lost message or just "
                "spacing. Write lost there, or remove it."
            )


def _refuse_missing_messages(table: Table, counter: int) -> None:
    """A receiver's log has no row for a lost message, and would pass for a link without loss."""
    for row, (before, after) in zip(table.rows[1:], pairwise(table.numbers(counter)), strict=True):
        if after != before + 1:
            raise table.error(
                row,
                counter,
                f"message {after:.0f} follows {before:.0f}. Give each message a row, in the order of "
                "sending, and write lost as the delay of those that never came.",
            )
