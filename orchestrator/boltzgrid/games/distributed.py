"""The differential equations in which a strategy is compared with its neighbours alone.

The formulas are the controllers' own, fed with current values in place of delayed ones.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from boltzgrid.games import checks
from boltzgrid.games.checks import Graph
from boltzgrid.games.fields import VectorField
from boltzgrid.games.game import Game, one_population
from boltzgrid_node.control import terms
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.edges import Edges


@dataclass(frozen=True)
class Terms:
    """The parts of BBDRD, each in the shape of the shares. The first three include their gains, α and τ."""

    exploitation: Floats
    """Equation 18."""
    printed_exploration: Floats
    """The second term of equation 20, which is also equation 24."""
    conserving_exploration: Floats
    """α x_i Σ_j x_j ln(x_j/x_i)."""
    entropy: Floats
    """E_i, equation 22."""
    neighbourhood_entropy: Floats
    """E_n, equation 23."""


def distributed_replicator(game: Game, graph: Graph, *, alpha: float = 1, tau: float = 1) -> VectorField:
    """Equation 18, the mean dynamics of `imitation`: dx_i/dt = ατ x_i Σ_j x_j (f_i − f_j)."""
    system = _System(game, graph, alpha, tau)
    return VectorField(system.exploitation, (system.game.actions,))


def bbdrd(game: Game, graph: Graph, *, alpha: float, tau: float) -> VectorField:
    """The conserving form of equation 20: dx_i/dt = α x_i Σ_j x_j [τ (f_i − f_j) − ln(x_i/x_j)]."""
    return _System(game, graph, alpha, tau).field(terms.conserving_exploration, conserving=True)


def bbdrd_printed(game: Game, graph: Graph, *, alpha: float, tau: float) -> VectorField:
    """Equation 20 to the letter. Unless the graph is complete, the shares do not keep their sum."""
    system = _System(game, graph, alpha, tau)
    complete = len(system.edges) == system.game.size * (system.game.size - 1)
    return system.field(terms.printed_exploration, conserving=complete)


def bbdrd_terms(game: Game, graph: Graph, shares: ArrayLike, *, alpha: float, tau: float) -> Terms:
    """The terms at one point, or at each point of a trajectory's `shares`, which may have drifted."""
    system = _System(game, graph, alpha, tau)
    points = np.atleast_1d(checks.finite("shares", shares))

    def at(point: Floats) -> list[Floats]:
        x = checks.shares("shares", point, system.game.size, any_total=True)
        heard = (x, x[system.neighbour], system.edges)
        return [
            system.exploitation(x),
            system.alpha * terms.printed_exploration(*heard),
            system.alpha * terms.conserving_exploration(*heard),
            terms.entropy(x),
            terms.neighbourhood_entropy(*heard),
        ]

    rows = [at(point) for point in points.reshape(-1, points.shape[-1])]
    return Terms(*(np.reshape(term, points.shape) for term in zip(*rows, strict=True)))


class _System:
    def __init__(self, game: Game, graph: Graph, alpha: float, tau: float) -> None:
        self.game = one_population(game)
        self.edges, self.neighbour = checks.edge_ends(graph, self.game.size)
        self.alpha = checks.positive("alpha", alpha)
        self.tau = checks.positive("tau", tau)

    def exploitation(self, x: Floats) -> Floats:
        fitness = self.game.fitness(x)
        term = terms.exploitation(x, fitness, x[self.neighbour], fitness[self.neighbour], self.edges)
        return self.alpha * self.tau * term

    def field(self, exploration: Callable[[Floats, Floats, Edges], Floats], conserving: bool) -> VectorField:
        def velocity(x: Floats) -> Floats:
            return self.exploitation(x) + self.alpha * exploration(x, x[self.neighbour], self.edges)

        return VectorField(velocity, (self.game.actions,), conserving)
