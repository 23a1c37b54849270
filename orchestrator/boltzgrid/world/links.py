"""The link model: what becomes of each message, as a function of the seed, the edge and the tick."""

from operator import attrgetter

import numpy as np

from boltzgrid.randomness import Bits, bits_pair, uniform, uniform_pair
from boltzgrid.scenario.network import TAIL_CAP, Trace
from boltzgrid.world.layout import Layout
from boltzgrid.world.timeline import Conditions
from boltzgrid_node.control.arrays import Flags, Floats, Ints

#: A message's fate is its delay in ticks, or one of these. Only a real transport can lose one by accident.
DROPPED, UNSENT, LOST = 0, -1, -2
#: The tail is Lomax-distributed with this shape: it has a mean and a variance, but no third moment.
TAIL_SHAPE = 2.5

_NUMBERS = attrgetter(
    "latency_ms", "jitter_ms", "tail_ms", "loss", "burst", "reorder", "reorder_ms", "duplicate", "period_ms"
)


class Links:
    """Results have a row per tick of sending and a column per receiving end. Ask for ticks in order."""

    def __init__(self, layout: Layout) -> None:
        self._keys = layout.end_keys
        self._tick_ms = 1000 * layout.tick_s
        self._in_burst = np.zeros(len(layout.edges), bool)
        self._link: Ints | None = None

    def fates(self, ticks: Ints, now: Conditions) -> tuple[Ints, Ints | None]:
        """Each message's fate, and where any link duplicates, the delay of its copy or 0."""
        if self._link is None or not np.array_equal(now.link, self._link):
            self._configure(now)
        for_loss, for_jitter = bits_pair(self._keys, ticks, 0)
        sent = None if (self._period == 1).all() else ticks[:, None] % self._period == 0
        dropped = self._losses(uniform(for_loss), sent, first=ticks[0] == 0) | now.blocked
        recorded_ms = self._play_traces(ticks, dropped)

        fate = self._delays(ticks, recorded_ms, for_jitter, 1) * ~dropped  # DROPPED is 0.
        if sent is not None:
            fate[~sent] = UNSENT
        if not self._duplicate.any():
            return fate, None
        for_copy, for_jitter = bits_pair(self._keys, ticks, 2)
        copied = (fate > 0) & (uniform(for_copy) < self._duplicate)
        return fate, copied * self._delays(ticks, recorded_ms, for_jitter, 3)

    def _configure(self, now: Conditions) -> None:
        self._link = now.link
        numbers, end_to_number = np.unique(now.link, return_inverse=True)
        links = [now.links[number] for number in numbers]
        table = np.array([_NUMBERS(link) for link in links], float).reshape(-1, 9)[end_to_number].T.copy()
        self._latency, self._jitter, self._tail, self._loss, burst = table[:5]
        self._reorder, self._reorder_ms, self._duplicate, period_ms = table[5:]
        self._period = self._whole_ticks(period_ms)
        # Gilbert and Elliott's chain, with no loss in the good state and only loss in the bad one.
        self._bursty = (burst > 0) & (self._loss > 0) & (self._loss < 1)
        leave = 1 / np.where(self._bursty, burst, 1.0)
        self._stay = np.where(self._bursty, 1 - leave, self._loss)
        self._enter = np.where(
            self._bursty, leave * self._loss / np.maximum(1 - self._loss, 1e-300), self._loss
        )

        traces = {id(link.trace): link.trace for link in links if link.trace is not None}
        played = np.array([id(link.trace) for link in links])[end_to_number]
        self._traces = [(_TraceArrays(trace), np.flatnonzero(played == key)) for key, trace in traces.items()]

    def _losses(self, draws: Floats, sent: Flags | None, first: bool) -> Flags:
        dropped: Flags = draws < self._loss
        if sent is None and not self._bursty.any():
            self._in_burst = dropped[-1]
            return dropped
        for row, draw in enumerate(draws):
            if row > 0 or not first:
                dropped[row] = draw < np.where(self._in_burst, self._stay, self._enter)
            self._in_burst = (
                dropped[row] if sent is None else np.where(sent[row], dropped[row], self._in_burst)
            )
        return dropped

    def _play_traces(self, ticks: Ints, dropped: Flags) -> Floats | float:
        """Add recorded losses to `dropped`, and return the recorded delays."""
        if not self._traces:
            return 0.0
        delay_ms = np.zeros(dropped.shape)
        for trace, ends in self._traces:
            rows = trace.rows(ticks[:, None] // self._period[ends], ticks[:, None] * self._tick_ms / 1000)
            delay_ms[:, ends] = trace.delay_ms[rows]
            dropped[:, ends] |= trace.lost[rows]
        return delay_ms

    def _delays(self, ticks: Ints, recorded_ms: Floats | float, for_jitter: Bits, stream: int) -> Ints:
        """Only one row, if no delay varies."""
        delay_ms = self._latency - self._jitter + recorded_ms
        if self._jitter.any():
            delay_ms = delay_ms + 2 * self._jitter * uniform(for_jitter)
        if self._tail.any() or self._reorder.any():
            for_tail, for_reorder = uniform_pair(self._keys, ticks, stream)
            tail = np.minimum((TAIL_SHAPE - 1) * (for_tail ** (-1 / TAIL_SHAPE) - 1), TAIL_CAP)
            delay_ms = delay_ms + self._tail * tail + self._reorder_ms * (for_reorder < self._reorder)
        return self._whole_ticks(delay_ms)

    def _whole_ticks(self, milliseconds: Floats) -> Ints:
        ticks: Ints = np.maximum(np.ceil(milliseconds / self._tick_ms - 1e-9), 1).astype(np.int64)
        return ticks


class _TraceArrays:
    def __init__(self, trace: Trace) -> None:
        self.delay_ms, self.lost = np.array(trace.delay_ms), np.array(trace.lost)
        self._time_s = None if trace.time_s is None else np.array(trace.time_s) - trace.time_s[0]

    def rows(self, message_numbers: Ints, times_s: Floats) -> Ints:
        """The row for each message. A trace that is shorter than the run starts again."""
        if self._time_s is None or self._time_s[-1] == 0:
            return message_numbers % len(self.lost)
        length_s = self._time_s[-1] * len(self.lost) / (len(self.lost) - 1)
        later: Ints = np.searchsorted(self._time_s, (times_s + 1e-9) % length_s, "right")
        return later - 1
