"""Each refusal must name the place and the remedy."""

import pytest

from boltzgrid import InputError, Scenario, simulate
from support import THREE_UNITS, boltzgrid


@pytest.mark.parametrize(
    ("addition", "replacement", "words"),
    [
        ('[graph]\nedges = [["A", "B"]]', None, ["graph.edges", "not connected", "'C'", "add an edge"]),
        (
            '[graph]\nedges = [["A", "B"], ["B", "c"]]',
            None,
            ["graph.edges.1", "unknown node", "did you mean 'C'"],
        ),
        ("[network]\nlatency = 4", None, ["network.latency", "unknown key", "did you mean 'latency_ms'"]),
        ("[network]\nloss = 10", None, ["network.loss", "for 10% write 0.1"]),
        ("", ("load = 3", "p_min = 11"), ["generators.B", "p_min = 11 is above p_max = 10", "lower p_min"]),
        ("", ('"C"', '"A"'), ["generators", "'A' is used twice", "its own name"]),
        ("", ("load = 3", "load = nan"), ["generators.B.load", "not a finite number"]),
        ("", ("load = 3", "load = 3,5"), ["not valid TOML", "line 13", "decimal point"]),
    ],
)
@pytest.mark.parametrize("command", ["run", "sim"])
def test_the_command_refuses_with_status_2(tmp_path, command, addition, replacement, words):
    (tmp_path / "bad.toml").write_text((THREE_UNITS + addition).replace(*replacement or ("", "")))
    done = boltzgrid(command, "bad.toml", cwd=tmp_path)
    assert done.returncode == 2
    assert [word for word in ["bad.toml", *words] if word not in done.stderr] == []
    assert "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad.toml"]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"events.0.node": "DG9"}, ["events.0.node", "unknown node 'DG9'"]),
        ({"events.0.kind": "lod"}, ["events.0", "did you mean 'load'"]),
        ({"events.0.chnage": 1}, ["events.0.chnage", "did you mean 'change'"]),
        ({"events.5.at_s": 1}, ["events.5", "there are 1"]),
        (
            {"events.1": {"kind": "cut", "at_s": 1, "edge": ["DG1", "DG3"]}},
            ["events.1.edge", "no edge between"],
        ),
        ({"events.1": {"kind": "outage", "at_s": 2, "until_s": 1}}, ["events.1", "not after at_s"]),
        (
            {"events.1": {"kind": "network", "at_s": 2, "loss": 0.9, "burst": 2}},
            ["events.1.burst", "at least 9"],
        ),
        ({"events.1": {"kind": "cost", "at_s": 2, "node": "DG1", "cost": {"c3": 1}}}, ["events.1.cost.c3"]),
        ({"generators.DG8.p_max": 1}, ["generators.DG8", "unknown node"]),
        ({"generators.DG1.p_max": "big"}, ["generators.DG1.p_max", "number", "'big'"]),
        ({"generators.DG1.p_max": True}, ["generators.DG1.p_max", "number"]),
        ({"generators.DG1.p_max": None}, ["generators.DG1.p_max", "missing"]),
        ({"generators.DG1.name": "a\nb"}, ["generators.0.name", "control characters"]),
        ({"generators.DG1.cost": {"c2": -1}}, ["generators.DG1.cost", "non-convex"]),
        ({"generators.DG1.cost": {"points": [[0, 0], [1, 5], [2, 6]]}}, ["DG1", "not convex"]),
        ({"generators.DG1.cost.c1": 1}, ["generators.DG1.cost", "exactly one cost model"]),
        ({"generators.*.load": None}, ["demand", "--set demand="]),
        ({"generators.DG1.load_profile": "homes"}, ["generators.DG1.load_profile", "[profiles.homes]"]),
        ({"controller.tua": 1}, ["controller.tua", "did you mean 'tau'"]),
        ({"controller.tau": 0}, ["controller.tau", "greater than 0"]),
        ({"controller.rho": -1}, ["controller.rho", "above 0"]),
        ({"controller.algorithm": "bbrd"}, ["controller.algorithm", "did you mean 'bbdrd'"]),
        ({"network.preset": "wify"}, ["network.preset", "did you mean 'wifi'"]),
        ({"network.latency_ms": 1e9}, ["network", "limit"]),
        ({"network.links.0": {"edge": ["DG1", "DG2"], "los": 1}}, ["network.links.0.los", "'loss'"]),
        ({"netwrok.loss": 0.1}, ["netwrok", "did you mean 'network'"]),
        ({"profiles.sun": {"file": "sun.csv", "values": [1]}}, ["profiles.sun", "file gives values too"]),
        ({"plant": 60}, ["plant", "table"]),
        ({"seed.x": 1}, ["seed"]),
        ({"duration_s": 1e12}, ["duration_s", "limit"]),
        ({"duration_s": 1e6}, ["duration_s", "samples", "raise tick_ms"]),
        ({"format": 2}, ["format", "upgrade"]),
    ],
)
def test_the_api_refuses_with_an_input_error(values, words):
    with pytest.raises(InputError) as refusal:
        simulate(Scenario.load("paper", values))
    assert [word for word in words if word not in str(refusal.value)] == []


def test_an_unknown_scenario_suggests_a_known_one():
    with pytest.raises(InputError, match="did you mean 'ieee30'"):
        Scenario.load("IEEE-30")
