"""Line limits, against answers worked by hand, a linear program in bus angles, and published optima."""

import csv
import json
from random import Random

import numpy as np
import pytest
from scipy.optimize import linprog

from boltzgrid import InputError, Replay, Scenario, load_plugin, run, simulate
from boltzgrid.analysis.verdict import verdict
from boltzgrid.field import write_field_deployment
from boltzgrid.virtual import batch
from boltzgrid.world.layout import Layout
from boltzgrid_node.wire.codec import Codec, RefusedError
from fault_schedules import Trial, run_trials
from random_grids import add_lines, random_grid
from support import ROOT, by_tick, outside_data, setpoints, undisturbed

BAD_LINKS = {"network.latency_ms": 100, "network.loss": 0.3}


def triangle(*events, **values):
    """Two thirds of A's power and a third of B's take the line from 1 to 3, so A may make 60 of the 90."""
    values = {key.replace("__", "."): value for key, value in values.items()}
    return Scenario.load(
        ROOT / "examples/congestion.toml", {"events": list(events), "duration_s": None} | values
    )


@pytest.mark.parametrize("links", [{}, BAD_LINKS], ids=["perfect", "lossy"])
@pytest.mark.parametrize("algorithm", ["bbdrd", "admm", "admm-balanced"])
def test_a_full_line_holds_the_cheap_unit_back_and_parts_the_prices(algorithm, links):
    result = simulate(triangle(controller__algorithm=algorithm, **links))
    assert result.converged and setpoints(result) == pytest.approx([60, 30, 0], abs=0.1)
    assert result.prices == pytest.approx({"A": 10, "B": 20, "C": 30})
    assert by_tick(result.trace, "price")[-1] == pytest.approx([10, 20, 30], rel=0.01)
    assert result.max_loading == pytest.approx(1, abs=0.002) and result.optimal_cost == pytest.approx(1200)
    assert [(line["from_bus"], line["to_bus"]) for line in result.lines] == [(1, 3)]


def test_an_algorithm_with_no_rows_is_judged_against_the_limits():
    quadratic = {"generators.*.cost.c2": 0.01, "controller.algorithm": "ratio-consensus", "duration_s": 20}
    assert simulate(triangle(grid__model="bus", **quadratic)).converged
    result = simulate(triangle(**quadratic))
    assert not result.converged and result.max_loading == pytest.approx(1.2, abs=0.001)
    assert result.cost < result.optimal_cost and np.isnan(by_tick(result.trace, "price")).all()


def test_a_dispatch_that_leaves_a_binding_line_short_is_not_settled():
    """A and B are both at their marginal price whatever they make, so only the line tells."""
    run = batch.Batch([triangle()])
    stretch = run.driver.world.plan(3)
    for row, a in enumerate([55.0, 60.0, 65.0]):
        run.driver.world.act(stretch, row, np.array([a, 90 - a, 0]))
    assert run.observer.metrics.absorb(stretch).settled.ravel().tolist() == [False, True, False]


def test_limits_that_cannot_hold_are_named_and_do_not_wind_up():
    steps = [
        {"kind": "load", "node": "C", "at_s": at_s, "change": change} for at_s, change in ((2, 90), (42, -90))
    ]
    stuck = simulate(triangle(steps[0], generators__C__p_max=10))
    assert (stuck.cause, stuck.unserved) == ("limits", pytest.approx(0, abs=0.2))
    assert "from bus 1 to 3" in verdict(stuck.summary)[0] and stuck.prices["A"] is None
    ordinary = simulate(triangle(*steps))
    recovered = simulate(triangle(*steps, generators__C__p_max=10))
    assert recovered.converged and recovered.settling_s < 3 * ordinary.settling_s + 8


def test_each_side_of_a_partition_keeps_what_it_agreed_and_an_excess_is_reported():
    apart = {"kind": "partition", "nodes": ["A"], "at_s": 5}
    at_rest = simulate(triangle(apart | {"until_s": 8}, duration_s=12))
    assert at_rest.converged and np.ptp(by_tick(at_rest.trace, "setpoint")[249:], axis=0).max() < 1e-3

    # On its own, A serves 6 more at its own bus, which no line carries. Then B has 9 more at bus 3.
    steps = [
        {"kind": "load", "node": node, "at_s": 7, "change": change} for node, change in (("A", 6), ("C", 9))
    ]
    result = simulate(triangle(apart, *steps, generators__C__p_max=0, duration_s=12))
    assert setpoints(result) == pytest.approx([66, 39, 0], abs=0.2) and result.cause == "groups"
    (line,) = result.lines
    assert line["loading"] == pytest.approx(53 / 50, abs=0.005)
    assert line["overloaded_s"] == pytest.approx(
        0.02 * (by_tick(result.trace, "max_loading")[:, 0] > 1.002).sum(), abs=0.1
    )
    assert result.optimal_cost_in_groups is None and "2 groups" in " ".join(verdict(result.summary))


def test_with_a_finite_tau_it_ends_at_the_equilibrium_within_the_limits():
    result = simulate(triangle(controller__tau=0.1))
    a, b, c = setpoints(result)
    assert result.converged and 2 * a + b == pytest.approx(150, abs=0.2) and c > 1
    # Moving along the full line, by (1, −2, 1), changes the cost with its entropy term by nothing.
    assert (10 - 2 * 20 + 40) + np.log(a * c / b**2) / 0.1 == pytest.approx(0, abs=0.1)


def angle_program(scenario):
    """The least cost, with a variable for each unit and each bus's angle."""
    grid, units = scenario.grid, scenario.generators
    incidence = np.eye(len(grid.buses.number))[np.array([grid.lines.from_bus, grid.lines.to_bus]) - 1]
    flows = (incidence[0] - incidence[1]) / np.array(grid.lines.reactance)[:, None]
    at = np.eye(len(grid.buses.number))[:, [unit.bus - 1 for unit in units]]
    limits = np.hstack([np.zeros((len(flows), len(units))), flows])
    return linprog(
        [unit.cost.c1 for unit in units] + [0] * len(at),
        np.vstack([limits, -limits]),
        grid.lines.rating * 2,
        np.hstack([at, -(incidence[0] - incidence[1]).T @ flows]),
        grid.buses.load + at @ [unit.load for unit in units],
        [(unit.p_min, unit.p_max) for unit in units] + [(None, None)] * len(at),
    ).fun


def test_random_networks_end_at_the_optimum_of_a_linear_program():
    scenarios = []
    for rng in map(Random, range(24)):
        tables = random_grid(rng) | {"controller": {}, "network": {}, "events": []}
        for unit in tables["generators"]:
            unit["cost"] = {"c1": rng.uniform(10, 40)}
        add_lines(rng, tables)
        scenarios.append(Scenario(**tables))
    summaries = batch.summarise(scenarios)
    assert sum(summary["max_loading"] > 0.99 for summary in summaries) >= 8
    for scenario, summary in zip(scenarios, summaries, strict=True):
        assert summary["converged"] and summary["max_loading"] < 1.005
        assert summary["optimal_cost"] == pytest.approx(angle_program(scenario), rel=1e-6)
        assert summary["cost"] == pytest.approx(summary["optimal_cost"], rel=1e-3)
    assert batch.summarise(scenarios[5:6])[0]["setpoints"] == summaries[5]["setpoints"]


@pytest.mark.parametrize("first_seed", [0, 1], ids=["ideal bus", "plant"])
def test_the_promises_hold_with_rows(first_seed):
    assert run_trials([Trial(seed, lines=True) for seed in range(first_seed, 12, 2)]) == {}


@pytest.mark.parametrize("links", [{}, BAD_LINKS], ids=["perfect", "lossy"])
def test_the_congested_cases_end_at_their_published_optima(links):
    with (path := outside_data("congested/optima.csv")).open() as file:
        for row in csv.DictReader(file):
            if links and "118_ieee__api" in row["file"]:
                continue  # It takes half a minute, which is too long for this tier.
            (summary,) = batch.summarise([Scenario.load(path.parent / row["file"], links | {"tick_ms": 20})])
            assert summary["converged"] and summary["max_loading"] < 1.005, row["file"]
            assert summary["optimal_cost"] == pytest.approx(float(row["dc_optimal_cost"]), abs=0.01)
            assert summary["cost"] == pytest.approx(float(row["dc_optimal_cost"]), rel=1e-3)


def test_no_result_depends_on_where_stretches_end(tmp_path, monkeypatch):
    faults = (
        {"kind": "crash", "node": "B", "at_s": 1, "until_s": 2},
        {"kind": "skew", "node": "A", "at_s": 0, "rate": 1.3},
    )
    result = simulate(scenario := triangle(*faults, duration_s=4, **BAD_LINKS), out=tmp_path)
    assert Replay(tmp_path).compare().max_difference < 1e-9
    monkeypatch.setattr(batch, "stretch_ticks", lambda _: 7)
    assert np.array_equal(by_tick(simulate(scenario).trace, "setpoint"), by_tick(result.trace, "setpoint"))


def test_live_nodes_open_the_same_rows_and_restart_from_their_checkpoints(tmp_path):
    scenario = triangle(tick_ms=50, duration_s=2, network__loss=0.2)
    live = undisturbed(lambda _: run(scenario), lambda result: not result.messages["late"])
    for column in ("setpoint", "price"):
        assert by_tick(live.trace, column) == pytest.approx(
            by_tick(simulate(scenario).trace, column), abs=1e-9
        )
    crash = {"kind": "crash", "node": "B", "at_s": 0.8, "until_s": 1}
    run(triangle(crash, duration_s=2), out=tmp_path)
    assert Replay(tmp_path).compare().max_difference < 1e-9


def test_rows_that_do_not_fit_the_grid_are_refused_on_arrival():
    layout = Layout([triangle()])
    codec = Codec(layout.algorithm.message_format(), layout.tunings[0], boot="b")
    numbers = [1.0, -10.0, 2.0, 0.0, 5.0, None, 2, -3.5, 4.0]
    payload = codec.encode(7, numbers)
    assert codec.decode(payload)[2] == numbers
    for rows in ([[3, 0.0, 0.0]], [[2, 0.0]], [[2, 0.0, 1e20]], [[2, 0.0, 0.0]] * 4):
        with pytest.raises(RefusedError):
            codec.decode(json.dumps(json.loads(payload) | {"rows": rows}).encode())


def test_a_plugin_keeps_the_limits_with_rows_of_its_own(tmp_path):
    page = (ROOT / "docs/grid.md").read_text()
    (tmp_path / "plugin.py").write_text(page.partition("```python\n")[2].partition("```")[0])
    load_plugin(tmp_path / "plugin.py")
    result = simulate(triangle(controller__algorithm="with-rows"))
    assert result.converged and setpoints(result) == pytest.approx([60, 30, 0], abs=0.1)


def test_the_field_refuses_lines_that_its_nodes_could_not_measure(tmp_path):
    with pytest.raises(InputError, match=r"grid\.model=bus"):
        write_field_deployment(triangle(), tmp_path, open_loop=True)
