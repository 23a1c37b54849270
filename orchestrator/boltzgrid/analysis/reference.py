"""What a run is judged against: the optimum of the whole grid and, second, of each group that can talk."""

from typing import NamedTuple

import numpy as np

from boltzgrid.analysis.dispatch import dispatch
from boltzgrid.scenario.graph import components
from boltzgrid.world.layout import Layout
from boltzgrid.world.stretch import Stretch
from boltzgrid.world.timeline import Conditions
from boltzgrid_node.control.arrays import Floats, Ints

#: Settled means within this share of demand.
TOLERANCE = 1e-3
#: Marginal costs that differ by less than this share differ only by rounding.
_TIE = 1e-10


class Targets(NamedTuple):
    """Per DG, with a row per tick or one row for all ticks."""

    equilibrium: Floats
    optimum: Floats
    #: The fitness at the optimum.
    price: Floats
    #: A DG within this range is on target. It is wider than a point only for linear costs at the price.
    low: Floats
    high: Floats

    def distance(self, setpoint: Floats) -> Floats:
        return np.maximum(np.maximum(self.low - setpoint, setpoint - self.high), 0.0)


class Reference:
    """The grid is taken as it physically stands: a tripped unit is out, and a dead controller's is fixed."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._tau = layout.constants.final_tau if layout.algorithm.explores else None
        self._whole_grid = np.zeros((len(Targets._fields), 1, layout.size))
        #: Per DG: the lowest DG that it can talk to, over edges that work both ways.
        self._group = layout.first_dg[layout.grid]
        #: Per grid: the controllers that are crashed or stalled, and the groups that the others form.
        self.dead = np.zeros(len(layout.scenarios), np.int64)
        self.groups = np.ones(len(layout.scenarios), np.int64)

    def whole_grid(self, stretch: Stretch) -> Targets:
        """Call it for each stretch in turn."""
        layout, now = self._layout, stretch.conditions
        if stretch.changes:
            running, held = ~now.crashed & (now.clock_rate > 0), stretch.setpoint[0]
            self._fleet = now.fleet.with_limits(
                np.where(running, now.fleet.p_min, held), np.where(running, now.fleet.p_max, held)
            )
            grids = np.array(list(stretch.changes))
            dgs = np.flatnonzero(np.isin(layout.grid, grids))
            grid = np.searchsorted(grids, layout.grid[dgs])
            self._whole_grid = self._whole_grid.copy()
            self._whole_grid[:, 0, dgs] = self._solve(dgs, grid, layout.per_grid(now.load)[grids])
            self._find_groups(now, running)
        return Targets(*self._whole_grid)

    def in_groups(self, setpoint: Floats, grids: Ints) -> Targets:
        """In these grids, each group's best split of its own output, for each row of `setpoint`."""
        targets = np.repeat(self._whole_grid, len(setpoint), axis=1)
        dgs = np.flatnonzero(np.isin(self._layout.grid, grids))
        labels, group = np.unique(self._group[dgs], return_inverse=True)
        cell = np.arange(len(setpoint))[:, None] * len(labels) + group
        totals = np.bincount(cell.ravel(), setpoint[:, dgs].ravel()).reshape(-1, len(labels))
        # A group is solved only where its total moves. Solving for the rounded total makes that exact.
        step = 1e-10 * self._layout.constants.base_power[labels]
        totals = step * np.round(totals / step)
        moved = np.diff(totals, axis=0, prepend=np.nan) != 0
        rows, columns = np.nonzero(moved[:, group])
        number = (np.cumsum(moved) - 1).reshape(moved.shape)
        solved = np.empty((len(Targets._fields), *cell.shape))
        solved[:, rows, columns] = self._solve(dgs[columns], number[rows, group[columns]], totals[moved])
        latest = np.maximum.accumulate(moved * np.arange(len(moved))[:, None], axis=0)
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
        self.dead = np.bincount(layout.grid[~running], minlength=grids)
        self.groups = np.bincount(layout.grid[first_of_group & running], minlength=grids)

    def _solve(self, dgs: Ints, group: Ints, totals: Floats) -> Floats:
        constants, fleet = self._layout.constants, self._fleet.take(dgs)
        base_power = constants.base_power[dgs]
        optimum, price = dispatch(fleet, group, totals, None, base_power)
        tie = _TIE * np.abs(price) + 1e-35
        equilibrium = optimum
        low, high = fleet.supply(np.array([price + tie, price - tie]), None, base_power)
        if self._tau is not None:
            tau = self._tau[dgs]
            equilibrium = np.where(tau < np.inf, dispatch(fleet, group, totals, tau, base_power)[0], optimum)
            low, high = np.where(tau < np.inf, equilibrium, [low, high])
        price = np.clip(price, constants.fitness_min[dgs], constants.fitness_max[dgs])
        return np.array([equilibrium, optimum, price, low, high])
