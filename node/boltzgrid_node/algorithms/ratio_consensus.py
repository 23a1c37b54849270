"""Dispatch by ratio consensus with running sums (Hadjicostis, Vaidya and Domínguez-García).

If a DG gives b more power for each unit that the price g falls, the price that clears the market is
Σ(p + b·g − load) / Σb. Ratio consensus finds such a ratio: each DG splits two masses, y and z, evenly among
itself and its neighbours. It sends the running sum of all that it has given away, so that the next message
to arrive makes up for any that were lost. When a DG's term changes, it adds the change to its y.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from boltzgrid_node.algorithms.price_taker import PriceTaker
from boltzgrid_node.control.algorithm import Inputs
from boltzgrid_node.control.arrays import Floats


class RatioConsensus(PriceTaker):
    name = "ratio-consensus"
    fields = ("y_sum", "z_sum")
    parameters: ClassVar[Mapping[str, str]] = {
        **PriceTaker.parameters,
        "step": "how far the price moves to the ratio in a tick; a large one takes the ratio itself",
        "gain": "the weight of a DG's surplus in its term; 1 is exact while no DG is at a limit",
    }
    # Mass that a crash destroyed would shift the price for good.
    checkpointed = ("power", "price", "sensitivity", "term", "y", "z", "y_sum", "z_sum", "y_seen", "z_seen")

    def start(self, now: Inputs) -> None:
        super().start(now)
        self._step = self.constants.parameter("step", 0.3)
        self._gain = self.constants.parameter("gain", 1.0)
        self._portion = 1 / (1 + self.edges.sum(np.ones(len(self.edges))))
        self.z = self.sensitivity = 1 / np.maximum(self.slope(now), self._least_slope)
        self.y = self.term = self._term(now)
        self.y_sum, self.z_sum = np.zeros((2, self.edges.count))
        self.y_seen, self.z_seen = np.zeros((2, len(self.edges)))

    def step(self, now: Inputs) -> tuple[Floats, Sequence[Floats]]:
        edges = self.edges
        y_seen, z_seen = np.where(now.fresh, now.heard, [self.y_seen, self.z_seen])
        y, z = self.y + edges.sum(y_seen - self.y_seen), self.z + edges.sum(z_seen - self.z_seen)
        self.y_seen, self.z_seen = y_seen, z_seen

        # While most of the mass is in transit, y/z overstates whatever the DG has just added.
        self.price = self.price + (y - z * self.price) / np.maximum(z, self.sensitivity / self._step)
        self.respond(now)
        term = self._term(now)
        self.y, self.z, self.term = (y + term - self.term) * self._portion, z * self._portion, term
        self.y_sum, self.z_sum = self.y_sum + self.y, self.z_sum + self.z
        return self.power, (edges.own(self.y_sum), edges.own(self.z_sum))

    def _term(self, now: Inputs) -> Floats:
        return self._gain * (self.power - now.load) + self.sensitivity * self.price
