"""What overrides and keywords may hold: numpy's types, and the names of files."""

import json

import numpy as np
import pytest

from boltzgrid import InputError, Scenario, margin, sweep
from support import THREE_UNITS, paper


def test_numpy_values_do_as_pythons_own():
    values = {
        "seed": np.int64(3),
        "duration_s": np.uint8(2),
        "events.0.at_s": np.float32(0.1),
        "controller.tau": np.array([[0, 5], [1, 6]]),
        "controller.rho": np.array(2),
        "graph": {"edges": np.array([[f"DG{n}", f"DG{n + 1}"] for n in range(1, 7)])},
        "generators.DG1.external": np.False_,
    }
    expected = {
        "seed": 3,
        "duration_s": 2,
        "events.0.at_s": 0.1,
        "controller.tau": [[0, 5], [1, 6]],
        "controller.rho": 2,
        "graph": {"edges": [[f"DG{n}", f"DG{n + 1}"] for n in range(1, 7)]},
    }
    assert Scenario.load("paper", values) == paper().with_values(values) == Scenario.load("paper", expected)

    unit = {
        "name": np.int64(7),
        "p_max": np.int32(9),
        "load": 1,
        "cost": {"points": np.arange(4).reshape(2, 2)},
    }
    built = Scenario(generators=[unit], seed=np.int64(3), controller={"rho": np.int64(2)})
    assert (built.names, built.seed, built.generators[0].cost.points) == (["7"], 3, [(0, 1), (2, 3)])
    assert "rho = 2" in built.to_toml()


@pytest.mark.parametrize("value", [np.True_, np.float32("nan"), np.array([1, 2])])
def test_numpy_makes_no_number_of_what_is_none(value):
    with pytest.raises(InputError, match="duration_s"):
        paper(duration_s=value)


def test_a_sweep_takes_numpy_values():
    vary = {"network.loss": np.array([0.1], np.float32), "graph.seed": np.arange(2)}
    result = sweep("ieee30", vary, np.int64(1), values={"seed": np.int64(4), "duration_s": 0.1}, workers=1)
    assert [(row["network.loss"], row["graph.seed"], row["seed"]) for row in result] == [
        (0.1, 0, 4),
        (0.1, 1, 4),
    ]


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """A scenario that is not in the working folder, where the files are."""
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / "three.toml").write_text(THREE_UNITS)
    (tmp_path / "day.csv").write_text("time_s,load\n0,1\n60,0.5\n")
    (tmp_path / "~edges.csv").write_text("A,B\nB,C\n")
    (tmp_path / "trace.csv").write_text("delay_ms\n77\n")
    monkeypatch.chdir(tmp_path)
    return "cases/three.toml"


LINK = {"edge": ["A", "B"], "trace": "trace.csv"}
CHANGE = {"at_s": 1, "kind": "network"}


@pytest.mark.parametrize(
    ("values", "read"),
    [
        ({"profiles.a": {"file": "day.csv"}, "generators.A.load_profile": "a"}, "'values': [1.0, 0.5]"),
        ({"profiles": {"a.b": {"file": "day.csv"}}, "generators.A.load_profile": "a.b"}, "[1.0, 0.5]"),
        ({"graph": {"edges": "~edges.csv"}}, "[['A', 'B'], ['B', 'C']]"),
        ({"network": {"trace": "trace.csv"}}, "[77.0]"),
        ({"network.links": [LINK]}, "[77.0]"),
        ({"events.0": CHANGE | {"trace": "trace.csv"}}, "[77.0]"),
        ({"events": [CHANGE | {"links": [LINK]}]}, "[77.0]"),
        ({"events.0": CHANGE, "events.*.trace": "trace.csv"}, "[77.0]"),
    ],
)
def test_a_file_inside_a_value_is_in_the_working_folder(values, read, elsewhere):
    assert read in str(Scenario.load(elsewhere, values).as_tables())


def test_a_word_that_names_a_file_or_a_rival_elsewhere_is_left_alone(elsewhere):
    names = {"generators.A.name": "a.file", "generators.B.name": "b.edges"}
    scenario = Scenario.load(
        elsewhere, names | {"controller.c1": 2, "controller.factor": 3, "controller.file": "x"}
    )
    assert scenario.controller.model_extra == {"c1": 2, "factor": 3, "file": "x"}
    assert scenario.with_values({"generators.a.file.load": 4}).loads[0] == 4
    with pytest.raises(InputError, match="not 'x'"):
        scenario.with_values({"generators.b.edges": "x"})


def test_a_margin_takes_numpy_values():
    numbers = {"within_s": np.float32(2), "seeds": np.int64(2), "up_to": np.int64(60)}
    found = margin("ieee30", workers=1, **numbers).summary
    assert json.loads(json.dumps(found)) == margin("ieee30", workers=1, within_s=2, seeds=2, up_to=60).summary
