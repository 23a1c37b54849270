import tomllib
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, shortest_path

from boltzgrid import InputError, Scenario
from boltzgrid.scenario.graph import Graph, components, diameter
from boltzgrid.scenario.overrides import parse_assignment
from boltzgrid.scenario.schema import validate
from random_grids import random_grid, random_storm
from support import THREE_UNITS, paper

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)


def paths_in(node, path=""):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield f"{path}{key}"
        yield from paths_in(child, f"{path}{key}.")


def stormy(seed):
    tables = random_grid(rng := Random(seed), plant=True)
    return tables | {"events": random_storm(rng, tables)}


@pytest.mark.parametrize("seed", range(20))
def test_a_written_scenario_reads_back_the_same(seed):
    scenario = Scenario(**stormy(seed), name='a "b" \\ é 😀 #', notes=["two\nlines\x7f"])
    assert Scenario(**tomllib.loads(scenario.to_toml())) == scenario


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.integers(0, 5), st.data(), JSON)
def test_any_value_anywhere_is_taken_or_refused_but_never_crashes(seed, data, value):
    tables = stormy(seed)
    try:
        scenario = validate(tables, {data.draw(st.sampled_from(list(paths_in(tables)))): value})
    except InputError as refusal:
        assert str(refusal)
    else:
        assert np.isfinite(scenario.loads).all()


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "grid.toml").write_text(THREE_UNITS)
    clean = Scenario.load(tmp_path / "grid.toml")
    (tmp_path / "grid.toml").write_text(THREE_UNITS, encoding="utf-8-sig", newline="\r\n")
    assert Scenario.load(tmp_path / "grid.toml") == clean


def test_keys_and_kinds_may_be_in_any_letter_case(tmp_path):
    path, text = tmp_path / "grid.toml", THREE_UNITS + '[graph]\nkind = "line"\n[controller]\ntau = 2\n'
    path.write_text(text)
    clean = Scenario.load(path)
    path.write_text(text.upper())
    assert Scenario.load(path) == clean
    path.write_text(text + "Tau = 3\n")
    with pytest.raises(InputError, match=r"controller\.Tau: is given twice"):
        Scenario.load(path)


def test_a_file_cannot_relabel_the_powers_that_it_extends(tmp_path):
    (path := tmp_path / "grid.toml").write_text('extends = "ieee30"\nunit = "kW"')
    with pytest.raises(InputError, match="powers of ieee30 are in MW"):
        Scenario.load(path)
    path.write_text('extends = "ieee30"\nunit = "MW"')
    assert Scenario.load(path).generators == Scenario.load("ieee30").generators


def test_a_long_file_name_is_cut_to_a_scenarios_name(tmp_path):
    (path := tmp_path / f"{'a' * 70}.csv").write_text("p_max,c1,load\n9,1,3")
    assert Scenario.load(path).name == "a" * 64


def test_overrides_reach_any_value():
    assignments = [
        "generators.DG2.name=G.2",
        "generators.G.2.p_max=5",
        "events.0.at_s=2",
        "network.loss=.5",
        "controller.tau=inf",
        "plant=none",
        "graph.kind=star",
        "demand=14",
    ]
    scenario = Scenario.load("paper", dict(map(parse_assignment, assignments)))
    assert (scenario.generators[1].p_max, scenario.events[0].at_s, scenario.network.loss) == (5, 2, 0.5)
    assert (scenario.controller.tau, scenario.plant) == (None, None)
    assert scenario.pairs[:, 0].tolist() == [0] * 6
    assert scenario.loads == pytest.approx(2)
    assert paper().generators[1].p_max == 3.6


@pytest.mark.parametrize(("kind", "edges"), [("ring", 20), ("line", 19), ("star", 19), ("complete", 190)])
def test_graph_kinds(kind, edges):
    assert len(Graph(kind=kind).pairs([f"G{i}" for i in range(20)])) == edges


@pytest.mark.parametrize("seed", range(10))
def test_components_agree_with_scipy(seed):
    first, second = np.random.default_rng(seed).integers(0, 60, (2, 45))
    _, expected = connected_components(
        coo_array((np.ones(45), (first, second)), shape=(60, 60)), directed=False
    )
    found = components(60, first, second)
    assert ((found[:, None] == found) == (expected[:, None] == expected)).all()


def test_the_diameter_is_measured_from_the_last_dg_that_a_search_meets():
    """Another choice among equally far DGs would change the launch constants."""
    random = np.random.default_rng(1)
    for size in random.integers(2, 40, 300):
        names = [f"G{i}" for i in range(size)]
        edges = [(names[i], names[random.integers(i)]) for i in range(1, size)]
        edges += [tuple(random.choice(names, 2, replace=False)) for _ in range(size // 2)]
        pairs = Graph(edges=edges).pairs(names)
        links = coo_array((np.ones(len(pairs)), pairs.T), shape=(size, size))
        links = (links + links.T).tocsr().sorted_indices()
        farthest = breadth_first_order(links, 0, return_predecessors=False)[-1]
        assert diameter(size, pairs) == shortest_path(links, indices=farthest).max()
