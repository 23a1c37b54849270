"""How each grid's tie has kept to its limits. No set-point shows that, since it takes up what is left."""

from typing import Any

import numpy as np

from boltzgrid.world.layout import Layout
from boltzgrid.world.stretch import Stretch
from boltzgrid_node.control.arrays import Floats


class TieLimits:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._ties = np.flatnonzero(layout.ties)
        #: Per tie: its latest power and excess over a limit, the largest excess, and the ticks with any.
        self._power, self._excess, self._peak, self._ticks = np.zeros((4, len(self._ties)))

    def absorb(self, stretch: Stretch, tolerance: Floats) -> None:
        ties, fleet = self._ties, stretch.conditions.fleet
        power = stretch.power[:, ties]
        excess = np.maximum(np.maximum(power - fleet.p_max[ties], fleet.p_min[ties] - power), 0.0)
        self._power, self._excess = power[-1], excess[-1]
        self._peak = np.maximum(self._peak, excess.max(axis=0))
        self._ticks += (excess > tolerance[self._layout.grid[ties]]).sum(axis=0)

    def summary(self, grid: int) -> dict[str, Any] | None:
        layout, scenario = self._layout, self._layout.scenarios[grid]
        if scenario.tie is None:
            return None
        number = np.searchsorted(self._ties, layout.first_dg[grid])
        return {
            "name": scenario.names[scenario.tie],
            "power": self._power[number].item(),
            "excess": self._excess[number].item(),
            "peak_excess": self._peak[number].item(),
            "excess_s": round(self._ticks[number].item() * layout.tick_s, 9),
        }
