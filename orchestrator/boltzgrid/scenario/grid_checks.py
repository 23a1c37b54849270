"""Checks that a scenario's generators and its [grid] agree, and that the grid's flows are defined."""

import numpy as np

from boltzgrid.scenario.contents import Contents
from boltzgrid.scenario.graph import components
from boltzgrid.scenario.grid import Grid
from boltzgrid.scenario.zones import Zones

_OR_ONE_BUS = "or set grid.model=bus to leave out the lines"


def check_grid(scenario: Contents) -> None:
    if (grid := scenario.grid) is None:
        if placed := [generator.name for generator in scenario.generators if generator.bus is not None]:
            raise ValueError(
                f"generators.{placed[0]}.bus: there is no [grid]; name a case as grid.file. To keep a grid's "
                "loads without its lines, set grid.model=bus and not grid=none; to do without both, "
                "set generators.*.bus=none too"
            )
        return
    _check_buses(scenario, grid)
    assert scenario.zones is not None
    for dg, generator in enumerate(scenario.generators):
        if generator.load is None and generator.load_profile is not None and dg in scenario.zones.dg:
            raise ValueError(
                f"generators.{generator.name}: its load_profile scales the loads of its zone, so it cannot "
                "be the load itself; give it a load, which may be 0, and the profile normalise = true"
            )
    if scenario.has_lines:
        _check_lines(grid)
        _check_one_island(scenario, grid, scenario.zones)


def _check_buses(scenario: Contents, grid: Grid) -> None:
    """With no lines a DG needs no bus, as long as some DG has one and meters the loads."""
    needs_bus = scenario.has_lines or all(generator.bus is None for generator in scenario.generators)
    for generator in scenario.generators:
        if generator.bus in grid.index or (generator.bus is None and not needs_bus):
            continue
        if generator.bus is not None:
            problem = f"the grid has no bus {generator.bus} in service"
        else:
            problem = "is missing" + ", and the grid has no slack bus" * generator.tie
        raise ValueError(
            f"generators.{generator.name}.bus: {problem}; "
            f"give the number of one of its buses, such as {grid.buses.number[0]}"
        )


def _check_lines(grid: Grid) -> None:
    if grid.defects:
        raise ValueError(f"grid: {grid.defects[0]}; correct the case, {_OR_ONE_BUS}")
    for line in np.flatnonzero(np.isinf(grid.lines.column("reactance")))[:1]:
        raise ValueError(
            f"grid.lines.reactance.{line}: the line from bus {grid.lines.from_bus[line]} to "
            f"{grid.lines.to_bus[line]} has a reactance of inf; give a finite one, {_OR_ONE_BUS}"
        )


def _check_one_island(scenario: Contents, grid: Grid, zones: Zones) -> None:
    island = components(len(grid.index), *grid.ends)
    in_use = np.append([grid.index[unit.bus or 0] for unit in scenario.generators], zones.bus)
    for bus in in_use[island[in_use] != island[in_use[0]]][:1]:
        links = ", and DC links carry no power" * bool(grid.dc_links)
        raise ValueError(
            f"grid: no line leads from bus {scenario.generators[0].bus} to bus {grid.buses.number[bus]}, "
            f"which has a load or a unit{links}; join the islands, {_OR_ONE_BUS}"
        )
