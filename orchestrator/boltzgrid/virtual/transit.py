"""Works out which message each end takes in at each tick: the newest that is due, unless overtaken."""

import numpy as np

from boltzgrid.world.layout import Layout
from boltzgrid.world.links import UNSENT
from boltzgrid.world.stretch import CRASHED, NONE, Stretch, newest_so_far


class Transit:
    """`open` a stretch, then `post` and `collect` its rows. A message takes at least a tick to arrive."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        #: From the open stretch's first tick on, the newest message that arrives at each end.
        self._arriving, self._rows = np.full((0, len(layout.edges)), NONE), 0
        self._newest = np.full(len(layout.edges), NONE)
        self.longest_delay = 1

    def open(self, stretch: Stretch) -> None:
        if stretch.steps is not None:
            stretch.fate[stretch.steps[:, self._layout.neighbour] <= 0] = UNSENT
        delays = (delay for delay in (stretch.fate, stretch.copy_delay) if delay is not None)
        self.longest_delay = max(self.longest_delay, *(int(delay.max(initial=0)) for delay in delays))
        under_way, (self._rows, ends) = self._arriving[self._rows :], stretch.fate.shape
        self._arriving = np.full((self._rows + self.longest_delay, ends), NONE)
        self._arriving[: len(under_way)] = under_way
        stretch.used = self._arriving[: self._rows]

    def post(self, stretch: Stretch, rows: slice) -> None:
        """Put the messages of these rows on their way."""
        fate, later = stretch.fate[rows], self._arriving[rows.start :]
        for delay in [fate] if stretch.copy_delay is None else [fate, stretch.copy_delay[rows] * (fate > 0)]:
            sent_at = (delay > 0) * (stretch.ticks[rows, None] - NONE) + NONE  # A quicker np.where.
            # Each message has its own delay, but most often they are all the same.
            if np.count_nonzero(delay == self.longest_delay) == np.count_nonzero(delay > 0):
                due = later[self.longest_delay :][: len(fate)]
                np.maximum(due, sent_at, out=due)
            else:
                cells = np.arange(fate.size) + np.maximum(delay, 0).ravel() * fate.shape[1]
                np.maximum.at(later.reshape(-1), cells, sent_at.ravel())

    def collect(self, stretch: Stretch, rows: slice) -> None:
        """Settle these rows of `stretch.used`, once all earlier ones are posted."""
        used = stretch.used[rows]
        if stretch.steps is not None:
            used[stretch.steps[rows, self._layout.owner] == CRASHED] = NONE
        newest = newest_so_far(self._newest, used)
        used[(used <= newest[:-1]) & (used != NONE)] = NONE  # Overtaken, or a repeat.
        self._newest = newest[-1]
