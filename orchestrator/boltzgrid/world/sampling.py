"""Meters that refresh, and inverters that take a command, only now and then."""

import numpy as np

from boltzgrid.randomness import uniform_pair
from boltzgrid.world.layout import Layout
from boltzgrid_node.control.arrays import Floats


class SampleAndHold:
    """Each DG's takes a new value once in a period, which is a key of [plant], and at a moment of its own."""

    def __init__(self, layout: Layout, key: str, stream: int) -> None:
        ticks = np.ceil(layout.plant_setting(key) / 1000 / layout.tick_s - 1e-9)
        self._period = np.fmax(ticks, 1).astype(np.int64)[layout.grid]
        self._is_slow = self._period.max() > 1
        self._clock = (self._period * uniform_pair(layout.dg_keys, np.array([0]), stream)[0][0]).astype(int)
        self._held: Floats | None = None

    def __call__(self, values: Floats) -> Floats:
        """Call it once a tick."""
        if not self._is_slow:
            return values
        self._clock += 1
        self._held = np.where(
            self._clock % self._period, values if self._held is None else self._held, values
        )
        return self._held
