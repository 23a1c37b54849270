"""Users' own files, from the name of the file to the dispatch, with no other word."""

import csv

import numpy as np
import pytest
from scipy.optimize import brentq

from boltzgrid import InputError, Scenario, simulate
from cases import with_step
from known_optima import CASES, matpower_case
from support import outside_data, paper, summary_of, undisturbed

ONE_BUS = {"grid.model": "bus"}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("network", [{}, {"latency_ms": 100, "loss": 0.3}], ids=["perfect", "lossy"])
def test_a_case_settles_at_its_optimal_cost_and_again_after_a_step(name, network):
    known = matpower_case(name)
    scenario = Scenario.load(known.path, {"network": network} | ONE_BUS)
    result = simulate(scenario)
    assert result.converged
    assert result.optimal_cost == pytest.approx(known.cost, rel=1e-6)
    assert result.cost == pytest.approx(known.cost, rel=1e-4)
    assert network or result.settling_s / scenario.tick_s < 750

    stepped = simulate(with_step(scenario, result.ticks * scenario.tick_s))
    assert stepped.converged
    # RTS-GMLC has only 6% to spare, so its step goes down.
    assert stepped.generation == pytest.approx((0.9 if "RTS_GMLC" in name else 1.1) * result.demand, rel=1e-4)


def test_congested_cases_have_their_known_optima():
    table = outside_data("congested/optima.csv")
    for row in csv.DictReader(table.read_text().splitlines()):
        result = simulate(Scenario.load(table.parent / row["file"], {"duration_s": 0.1}))
        assert result.optimal_cost == pytest.approx(float(row["dc_optimal_cost"]), rel=1e-6), row["file"]


def test_33_units_settle_live(tmp_path):
    case = matpower_case("pglib_opf_case24_ieee_rts.m")
    summary = undisturbed(lambda _: summary_of("run", case.path, "--set", "grid.model=bus", cwd=tmp_path))
    assert (summary["converged"], len(summary["setpoints"])) == (True, 33)
    assert summary["cost"] == pytest.approx(case.cost, rel=1e-4)
    assert sum("ine limits" in note for note in summary["notes"]) == 1


def test_awkward_cases_end_at_their_expected_cost():
    with outside_data("awkward/expected.csv").open() as file:
        expected = {row["file"]: row["optimal_cost"].split(",")[0] for row in csv.DictReader(file)}
    with pytest.raises(InputError, match="gencost"):
        simulate(outside_data("awkward/no_costs.m"))
    del expected["no_costs.m"]
    costs = {
        name: simulate(Scenario.load(outside_data(f"awkward/{name}"), ONE_BUS)).cost for name in expected
    }
    assert costs == pytest.approx({name: float(cost) for name, cost in expected.items()}, rel=1e-5)


def test_init_writes_a_case_out_unchanged(tmp_path):
    case = outside_data("cases/case_RTS_GMLC.m")
    summary_of("init", case, cwd=tmp_path)
    assert Scenario.load(tmp_path / "scenario.toml") == Scenario.load(case)


def test_a_synthetic_fleet_settles():
    assert simulate("synthetic:300:7").converged


def columns_of(path):
    rows = list(csv.DictReader(path.read_text().splitlines(), delimiter=";"))
    return {key: np.array([float(row[key]) for row in rows[:96]]) for key in rows[0] if key != "time"}


def test_a_day_of_load_and_sun_costs_what_the_central_optimum_does():
    files = [outside_data(f"profiles/simbench_{kind}_summer_week.csv") for kind in ("load", "pv")]
    (load_name, load), (sun_name, sun) = (next(iter(columns_of(path).items())) for path in files)
    scale = 2 / load.max()
    result = simulate(
        paper(
            events=[],
            controller={},
            duration_s=96 * 200 * 0.02,
            profiles={
                "homes": {"file": str(files[0]), "column": load_name, "scale": scale},
                "sun": {"file": str(files[1]), "column": sun_name},
            },
            generators__DG3__available_profile="sun",
            **{"generators.*.load_profile": "homes"},
        )
    )

    factors, rated = np.array([0.6, 0.4, 0.2, 0.62, 0.65, 0.63, 1.0]), np.array([3.6] * 5 + [2, 3.6])
    central = 0.0
    for demand, sunshine in zip(9 * scale * load, sun, strict=True):
        limits = rated * np.where(np.arange(7) == 2, sunshine, 1)

        def supply(fitness, limits=limits):
            return np.clip(rated * (1 - fitness * factors / 2), 0, limits)

        power = supply(brentq(lambda fitness, demand=demand: supply(fitness).sum() - demand, -1, 11))
        central -= 0.25 * ((2 * power - power**2 / rated) / factors).sum()

    assert sun.max() > 0, "the day must have sun"
    assert result.totals["hours"] == pytest.approx(24)
    assert result.totals["optimal_cost"] == pytest.approx(central, rel=1e-9)
    assert result.totals["cost"] == pytest.approx(central, rel=1e-3)
    assert result.totals["demand"] == pytest.approx(0.25 * 9 * scale * load.sum())
