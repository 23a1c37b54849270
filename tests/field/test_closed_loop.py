import pytest

from boltzgrid import InputError, Scenario
from boltzgrid.field import write_field_deployment
from boltzgrid_node.standalone.config import TIME_CONSTANT_S, Secondary
from boltzgrid_node.standalone.loading import load_node
from support import boltzgrid

UNITS = [
    {"name": "A", "p_max": 10, "load": 4, "cost": {"c2": 1}, "fallback": 1.5, "revert_s": 20},
    {"name": "B", "p_max": 10, "load": 2, "cost": {"c2": 1}, "metered": False},
    {"name": "C", "p_max": 10, "load": 0, "cost": {"c2": 1}, "fallback": 0},
]
TIE = {"name": "utility", "tie": True, "p_min": -5, "p_max": 20, "cost": {"c1": 3}}
SOFT = {"name": "D", "p_max": 1, "cost": {"c2": 1}, "droop": 0.08}


def site(*more, **tables):
    return Scenario(unit="kW", generators=[*UNITS, *more], **tables)


@pytest.mark.parametrize(
    ("scenario", "table"),
    [
        (site(TIE), {"has_tie": True}),
        (site(SOFT, plant={"frequency_hz": 50}), {"frequency_hz": 50, "droop": 0.08}),
        (site(TIE, plant={}), {"has_tie": True, "frequency_hz": 60, "droop": 0.05}),
        (site(TIE, plant={}, controller={"secondary_gain": 0}), {"has_tie": True}),
        (
            site(plant={"meter_period_ms": 1000, "command_period_ms": 1000}),
            {"frequency_hz": 60, "droop": 0.05},
        ),
    ],
)
def test_every_node_closes_the_loop_as_its_scenario_does(tmp_path, scenario, table):
    for path in write_field_deployment(scenario, tmp_path).nodes.values():
        assert load_node(path).secondary == Secondary(**table, time_constant_s=TIME_CONSTANT_S)


@pytest.mark.parametrize(
    ("slow", "delay_s"),
    [
        ({"tick_ms": 2000}, 2.1),
        ({"plant": {"lag_ms": 3000}}, 3.17),
        ({"plant": {"meter_period_ms": 8000}}, 4.22),
    ],
)
def test_a_slow_loop_gets_four_times_its_delay(tmp_path, slow, delay_s):
    config = load_node(write_field_deployment(site(TIE, **slow), tmp_path).nodes["A"])
    assert config.secondary.time_constant_s == pytest.approx(4 * delay_s, abs=0.11)


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (site(), r"tie = true.*\[plant\].*--open-loop"),
        (site(plant={}, controller={"secondary_gain": 0}), "secondary_gain above 0"),
        (site(TIE).with_values({"generators.A.revert_s": 2.5}), "A.revert_s.*whole seconds"),
    ],
)
def test_a_refusal_comes_before_anything_is_written(tmp_path, scenario, words):
    with pytest.raises(InputError, match=words):
        write_field_deployment(scenario, tmp_path)
    assert not any(tmp_path.iterdir())


def test_an_open_loop_is_open_even_with_a_tie(tmp_path):
    assert load_node(write_field_deployment(site(TIE), tmp_path, open_loop=True).nodes["A"]).secondary is None


def test_the_command_passes_fallbacks_on_and_names_the_units_that_hold(tmp_path):
    (tmp_path / "s.toml").write_text(site(TIE).to_toml())
    done = boltzgrid("deploy", "s.toml", "--field", "localhost", "--out", "out", cwd=tmp_path)
    assert "hold their output if their node dies: B. " in done.stdout
    paths = {path.parent.name: path for path in tmp_path.glob("out/field/nodes/*/node.toml")}
    fallbacks = {name: (load_node(path).fallback, load_node(path).revert_s) for name, path in paths.items()}
    assert fallbacks == {"A": (1.5, 20), "B": ("hold", None), "C": (0, 10), "utility": (None, None)}
    for name, example in (
        ("A", 'position = "load"'),
        ("B", 'position = "none"'),
        ("utility", 'kind = "meter"'),
    ):
        assert example in paths[name].read_text()
