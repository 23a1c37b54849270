"""Each edge end's impedance ρ, which tunes itself.

A high ρ lets the price travel fast across units that sit at a limit; a low one lets power move fast among
units of nearly equal cost. No single value suits both, so each end balances the two motions that it sees.
"""

import numpy as np

from boltzgrid_node.control.algorithm import State
from boltzgrid_node.control.arrays import Flags, Floats

#: ρ is its nominal value times e to an exponent, which stays within these bounds and slowly returns to 0.
_LOWEST, _HIGHEST, _RETURN = map(np.array, (-5.0, 5.0, 0.1))


class Impedance(State):
    def __init__(self, nominal: Floats, quiet: Floats, adapts: Flags) -> None:
        """Per end: the first ρ, a change of fitness too small to learn from, and whether to learn."""
        self.nominal, self._quiet = nominal, quiet
        self._adapts = None if adapts.all() else adapts
        self.rho = nominal
        #: Running means of the neighbour's fitness and flow.
        self.fitness, self.flow = np.zeros((2, len(nominal)))

    def set_exponent(self, exponent: Floats) -> None:
        self.rho = self.nominal * np.exp(exponent)

    def forget(self, ends: Flags, their_fitness: Floats, their_flow: Floats) -> None:
        """Start afresh on these ends: what the neighbour did while the edge was held says nothing of ρ."""
        self.fitness = np.where(ends, their_fitness, self.fitness)
        self.flow = np.where(ends, their_flow, self.flow)

    def adapt(self, exponent: Floats, weight: Floats, their_fitness: Floats, their_flow: Floats) -> Floats:
        """Set and return the next exponent. `weight` is the newest message's in the running means, or 0."""
        if self._adapts is not None:
            weight = weight * self._adapts
        fitness_change, flow_change = their_fitness - self.fitness, their_flow - self.flow
        self.fitness += weight * fitness_change
        self.flow += weight * flow_change
        of_price, of_power = np.abs(fitness_change), self.rho * np.abs(flow_change)
        lean = (of_price - of_power) / (of_price + of_power + self._quiet)
        moved: Floats = np.minimum(
            np.maximum(exponent + weight * (lean - _RETURN * exponent), _LOWEST), _HIGHEST
        )
        self.set_exponent(moved)
        return moved
