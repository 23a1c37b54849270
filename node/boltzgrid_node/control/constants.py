"""What every DG of a grid is told at launch: the scales of the fleet, and the user's settings."""

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict

from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.edges import Edges

#: Secondary control's gain per tick, times its delay and lags in ticks. Above 0.37 it rings.
SECONDARY_LOOP_GAIN = 0.25
#: The rate at which an integrator leaks what is beyond twice the fleet's range, over the loop's gain.
SECONDARY_LEAK = 0.01
#: How long an edge may be silent before it is deaf, at first; and how long a starting DG waits to hear it.
PATIENCE_TICKS = 40
#: About how long a change of load takes to get one edge further, on perfect links.
TICKS_PER_HOP = 6
#: A row's price is clamped at this many times the fleet's range of fitness.
ROW_PRICE_SPANS = 100.0
#: The base power is at least a tenth of the fleet's capacity, and a battery can swing by twice its own.
SWING_PER_BASE_POWER = 2 * 10.0


class Tuning(BaseModel):
    """The launch constants of one grid. `Constants` says what each means."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    tick_s: float
    fleet_size: int
    base_power: float
    mean_range: float
    diameter: int
    stiffness: float
    fitness_min: float
    fitness_max: float
    usual_fitness: tuple[float, float] | None = None
    largest_flow: float | None = None
    alpha: float | None = None
    tau: list[tuple[float, float]] = []
    secondary_gain: float = 0.0
    secondary_leak: float = 0.0
    tie_gain: float = 0.0
    response_ticks: float | None = None
    slowest_ramp: float | None = None
    limit_count: int = 0
    parameters: dict[str, float] = {}


class Constants:
    """The launch constants as arrays with one entry per DG, for any number of grids side by side."""

    def __init__(self, tunings: Sequence[Tuning], dg_counts: Sequence[int]) -> None:
        self._tunings = tunings
        self._grid = np.repeat(np.arange(len(tunings)), dg_counts)
        #: The step dt, in seconds.
        self.tick_s = self._column("tick_s")
        #: The number of DGs in the grid.
        self.fleet_size = self._column("fleet_size")
        #: m, the demand at the start: shares are x = p/m.
        self.base_power = self._column("base_power")
        #: L, the base power per DG.
        self.mean_load = self.base_power / self.fleet_size
        #: P, the mean of p_max − p_min.
        self.mean_range = self._column("mean_range")
        #: About the most edges between two DGs.
        self.diameter = self._column("diameter")
        #: K, by how much a typical DG's effective fitness falls per unit of power.
        self.stiffness = self._column("stiffness")
        #: Bounds on the fitness of every DG that can move.
        self.fitness_min = self._column("fitness_min")
        self.fitness_max = self._column("fitness_max")
        #: The same without the outliers, such as load shedding, which have no part in K and P.
        self.usual_min, self.usual_max = np.array(
            [tuning.usual_fitness or (tuning.fitness_min, tuning.fitness_max) for tuning in tunings]
        )[self._grid].T
        #: Whether the DG's grid has any.
        self.has_outliers = np.array([tuning.usual_fitness is not None for tuning in tunings])[self._grid]
        #: α per second; NaN where the user gave none.
        self.alpha = self._column("alpha")
        #: Per tick: the integrator's gain per Hz and unit of p_max, and the share of excess that it leaks.
        self.secondary_gain = self._column("secondary_gain")
        self.secondary_leak = self._column("secondary_leak")
        #: The share of its meter's error that the tie integrates in a tick.
        self.tie_gain = self._column("tie_gain")
        #: The ticks from a new set-point until meters show it; NaN where every unit is known to follow.
        self.response_ticks = self._column("response_ticks")
        self.measures_output = not np.isnan(self.response_ticks).any()
        #: The most that a DG's price in a row can be. A limit that would cost more is exceeded.
        limited = self._column("limit_count") > 0
        self.most_row_price = ROW_PRICE_SPANS * (self.fitness_max - self.fitness_min) * limited
        self.has_limits = bool(limited.any())
        #: The lowest ramp limit of any unit, in power per second; NaN if none has one.
        self.slowest_ramp = self._column("slowest_ramp")

        longest = max(len(tuning.tau) for tuning in tunings)
        schedules = [tuning.tau or [(0.0, np.inf)] for tuning in tunings]
        padded = np.array([points + points[-1:] * (max(longest, 1) - len(points)) for points in schedules])
        self._explores = longest > 0
        self._tau_times, self._tau_values = padded[self._grid].T
        self._tau_rises = np.diff(np.where(self._tau_values < np.inf, self._tau_values, 0.0), axis=0)
        self._tau_spans = np.maximum(np.diff(self._tau_times, axis=0), 1e-9)
        #: The τ that a schedule ends at; None if no DG explores.
        self.final_tau: Floats | None = self._tau_values[-1] if self._explores else None

    def parameter(self, name: str, default: Floats | float) -> Floats:
        """The algorithm's parameter `name` from the scenario's [controller] table, or else `default`."""
        given = np.array([tuning.parameters.get(name, np.nan) for tuning in self._tunings])[self._grid]
        return np.where(np.isnan(given), default, given)

    def per_end(self, of_tuning: Callable[[Tuning], Floats], edges: Edges) -> Floats:
        """What follows from a grid's constants, with a last axis for the ends, or of 1 if all are alike."""
        distinct = {id(tuning): tuning for tuning in self._tunings}  # A sweep's seeds share theirs.
        number = {key: n for n, key in enumerate(distinct)}
        values = np.stack([of_tuning(tuning) for tuning in distinct.values()], axis=-1)
        # Broadcasting saves memory, but takes numpy longer than a few ends do.
        if len(distinct) == 1 and len(edges) > 500:
            return values
        return values.take(np.array([number[id(t)] for t in self._tunings])[self._grid[edges.owner]], axis=-1)

    def usual(self, fitness: Floats) -> Floats:
        """The nearest usual fitness. An outlier that started from its own would throw its neighbours far."""
        return np.where(self.has_outliers, np.clip(fitness, self.usual_min, self.usual_max), fitness)

    def tau(self, age: Ints) -> Floats | None:
        """τ after each DG has run for `age` ticks: linear between the points of its schedule."""
        if len(self._tau_values) == 1:
            return self.final_tau
        progress = np.clip((age * self.tick_s - self._tau_times[:-1]) / self._tau_spans, 0.0, 1.0)
        tau: Floats = self._tau_values[0] + (progress * self._tau_rises).sum(axis=0)
        return tau

    def _column(self, name: str) -> Floats:
        return np.array([getattr(tuning, name) for tuning in self._tunings], float)[self._grid]
