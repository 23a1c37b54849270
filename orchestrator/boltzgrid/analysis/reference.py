"""What a run is judged against: the optimum of the whole grid and, second, of each group that can talk."""

import numpy as np

from boltzgrid.analysis.line_limits import LineLimits
from boltzgrid.analysis.solver import Solver, Targets, equal_price, one_bus
from boltzgrid.scenario.graph import components
from boltzgrid.world.layout import Layout
from boltzgrid.world.stretch import Stretch
from boltzgrid.world.timeline import Conditions
from boltzgrid_node.control.arrays import Floats, Ints

#: Settled means within this share of demand.
TOLERANCE = 1e-3


def solver_of(layout: Layout) -> Solver:
    return one_bus if layout.lines is None else LineLimits(layout, layout.lines)


class Reference:
    """The grid is taken as it physically stands: a tripped unit is out, and a dead controller's is fixed.

    A tie needs no controller to carry what is left over, so it is never fixed.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._solver = solver_of(layout)
        self.lines = self._solver if isinstance(self._solver, LineLimits) else None
        #: The latest targets, and the p_min and p_max for which they were found.
        self._latest = np.zeros((len(Targets._fields), layout.size))
        self._solved_for = np.zeros((2, layout.size))
        #: Per DG: the lowest DG that it can talk to, over edges that work both ways.
        self._group = layout.first_dg[layout.grid]
        #: Per grid: the crashed or stalled controllers, but for absent ones, and the groups of the others.
        self.dead = np.zeros(len(layout.scenarios), np.int64)
        self.groups = np.ones(len(layout.scenarios), np.int64)

    def whole_grid(self, stretch: Stretch) -> Targets:
        """Call it for each stretch in turn."""
        layout, now = self._layout, stretch.conditions
        running = ~now.crashed & (now.clock_rate > 0)
        if stretch.changes:
            self._find_groups(now, running)
        self._fleet, held = now.fleet, stretch.setpoint[: len(stretch.p_max)]
        self._limits = np.where(running | now.closed_ties, [stretch.p_min, stretch.p_max], held)
        changed, rows = list(stretch.changes), []
        for limits in self._limits.swapaxes(0, 1):
            changed += layout.grid[(limits != self._solved_for).any(axis=0)].tolist()
            if changed:
                dgs, self._latest = np.flatnonzero(np.isin(layout.grid, changed)), self._latest.copy()
                self._latest[:, dgs] = self._solver(layout, now, now.fleet.narrowed(*limits), dgs)
                changed, self._solved_for = [], limits
            rows.append(self._latest)
        self._whole_grid = np.stack(rows, axis=1)
        return Targets(*self._whole_grid)

    def in_groups(self, setpoint: Floats, grids: Ints) -> Targets:
        """In these grids, each group's best split of its own output, for the stretch's last rows."""
        targets, limits = (
            np.broadcast_to(values[:, -len(setpoint) :], (len(values), *setpoint.shape))
            for values in (self._whole_grid, self._limits)
        )
        dgs = np.flatnonzero(np.isin(self._layout.grid, grids))
        labels, group = np.unique(self._group[dgs], return_inverse=True)
        cell = np.arange(len(setpoint))[:, None] * len(labels) + group
        totals = np.bincount(cell.ravel(), setpoint[:, dgs].ravel()).reshape(-1, len(labels))
        # A group is solved only where a limit or its total moves, which rounding the total makes exact.
        step = 1e-10 * self._layout.constants.base_power[labels]
        totals = step * np.round(totals / step)
        moved = np.diff(totals, axis=0, prepend=np.nan) != 0
        moved[1:] |= (limits[:, 1:] != limits[:, :-1]).any(axis=(0, 2))[:, None]
        rows, columns = np.nonzero(moved[:, group])
        number = (np.cumsum(moved) - 1).reshape(moved.shape)
        solved = np.empty((len(Targets._fields), *cell.shape))
        units, problem = dgs[columns], number[rows, group[columns]]
        fleet = self._fleet.take(units).narrowed(*limits[:, rows, units])
        solved[:, rows, columns] = equal_price(self._layout, fleet, units, problem, totals[moved])
        latest = np.maximum.accumulate(moved * np.arange(len(moved))[:, None], axis=0)
        targets = targets.copy()
        targets[:, :, dgs] = solved[:, latest[:, group], np.arange(len(dgs))]
        return Targets(*targets)

    def _find_groups(self, now: Conditions, running: np.ndarray) -> None:
        layout, grids = self._layout, len(self.groups)
        heard = ~now.blocked & running[layout.owner]
        works = heard & heard[layout.opposite]
        self._group = (
            layout.first_dg[layout.grid]
            if works.all()
            else components(layout.size, layout.owner[works], layout.neighbour[works])
        )
        first_of_group = self._group == np.arange(layout.size)
        self.dead = np.bincount(layout.grid[~running & ~now.absent], minlength=grids)
        self.groups = np.bincount(layout.grid[first_of_group & running], minlength=grids)
