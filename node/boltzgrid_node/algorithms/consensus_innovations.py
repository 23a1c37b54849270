"""Consensus + innovations (Hug, Kar and Wu): a price follows its neighbours' and the DG's own surplus.

The prices agree only as the innovation step dies away, after which nothing would follow a change of load. So
a DG whose problem changes begins a new dispatch, and its neighbours pass on when that was.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from boltzgrid_node.algorithms.price_taker import PriceTaker
from boltzgrid_node.control.algorithm import Inputs
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.message import Field

#: A change of this share of the mean load begins a new dispatch.
RESTART_SHARE = 0.05


class ConsensusInnovations(PriceTaker):
    name = "consensus-innovations"
    fields = ("price", *(Field(name, role="counter") for name in ("degree", "clock", "began")))
    parameters: ClassVar[Mapping[str, str]] = {
        **PriceTaker.parameters,
        "consensus": "the consensus step, as a multiple of an edge's Metropolis weight",
        "innovation": "the first innovation step, in fitness per unit of power",
        "horizon": "after k ticks that step is divided by (1 + k/horizon)^decay",
        "decay": "see horizon; exact convergence needs at most 1",
    }
    checkpointed = ("power", "price", "clock", "began")

    def start(self, now: Inputs) -> None:
        super().start(now)
        constants, edges = self.constants, self.edges
        self._consensus = constants.parameter("consensus", 1.0)
        self._innovation = constants.parameter("innovation", 0.2 * constants.stiffness)
        self._horizon = constants.parameter("horizon", 10.0)
        self._decay = constants.parameter("decay", 1.0)
        self._degree = edges.own(edges.sum(np.ones(len(edges))))
        self.clock, self.began = np.zeros((2, edges.count))
        self.problem = self._problem(now)

    def step(self, now: Inputs) -> tuple[Floats, Sequence[Floats]]:
        edges = self.edges
        their_price, their_degree, their_clock, they_began = now.heard
        # Unequal steps would weigh the surpluses unequally, so a DG that fell behind catches up.
        self.clock = self._latest(self.clock, their_clock) + 1
        problem = self._problem(now)
        changed = np.abs(problem - self.problem).max(axis=0) > RESTART_SHARE * self.constants.mean_load
        self.problem = np.where(changed, problem, self.problem)
        self.began = np.where(changed, self.clock, self._latest(self.began, they_began))

        pull = (their_price - edges.own(self.price)) / (1 + np.maximum(self._degree, their_degree))
        agreement = self._consensus * edges.sum(np.where(now.silence < np.inf, pull, 0.0))
        innovation = self._innovation / (1 + (self.clock - self.began) / self._horizon) ** self._decay
        self.price = self.price + agreement + innovation * (self.power - now.load)
        self.respond(now)
        price, clock, began = map(edges.own, (self.price, self.clock, self.began))
        return self.power, (price, self._degree, clock, began)

    def _problem(self, now: Inputs) -> Floats:
        """The DG's load, limits and cost, each in units of power."""
        limits = np.array([now.fleet.p_min, now.fleet.p_max])
        return np.vstack([now.load, limits, now.fleet.fitness(limits) / self.constants.stiffness])

    def _latest(self, own: Floats, theirs: Floats) -> Floats:
        latest = own.copy()
        np.maximum.at(latest, self.edges.owner, np.fmax(theirs, 0.0))
        return latest
