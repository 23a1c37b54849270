"""How old a neighbour's data typically is, as an edge end can tell with no shared clock."""

import numpy as np

from boltzgrid_node.control.algorithm import Inputs, State
from boltzgrid_node.control.arrays import HALF, ONE, ZERO, Flags, Floats, Ints
from boltzgrid_node.control.message import Field

CLOCK, ECHO = Field("clock", role="counter"), Field("echo", role="counter", nullable=True)
#: A power of two, so that a mask does the work of a remainder.
HISTORY_TICKS = 128
SMOOTHING = np.array(0.05)
#: The weight of the nth sample: a plain mean at first, and then a running one.
_WEIGHTS = np.maximum(1 / np.arange(21).clip(1), SMOOTHING)


class LinkAge(State):
    """Running means, in ticks, of each end's one-way delay and of the wait for a fresh message.

    Each message carries the sender's own tick count (`clock`), and the receiver's count as last heard plus
    the time that has passed since (`echo`). A DG's count minus the echo is a round trip.
    """

    def __init__(self, ends: int) -> None:
        self.delay = np.ones(ends)
        self.wait = np.zeros(ends)
        #: The mean of one over the gap between fresh messages, which a pause between bursts hardly lowers.
        self.rate = np.ones(ends)
        self.samples = np.zeros(ends, np.int64)
        self.gap = np.ones(ends)

    @property
    def in_flight(self) -> Floats:
        """How many messages are typically on their way at once."""
        return ONE + (self.delay - ONE) * self.rate

    def update(self, now: Inputs, clock: Floats, echo: Floats, deaf: Flags | None) -> None:
        """`deaf` is None if no end is."""
        one_way = np.fmax(HALF * (clock - echo), ZERO)
        # An echo of an earlier start of this DG, or none yet, fails this comparison.
        sampled = now.fresh & (one_way >= ONE)
        self.samples += sampled
        weight = sampled * _WEIGHTS.take(self.samples, mode="clip")
        self.delay += weight * (one_way - self.delay)
        self.rate += weight * (ONE / self.gap - self.rate)
        self.gap = now.silence + ONE
        wait = self.wait + SMOOTHING * (now.silence - self.wait)
        self.wait = wait if deaf is None else np.where(deaf, self.wait, wait)

    def lag(self, at_most: Ints) -> Ints:
        """How many ticks ago this end sent a message that is as old as the one that it hears."""
        return np.minimum((self.delay + self.wait - HALF).astype(np.int64), at_most)


class DelayLine:
    """Each end's last `HISTORY_TICKS` values.

    Not a `State`: it is indexed by each DG's own clock, so a tick that the driver undoes is simply
    written again, and nothing so large has to be copied.
    """

    def __init__(self, ends: int) -> None:
        self._values = np.zeros(HISTORY_TICKS * ends)
        self._column = np.arange(ends)
        self._ends: Ints = np.array(ends)
        self._oldest: Ints = np.array(HISTORY_TICKS - 1)

    def push(self, clock: Ints, values: Floats, lag: Ints) -> Floats:
        """Store `values`, and return those of `lag` ticks ago."""
        cells: Ints = (clock & self._oldest) * self._ends + self._column
        self._values[cells] = values
        lag = np.minimum(lag, self._oldest)
        # A negative index counts from the end, which closes the ring.
        return self._values.take(cells - lag * self._ends)
