"""The electrical network as assets/diagram.js draws it, for the report and the dashboard."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boltzgrid.analysis.line_limits import LINE_TOLERANCE
from boltzgrid.scenario.schema import Scenario
from boltzgrid_node.control.arrays import Floats

#: More cannot be told apart, and the time to lay them out grows with the square.
MAX_DRAWN_BUSES = 400
#: Of a larger network, the part that is drawn lies around so many lines.
_CENTRES = 20


@dataclass(frozen=True)
class Diagram:
    """What holds for a whole run. It has only the buses and lines that are drawn."""

    caption: str
    #: Per bus.
    buses: Sequence[int]
    x: Sequence[float]
    y: Sequence[float]
    #: Per line: its place in the grid's lines, its buses as indices into `buses`, and its rating or 0.
    lines: Sequence[int]
    ends: Sequence[Sequence[int]]
    ratings: Sequence[float]
    #: Per DG: an index into `buses`, or -1.
    dg_buses: Sequence[int]
    tolerance: float = LINE_TOLERANCE


def diagram_of(scenario: Scenario, loadings: Floats | None = None) -> Diagram:
    """A large network is cut down to the lines with the highest `loadings`, or else to the first DGs."""
    from boltzgrid.report.bus_layout import adjacency, buses_around, positions  # scipy is slow to import.

    grid = scenario.grid
    assert grid is not None
    size = len(grid.index)
    network, drawn = adjacency(size, grid.ends), np.arange(size)
    dg_buses = np.array([grid.index[unit.bus or 0] for unit in scenario.generators])
    caption = "Squares are buses with DGs. Point at a bus, or at a line's middle, for its numbers."
    if size > MAX_DRAWN_BUSES:
        centres, around = dg_buses[:_CENTRES], "first DGs"
        if loadings is not None and np.isfinite(loadings).any():
            fullest = np.argsort(-np.abs(loadings), kind="stable")[:_CENTRES]
            centres, around = grid.ends[:, fullest].T.ravel(), "fullest lines"
        drawn = buses_around(network, centres, MAX_DRAWN_BUSES)
        caption += f" Of the {size:,} buses, only {len(drawn):,} around the {around} are drawn."
    place = np.full(size, -1)
    place[drawn] = np.arange(len(drawn))
    lines = np.flatnonzero((place[grid.ends] >= 0).all(axis=0))
    ends = place[grid.ends[:, lines]]
    x, y = positions(adjacency(len(drawn), ends)).round(3).tolist()
    return Diagram(
        caption,
        buses=[grid.buses.number[bus] for bus in drawn.tolist()],
        x=x,
        y=y,
        lines=lines.tolist(),
        ends=ends.T.tolist(),
        ratings=grid.lines.column("rating")[lines].tolist(),
        dg_buses=place[dg_buses].tolist(),
    )
