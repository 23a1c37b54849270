"""Records one run as it goes, into a folder or into memory.

Theory of operation. Whenever the run ends, even by SIGKILL, its folder must be a true record of its first
ticks. The summary says how many those are, and four rules keep it true:

1. Rows come first. Tables only grow, and a summary is written after all the rows that it speaks of. Readers
   ignore later rows, so a torn end does no harm. Only the last summary, which follows the completed Parquet
   files, can say that the run finished.
2. The summary and the scenario are replaced whole, by renaming. Just before, the checksums get both the
   present state of the folder and the next, so one of them fits wherever a kill falls.
3. A summary is made only between stretches, when the observer's figures belong to one tick. The caller holds
   signals back for that (interrupts.py). If an error does break a stretch off, the last summary stands.
4. After one write has failed, nothing more is written.

`Recorder` decides when to write, `Writer` keeps the order, and storage.py has the tables' files. A live run
appends each stretch at once. A virtual run gathers groups of rows, which a thread writes while it goes on.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from pydantic_core import from_json, to_json

from boltzgrid.analysis.metrics import Scores
from boltzgrid.analysis.observer import Observer
from boltzgrid.errors import InputError
from boltzgrid.record.folder import MESSAGES, TRACE
from boltzgrid.record.record import Record
from boltzgrid.record.storage import BATCHES_PER_GROUP, ROWS_PER_GROUP, stored_tables
from boltzgrid.record.tables import message_rows, trace_rows
from boltzgrid.record.writer import Rows, Writer
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.stretch import Stretch

#: Called now and then with the run so far, and its length in ticks if that is known.
Progress = Callable[[Observer, int | None], None]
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
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        ends = len(observer.layout.edges)
        first_wait_s = ends * _SUMMARY_S_PER_END / _SUMMARY_SHARE if ends > _MANY_ENDS else 0
        self._summary_due = time.monotonic() + first_wait_s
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
        rows = {TRACE: trace_rows(layout, stretch, scores)}
        if self._keeps_messages:
            rows[MESSAGES] = message_rows(layout, stretch)
        for name, batch in rows.items():
            self._rows.setdefault(name, []).append(batch)
        self._waiting += max(batch.num_rows for batch in rows.values())
        if self._writer is not None and self._live:
            self._writer.write(self._take_rows(), None, stretch.stop)
        # Groups start small and double, so that even a run that fails early keeps a good part.
        elif self._writer is not None and (
            self._waiting >= min(self._written, ROWS_PER_GROUP) or len(self._rows[TRACE]) >= BATCHES_PER_GROUP
        ):
            self._write_group(self._writer, self._summary_if_due())
        self._recorded = stretch.stop

    def write_scenario(self, scenario: Scenario) -> None:
        if self._writer is not None:
            stated = scenario.as_run(self._ticks or 0)
            if self._ticks is None:
                stated = stated.model_copy(update={"duration_s": None})
            self._writer.write_scenario(stated.to_toml())
        self._stated = scenario

    def write_summary(self, finished: bool) -> None:
        """A live run calls this now and then, so that even a killed one has a summary."""
        if self._writer is not None:
            self._writer.write({}, self._summary(finished), self._observer.ticks)

    def close(self, finished: bool) -> Record | None:
        """Complete the record. None if the run never got to its first tick, or broke off within a stretch."""
        ticks = self._observer.ticks
        try:
            if ticks == 0 or ticks != self._recorded:
                return None
            if self._live:
                # Converting the streams takes time and room, either of which may run out.
                self.write_summary(finished=False)
            elif self._writer is not None:
                self._write_group(self._writer, None)
            summary = self._summary(finished)
            self._wait()
            if ticks != self._ticks or self._stated is not self.scenario:
                self._ticks = ticks
                self.write_scenario(self.scenario)
            if self._writer is not None:
                self._writer.write({}, summary, ticks, last=True)
        finally:
            self._release()
        source = self._rows if self._folder is None else stored_tables(self._folder)
        return Record(self.scenario.as_run(ticks), from_json(summary), self._folder, source)

    def _summary_if_due(self) -> bytes | None:
        if (began := time.monotonic()) < self._summary_due:
            return None
        summary = self._summary(finished=False)
        self._summary_due = began + (time.monotonic() - began) / _SUMMARY_SHARE
        return summary

    def _write_group(self, writer: Writer, summary: bytes | None) -> None:
        self._wait()
        self._writing = self._thread.submit(writer.write, self._take_rows(), summary, self._observer.ticks)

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
