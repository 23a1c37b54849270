"""The paper's distributed dynamics by plain Euler steps on each DG's own power.

They conserve power only while both ends of an edge use the same pair of values, and know no p_max. They are
here to show that, and to be compared with `bbdrd`.
"""

from collections.abc import Sequence

import numpy as np

from boltzgrid_node.control import terms
from boltzgrid_node.control.algorithm import Algorithm, Inputs
from boltzgrid_node.control.arrays import Floats


class Replicator(Algorithm):
    """Equation 18."""

    name = "replicator"
    fields = ("x", "f")
    checkpointed = ("power", "load", "share", "fitness")

    def start(self, now: Inputs) -> None:
        self.power = self.load = now.load
        self._observe(now)

    def step(self, now: Inputs) -> tuple[Floats, Sequence[Floats]]:
        edges, fleet = self.edges, now.fleet
        known = now.silence < np.inf
        their_share, their_fitness = np.where(known, now.heard, 0.0)
        # The DG's own values are those that it last sent, which is the pair that its neighbours use.
        velocity = terms.exploitation(self.share, self.fitness, their_share, their_fitness, edges)
        if self.explores and now.tau is not None:
            velocity = velocity + self.exploration(their_share) / now.tau
        change = np.where(edges.sum(known) > 0, self._pace(now.tau) * velocity, 0.0)
        self.power = self.power + self.constants.base_power * change + (now.load - self.load)
        self.load = now.load
        self._observe(now)
        setpoint = np.where(fleet.fixed, fleet.p_min, self.power)
        return setpoint, (edges.own(self.share), edges.own(self.fitness))

    def exploration(self, their_share: Floats) -> Floats:
        return terms.conserving_exploration(self.share, their_share, self.edges)

    def _pace(self, tau: Floats | None) -> Floats:
        """ατ·dt. With no α, one that is stable on any graph for a fleet of like DGs."""
        constants = self.constants
        size = constants.fleet_size
        cautious = np.minimum(0.05, 0.5 / size) * size / (constants.stiffness * constants.mean_load)
        given = constants.alpha * constants.tick_s * (1.0 if tau is None else np.where(tau < np.inf, tau, 1))
        return np.where(np.isnan(given), cautious, given)

    def _observe(self, now: Inputs) -> None:
        """The equations say nothing of a DG at or under p_min, which here bids high, or of a tripped one."""
        constants, fleet = self.constants, now.fleet
        share = (self.power - fleet.p_min) / constants.base_power
        spread = constants.fitness_max - constants.fitness_min
        fitness = np.where(fleet.fixed, constants.fitness_min - spread, fleet.fitness(self.power))
        self.share = _finite(np.where(share > 0, share, 0.01 / constants.fleet_size - share))
        self.fitness = _finite(np.where(share > 0, fitness, constants.fitness_max))


class BbdrdEuler(Replicator):
    """The conserving form of equation 20."""

    name = "bbdrd-euler"
    explores = True


class BbdrdPrinted(BbdrdEuler):
    """Equation 20 to the letter."""

    name = "bbdrd-printed"

    def exploration(self, their_share: Floats) -> Floats:
        return terms.printed_exploration(self.share, their_share, self.edges)


def _finite(values: Floats) -> Floats:
    return np.fmax(np.fmin(values, 1e300), -1e300)
