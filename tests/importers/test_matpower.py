import csv

import pytest

from boltzgrid import Scenario
from boltzgrid.errors import InputError
from boltzgrid.importers.matpower import read_case
from boltzgrid.scenario.remarks import remarks_on
from known_optima import CASES, PGLIB, matpower_case

# Buses 10 - 20 - 30 - 40 in a line. Bus 20 is electrically nearer to 40 than to 10.
CASE = """function mpc = line
mpc.version = '2';
mpc.bus = [
  10 3 5;
  20 1 30;  % it's a comment; with [ and '
  30 1 -2;
  40 2 7;
];
mpc.gen = [
  10 0 0 0 0 1 100 1 60 10;
  40 0 0 0 0 1 100 1 30 0;
  40 0 0 0 0 1 100 1 10 0;
];
mpc.branch = [
  10 20 0 0.5 0 0 0 0 0 0 1;
  20 30 0 0.1 0 0 0 0 0 0 1;
  30 40 0 0.1 0 0 0 0 0 0 1;
];
mpc.gencost = [
  2 0 0 3 0.1 20 5 0 0 0;
  2 0 0 2 25 1 0 0 0 0;
  1 0 0 3 0 0 5 100 10 300;
];
define_constants;
"""
NEXT_LINE = CASE.count("\n") + 1


@pytest.fixture
def read(write):
    return lambda text: read_case(write(text, "line.m"))


def as_one_bus(path):
    return Scenario.load(path, {"grid.model": "bus"})


def column(case, name):
    return [unit[name] for unit in case["generators"]]


@pytest.mark.parametrize("name", CASES)
def test_real_cases_have_their_published_optima(name, optimal_cost):
    known = matpower_case(name)
    case = read_case(known.path)
    demand = as_one_bus(known.path).loads.sum()
    assert len(case["generators"]) == known.units
    assert demand == pytest.approx(known.demand, abs=1e-6)
    assert optimal_cost(case["generators"], demand) == pytest.approx(known.cost, rel=1e-9)


@pytest.mark.parametrize("name", ["14_ieee", "24_ieee_rts", "30_as", "200_activ"])
def test_where_no_line_binds_the_known_optimum_is_pglibs_dc_baseline(name):
    row = next(
        line for line in (PGLIB / "BASELINE.md").read_text("utf-8").splitlines() if f"case{name} " in line
    )
    assert f"{matpower_case(f'pglib_opf_case{name}.m').cost:.4e}" == row.split("|")[4].strip()


def test_awkward_cases_give_their_expected_results(shared, optimal_cost):
    expected = dict(list(csv.reader((shared / "awkward/expected.csv").read_text().splitlines()))[1:])
    del expected["no_costs.m"]
    with pytest.raises(InputError, match="gencost is missing"):
        read_case(shared / "awkward/no_costs.m")
    assert expected
    for name, cost in expected.items():
        case = read_case(shared / "awkward" / name)
        found = optimal_cost(case["generators"], as_one_bus(shared / "awkward" / name).loads.sum())
        assert found == pytest.approx(float(cost.split(",")[0]), abs=1e-4), name


def test_each_load_goes_to_the_nearest_bus_with_units_and_is_shared_by_capacity(read, write):
    case, scenario = read(CASE), as_one_bus(write(CASE, "line.m"))
    assert scenario.loads.tolist() == [5, 26.25, 8.75]
    assert case["generators"] == [
        {
            "name": "G1",
            "p_min": 10,
            "p_max": 60,
            "bus": 10,
            "load": 0,
            "cost": {"c2": 0.1, "c1": 20, "c0": 5},
        },
        {"name": "G2", "p_min": 0, "p_max": 30, "bus": 40, "load": 0, "cost": {"c2": 0, "c1": 25, "c0": 1}},
        {
            "name": "G3",
            "p_min": 0,
            "p_max": 10,
            "bus": 40,
            "load": 0,
            "cost": {"points": [[0, 0], [5, 100], [10, 300]]},
        },
    ]
    assert case["unit"] == "MW"
    assert len(case["notes"]) == 1
    assert "leaves out losses" in case["notes"][0]
    assert "leaves out line limits" in remarks_on(scenario, None)[1]


@pytest.mark.parametrize(
    "text",
    [
        CASE.replace("\n", "\r\n").encode("utf-8-sig"),
        ("% Müller\n" + CASE).encode("cp1252"),
        CASE.replace("mpc", "grid"),
        CASE.replace("function mpc", "function [baseMVA, bus, gen, branch, areas, gencost]").replace(
            "mpc.", ""
        ),
        CASE.replace(";\n  ", "; ").replace("% it's a comment; with [ and '", ""),
        CASE.replace(";\n", "\n"),
        CASE.replace("10 3 5", "10, 3, ... type\n 5"),
        CASE.replace("20 1 30", "20 1 90/sqrt(9)"),
        CASE.replace("0.1 20 5 0", "0 0.1 20 5").replace("2 0 0 3 0 0.1", "2 0 0 4 0 0.1"),
        CASE.replace("25 1 0 0", "25 1 7 7"),
        CASE + "mpc.gencost = [mpc.gencost; mpc.gencost * 2];",
        CASE + "%{\nmpc.bus(1, 3) = 99;\n%}\n% mpc.bus(1, 3) = 99;",
        CASE + "mpc.bus_name = {'a % ]'; 'it''s; mpc.bus = 1'};",
        CASE + "if 0\n for k = 1:3\n mpc.bus(k, PD) = 0;\n end\nend\nend",
        CASE + "return\nmpc.bus(1, 3) = 99;",
    ],
    ids=lambda _: "",
)
def test_other_spellings_give_the_same_units(read, text):
    assert read(text)["generators"] == read(CASE)["generators"]
    assert read(text)["grid"] == read(CASE)["grid"]


@pytest.mark.parametrize(
    ("statement", "p_max"),
    [
        ("mpc.gen(:, [PMAX, PMIN]) = mpc.gen(:, [PMAX PMIN]) / 1e1;", [6, 3, 1]),
        ("mpc.gen(end, 9) = -2^2 + 3 * (4 + 2^-1);", [60, 30, 9.5]),
        ("mpc.gen(2:3, PMAX) = [1 2] .* [3 4];", [60, 3, 8]),
        ("mpc.gen(mpc.gen(:, GEN_BUS) == 40, PMAX) = 7;", [60, 7, 7]),
        ("k = find(mpc.gen(:, 9) > 20 & ~(mpc.gen(:, 10) > 0)); mpc.gen(k, 9) = 1;", [60, 1, 10]),
        ("[~, a, b, c, d, e, f, g, top] = idx_gen; mpc.gen(1, top) = 61;", [61, 30, 10]),
        ("old = mpc.gen; mpc.gen(1, 9) = 11; mpc.gen(2, 9) = old(1, 9);", [11, 60, 10]),
        ("if 0, x = 1; elseif 2 > 1, x = 2; else, x = 3; end, mpc.gen(2, 9) = x;", [60, 2, 10]),
        ("mpc.gen(:, 9) = [70 - 9, 2 * 4 +5];", [61, 8, 5]),
        ("mpc.gen(2, :) = []; mpc.gencost(2, :) = [];", [60, 10]),
        ("mpc.gen(1, GEN_STATUS) = 0;", [30, 10]),
        ("mpc.gen(3, PMAX) = 0; mpc.gen(3, PMIN) = -4;", [60, 30, 0]),
        ("mpc.gen(2, PMAX) = Inf;", [60, 108, 10]),
    ],
)
def test_statements_are_applied(read, statement, p_max):
    assert column(read(CASE + statement), "p_max") == p_max


@pytest.mark.parametrize(
    "statement",
    [
        "mpc = scale_load(2, mpc);",
        "mpc.bus = rescale(mpc.bus);",
        "mpc.('bus') = [1 2 3];",
        "mpc.bus(:, PD) *= 2;",
        "mpc.bus(9, PD) = 1;",
        "mpc.bus(3) = 1;",
        "mpc.bus = mpc.bus';",
        "mpc.bus(:, PD) = [1 2];",
        "mpc.bus(1, :) = [10 3 9 -4];",
        "mpc.gen = mpc.gen * mpc.gen;",
        "for k = 1:3, mpc.bus(k, PD) = 0; end",
        "if unknown, mpc.bus(1, PD) = 0; end",
        "if 0, mpc.bus(1, PD) = 0;",
        "mpc.x = f(1); mpc.bus(1, PD) = mpc.x;",
        "eval('mpc.bus(1, 3) = 0');",
        "adjust_loads",
        "x = 1:1e12;",
        "x = [1 2",
        pytest.param("x = " + "(" * 2000 + "1" + ")" * 2000, id="deep"),
    ],
)
def test_a_statement_that_is_not_applied_is_refused_by_its_line(read, statement):
    with pytest.raises(InputError, match=f"line {NEXT_LINE}:"):
        read(CASE + statement)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("30 1 -2", "30 1", "line 6:.*2 values"),
        ("30 1 -2", "30 1 2x", "line 6:"),
        ("30 1 -2", "30 1 NaN", "row 3 of mpc.bus: PD"),
        ("30 1 -2", "20 1 -2", "bus 20 needs"),
        ("5 100 10 300", "5 200 10 300", "G3: the cost is not convex"),
        ("3 0.1 20", "3 -0.1 20", "G1: the cost is not convex"),
        ("3 0.1 20", "4 0.1 20", "G1: .*degree above 2"),
        ("1 0 0 3", "1 0 0 4", "G3: NCOST"),
        ("1 60 10", "1 6 10", "G1 has PMIN 10 and PMAX 6"),
        ("1 60 10", "1 60 -Inf", "G1 has PMIN -inf"),
        ("10 0 0 0 0 1", "11 0 0 0 0 1", "G1 is at bus 11"),
        ("30 40 0", "30 41 0", "bus 41"),
        ("  2 0 0 2 25 1 0 0 0 0;", "", "2 rows for 3 units"),
        ("100 1 ", "100 0 ", "0 generators"),
        ("mpc.gencost", "mpc.cost", "gencost is missing"),
    ],
)
def test_bad_data_is_refused_with_its_place(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(CASE.replace(old, new))


@pytest.mark.parametrize(
    ("statement", "loads", "note"),
    [
        ("mpc.gen(2, GEN_STATUS) = 0;", [5, 35], "left out: G2"),
        ("mpc.bus(4, BUS_TYPE) = NONE;", [33], "7 MW of load at isolated buses"),
        ("mpc.branch(2, BR_STATUS) = 0;", [35, 3.75, 1.25], "2 electrical islands"),
        ("mpc.branch(1:2, BR_STATUS) = 0;", [23, 12.75, 4.25], "30 MW of load has no path"),
        ("mpc.reserves.req = sparse(3);", [5, 26.25, 8.75], "Not used: mpc.reserves"),
        ("mpc.gencost(3, 8) = 150.001;", [5, 26.25, 8.75], "now convex, of G3"),
    ],
)
def test_what_is_left_out_or_changed_is_said(write, statement, loads, note):
    scenario = as_one_bus(write(CASE + statement, "line.m"))
    assert scenario.loads == pytest.approx(loads)
    assert note in " ".join(remarks_on(scenario, None))


@pytest.mark.parametrize(
    "statements",
    [
        "".join(f"a{n} = 1:20000000; " for n in range(30)),
        "a = 1:9000000; " + "".join(f"b{n} = a; b{n}(1, 1) = 0; " for n in range(60)),
        "a = " + "(1:2e7) + (" * 30 + "1" + ")" * 30,
        "a = [" + "1:2e7, " * 30 + "]",
    ],
    ids=["variables", "copies", "operands", "parts"],
)
def test_a_short_case_cannot_fill_the_memory(statements, read):
    with pytest.raises(InputError, match=f"line {NEXT_LINE}: .* 60,000,000 values in all"):
        read(CASE + statements)


def test_values_that_are_replaced_do_not_add_up(read):
    assert read(CASE + "a = 1:1000000; " + "a = a + 1; " * 70) == read(CASE)
