"""Which columns of a profile tell the time, and the seconds that they stand for."""

import re
from datetime import date, datetime, timedelta

import numpy as np

from boltzgrid.errors import InputError
from boltzgrid.importers.table import Row, Table, key, readings, words
from boltzgrid.importers.timestamps import DAY, Seconds, clock_shifts, parse_stamps, undo_clock_changes

_STAMP_WORDS = {"time", "t", "timestamp", "datetime", "date", "elapsed", "snapshot"}
_STAMP_WORDS |= {"datum", "zeit", "uhrzeit"}
_QUALIFIERS = {"utc", "local", "gmt", "cet", "in", "of", "stamp", "start", "end", "ending", "unix", "epoch"}
_SECONDS_IN = {
    word: seconds
    for seconds, spellings in {
        0.001: "ms milliseconds",
        1: "s sec second seconds",
        60: "min minute minutes",
        3600: "h hr hour hours",
        DAY: "d day days",
    }.items()
    for word in spellings.split()
}
_PARTS = ("year", "month", "day", "period", "hour", "minute", "second")
_PERIODS_A_DAY = (24, 48, 96, 144, 288, 1440)
_LOOKS_LIKE_STAMP = re.compile(r"\d:\d\d|\d+[-./]\w+[-./]\d+")


def find_header(rows: list[Row]) -> int | None:
    """The fullest row that names a time, or else the row above the first time stamp."""

    def score(row: Row) -> int:
        headings = [cell for cell in row.filled if not _is_stamp(cell) and cell[-1] != ":"]
        return len(headings) if len(headings) > 1 and any(map(_names_time, headings)) else 0

    stamped = (
        index
        for index, row in enumerate(rows)
        if _is_stamp(row.cells[0]) and any(map(readings, row.cells[1:]))
    )
    end = next(stamped, len(rows))
    best = max(range(end), key=lambda index: (score(rows[index]), not rows[index].is_comment), default=None)
    if best is not None and score(rows[best]):
        return best
    return end - 1 if 0 < end < len(rows) else None


def read_times(table: Table, notes: list[str]) -> tuple[Seconds, list[int]]:
    """Each row's time in seconds from any origin, and the columns that are not values."""
    keys = [key(heading) for heading in table.header]
    parts = {part: keys.index(part) for part in _PARTS if part in keys}
    named = [column for column, heading in enumerate(table.header) if _names_time(heading)]
    first = table.rows[0].cells
    stamps = [column for column in range(len(keys)) if _is_stamp(first[column])]
    stamps.sort(key=lambda column: column not in named)
    clocks = [column for column in stamps if re.match(r"\d+:", first[column])]
    dates = [column for column in stamps if column not in clocks]
    dates += [c for c in named if c not in stamps and first[c] and not readings(first[c])]  # "1 May 2024"
    used = sorted({*named, *stamps})

    if dates and ":" in first[dates[0]]:
        return parse_stamps(table, dates[0], table.texts(dates[0]), notes), used
    if dates and clocks:
        texts = [f"{row.cells[dates[0]]} {row.cells[clocks[0]] or '?'}" for row in table.rows]
        return parse_stamps(table, dates[0], texts, notes), used
    if {"year", "month", "day"} <= parts.keys() and not clocks:
        return _within_days(table, _calendar_days(table, parts), parts, notes), used
    if dates:
        days = parse_stamps(table, dates[0], table.texts(dates[0]), notes)
        return _within_days(table, days, parts, notes), used
    if len(named) > 1 and parts.keys() <= {"day", "hour", "minute", "second"} and len(parts) == len(named):
        return _sum_of_parts(table, parts), used
    if len(used) != 1:
        raise InputError(
            f"{table.path}: the time cannot be told from columns {[table.header[c] for c in used]}. "
            "Give one column of stamps like 2024-03-31 14:30, or of seconds under the heading time_s."
        )
    if clocks:
        return parse_stamps(table, used[0], table.texts(used[0]), notes), used
    return _counted(table, used[0], notes), used


def _is_stamp(cell: str) -> bool:
    return _LOOKS_LIKE_STAMP.search(cell) is not None and not readings(cell)  # Not 1.5e-3 or 1.234.567.


def _names_time(heading: str) -> bool:
    if key(heading) in (*_PARTS, "seconds", "minutes", "hours", "days"):
        return True
    found = set(words(heading))
    return bool(found & _STAMP_WORDS) and found <= _STAMP_WORDS | _QUALIFIERS | _SECONDS_IN.keys()


def _counted(table: Table, column: int, notes: list[str]) -> Seconds:
    """A column of plain numbers, in the unit that its heading gives."""
    values: Seconds = np.array(table.numbers(column))
    heading = words(f"{table.header[column]} {table.units[column]}")
    if units := [_SECONDS_IN[word] for word in heading if word in _SECONDS_IN]:
        return values * units[-1]
    for per_second in (1, 1000):  # Unix time, from 1990 to 2100.
        if values.min() / per_second > 6.3e8 and values.max() / per_second < 4.1e9:
            return values / per_second
    if {"date", "datetime"} & set(heading) and values.min() > 20_000 and values.max() < 80_000:
        origin = date(1899, 12, 30).toordinal()  # A spreadsheet counts days from here.
        return undo_clock_changes(np.round((values + origin) * DAY), notes)
    raise table.error(
        table.rows[0],
        column,
        "the unit of these numbers is ambiguous. Name the column time_s, time_min, time_h or time_d, "
        "or date if they are a spreadsheet's serial dates.",
    )


def _calendar_days(table: Table, parts: dict[str, int]) -> Seconds:
    days = []
    for row, *numbers in zip(table.rows, *(table.numbers(parts[part]) for part in _PARTS[:3]), strict=True):
        try:
            days.append(date(*map(int, numbers)).toordinal() * float(DAY))
        except (ValueError, OverflowError) as error:
            raise table.error(row, parts["day"], f"this is no date ({error}). Correct it.") from None
    return np.array(days)


def _sum_of_parts(table: Table, parts: dict[str, int]) -> Seconds:
    seconds = (np.array(table.numbers(column)) * _SECONDS_IN[part] for part, column in parts.items())
    return sum(seconds, np.zeros(len(table.rows)))


def _within_days(table: Table, days: Seconds, parts: dict[str, int], notes: list[str]) -> Seconds:
    """Add to each row's midnight its hour and minute, or its numbered period."""
    clock = {part: column for part, column in parts.items() if part in ("hour", "minute", "second")}
    if clock or "period" not in parts:
        return undo_clock_changes(days + _sum_of_parts(table, clock), notes)

    periods = np.array(table.numbers(parts["period"]))
    periods -= 0 if periods.min() == 0 else 1
    midnights, day_of_row = np.unique(days, return_inverse=True)
    counts = np.zeros(len(midnights))
    np.maximum.at(counts, day_of_row, periods + 1)
    starts = [datetime.fromordinal(int(midnight // DAY)) for midnight in midnights]
    for per_day in _PERIODS_A_DAY:
        step = DAY / per_day
        # A day of a clock change has an hour's periods more or fewer. Other short days have gaps.
        extra = np.array(
            [
                surplus if surplus and -surplus in clock_shifts(start, start + timedelta(hours=23)) else 0
                for start, surplus in zip(starts, counts * step - DAY, strict=True)
            ]
        )
        if (counts * step - extra).max() == DAY:
            return np.asarray(days + (extra.cumsum() - extra)[day_of_row] + periods * step)
    raise table.error(
        table.rows[0],
        parts["period"],
        f"the length of a period is ambiguous, since the longest day has {counts.max():g} of them. "
        "Include one whole day, or give the time in columns Hour and Minute.",
    )
