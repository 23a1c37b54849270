"""Since when each grid has been settled, as near as it can get, or still."""

import numpy as np

from boltzgrid.world.stretch import Stretch
from boltzgrid_node.control.arrays import Flags, Floats

#: A grid that only passes through its target stays there for fewer ticks than this.
PROOF_TICKS = 10


class Settling:
    """Per grid, in ticks. A state that does not hold at the end holds "from" the next tick."""

    def __init__(self, grids: int) -> None:
        self._since = np.zeros((4, grids), np.int64)
        #: Arrived is as near to the targets as can be, also in an overload or a partition.
        self.settled_from, self.settled_in_groups_from, self.arrived_from, self.still_from = self._since
        #: `nearest_at` is when it was nearest to its targets since the last change.
        self.last_change, self.nearest_at, self.settled_ticks = np.zeros((3, grids), np.int64)
        self._least_error = np.full(grids, np.inf)

    def absorb(
        self, stretch: Stretch, error: Floats, settled: Flags, in_groups: Flags, arrived: Flags, still: Flags
    ) -> None:
        """The arrays have a row per tick and a column per grid."""
        changed = list(stretch.changes)
        self.last_change[changed] = self.still_from[changed] = self.nearest_at[changed] = stretch.start
        self._least_error[changed] = np.inf
        broken = ~np.array([settled, in_groups, arrived, still])
        np.maximum(self._since, (broken * (stretch.ticks[:, None] + 1)).max(axis=1), out=self._since)
        self.settled_ticks += settled.sum(axis=0)
        least = error.min(axis=0)
        nearer = least < self._least_error
        self.nearest_at = np.where(nearer, stretch.ticks[error.argmin(axis=0)], self.nearest_at)
        self._least_error = np.where(nearer, least, self._least_error)


def has_lasted(since: int, last_change: int, stop: int) -> bool:
    """Whether a state that began at the tick `since` has lasted long enough to count at the tick `stop`."""
    return bool(10 * (stop - since) >= min(max(stop - last_change, 10 * PROOF_TICKS), stop))
