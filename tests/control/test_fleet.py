from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import wrightomega

from boltzgrid_node.control.costs import Cost
from boltzgrid_node.control.fleet import Fleet
from boltzgrid_node.control.wright_omega import wright_omega

POINTS = [(2.0, 10.0), (4.0, 12.0), (7.0, 21.0), (9.0, 41.0)]
#: Each model beside its cost, written out independently.
MODELS = [
    (Cost(c2=0.3, c1=2, c0=5), lambda p: 0.3 * p * p + 2 * p + 5),
    (Cost(c1=-1), lambda p: -p),
    (Cost(factor=0.4), lambda p: -(2 * p - p * p / 9) / 0.4),
    (Cost(points=POINTS), lambda p: np.interp(p, *zip(*POINTS, strict=True))),
]
FLEET = Fleet.of([2] * 4, [9] * 4, [cost.pieces(9) for cost, _ in MODELS])


@pytest.mark.parametrize("power", [2.5, 4.5, 8.9])
def test_cost_and_fitness_follow_each_model(power):
    assert FLEET.cost(np.full(4, power)) == pytest.approx([cost(power) for _, cost in MODELS])
    slopes = [(cost(power + 1e-6) - cost(power - 1e-6)) / 2e-6 for _, cost in MODELS]
    assert -FLEET.fitness(np.full(4, power)) == pytest.approx(slopes, rel=1e-6)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.floats(-30, 30), st.floats(0.01, 10), st.sampled_from([np.inf, 0.2, 5, 1000]))
def test_the_best_response_minimises_its_objective(pull, weight, tau):
    found = FLEET.respond(np.full(4, pull), np.full(4, weight), np.full(4, tau), np.full(4, 3.0))
    for power, (_, cost) in zip(found, MODELS, strict=True):

        def objective(p, cost=cost):
            entropy = (p - 2) * (np.log((p - 2) / 3) - 1) / tau
            return cost(p) + entropy + weight * p * p / 2 - pull * p

        best = minimize_scalar(objective, bounds=(2, 9), method="bounded", options={"xatol": 1e-10})
        assert power == pytest.approx(best.x, abs=1e-4)


def test_narrower_limits_cut_a_piecewise_cost():
    fleet = FLEET.take(np.array([3, 3])).with_limits(np.array([5.0, 0.0]), np.array([6.0, 0.0]))
    assert fleet.supply(np.array([-100.0, -100.0]), None, np.ones(2)).tolist() == [6, 0]
    assert fleet.supply(np.array([0.0, 0.0]), None, np.ones(2)).tolist() == [5, 0]


@pytest.mark.filterwarnings("error")
def test_wrights_omega_is_scipys_over_the_whole_range():
    wide = np.geomspace(1e-300, 1e300, 20_000)
    x = np.concatenate([wide, -wide, np.linspace(-750, 50, 400_001), np.linspace(-3, 3, 100_001)])
    expected = wrightomega(x)
    # From -50 up, scipy loses the rounding of x + ω, which is up to 32 ulps.
    allowed = 8 + np.where((x > -50) & (x < 0), -x, 0)
    assert (abs(wright_omega(x) - expected) <= allowed * np.spacing(expected)).all()
    ends = np.array([[-np.inf, np.inf], [np.nan, np.finfo(float).max]])
    np.testing.assert_array_equal(wright_omega(ends), wrightomega(ends))


def test_wrights_omega_is_exact_to_a_few_ulps():
    x = np.random.default_rng(1).uniform(-50, 10, 2000)
    for value, omega in zip(map(Decimal, x), map(Decimal, wright_omega(x)), strict=True):
        assert abs(omega + omega.ln() - value) / (1 + omega) < 4 * np.finfo(float).eps
