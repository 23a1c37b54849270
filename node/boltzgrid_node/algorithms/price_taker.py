"""What the methods that agree on a price and then respond to it have in common."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from boltzgrid_node.control.algorithm import Algorithm, Inputs
from boltzgrid_node.control.arrays import Floats


class PriceTaker(Algorithm):
    """The published methods need strictly convex costs: a linear one jumps from limit to limit at one price.

    So a DG whose fitness falls more slowly than `least_slope` is also drawn to its last power, by the
    difference. That moves no rest point, and leaves every other DG's response as published.
    """

    parameters: ClassVar[Mapping[str, str]] = {
        "least_slope": "flatter costs are damped up to this fall of fitness per unit of power"
    }

    def start(self, now: Inputs) -> None:
        self._least_slope = self.constants.parameter("least_slope", 0.5 * self.constants.stiffness)
        self.power = now.fleet.clip(now.load)
        #: In units of fitness: minus the marginal cost.
        self.price = self.constants.usual(now.fleet.fitness(self.power))

    def slope(self, now: Inputs) -> Floats:
        """The fall of fitness per unit of power, measured where a piecewise cost is unlikely to kink."""
        fleet, nudge = now.fleet, 1e-4 * self.constants.mean_load
        inside = fleet.p_min + 0.381966 * (fleet.p_max - fleet.p_min)
        return (fleet.fitness(inside) - fleet.fitness(inside + nudge)) / nudge

    def respond(self, now: Inputs) -> None:
        damping = np.maximum(self._least_slope - self.slope(now), 1e-9 * self._least_slope)
        pull = damping * self.power - self.price
        self.power = now.fleet.respond(pull, damping, None, self.constants.base_power)
