from random import Random

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from boltzgrid.importers.grid_graph import communication_edges, nearest_sites


def build(buses_of_units, lines):
    units_at = {}
    for unit, bus in enumerate(buses_of_units):
        units_at.setdefault(bus, []).append(unit)
    branches = [(a, b, 0.1) for a, b in lines]
    edges = communication_edges(units_at, branches)
    assert len(set(edges)) == len(edges)
    assert all(a < b for a, b in edges)
    ends = np.array(edges, dtype=int).reshape(-1, 2)
    size = len(buses_of_units)
    reach = shortest_path(
        coo_array((np.ones(len(ends)), ends.T), shape=(size, size)), indices=0, directed=False
    )
    return ends, np.bincount(ends.ravel(), minlength=size), reach.max()


@pytest.mark.parametrize(
    ("units", "lines"),
    [
        ([1] * 500, []),
        (range(500), [(0, bus) for bus in range(1, 500)]),
        (range(500), []),
        ([bus // 50 for bus in range(500)], [(0, 1), (1, 2), (5, 6)]),
    ],
    ids=["one bus", "star", "islands", "plants"],
)
def test_crowded_networks_give_sparse_graphs_of_small_diameter(units, lines):
    _, degrees, hops = build(units, lines)
    assert 4 <= degrees.mean() <= 6
    assert degrees.max() <= 7
    assert hops <= 12


def test_links_stay_near_along_a_feeder():
    ends, degrees, hops = build(range(0, 600, 3), [(bus, bus + 1) for bus in range(600)])
    assert np.abs(ends[:, 0] - ends[:, 1]).max() <= 3
    assert degrees.mean() >= 4
    assert hops < 100


def test_any_network_gives_a_connected_graph():
    random = Random(1)
    for _ in range(100):
        buses = range(random.randint(1, 40))
        lines = [random.choices(buses, k=2) for _ in range(random.randint(0, 50))]
        _, degrees, hops = build(random.choices(buses, k=random.randint(1, 30)), lines)
        assert np.isfinite(hops)
        assert degrees.max() <= 7


def test_a_site_keeps_its_own_bus_across_a_branch_of_no_impedance():
    assert nearest_sites([1, 2], [(1, 2, 0.0), (2, 3, 0.0)]) == {1: 1, 2: 2, 3: 2}
