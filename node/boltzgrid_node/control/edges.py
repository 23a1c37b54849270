"""The only way for an algorithm to move between its DGs and their edge ends."""

import numpy as np

from boltzgrid_node.control.arrays import Flags, Floats, Ints


class Edges:
    """Edge ends, each of which belongs to one of `count` DGs. An edge has an end at both of its DGs."""

    def __init__(self, owner: Ints, count: int) -> None:
        self.owner = owner
        self.count = count
        self._side_by_side = owner

    def __len__(self) -> int:
        return len(self.owner)

    def own(self, per_dg: Floats) -> Floats:
        """Each end's copy of its own DG's value."""
        return per_dg[self.owner] if per_dg.ndim == 1 else per_dg.take(self.owner, axis=-1)

    def sum(self, per_end: Floats | Flags) -> Floats:
        """Each DG's sum over its ends."""
        if per_end.ndim > 1:  # A vector's rows go side by side, as so many grids.
            if len(self._side_by_side) != per_end.size:
                self._side_by_side = (self.owner + self.count * np.arange(len(per_end))[:, None]).ravel()
            side_by_side = Edges(self._side_by_side, self.count * len(per_end))
            return side_by_side.sum(per_end.ravel()).reshape(-1, self.count)
        return np.bincount(self.owner, per_end, self.count).astype(np.float64, copy=False)
