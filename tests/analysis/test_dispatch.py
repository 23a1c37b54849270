"""The central solver, and whole runs, against independent answers."""

from random import Random

import numpy as np
import pytest
from scipy.optimize import linprog

from boltzgrid import Scenario, simulate
from boltzgrid.analysis.solver import dispatch
from known_optima import textbook_cases
from random_grids import random_grid
from support import PAPER_EQUILIBRIUM, PAPER_OPTIMUM, paper, setpoints


def solve(fleet, demand, tau=None):
    size = len(fleet)
    taus = None if tau is None else np.full(size, tau)
    return dispatch(fleet, np.zeros(size, int), np.array([demand]), taus, np.ones(size))[0]


@pytest.mark.parametrize(
    ("demand", "tau", "expected"),
    [
        (9, None, [1.260, 2.040, 2.820, 1.182, 1.065, 0.635, 0]),
        (12, None, PAPER_OPTIMUM),
        (9, 5, [1.213, 1.941, 2.745, 1.146, 1.048, 0.680, 0.226]),
        (12, 5, PAPER_EQUILIBRIUM),
        (12, 0.5, [1.651, 2.014, 2.618, 1.623, 1.585, 1.232, 1.277]),
        (30, 5, [3.6, 3.6, 3.6, 3.6, 3.6, 2, 3.6]),
        (-1, 5, [0] * 7),
    ],
)
def test_the_papers_fleet(demand, tau, expected):
    assert solve(paper().fleet, demand, tau) == pytest.approx(expected, abs=6e-4)


@pytest.mark.parametrize("seed", range(30))
def test_random_fleets_against_a_linear_program(seed):
    """Each convex cost is cut into 400 chords, which a linear program fills in order."""
    tables = random_grid(Random(seed))
    scenario = Scenario(**tables)
    fleet, demand, tau = scenario.fleet, scenario.loads.sum(), tables["controller"].get("tau")
    span = fleet.p_max - fleet.p_min
    grid = fleet.p_min + np.linspace(0, 1, 401)[:, None] * span
    headroom = np.maximum(grid - fleet.p_min, 1e-300)
    objective = fleet.cost(grid) + (0 if tau is None else headroom * (np.log(headroom) - 1) / tau)
    rises = np.diff(objective, axis=0)
    program = linprog(
        rises.ravel() / np.abs(rises).max(),
        A_eq=[np.tile(span, 400) / span.sum()],
        b_eq=[400 * (demand - fleet.p_min.sum()) / span.sum()],
        bounds=(0, 1),
    )
    expected = fleet.p_min + program.x.reshape(400, -1).mean(axis=0) * span
    found = solve(fleet, demand, tau)
    assert found.sum() == pytest.approx(demand, rel=1e-12)
    assert found == pytest.approx(expected, abs=span.max() / 100)


def test_tied_linear_units_share_the_rest():
    units = [
        {"name": n, "p_max": p, "load": 0, "cost": {"c1": c}}
        for n, p, c in [("a", 4, 1), ("b", 2, 3), ("c", 6, 3)]
    ]
    assert solve(Scenario(generators=units).fleet, 8) == pytest.approx([4, 1, 3])


@pytest.mark.parametrize("network", [{}, {"latency_ms": 40, "loss": 0.2}])
def test_textbook_fleets_reach_their_known_dispatch(network, tmp_path):
    for case in textbook_cases(tmp_path):
        result = simulate(Scenario.load(case.path, {"demand": case.demand, "network": network}))
        assert result.converged
        assert setpoints(result) == pytest.approx(case.dispatch, abs=0.1)
        assert result.optimal_cost == pytest.approx(case.cost, abs=1e-3)
