"""Pairwise proportional imitation in a finite population, simulated exactly, one switch at a time."""

import numpy as np
from numpy.typing import ArrayLike

from boltzgrid.errors import InputError
from boltzgrid.games import checks
from boltzgrid.games.checks import Graph
from boltzgrid.games.fields import Trajectory
from boltzgrid.games.game import Game, one_population
from boltzgrid_node.control.arrays import Floats, Ints

MOST_AGENTS = 1_000_000


def imitation(
    game: Game,
    graph: Graph,
    start: ArrayLike,
    times: ArrayLike,
    *,
    agents: int,
    alpha: float = 1,
    tau: float = 1,
    runs: int = 1,
    seed: int = 0,
) -> Trajectory:
    """Equation 17: an agent on i moves to a neighbouring j at the rate ατ x_j max(f_j − f_i, 0).

    Gives `shares[time, run, strategy]`. As `agents` grows, a run tends to `distributed_replicator`.
    """
    population = one_population(game)
    edges, target = checks.edge_ends(graph, population.size)
    source = edges.owner
    agents = checks.whole("agents", agents, most=MOST_AGENTS)
    initial = _seat(checks.shares("start", start, population.size), agents)
    times = checks.times(times)
    pace = agents * checks.positive("alpha", alpha) * checks.positive("tau", tau)
    shares = checks.empty_record(len(times), checks.whole("runs", runs), population.size)
    streams = np.random.default_rng(checks.whole("seed", seed, least=0)).spawn(runs)

    for run, random in enumerate(streams):
        counts, now, recorded = initial.copy(), 0.0, 0
        while recorded < len(times):
            x = counts / agents
            fitness = population.fitness(x)
            rates = np.cumsum(x[source] * x[target] * np.maximum(fitness[target] - fitness[source], 0))
            now += random.exponential() / (pace * rates[-1]) if rates[-1] > 0 else np.inf
            due = int(times.searchsorted(now))
            shares[recorded:due, run], recorded = x, due
            if recorded < len(times):
                switch = rates.searchsorted(random.random() * rates[-1], side="right")
                counts[source[switch]] -= 1
                counts[target[switch]] += 1
    return Trajectory(times, shares, (population.size,))


def _seat(start: Floats, agents: int) -> Ints:
    """The whole numbers of agents nearest to `start`, by largest remainder."""
    exact = agents * start / start.sum()
    counts: Ints = exact.astype(np.int64)
    counts[np.argsort(counts - exact, kind="stable")[: agents - counts.sum()]] += 1
    if (lost := np.flatnonzero((counts == 0) & (start > 0))).size:
        raise InputError(
            f"start[{lost[0]}] is less than one of {agents} agents, and nobody can imitate a strategy that "
            "nobody plays: use more agents, or make that share 0"
        )
    return counts
