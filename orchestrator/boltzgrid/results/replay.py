"""Recomputes a run from its record: the same controller, fed the messages that each DG really used."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from boltzgrid.analysis.attendance import external_dgs
from boltzgrid.analysis.observer import Observer
from boltzgrid.errors import InputError
from boltzgrid.record.folder import MESSAGES, SUMMARY, TRACE, damaged
from boltzgrid.record.reader import read_record
from boltzgrid.record.recorder import MAX_VIRTUAL_EDGES
from boltzgrid.record.tables import trace_rows
from boltzgrid.results.result import Result
from boltzgrid.scenario.algorithm import algorithm_of
from boltzgrid.scenario.tuning import tuning_of
from boltzgrid.virtual.batch import stretch_ticks
from boltzgrid.virtual.driver import Driver
from boltzgrid.world.layout import Layout
from boltzgrid.world.links import DROPPED, LOST, UNSENT
from boltzgrid.world.stretch import NONE, Stretch
from boltzgrid.world.world import World
from boltzgrid_node.algorithms.registry import ALGORITHMS, label
from boltzgrid_node.control.constants import Tuning
from boltzgrid_node.dg import DG

#: Less than this is rounding.
FAITHFUL = 1e-9
#: These tell of the release that made the record, or are in its words.
_OF_THE_RELEASE = ("format", "version", "notes")
#: Format 1 judged by other rules. These are the keys that no rule touches, and the columns that one does.
_FORMAT_1_KEYS = ("setpoints", "demand", "generation", "cost")
_FORMAT_1_JUDGED = ("equilibrium", "optimum", "distance")


@dataclass(frozen=True)
class Difference:
    """The largest difference between the record and its replay, and where it is. None where there is none.

    In the summary it has no tick or node, and its column is a path such as `summary.totals.cost`.
    """

    max_difference: float = 0.0
    tick: int | None = None
    node: str | None = None
    column: str | None = None


class Replay:
    def __init__(self, run: Result | str | Path) -> None:
        #: What the checksums found. Such a record is still compared, to show where it differs.
        self.damage: InputError | None = None
        if not isinstance(run, Result):
            record, self.damage = read_record(Path(run))
            run = Result.of(record)
        self.result = run
        with self._blaming_damage():
            for dg in external_dgs(scenario := run.scenario):
                raise InputError(
                    f"{run.folder or scenario.name}: {scenario.names[dg]!r} was external, so its code is "
                    "not here to recompute the run with; read the record with `boltzgrid report`"
                )
            _check_algorithm(run)
            self.layout = Layout([scenario.as_run(run.summary["ticks"])], [_tuning_of(run)])
            self.ticks: int = run.summary["ticks"]
            self._live = run.summary["mode"] == "live"
            self._steps = self._by_tick(run.table(TRACE, ["steps"])[0], np.int64)
            self._missed = self._by_tick(run.table(TRACE, ["missed"])[0], bool) if self._live else None
            # A large virtual run keeps no messages, since its scenario decides them.
            self._has_messages = self._live or len(scenario.pairs) <= MAX_VIRTUAL_EDGES
            if self._has_messages:
                self._read_messages()

    def steps(self) -> Iterator[tuple[int, DG]]:
        """Each tick, with the controller of all DGs as it is after that tick."""
        if self.damage is not None:
            raise self.damage
        for stretch, row, controller in self._play():
            yield int(stretch.ticks[row]), controller

    @np.errstate(all="ignore")  # A run that diverged replays too.
    def compare(self) -> Difference:
        """Compare every number in the trace, and then the summary, with its recomputed value."""
        observer = Observer(self.layout, self.result.summary["mode"])
        with self._blaming_damage():
            worst = self._compare_trace(observer)
            # A summary follows from its trace, which is then the better place to look.
            if worst.max_difference < FAITHFUL:
                worst = max(worst, self._compare_summary(observer), key=lambda found: found.max_difference)
        if self.damage is not None and worst.max_difference < FAITHFUL:
            raise self.damage
        return worst

    def _compare_trace(self, observer: Observer) -> Difference:
        size, worst = self.layout.size, Difference()
        left_out = _FORMAT_1_JUDGED if self.result["format"] == 1 else ()
        for stretch, row, _ in self._play():
            if row + 1 < len(stretch.ticks):
                continue
            replayed = trace_rows(self.layout, stretch, observer.absorb(stretch))
            recorded = self.result.trace.slice(stretch.start * size, replayed.num_rows)
            for column in replayed.column_names:
                if column in left_out or column not in recorded.column_names:
                    continue
                if column == "node":
                    gaps = np.asarray(pc.not_equal(recorded[column], replayed[column]), float)
                else:
                    gaps = _gaps(*(np.asarray(rows[column], float) for rows in (recorded, replayed)))
                if gaps.max() > worst.max_difference:
                    tick, dg = divmod(stretch.start * size + int(gaps.argmax()), size)
                    worst = Difference(float(gaps.max()), tick, self.result.scenario.names[dg], column)
        return worst

    def _compare_summary(self, observer: Observer) -> Difference:
        summary = self.result.summary
        observer.disturbance = summary.get("disturbance")  # Only the machine knew.
        replayed = from_json(to_json(observer.summary(0, finished=summary["finished"]), inf_nan_mode="null"))
        keys = _FORMAT_1_KEYS if summary["format"] == 1 else [k for k in summary if k not in _OF_THE_RELEASE]
        found = _differences({key: summary[key] for key in keys}, replayed, "summary")
        return max(found, key=lambda difference: difference.max_difference, default=Difference())

    def _play(self) -> Iterator[tuple[Stretch, int, DG]]:
        driver = Driver(World(self.layout))
        if format_1 := self.result["format"] == 1:
            # Its messages had no bounds. And its ω was scipy's, whose last digits a stormy run can magnify.
            from scipy.special import wrightomega

            driver.dg.bounds = np.array(-1e300), np.array(1e300)
        while (tick := driver.world.planned_ticks) < self.ticks:
            stretch = driver.world.plan(min(tick + stretch_ticks(self.layout), self.ticks))
            rows = slice(tick, stretch.stop)
            if format_1:
                stretch.conditions.fleet.omega = wrightomega
            stretch.steps = None if (self._steps[rows] == 1).all() else self._steps[rows]
            if self._has_messages:
                stretch.fate, stretch.used = self._fate[rows], self._used[rows]
            if self._missed is not None:
                stretch.late, stretch.missed = self._late[rows], self._missed[rows]
            for row in driver.play(stretch, self._longest_delay if self._has_messages else None):
                yield stretch, row, driver.dg

    def _read_messages(self) -> None:
        log = self.result.table(MESSAGES, ["fate", "delay_ticks", "late", "used_tick"])
        self._used = self._by_tick(log["used_tick"].fill_null(NONE), np.int64)
        self._late = self._by_tick(log["late"], bool)
        self._fate = self._by_tick(log["delay_ticks"].fill_null(DROPPED), np.int64)
        for word, fate in (("unsent", UNSENT), ("lost", LOST)):
            self._fate[self._by_tick(pc.equal(log["fate"], word), bool)] = fate
        delays = (np.arange(self.ticks)[:, None] - self._used)[self._used != NONE]
        if delays.min(initial=1) < 1 or delays.max(initial=1) > self.ticks:
            raise damaged(self.result.folder, MESSAGES, "is damaged: a message is used before it is sent")
        self._longest_delay = int(delays.max(initial=1))

    def _by_tick(self, column: pa.ChunkedArray, kind: type) -> np.ndarray:
        return np.array(column.to_numpy(), kind).reshape(self.ticks, len(column) // self.ticks)

    @contextmanager
    def _blaming_damage(self) -> Iterator[None]:
        """Whatever goes wrong with a record that is known to be damaged, that is the cause to name."""
        try:
            yield
        except Exception:
            if self.damage is None:
                raise
            raise self.damage from None


def _differences(recorded: Any, replayed: Any, place: str) -> Iterator[Difference]:
    """Of each value that was recorded. What is not a number, such as a verdict, differs by 1."""
    if isinstance(recorded, dict) and isinstance(replayed, dict):
        for key, value in recorded.items():
            yield from _differences(value, replayed.get(key, ...), f"{place}.{key}")
    elif isinstance(recorded, list) and isinstance(replayed, list) and len(recorded) == len(replayed):
        for number, pair in enumerate(zip(recorded, replayed, strict=True)):
            yield from _differences(*pair, f"{place}.{number}")
    elif type(recorded) in (int, float) and type(replayed) in (int, float):
        # The last digits of a sum depend on how its terms were grouped.
        if not math.isclose(recorded, replayed, rel_tol=FAITHFUL, abs_tol=FAITHFUL):
            yield Difference(float(abs(recorded - replayed)), column=place)
    elif recorded != replayed:
        yield Difference(1.0, column=place)


def _tuning_of(result: Result) -> Tuning:
    """The constants that the DGs really got, which a later release may derive in another way."""
    if result.summary["format"] == 1:
        return tuning_of(result.scenario, format_1=True)
    try:
        return Tuning.model_validate(result.summary.get("tuning"))
    except ValidationError:
        raise damaged(result.folder, SUMMARY, "has no readable tuning") from None


def _check_algorithm(result: Result) -> None:
    """Other code than ran would show as a difference, and cast doubt on a sound record."""
    name, recorded = result.scenario.controller.algorithm, result.summary["algorithm"]
    place = f"{result.folder or result.scenario.name}: this run used {recorded}"
    try:
        algorithm_of(result.scenario)
    except InputError:
        if name not in ALGORITHMS:
            raise InputError(f"{place}, which is not loaded; name its file with --plugin FILE.py") from None
    if label(name) != recorded:
        raise InputError(
            f"{place}, but {label(name)} is loaded; give --plugin the file as it was then "
            "(what follows the @ is the start of its SHA-256)"
        )


def _gaps(recorded: np.ndarray, replayed: np.ndarray) -> np.ndarray:
    """NaN equals NaN, since a diverged run replays too, and differs from any number."""
    same = (recorded == replayed) | (np.isnan(recorded) & np.isnan(replayed))
    return np.where(same, 0.0, np.nan_to_num(np.abs(recorded - replayed), nan=np.finfo(float).max))
