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
        self.nominal, self.quiet = nominal, quiet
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
        moved, _ = adapted(
            exponent, weight, self.rho, (self.fitness, self.flow), (their_fitness, their_flow), self.quiet
        )
        self.set_exponent(moved)
        return moved


def adapted(
    exponent: Floats,
    weight: Floats,
    rho: Floats,
    means: tuple[Floats, Floats],
    theirs: tuple[Floats, Floats],
    quiet: Floats,
) -> tuple[Floats, Floats]:
    """The next exponent, and how much the neighbour moved. It updates the `means` of its fitness and flow."""
    (fitness, flow), (their_fitness, their_flow) = means, theirs
    fitness_change, flow_change = their_fitness - fitness, their_flow - flow
    fitness += weight * fitness_change
    flow += weight * flow_change
    of_price, of_power = np.abs(fitness_change), rho * np.abs(flow_change)
    motion = of_price + of_power
    lean = (of_price - of_power) / (motion + quiet)
    return np.minimum(np.maximum(exponent + weight * (lean - _RETURN * exponent), _LOWEST), _HIGHEST), motion


def wave_of(own: tuple[Floats, Floats], theirs: tuple[Floats, Floats], rho: Floats, share: Floats) -> Floats:
    """The wave variable w from an end's fitness and flow, with a `share` of the neighbour's taken in."""
    wave = own[0] - rho * own[1]
    wave += share * (theirs[0] + rho * theirs[1] - wave)
    return wave
