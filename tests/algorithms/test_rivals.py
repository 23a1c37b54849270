"""Each rival on the networks for which its authors claim it, and every algorithm under faults."""

import numpy as np
import pytest

from boltzgrid import Scenario, replay, run, simulate
from boltzgrid.plugins.conformance import check_conformance
from boltzgrid.virtual.batch import summarise
from boltzgrid_node.algorithms.registry import BUILT_IN
from known_optima import textbook_cases
from support import PAPER_OPTIMUM, by_tick, paper, setpoints, undisturbed

LOSSY = [
    {},
    {"network.loss": 0.4},
    {"network.loss": 0.3, "network.burst": 5, "network.latency_ms": 100, "network.jitter_ms": 60},
]
CLAIMED = {
    "admm": LOSSY,
    "admm-balanced": LOSSY,
    "ratio-consensus": LOSSY,
    "consensus-innovations": LOSSY[:2],
}
GENTLE = {"controller__alpha": None}


@pytest.mark.parametrize("algorithm", CLAIMED)
def test_a_rival_reaches_the_textbook_optima(algorithm, tmp_path):
    cases = [(case, network) for case in textbook_cases(tmp_path) for network in CLAIMED[algorithm]]
    fixed = {"controller.algorithm": algorithm, "tick_ms": 20, "duration_s": 100}
    scenarios = [
        Scenario.load(case.path, fixed | network | {"demand": case.demand}) for case, network in cases
    ]
    # The innovation step dies away as 1/k, and so does the error.
    tolerance = 0.3 if algorithm == "consensus-innovations" else 1e-3
    for (case, _), summary in zip(cases, summarise(scenarios), strict=True):
        assert summary["converged"]
        assert setpoints(summary) == pytest.approx(case.dispatch, abs=tolerance)


@pytest.mark.parametrize("algorithm", CLAIMED)
def test_a_rival_follows_a_load_step_and_recovers_from_faults(algorithm):
    faults = [{"kind": kind, "node": "DG2", "at_s": 2, "until_s": 3} for kind in ("crash", "stall", "trip")]
    # The error of consensus + innovations falls only as 1/k.
    seconds = 150 if algorithm == "consensus-innovations" else 60
    values = {"controller__algorithm": algorithm, "duration_s": seconds, "plant": None}
    for summary in summarise([paper(fault, **values) for fault in faults]):
        assert summary["converged"] and summary["limit_violation"] == 0
        assert setpoints(summary) == pytest.approx(PAPER_OPTIMUM, abs=0.01)


@pytest.mark.parametrize("algorithm", ["admm", "admm-balanced", "ratio-consensus"])
def test_linear_and_piecewise_costs_settle(algorithm):
    piecewise = {"generators.G1.cost": {"points": [[50, 100], [120, 280], [200, 560]]}}
    values = {"controller.algorithm": algorithm, "duration_s": 30, "tick_ms": 20}
    scenarios = [Scenario.load("synthetic:20", values), Scenario.load("ieee30", values | piecewise)]
    assert all(summary["converged"] for summary in summarise(scenarios))


def test_admm_is_the_published_iteration():
    """x_i = argmin d_i(x) − x Σz + ρ·degree·x²/2, then z_ij ← (1 − α) z_ij + α (2ρ x_j − z_ji)."""
    rho, alpha, c2, c1, load = 3.0, 0.6, np.array([0.5, 0.2, 0.3]), np.array([1.0, 2, 3]), np.array([9, 3, 1])
    generators = [
        {"name": f"G{i}", "p_min": -99, "p_max": 99, "load": int(load[i]), "cost": {"c2": c2[i], "c1": c1[i]}}
        for i in range(3)
    ]
    controller = {"algorithm": "admm", "penalty": rho, "relaxation": alpha}
    result = simulate(Scenario(generators=generators, graph={"kind": "line"}, controller=controller))
    joined = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    z = joined * rho * -(2 * c2 * load + c1)[:, None]
    for recorded in by_tick(result.trace, "setpoint")[:20]:
        x = (z.sum(axis=1) - load - c1 / (2 * c2)) / (1 / (2 * c2) + rho * joined.sum(axis=1))
        assert recorded == pytest.approx((-x - c1) / (2 * c2))
        z = joined * ((1 - alpha) * z + alpha * (2 * rho * x - z.T))


def test_ratio_consensus_with_no_limit_in_reach_is_the_published_iteration():
    generators = [
        {"name": f"G{i}", "p_min": -99, "p_max": 99, "load": 3 * i, "cost": {"c2": 0.5 / (i + 1), "c1": i}}
        for i in range(3)
    ]
    controller = {"algorithm": "ratio-consensus", "step": 1e6, "least_slope": 1e-3}
    result = simulate(Scenario(generators=generators, graph={"kind": "line"}, controller=controller))
    c1, b = np.arange(3), np.arange(1, 4.0)
    split = np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1]]) / [2, 3, 2]
    y, z = 3 * c1 + b * c1, b
    for recorded in by_tick(result.trace, "setpoint")[:20]:
        assert recorded == pytest.approx(b * (y / z - c1), abs=1e-8)
        y, z = split @ y, split @ z


def test_the_set_point_rule_cuts_the_imbalance_of_admm():
    step = {"events__0__at_s": 10, "duration_s": 20, "plant": None}
    network = {"network__latency_ms": 120, "network__loss": 0.3}
    plain, balanced = (
        simulate(paper(controller__algorithm=name, **step, **network)) for name in ("admm", "admm-balanced")
    )
    assert balanced.converged and balanced.imbalance_integral < 0.6 * plain.imbalance_integral


@pytest.mark.parametrize("algorithm", BUILT_IN)
def test_every_algorithm_is_local_and_survives_lasting_faults(algorithm):
    check_conformance(BUILT_IN[algorithm])
    faults = [
        {"kind": kind, "node": "DG3", "at_s": at_s} for kind in ("crash", "stall", "trip") for at_s in (0, 1)
    ]
    values = {"controller__algorithm": algorithm, "duration_s": 3, **GENTLE}
    for summary in summarise([paper(fault, **values) for fault in faults]):
        assert not summary["diverged"]
    alone = Scenario(
        generators=[{"name": "A", "p_max": 5, "load": 2, "cost": {"c2": 1}}],
        controller={"algorithm": algorithm},
    )
    assert simulate(alone).setpoints["A"] == pytest.approx(2, abs=0.005)


@pytest.mark.parametrize("algorithm", [name for name in BUILT_IN if name != "bbdrd"])
def test_every_algorithm_runs_live_through_a_restart_as_it_replays(algorithm):
    crash = {"kind": "crash", "node": "DG2", "at_s": 0.2, "until_s": 0.3}
    values = {"controller__algorithm": algorithm, "duration_s": 0.9, "network__loss": 0.2, **GENTLE}
    live = undisturbed(
        lambda _: run(paper(crash, **values)), lambda result: by_tick(result.trace, "steps")[-1].min() == 1
    )
    assert live.messages["delivered"] > 100 and replay(live).max_difference < 1e-9
