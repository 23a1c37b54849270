"""The central solver of grids with lines, and how their lines have fared against its answer."""

from typing import Any

import numpy as np

from boltzgrid.analysis.solver import Targets, one_bus
from boltzgrid.world.layout import Layout
from boltzgrid.world.lines import Lines
from boltzgrid.world.stretch import Stretch
from boltzgrid.world.timeline import Conditions
from boltzgrid_node.control.arrays import Flags, Floats, Ints
from boltzgrid_node.control.fleet import Fleet

#: A line may be off by this share of its rating, and never by more than the grid's tolerance.
LINE_TOLERANCE = 5e-3
#: Prices that differ by less than this share of the grid's differ only by the solver's precision.
_TIE = 1e-6


class LineLimits:
    """A `Solver`. Where the optimum of one bus overloads no line, that is the answer, and is exact."""

    def __init__(self, layout: Layout, lines: Lines) -> None:
        self._layout, self._lines = layout, lines
        #: Per line: its loading at the target, and whether any other would cost more.
        self._target, self._binds = np.zeros(len(lines.rating)), np.zeros(len(lines.rating), bool)
        #: Per line: its latest and its highest loading, and the ticks in which it was overloaded.
        self._latest, self._peak, self._over_ticks = np.zeros((3, len(lines.rating)))

    def __call__(self, layout: Layout, now: Conditions, fleet: Fleet, dgs: Ints) -> Targets:
        targets = np.array(one_bus(layout, now, fleet, dgs))
        for grid in np.unique(layout.grid[dgs]).tolist():
            own = layout.grid[dgs] == grid
            targets[:, own] = self._solve(grid, fleet.take(dgs[own]), now, Targets(*targets[:, own]))
        return Targets(*targets)

    def cannot_hold(self) -> Flags:
        """The grids in which even the target overloads a line."""
        return self._in_any(np.abs(self._target[None]) > 1 + 1e-5).ravel()

    def absorb(self, stretch: Stretch, tolerance: Floats) -> Flags:
        """Per tick and grid: whether no line is overloaded, and each that holds the optimum back is full."""
        assert stretch.loading is not None
        lines, size = self._lines, np.abs(stretch.loading)
        allowed = np.minimum(LINE_TOLERANCE, tolerance[lines.grid] / lines.rating)
        self._latest, self._peak = stretch.loading[-1], np.maximum(self._peak, size.max(axis=0))
        self._over_ticks += (over := size > 1 + allowed).sum(axis=0)
        return ~self._in_any(over | (self._binds & (np.abs(stretch.loading - self._target) > allowed)))

    def summary(self, grid: int) -> dict[str, Any]:
        """`lines` has those that bind or were ever overloaded, the most loaded first."""
        own, table = self._lines.of(grid), self._layout.scenarios[grid].grid
        assert table is not None
        notable = np.flatnonzero(self._binds[own] | (self._over_ticks[own] > 0)) + own.start
        rows = [
            {
                "from_bus": table.lines.from_bus[number],
                "to_bus": table.lines.to_bus[number],
                "rating": table.lines.rating[number],
                "loading": abs(self._latest[line].item()),
                "target_loading": abs(self._target[line].item()),
                "peak_loading": self._peak[line].item(),
                "overloaded_s": round(self._over_ticks[line].item() * self._layout.tick_s, 9),
            }
            for line, number in zip(notable, self._lines.watched[notable].tolist(), strict=True)
        ]
        rows.sort(key=lambda row: -round(row["loading"], 6))
        loadings = np.full(len(table.lines.from_bus), np.nan)
        loadings[self._lines.watched[own]] = latest = self._latest[own]
        return {
            "max_loading": np.abs(latest).max(initial=0.0).item(),
            "lines": rows,
            "loadings": loadings.tolist(),
        }

    def _solve(self, grid: int, fleet: Fleet, now: Conditions, unlimited: Targets) -> Targets:
        layout, own, network = self._layout, self._lines.of(grid), self._lines.flows[grid]
        load, tuning = now.load[layout.loads_of(grid)], layout.tunings[grid]
        self._target[own], self._binds[own] = network.loading(unlimited.equilibrium, load), False
        loadings = np.abs([self._target[own], network.loading(unlimited.optimum, load)])
        if fleet.fixed.all() or loadings.max(initial=0.0) <= 1:
            return unlimited
        from boltzgrid.analysis.optimal_flow import OptimalFlow  # Its libraries take a while to import.

        scale = abs(unlimited.price[0]) + tuning.stiffness * tuning.mean_range
        problem = OptimalFlow(network, tuning.base_power, scale)
        target = optimum = problem.solve(fleet, load, np.inf)
        tie = _TIE * (scale + np.abs(optimum.price))
        low, high = fleet.supply(optimum.price + np.array([tie, -tie]), None, np.array(tuning.base_power))
        low, high = np.minimum(low, optimum.power), np.maximum(high, optimum.power)
        if layout.algorithm.explores and tuning.tau:
            target = problem.solve(fleet, load, tuning.tau[-1][1])
            low = high = target.power
        self._target[own], self._binds[own] = target.loading, target.line_price > _TIE * scale
        # Where the limits cannot hold, the prices are those of the solver's penalty, and mean nothing.
        price = unlimited.price if self.cannot_hold()[grid] else optimum.price
        return Targets(target.power, optimum.power, price, low, high)

    def _in_any(self, per_line: Flags) -> Flags:
        """By grid, for an array with a row per tick."""
        so_far = np.cumsum(np.pad(per_line, [(0, 0), (1, 0)]), axis=1)
        return np.diff(so_far[:, self._lines.first_line], axis=1) > 0
