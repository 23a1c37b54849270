"""Which DG meters which of a grid's loads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boltzgrid.importers.grid_graph import nearest_sites
from boltzgrid.scenario.grid import Grid
from boltzgrid_node.control.arrays import Floats, Ints


class Zones(NamedTuple):
    """The buses' loads, cut so that one DG meters each part."""

    bus: Ints
    dg: Ints
    load: Floats
    #: Per bus: the first DG at the nearest bus that has any; -1 if no line leads to one.
    nearest: Ints


def zones_of(grid: Grid, buses: Sequence[int | None], sizes: Floats) -> Zones:
    """A load goes to the DGs at the nearest of their `buses`, in proportion to their `sizes`."""
    units: dict[int, list[int]] = {}
    for dg, bus in enumerate(buses):
        if bus is not None:
            units.setdefault(bus, []).append(dg)
    sites = nearest_sites(units, grid.branches)
    # The last group shares the loads that have no path to any DG.
    groups = [*units.values(), sorted(dg for dgs in units.values() for dg in dgs)]
    group_at: dict[int | None, int] = {site: group for group, site in enumerate(units)} | {None: len(units)}
    group = np.array([group_at[sites.get(number)] for number in grid.buses.number])

    dgs = np.concatenate(groups)
    group_of = np.repeat(np.arange(len(groups)), [len(each) for each in groups])
    weights = np.where(np.bincount(group_of, sizes[dgs])[group_of] > 0, sizes[dgs], 1.0)
    dgs, group_of, weights = (each[weights > 0] for each in (dgs, group_of, weights))
    shares, members = weights / np.bincount(group_of, weights)[group_of], np.bincount(group_of)

    loads = grid.buses.column("load") + grid.buses.column("shunt") * (grid.model != "bus")
    parts = members[group] * (loads != 0)
    at = np.repeat(np.arange(len(loads)), parts)
    member = (np.cumsum(members) - members)[group[at]] + np.arange(len(at)) - (np.cumsum(parts) - parts)[at]
    nearest = np.array([*(each[0] for each in units.values()), -1])[group]
    return Zones(at, dgs[member], shares[member] * loads[at], nearest)
