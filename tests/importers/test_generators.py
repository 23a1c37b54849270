import pytest

from boltzgrid.errors import InputError
from boltzgrid.importers import inputs
from boltzgrid.importers.generators import read_generators
from known_optima import textbook_cases

TABLE = "name,pmin_kw,pmax_kw,c2,c1,c0,load\nSüd,10,1200,0.002,1.125,40,300.5\nWest,-5,80,0,2.5,0,20\n"
UNITS = [
    {"name": "Süd", "p_min": 10, "p_max": 1200, "cost": {"c2": 0.002, "c1": 1.125, "c0": 40}, "load": 300.5},
    {"name": "West", "p_min": -5, "p_max": 80, "cost": {"c2": 0, "c1": 2.5, "c0": 0}, "load": 20},
]


@pytest.fixture
def read(write):
    return lambda text: read_generators(write(text))


def test_textbook_fleets_have_their_published_optima(tmp_path, optimal_cost):
    for case in textbook_cases(tmp_path):
        fleet = read_generators(case.path)
        assert fleet.keys() == {"unit", "notes", "generators"}
        assert fleet["unit"] == "MW"
        cost = optimal_cost(fleet["generators"], case.demand)
        assert cost == pytest.approx(case.cost, abs=1e-4)


def test_however_it_is_saved_a_table_reads_the_same(read, resave):
    assert read(resave(TABLE)) == {"unit": "kW", "notes": [], "generators": UNITS}


@pytest.mark.parametrize(
    "header",
    [
        "Generator,P min (kW),P max [kW],C2,C1,C0,Load in kW",
        "Unit No.,PminKW,PmaxKW,quadratic,linear,constant,Demand",
        "name,min,max,a (€/kW²h),b (EUR/kWh),c (€/h),load",
        "name,min,max,c,b,a,load\n-,kW,kW,$/kW^2h,$/kWh,$/h,kW",
        "# name,p_min,p_max_kw,c2,c1,c0,load",
    ],
)
def test_other_headings(read, header):
    fleet = read(header + "\n" + TABLE.partition("\n")[2])
    assert (fleet["generators"], fleet["unit"]) == (UNITS, "kW")


@pytest.mark.parametrize(
    ("text", "p_max"),
    [
        ("pmax;c1\n1.200;2,5", 1200),
        ("pmax;c1\n1.200;2.5", 1.2),
        ("pmax;c1\n1,200;0,125", 1.2),
        ("pmax;c1\n1 200,5;2", 1200.5),
        ('pmax,c1\n"1,200",2.5', 1200),
        ("pmax,c1\n1.200,2", 1.2),
        ("pmax,c1\n12e−1,2", 1.2),
    ],
)
def test_the_decimal_mark_is_told_from_the_other_numbers(read, text, p_max):
    assert read(text)["generators"][0]["p_max"] == p_max


@pytest.mark.parametrize(
    ("heading", "cells", "demand", "loads"),
    [
        ("total demand", (150, 150), 150, [None, None]),
        ("demand", (150, ""), 150, [None, None]),
        ("demand", (150, 150), 150, [None, None]),
        ("demand", (30, 30), None, [30, 30]),
        ("demand", (30, 40), None, [30, 40]),
        ("load", (150, ""), None, [150, 0]),
        ("load", ("", ""), None, [None, None]),
    ],
)
def test_demand_is_a_total_or_a_load_at_each_unit(read, heading, cells, demand, loads):
    fleet = read(f"pmin,pmax,c1,{heading}\n20,100,1,{cells[0]}\n20,100,2,{cells[1]}")
    assert fleet.get("demand") == demand
    assert [unit.get("load") for unit in fleet["generators"]] == loads


@pytest.mark.parametrize(
    ("last", "units"), [("Total (MW)", 1), ("Sum of all units", 1), ("TotalEnergies", 2)]
)
def test_a_last_row_of_sums_is_no_generator(read, last, units):
    assert len(read(f"name,pmax,c1\nA,9,1\n{last},9,1")["generators"]) == units


def test_what_is_left_out_is_said(read):
    fleet = read(
        "name,pmax,factor,load,status,fuel\nA,9,1,2,Yes,gas\nB,9,1,3,0,oil\n#C,9,1,1,1,\nTotal,18,,5,,"
    )
    assert fleet["generators"] == [{"name": "A", "p_min": 0, "p_max": 9, "cost": {"factor": 1}, "load": 5}]
    for part in ("not used: fuel", "totals: lines 4, 5", "left out: B", "load of 3"):
        assert part in " ".join(fleet["notes"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pmax,a,b,c\n9,1,2,3", "'a' is ambiguous"),
        ("pmax;c1\n1.200;2", "line 2, column 'pmax': '1.200' is ambiguous"),
        ("pmax,c1,demand\n100,1,50\n100,2,50", "every row is ambiguous"),
        ("pmax,c1,load,total_demand\n100,1,50,60", "add up to 50"),
        ("pmax,c1,pmni\n9,1,2", "'pmni' is unknown.*Did you mean p_min"),
        ("pmax,c1,must run\n9,1,yes", "'must run' is unknown"),
        ("pmax,c1,pmin (%)\n9,1,20", "unknown"),
        ("pmax,c1,pmin\nMW,,%\n9,1,20", "does not suit"),
        ("pmax,c1,c0 ($/MW2h)\n9,1,20", "does not suit"),
        ("pmax_kw,c1 ($/MWh)\n9,1", "units differ"),
        ("pmax,c1 (ct/kWh),c0 (€/h)\n9,1,1", "units differ"),
        ("pmax,capacity,c1\n9,8,1", "both give p_max"),
        ("pmax,c1\n9,1,5", "line 2: a cell has no heading"),
        ("pmax,c1\n9,", "line 2, column 'c1': the cell is empty"),
        ("pmax,c1\n9,1\n#N/A,1", "line 3.*not a finite number"),
        ("pmax,c1\n1e999,1", "not a finite number"),
        ('pmax,c1\n9,"1\n8,1', "line 2: not valid CSV"),
        ("name,pmax,c2\nOld,9,-1", "Old is not convex"),
        ("name,pmin,pmax,c1\nOld,10,9,1", "Old has p_max 9 below"),
        ("name,pmax,c1\nA,9,1\nA,9,1", "also in line 2"),
        ("name,pmax,c1\nA,9,1\nSubtotal,9,1\nB,9,1", "line 3.*looks like a sum"),
        ("pmax,c1,status\n9,1,maybe", "no status"),
        ("pmax,load\n9,1", "give the costs"),
        ("name,c1\nA,1", "no column p_max"),
        ("9,1\n8,2", "no header"),
        ("pmax,c1\n", "no rows of data"),
        ("", "empty"),
        (b"PK\x03\x04\x14\0\0\0", "not a text file"),
    ],
)
def test_what_could_only_be_guessed_is_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_limits(read, tmp_path):
    with pytest.raises(InputError, match="1 to 100,000 can run"):
        read("pmax,c1\n" + "9,1\n" * (inputs.MAX_GENERATORS + 1))
    with pytest.raises(InputError, match="limit of 200,000 rows"):
        read("pmax,c1\n" + "9,1\n" * 10 * inputs.MAX_GENERATORS)
    with pytest.raises(InputError, match="limit of 2,000,000 lines"):
        read("pmax,c1\n" + "9,1\n" * inputs.MAX_TABLE_LINES)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(inputs.MAX_FILE_MB * 10**6 + 1)
    with pytest.raises(InputError, match="limit of 100 MB"):
        read_generators(tmp_path / "huge.csv")
    with pytest.raises(InputError, match="cannot be read"):
        read_generators(tmp_path / "absent.csv")
