"""Records one run as it goes, into a folder or into memory."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from pydantic_core import from_json, to_json

from boltzgrid.analysis.metrics import Scores
from boltzgrid.analysis.observer import Observer
from boltzgrid.errors import InputError, RunError
from boltzgrid.record import folder as names
from boltzgrid.record.result import Result
from boltzgrid.record.storage import BATCHES_PER_GROUP, ROWS_PER_GROUP
from boltzgrid.record.tables import message_rows, trace_rows
from boltzgrid.record.writer import Rows, Writer
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.stretch import Stretch

#: Ticks times DGs, on disk and in memory.
MAX_SAMPLES, MAX_SAMPLES_IN_MEMORY = 1_000_000_000, 50_000_000
#: A virtual run can be repeated, so its messages are recorded only while that is cheap.
MAX_VIRTUAL_EDGES = 200
#: The most of its time that a virtual run spends on summaries before the last.
_SUMMARY_SHARE = 0.015
#: With more edge ends than this, even the first of them would cost more, and comes later.
_MANY_ENDS, _SUMMARY_S_PER_END = 20_000, 3e-6


def sample_limit(in_memory: bool) -> int:
    return MAX_SAMPLES_IN_MEMORY if in_memory else MAX_SAMPLES


def check_size(scenario: Scenario, ticks: int, in_memory: bool) -> None:
    limit = sample_limit(in_memory)
    if (samples := ticks * len(scenario.generators)) > limit:
        raise InputError(
            f"duration_s: {samples:,} samples (ticks times DGs) are over the limit of {limit:,}; "
            f"lower duration_s or raise tick_ms{', or record to a folder with out=' if in_memory else ''}"
        )


class Recorder:
    def __init__(self, observer: Observer, folder: Path | None, ticks: int | None) -> None:
        """`ticks` is the planned length, if there is one, which `close` corrects."""
        self._observer, self._folder, self._ticks = observer, folder, ticks
        self._live = observer.mode == "live"
        self._keeps_messages = self._live or len(self.scenario.pairs) <= MAX_VIRTUAL_EDGES
        #: The rows that are not in the folder, and how many the longer table has there and here.
        self._rows: Rows = {}
        self._written = self._waiting = 0
        #: The tick up to which there are rows. None while the observer takes in more.
        self._recorded: int | None = 0
        #: A virtual run writes one group of rows while it makes the next.
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        ends = len(observer.layout.edges)
        self._summary_due = (
            time.monotonic() + (ends > _MANY_ENDS) * ends * _SUMMARY_S_PER_END / _SUMMARY_SHARE
        )
        self._stated: tuple[Scenario, float | None] | None = None
        self._writer = None if folder is None else Writer(folder, self._live)
        try:
            self.write_scenario(self.scenario)
        except BaseException:
            self._release()
            raise

    @property
    def scenario(self) -> Scenario:
        """With the events that have been added since the start."""
        return self._observer.layout.scenarios[0]

    def expect(self) -> None:
        """The observer is about to take in a stretch. Until `add`, its figures belong to no one tick."""
        self._recorded = None

    def add(self, stretch: Stretch, scores: Scores) -> None:
        layout = self._observer.layout
        rows = {names.TRACE: trace_rows(layout, stretch, scores)}
        if self._keeps_messages:
            rows[names.MESSAGES] = message_rows(layout, stretch)
        for name, batch in rows.items():
            self._rows.setdefault(name, []).append(batch)
        self._waiting += max(batch.num_rows for batch in rows.values())
        if self._writer is not None:
            if self._live:
                self._writer.write_rows(self._take_rows())
            # Groups start small and double, so that even a run that fails early keeps a good part.
            elif (
                self._waiting >= min(self._written, ROWS_PER_GROUP)
                or len(self._rows[names.TRACE]) >= BATCHES_PER_GROUP
            ):
                self._write_group(self._writer)
        self._recorded = stretch.stop

    def write_scenario(self, scenario: Scenario) -> None:
        if self._writer is not None:
            stated = scenario.as_run(self._ticks or 0)
            if self._ticks is None:
                stated = stated.model_copy(update={"duration_s": None})
            if (
                self._stated is None
                or self._stated[0] is not scenario
                or self._stated[1] != stated.duration_s
            ):
                self._writer.write_scenario(stated.to_toml())
                self._stated = scenario, stated.duration_s

    def write_summary(self, finished: bool) -> None:
        """A live run calls this now and then, so that even a killed one has a summary."""
        if self._writer is not None:
            self._writer.write_summary(self._summary(finished), self._observer.ticks)

    def close(self, finished: bool) -> Result | None:
        """Complete the record. A run that never got to its first tick leaves nothing behind.

        One that broke off within a stretch stays as of its last summary, as if it had been killed.
        """
        ticks = self._observer.ticks
        try:
            if ticks == 0 or ticks != self._recorded:
                return None
            self._ticks = ticks
            summary = (
                self._summary(finished) if self._writer is None else self._complete(self._writer, finished)
            )
        finally:
            self._release()
        result = Result(self.scenario.as_run(ticks), from_json(summary), self._folder, self._rows)
        if self._folder is not None:
            try:
                result.write_report()
            except OSError as error:
                raise RunError(
                    f"{names.cannot_write(self._folder / names.REPORT, error)}. All {ticks:,} ticks are "
                    "kept, and `boltzgrid report` writes the report from them"
                ) from None
        return result

    def _complete(self, writer: Writer, finished: bool) -> bytes:
        if self._live:
            # Converting the journals takes time and room, either of which may run out.
            self.write_summary(finished=False)
        else:
            self._hand_over(writer, None)
        summary = self._summary(finished)
        self._wait()
        self.write_scenario(self.scenario)
        writer.complete(summary, self._observer.ticks)
        return summary

    def _write_group(self, writer: Writer) -> None:
        summary = None
        if (began := time.monotonic()) >= self._summary_due:
            summary = self._summary(finished=False)
            self._summary_due = began + (time.monotonic() - began) / _SUMMARY_SHARE
        self._hand_over(writer, summary)

    def _hand_over(self, writer: Writer, summary: bytes | None) -> None:
        rows, ticks = self._take_rows(), self._observer.ticks

        def write() -> None:
            writer.write_rows(rows)
            if summary is not None:
                writer.write_summary(summary, ticks)

        self._wait()
        self._writing = self._thread.submit(write)

    def _take_rows(self) -> Rows:
        rows, self._rows = self._rows, {}
        self._written, self._waiting = self._written + self._waiting, 0
        return rows

    def _summary(self, finished: bool) -> bytes:
        return to_json(self._observer.summary(0, finished=finished), indent=2, inf_nan_mode="null")

    def _wait(self) -> None:
        if self._writing is not None:
            self._writing.result()

    def _release(self) -> None:
        self._thread.shutdown()
        if self._writer is not None:
            self._writer.release()
