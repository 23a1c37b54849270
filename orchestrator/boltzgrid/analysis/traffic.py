"""Counts what became of the messages on each directed edge, a stretch at a time."""

from typing import Any

import numpy as np

from boltzgrid.scenario.limits import MAX_TABULATED_EDGES
from boltzgrid.world.layout import Layout
from boltzgrid.world.links import DROPPED, UNSENT
from boltzgrid.world.stretch import NONE, Stretch, newest_so_far
from boltzgrid_node.control.arrays import Flags, Floats, Ints

_COUNTS = ("sent", "dropped", "delivered", "late", "duplicated", "used")


class Traffic:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        #: Per end.
        self.counts = {name: np.zeros(len(layout.edges), np.int64) for name in _COUNTS}
        self.summed_delay = np.zeros(len(layout.edges), np.int64)
        self.missed_ticks = 0

    def absorb(self, stretch: Stretch) -> None:
        fate, counts = stretch.fate, self.counts
        delivered = fate > 0
        counts["sent"] += _count(fate != UNSENT)
        counts["dropped"] += _count(fate == DROPPED)
        counts["delivered"] += _count(delivered)
        counts["used"] += _count(stretch.used != NONE)
        if stretch.copy_delay is not None:
            counts["duplicated"] += _count(delivered & (stretch.copy_delay > 0))
        if stretch.late is not None and stretch.missed is not None:
            counts["late"] += _count(stretch.late)
            self.missed_ticks += int(stretch.missed.sum())
        self.summed_delay += (fate if fate.min(initial=0) == 0 else fate * delivered).sum(axis=0)

    def messages(self, grid: int) -> dict[str, int]:
        ends = self._layout.ends_of(grid)
        return {name: int(count[ends].sum()) for name, count in self.counts.items()}

    def mean_delay_ms(self, grid: int) -> float | None:
        ends = self._layout.ends_of(grid)
        delivered = int(self.counts["delivered"][ends].sum())
        summed_ms = 1000 * self._layout.tick_s * int(self.summed_delay[ends].sum())
        return summed_ms / delivered if delivered else None


class EdgeDetails:
    """What only the table of edges needs: bursts, the longest delay, and the age of the data in use."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        ends = len(layout.edges)
        self._bursts, self._longest, self._summed_age, self._informed = np.zeros((4, ends), np.int64)
        self._last_dropped = np.zeros(ends, bool)
        self._newest = np.full(ends, NONE)

    def absorb(self, stretch: Stretch) -> None:
        fate = stretch.fate
        self._longest = np.maximum(self._longest, fate.max(axis=0))

        in_burst, sent = np.vstack([self._last_dropped, fate == DROPPED]), fate != UNSENT
        if not sent.all():
            for row, was_sent in enumerate(sent):
                in_burst[row + 1] = np.where(was_sent, in_burst[row + 1], in_burst[row])
        self._bursts += _count(in_burst[1:] > in_burst[:-1])
        self._last_dropped = in_burst[-1]

        newest = newest_so_far(self._newest, stretch.used)[1:]
        informed = newest != NONE
        self._summed_age += ((stretch.ticks[:, None] - newest) * informed).sum(axis=0)
        self._informed += _count(informed)
        self._newest = newest[-1]

    def rows(self, grid: int, traffic: Traffic) -> list[dict[str, Any]]:
        """A row per direction. What was never observed, such as the delay of a cut edge, is NaN."""
        layout, counts = self._layout, traffic.counts
        if len(layout.scenarios[grid].pairs) > MAX_TABULATED_EDGES:
            return []
        ends, names, first = layout.ends_of(grid), layout.scenarios[grid].names, layout.first_dg[grid]
        tick_ms = 1000 * layout.tick_s

        def ratio(top: Ints, bottom: Ints) -> Floats:
            return np.divide(top[ends], np.where(bottom[ends] > 0, bottom[ends], np.nan))

        columns = {
            "sender": np.array(names, object)[layout.neighbour[ends] - first],
            "receiver": np.array(names, object)[layout.owner[ends] - first],
            "sent": counts["sent"][ends],
            "late": counts["late"][ends],
            "loss": 1 - ratio(counts["delivered"], counts["sent"]),
            "burst": ratio(counts["dropped"], self._bursts),
            "delay_ms": tick_ms * ratio(traffic.summed_delay, counts["delivered"]),
            "max_delay_ms": tick_ms * self._longest[ends],
            "age_ms": tick_ms * ratio(self._summed_age, self._informed),
        }
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]


def _count(flags: Flags) -> Ints:
    """Per column. Adding in the narrowest type that holds the answer is several times faster."""
    counts: Ints = flags.view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(len(flags)))
    return counts
