"""Dates and clock times as text, turned into true elapsed seconds."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from boltzgrid.importers.table import Table

Seconds = NDArray[np.float64]
DAY = 86_400

_STAMP = re.compile(
    r"(?P<date>.*?)[\sT,]*(?:(?<![\d:])(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap]m)?\s*(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<sign>[-+])(?P<zh>\d\d):?(?P<zm>\d\d)?)?)?",
    re.IGNORECASE,
)
_PLAIN_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%Y%m%d", "%d-%b-%Y", "%d-%b-%y"]
_PLAIN_DATES += [form.replace("%b", month) for form in ("%d %b %Y", "%b %d %Y") for month in ("%b", "%B")]
_DATE_FORMS = {
    "day first": (*_PLAIN_DATES, "%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"),
    "month first": (*_PLAIN_DATES, "%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"),
}
# One place for each rule of daylight saving that is recognised in local times.
_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "America/Mexico_City"),
    *("America/Santiago", "America/Sao_Paulo", "Australia/Sydney", "Pacific/Auckland", "Asia/Jerusalem"),
)


def parse_stamps(table: Table, column: int, texts: list[str], notes: list[str]) -> Seconds:
    """Seconds on a steady clock for each row's date and time. `column` is named in errors."""
    dates, clock, zoned = [], np.empty(len(texts)), set()
    for index, (row, text) in enumerate(zip(table.rows, texts, strict=True)):
        match = _STAMP.fullmatch(text.split(" - ")[0]) if 0 < len(text) < 100 else None  # A span's start.
        if not match or (match["date"] and int(match["hour"] or 0) > (12 if match["half"] else 24)):
            raise table.error(row, column, f"{text[:40]!r} is no time. Write it like 2024-03-31 14:30.")
        dates.append(match["date"])
        clock[index] = _clock_seconds(match)
        zoned.add(bool(match["zone"]))
        if len(zoned) > 1:
            raise table.error(row, column, "only some times have a UTC offset. Give it on all, or on none.")
    if not any(dates):
        return _past_midnight(clock)

    readings = {
        order: np.array([_day(text, forms) for text in dates]) * DAY + clock
        for order, forms in _DATE_FORMS.items()
    }
    whole: dict[str, Seconds] = {
        order: times for order, times in readings.items() if not np.isnan(times).any()
    }
    if not whole:
        index = max(int(np.isnan(times).argmax()) for times in readings.values())
        raise table.error(
            table.rows[index], column, f"{texts[index]!r} is no date. Write it like 2024-03-31 14:30."
        )
    changes: dict[str, list[str]] = {order: [] for order in whole}
    if zoned == {False}:
        whole = {order: undo_clock_changes(times, changes[order]) for order, times in whole.items()}
    order = _date_order(whole, notes)
    if order is None:
        index = int(np.not_equal(*readings.values()).argmax())
        raise table.error(
            table.rows[index],
            column,
            f"{texts[index]!r} is ambiguous: the day or the month may come first. Write dates as YYYY-MM-DD.",
        )
    notes += changes[order]
    return whole[order]


def usual_step(times: Seconds) -> float:
    """The commonest distance between neighbouring times, or 0 if they are all alike."""
    steps, counts = np.unique(np.abs(np.diff(times)).round(3), return_counts=True)
    return float(steps[steps > 0][counts[steps > 0].argmax()]) if steps.any() else 0.0


def undo_clock_changes(local: Seconds, notes: list[str]) -> Seconds:
    """Take out the jumps of daylight saving from local times, in seconds since the day before 0001-01-01.

    A jump counts only at a moment when clocks really changed, so that a missing or doubled row on another
    night is not mistaken for one.
    """
    if local.min() < DAY or local.max() >= date.max.toordinal() * DAY:
        return local  # Outside the calendar.
    if local[0] > local[-1] + 3600:
        return undo_clock_changes(local[::-1], notes)[::-1]
    step, steps = usual_step(local), np.diff(local)
    shifts = np.zeros(len(local))
    changed: set[date] = set()
    for index in np.flatnonzero((steps <= 0) | (np.abs(steps - step - 3600) < 1e-3)):
        before, after = (datetime.min + timedelta(seconds=at - DAY) for at in local[index : index + 2])
        shift = -3600 if steps[index] <= 0 else 3600
        if steps[index] > shift and after.date() not in changed and shift in clock_shifts(before, after):
            changed.add(after.date())
            shifts[index + 1] = shift
            notes.append(f"The clocks went {'back' if shift < 0 else 'forward'} an hour on {after.date()}.")
        elif shift < 0:
            break  # The times are out of order, and will be refused.
    return np.asarray(local - shifts.cumsum())


def clock_shifts(before: datetime, after: datetime) -> set[float]:
    """By how many seconds the clocks moved between two local times, in each known zone."""
    if before.year < 1900:
        return set()
    # A second earlier, since a stamp may mark the end of its interval.
    first, second = before - timedelta(seconds=1), after.replace(fold=1)
    offsets = ((zone.utcoffset(first), zone.utcoffset(second)) for zone in map(ZoneInfo, _ZONES))
    return {(new - old).total_seconds() for old, new in offsets if old is not None and new is not None}


def _clock_seconds(match: re.Match[str]) -> float:
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].lower() == "pm" else 0)
    offset = int(match["zh"] or 0) * 3600 + int(match["zm"] or 0) * 60
    seconds = hour * 3600 + int(match["minute"] or 0) * 60 + float((match["second"] or "0").replace(",", "."))
    return seconds + (offset if match["sign"] == "-" else -offset)


def _past_midnight(clock: Seconds) -> Seconds:
    """Times of day with no dates: a fall of half a day or more starts the next day."""
    return np.asarray(clock + DAY * np.cumsum(np.diff(clock, prepend=clock[0]) <= -DAY / 2))


@lru_cache(maxsize=64)
def _day(text: str, forms: tuple[str, ...]) -> float:
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(text.replace(",", ""), form).toordinal()
    return np.nan


def _date_order(readings: dict[str, Seconds], notes: list[str]) -> str | None:
    """The order of day and month, if it makes no difference or only one gives an unbroken series."""
    first, *others = readings.values()
    if all(np.array_equal(first - first[0], other - other[0]) for other in others):
        return next(iter(readings))
    # Twelve days in a row are twelve months in the other order, so daily values prove nothing.
    unbroken = [order for order, times in readings.items() if np.abs(np.diff(times)).max() < DAY]
    if len(unbroken) != 1:
        return None
    notes.append(f"Dates are read {unbroken[0]}, since the other order leaves gaps between the days.")
    return unbroken[0]
