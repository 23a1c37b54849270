"""Works out, ahead of the controllers, which message each end will take in at each tick."""

import numpy as np

from boltzgrid.world.layout import Layout
from boltzgrid.world.links import UNSENT
from boltzgrid.world.stretch import CRASHED, NONE, Stretch, newest_so_far


class Transit:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        #: For the coming ticks, the newest message that arrives at each end.
        self._arriving = np.full((0, len(layout.edges)), NONE)
        self._newest = np.full(len(layout.edges), NONE)
        self.longest_delay = 1

    def route(self, stretch: Stretch) -> None:
        """Fill in `stretch.used`."""
        layout, (rows, ends) = self._layout, stretch.fate.shape
        if stretch.steps is not None:
            stretch.fate[stretch.steps[:, layout.neighbour] <= 0] = UNSENT
        delays = [stretch.fate]
        if stretch.copy_delay is not None:
            delays.append(stretch.copy_delay * (stretch.fate > 0))
        self.longest_delay = max(self.longest_delay, *(int(delay.max(initial=0)) for delay in delays))

        arriving = np.full((rows + self.longest_delay, ends), NONE)
        arriving[: len(self._arriving)] = self._arriving
        for delay in delays:
            sent_at = (delay > 0) * (stretch.ticks[:, None] - NONE) + NONE  # A quicker np.where.
            # Each message has its own delay, but most often they are all the same.
            if np.count_nonzero(delay == self.longest_delay) == np.count_nonzero(delay > 0):
                due = arriving[self.longest_delay :]
                np.maximum(due, sent_at, out=due)
            else:
                cells = np.arange(rows * ends) + np.maximum(delay, 0).ravel() * ends
                np.maximum.at(arriving.reshape(-1), cells, sent_at.ravel())
        now, self._arriving = arriving[:rows], arriving[rows:]

        if stretch.steps is not None:
            now[stretch.steps[:, layout.owner] == CRASHED] = NONE
        newest = newest_so_far(self._newest, now)
        now[(now <= newest[:-1]) & (now != NONE)] = NONE  # Overtaken, or a repeat.
        stretch.used, self._newest = now, newest[-1]
