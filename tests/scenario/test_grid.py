"""A scenario's [grid], on a triangle whose optimum is worked by hand.

The lines are alike, so 2/3 of a transfer takes the direct one. With 90 MW of load at bus 3, line 1-3 carries
2/3 of bus 1's power and 1/3 of bus 2's. Its 50 MW hold the cheap unit to 60 MW, at 60·10 + 30·30 per hour.
"""

import tomllib
from pathlib import Path

import pytest

from boltzgrid import InputError, Result, Scenario, simulate
from boltzgrid.field.operations import add_dg
from boltzgrid.scenario import limits
from boltzgrid.scenario.remarks import remarks_on

CASE = """function mpc = triangle
mpc.baseMVA = 100;
mpc.bus = [1 2 0 0 0; 2 3 0 0 0; 3 1 90 0 0];
mpc.gen = [1 0 0 0 0 1 100 1 200 0; 2 0 0 0 0 1 100 1 200 0];
mpc.branch = [1 2 0 0.1 0 0 0 0 0 0 1; 1 3 0 0.1 0 50 0 0 0 0 1; 2 3 0 0.1 0 0 0 0 0 0 1];
mpc.gencost = [2 0 0 2 10 0; 2 0 0 2 30 0];
define_constants;
"""
UNITS = """generators = [
    { name = "cheap", bus = 1, p_max = 200, cost = { c1 = 10 } },
    { name = "dear", bus = 2, p_max = 200, cost = { c1 = 30 } },
]
"""
OWN = UNITS + '[grid]\nfile = "case.m"\n'
ONE_BUS = {"grid.model": "bus"}
DC_LINK = "mpc.dcline = [2 3 1];"
SPARE = {"name": "spare", "p_max": 10, "cost": {"c1": 1}}


@pytest.fixture
def load(tmp_path):
    """The case after some `statements`, as a scenario of its own or beside a `toml`."""

    def load(values=None, *, toml=None, statements=""):
        (tmp_path / "case.m").write_text(CASE + statements)
        (tmp_path / "own.toml").write_text(toml or "")
        return Scenario.load(tmp_path / ("own.toml" if toml else "case.m"), values)

    return load


def notes(scenario):
    return " ".join(remarks_on(scenario, None))


@pytest.mark.parametrize(
    ("toml", "values", "cost"),
    [
        (None, {}, 1500),
        (None, ONE_BUS, 900),
        (OWN, {}, 1500),
        (OWN + 'model = "bus"', {}, 900),
        (OWN + "lines.rating = [0, 55, 0]", {}, 1200),
        (OWN, {"grid.lines.rating.1": 55}, 1200),
        ('extends = "case.m"\n[grid]\nmodel = "bus"', {}, 900),
        ('extends = "case.m"\n[grid]\nlines.rating = [0, 55, 0]', {}, 1200),
        ('extends = "case.m"\n' + UNITS, {}, 1500),
        (OWN, {"unit": "kW", "generators.*.p_max": 200_000}, 1_500_000),
        ('extends = "case.m"\nunit = "kW"\n' + UNITS, {"generators.*.p_max": 200_000}, 1_500_000),
        (None, {"unit": "kW"}, 1500),  # Only a label, for its units and so for its grid.
        (None, {"demand": 120}, 3000),
        (None, {"generators.G1.load": 20}, 1700),
        (None, {"events": [{"at_s": 1, "kind": "load", "node": "G2", "change": 10}]}, 1800),
        (None, {"generators.2": SPARE | {"bus": 3}, "graph.kind": "ring"}, 1010),
        (None, {"generators.2": SPARE, "graph.kind": "ring"} | ONE_BUS, 810),
        (OWN, {"generators.1.bus": None, "generators.1.tie": True}, 1500),
    ],
)
def test_a_run_ends_at_the_cost_worked_by_hand(load, toml, values, cost):
    scenario = load(values, toml=toml)
    result = simulate(scenario)
    assert result.converged
    assert result.optimal_cost == pytest.approx(cost, rel=1e-6)
    assert result.cost == pytest.approx(cost, rel=1e-3)
    assert Scenario(**tomllib.loads(scenario.to_toml())) == scenario == scenario.with_values({})


def test_a_profile_scales_the_loads_of_its_zone(load):
    half = {"profiles.half": {"times_s": [0], "values": [0.5]}, "generators.0.load_profile": "half"}
    assert simulate(load(half)).cost == pytest.approx(450, rel=1e-3)
    with pytest.raises(InputError, match="scales the loads of its zone"):
        load(half, toml=OWN)


@pytest.mark.parametrize("model", ["bus", "dc"])
def test_a_dg_that_is_not_metered_is_told_no_load_of_its_zone(load, model):
    result = simulate(load({"generators.G1.metered": False, "grid.model": model, "duration_s": 2}))
    assert (result.demand, result.generation) == pytest.approx((90, 0), abs=1e-6)


def test_a_shunt_is_a_load_only_with_lines(load):
    scenario = load(statements="mpc.bus(2, GS) = 4;")
    assert scenario.loads.tolist() == [90, 4]
    assert "shunts" not in notes(scenario)
    assert scenario.with_values(ONE_BUS).loads.tolist() == [90, 0]
    assert "line limits and shunts" in notes(scenario.with_values(ONE_BUS))


def test_every_power_of_a_file_is_converted_once(load):
    scenario = load({"unit": "kW"}, toml=OWN, statements="mpc.bus(2, GS) = 1.001;")
    grid = scenario.with_values(ONE_BUS).grid
    assert (grid.base_power, grid.buses.shunt[1], grid.lines.rating[1]) == (100_000, 1001, 50_000)


@pytest.mark.parametrize("toml", [None, OWN])
def test_a_file_that_is_set_is_in_the_working_folder_and_replaces_all(load, toml, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    Path("case.m").write_text(CASE + "mpc.bus(3, PD) = 70;")
    scenario = load(ONE_BUS | {"grid.file": "case.m"}, toml=toml, statements="mpc.extra = 1;")
    assert (scenario.loads.sum(), scenario.has_lines) == (70, False)
    assert "mpc.extra" not in notes(scenario)


def test_a_run_stands_alone(load, tmp_path):
    result = simulate(load(toml=OWN, statements=DC_LINK), out=tmp_path / "run")
    (tmp_path / "case.m").unlink()
    again = simulate(Scenario.load(tmp_path / "run"))
    assert (again.cost, again.notes) == (result.cost, Result.load(tmp_path / "run").notes)


def test_one_bus_is_harmless_with_no_grid():
    assert Scenario.load("paper", ONE_BUS) == Scenario.load("paper", {"grid": None}) == Scenario.load("paper")
    with pytest.raises(InputError, match="no buses and lines"):
        Scenario.load("paper", {"grid.model": "dc"})


@pytest.mark.parametrize("toml", [None, OWN])
@pytest.mark.parametrize(
    ("statements", "note"),
    [
        ("mpc.bus = [mpc.bus; 4 4 7 0 0];", "7 MW of load at isolated buses"),
        (DC_LINK, "DC links are not modelled"),
        ("mpc.if.map = [1 2];", "Not used: mpc.if"),
        ("mpc.baseMVA = base_of(mpc);", "mpc.baseMVA is not one positive number"),
        ("mpc.branch(1, RATE_A) = Inf; mpc.bus = mpc.bus(:, 1:3);", "losses"),
    ],
)
def test_what_is_not_modelled_is_named(load, toml, statements, note):
    assert note in notes(load(toml=toml, statements=statements))


@pytest.mark.parametrize("toml", [None, OWN])
@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("mpc.branch(2, RATE_A) = -5;", "row 2 of mpc.branch: RATE_A is -5"),
        ("mpc.branch(2, RATE_A) = NaN;", "RATE_A is nan"),
        ("mpc.branch(3, TAP) = -1;", "row 3 of mpc.branch: TAP is -1"),
        ("mpc.branch(3, SHIFT) = Inf;", "SHIFT is inf"),
        ("mpc.bus(1, GS) = NaN;", "row 1 of mpc.bus: GS is nan"),
        ("mpc.branch(3, SHIFT) = 2; mpc.baseMVA = [1 2];", "phase shifters need mpc.baseMVA"),
        ("mpc.branch(3, BR_X) = Inf;", "from bus 2 to 3 has a reactance of inf"),
        ("mpc.branch = [];", "no line leads from bus 1 to bus 2"),
        ("mpc.branch(2:3, BR_STATUS) = 0;" + DC_LINK, "to bus 3.*DC links carry no power"),
    ],
)
def test_a_case_with_no_defined_flows_loads_only_as_one_bus(load, toml, statements, message):
    with pytest.raises(InputError, match=message + ".*grid.model=bus"):
        load(toml=toml, statements=statements)
    scenario = load(ONE_BUS, toml=toml, statements=statements)
    assert scenario.loads.sum() == 90
    assert Scenario(**tomllib.loads(scenario.to_toml())) == scenario
    with pytest.raises(InputError, match=message):
        scenario.with_values({"grid.model": "dc"})


def test_a_zone_reaches_across_a_dc_link(load):
    assert load(ONE_BUS, statements="mpc.branch(2:3, BR_STATUS) = 0;" + DC_LINK).loads.tolist() == [0, 90]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"grid.model": "ac"}, "ac is not available"),
        ({"grid.v_min": 0.95}, "not available; remove v_min"),
        ({"grid": {"loss_matrix": [[1]]}}, "Kron's .* not available"),
        ({"grid.file": "feeder.json"}, "pandapower files are not available"),
        ({"grid.file": "case.mat"}, "not available.*savecase"),
        ({"events.0": {"at_s": 1, "kind": "line_trip", "line": [1, 2]}}, "line_trip is not available"),
        ({"grid.file": "absent.m"}, "absent.m"),
        ({"grid": {"fil": "case.m"}}, "did you mean 'file'"),
        ({"grid": None}, "set grid.model=bus and not grid=none"),
        ({"unit": "pu"}, "in MW, which cannot be converted"),
        ({"generators.0.bus": 9}, "cheap.bus: the grid has no bus 9"),
        ({"generators.0.bus": None}, "cheap.bus: is missing"),
        ({"generators.*.bus": None} | ONE_BUS, "cheap.bus: is missing"),
        ({"generators.0.bus": None, "generators.0.tie": True, "grid.slack_bus": None}, "no slack bus"),
        ({"grid.lines.to_bus.0": 9}, "lines: there is no bus 9"),
        ({"grid.lines.rating": [1]}, "rating has 1 entries"),
        ({"grid.lines.reactance.0": float("nan")}, "reactance.0"),
        ({"grid.buses.load": []}, "no load is given"),
    ],
)
def test_bad_input_is_refused_with_its_cause(load, values, message):
    with pytest.raises(InputError, match=message):
        load(values, toml=OWN)


def test_a_dg_with_lines_cannot_join_a_site(load, tmp_path):
    with pytest.raises(InputError, match="do not measure lines"):
        add_dg(tmp_path, "G1", load())


def test_buses_count_towards_the_memory_limit(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MEMORY", 100_000)
    limits.check_memory(load())
    with pytest.raises(InputError, match="200 buses and 3 lines"):
        limits.check_memory(load({"grid.buses": {"number": list(range(200))}, "demand": 9}))


def test_a_line_with_no_reactance_joins_its_buses(load):
    """With buses 2 and 3 as one, half of the cheap unit's power takes line 1-3."""
    result = simulate(load({"grid.lines.rating.1": 40}, statements="mpc.branch(3, BR_X) = 0;"))
    assert result["converged"] and result["cost"] == pytest.approx(80 * 10 + 10 * 30, rel=1e-3)


def test_generators_with_no_buses_take_no_grid_from_the_case_that_they_extend(load):
    units = ", ".join(f'{{ name = "G{n}", p_max = 50, load = 5, cost = {{ c1 = {n} }} }}' for n in (1, 2))
    scenario = load(toml=f'extends = "case.m"\ngenerators = [{units}]')
    assert scenario.grid is None and scenario.loads.sum() == 10
