"""Collects the nodes' reports into stretches, and accounts for messages that never arrived.

A message's fate starts as what its link decided, and its receiver's report gives the delay that it really
had. So a stretch stays open after its last tick, until each of its messages has been seen or given up.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from boltzgrid.scenario.base import whole_ticks
from boltzgrid.world.layout import Layout
from boltzgrid.world.links import DROPPED, LOST, UNSENT
from boltzgrid.world.stretch import CRASHED, Stretch
from boltzgrid_node.testbed.external import Answer
from boltzgrid_node.testbed.protocol import Report

#: After a crash or an outage, lost messages are put down to that fault for this long, and not to the machine.
RECOVERY_S = 1.0
#: A message that has not come this long after it was due is lost.
PATIENCE_S = 1.0


class OpenStretch:
    """A stretch while its reports come in."""

    def __init__(self, stretch: Stretch) -> None:
        self.stretch = stretch
        #: As they really were: a restarted process misses ticks that the scenario does not.
        self.steps = np.ones(stretch.setpoint.shape, np.int64) if stretch.steps is None else stretch.steps
        self.commanded = np.zeros(stretch.setpoint.shape)
        self.seen = np.zeros(stretch.fate.shape, bool)
        self.late = stretch.late = np.zeros(stretch.fate.shape, bool)
        self.missed = stretch.missed = np.zeros(stretch.setpoint.shape, bool)
        self.answers: list[tuple[int, Answer]] = []
        stretch.steps, stretch.used = self.steps, stretch.used.copy()


class Reports:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._first_end: list[int] = layout.first_end.tolist()
        self._entries: deque[OpenStretch] = deque()
        #: For each tick that is not yet on record: its stretch, and its row in that.
        self.rows: dict[int, tuple[OpenStretch, int]] = {}
        #: For each tick, the DGs that have a reading and have not yet reported.
        self.awaited: dict[int, set[int]] = {}
        self._excused_until = np.full(len(layout.edges), -1)

    def open(self, stretch: Stretch) -> None:
        self._entries.append(entry := OpenStretch(stretch))
        self.rows.update((tick, (entry, row)) for row, tick in enumerate(stretch.ticks.tolist()))

    def excuse(self, tick: int) -> None:
        """Note the edges that a dead process or a stopped broker touches in this tick."""
        (entry, row), layout = self.rows[tick], self._layout
        dead = (entry.steps[row] == CRASHED) | entry.stretch.conditions.broker_down[0]
        if dead.any():
            touched = dead[layout.owner] | dead[layout.neighbour]
            self._excused_until[touched] = tick + whole_ticks(RECOVERY_S, layout.tick_s)

    def enter(self, dg: int, report: Report) -> bool:
        """Returns whether the report completes its tick."""
        (entry, row), first_end = self.rows[report.tick], self._first_end[dg]
        entry.commanded[row, dg], entry.missed[row, dg] = report.setpoint, report.missed
        if report.price is not None and entry.stretch.price is not None:
            entry.stretch.price[row, dg] = report.price
        for edge in report.withheld:
            entry.stretch.fate[row, self._layout.opposite[first_end + edge]] = UNSENT
        for edge, sent in report.used:
            entry.stretch.used[row, first_end + edge] = sent
        for edge, sent, delay, late in report.delivered:
            if sent in self.rows:
                then, cell = self.rows[sent][0], (self.rows[sent][1], first_end + edge)
                then.stretch.fate[cell], then.seen[cell], then.late[cell] = delay, True, late
        self.awaited[report.tick].discard(dg)
        return not self.awaited[report.tick]

    def enter_answer(self, dg: int, answer: Answer) -> None:
        """An external DG that gave no set-point has not stepped, and what it did not send is not lost."""
        entry, row = self.rows[answer.tick]
        entry.answers.append((dg, answer))
        entry.steps[row, dg] = answer.lag is not None
        for edge in answer.unsent:
            entry.stretch.fate[row, self._layout.opposite[self._first_end[dg] + edge]] = UNSENT

    def close(self, ticks_done: int, *, run_over: bool = False) -> Iterator[OpenStretch]:
        """The stretches that are complete, in order."""
        patience = whole_ticks(PATIENCE_S, self._layout.tick_s)
        while self._entries and (stretch := self._entries[0].stretch).stop <= ticks_done:
            entry, fate, sent_at = self._entries[0], stretch.fate, stretch.ticks[:, None]
            fate[entry.steps[:, self._layout.neighbour] <= 0] = UNSENT
            unseen = (fate > 0) & ~entry.seen
            due = sent_at + fate
            if not run_over and (unseen & (due + patience > ticks_done)).any():
                return
            # What is still in flight when the run ends counts as its link decided.
            unseen &= due < ticks_done
            excused = sent_at <= self._excused_until
            fate[unseen] = np.where(excused, DROPPED, LOST)[unseen]
            entry.late |= unseen & ~excused
            for tick in stretch.ticks.tolist():
                del self.rows[tick], self.awaited[tick]
            yield self._entries.popleft()
