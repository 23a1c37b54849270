"""The constants that DGs get at launch, derived from the scenario so that nobody has to tune them."""

import numpy as np

from boltzgrid.scenario.algorithm import algorithm_of
from boltzgrid.scenario.events import CostChange
from boltzgrid.scenario.graph import diameter
from boltzgrid.scenario.schema import Scenario
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.constants import SECONDARY_LEAK, SECONDARY_LOOP_GAIN, SWING_PER_BASE_POWER, Tuning
from boltzgrid_node.control.fleet import Fleet

#: An outlier's fitness is this many times as far from the marginal one as that of most power in use,
_IN_USE_TIMES = 8.0
#: and this many times as far as the next nearer one.
_GAP = 3.0
_SLICES = 16


def tuning_of(scenario: Scenario, *, format_1: bool = False) -> Tuning:
    """Records of format 1 do not store their constants, which allowed for neither outliers nor ramps."""
    controller, fleet = scenario.controller, scenario.fleet
    size = len(fleet)
    # A demand near zero says nothing of the grid's scale.
    base_power = max(abs(scenario.typical_demand), 0.1 * scenario.capacity)
    extremes = _extreme_fitness(scenario)
    fitness_min, fitness_max = _range_of(extremes)
    usual = _UsualUnits(scenario, extremes, format_1)
    mean_range = usual.mean_range or scenario.capacity / size
    spread = max(usual.central_spread, 0.01 * (usual.highest - usual.lowest))
    if controller.schedule and algorithm_of(scenario).explores:
        spread += 1 / controller.schedule[-1][1]

    gain = leak = 0.0
    lag_ticks = response_ticks(scenario)
    loop_gain = controller.secondary_gain * SECONDARY_LOOP_GAIN / lag_ticks
    if (plant := scenario.plant) is not None:
        softest_droop = max(generator.droop or plant.droop for generator in scenario.generators)
        gain, leak = loop_gain / (softest_droop * plant.frequency_hz), loop_gain * SECONDARY_LEAK

    swing = float((fleet.p_max - fleet.p_min).sum())
    slowest_ramp = float(scenario.ramps[~fleet.fixed].min(initial=np.inf))
    return Tuning(
        tick_s=scenario.tick_s,
        fleet_size=size,
        base_power=base_power,
        mean_range=mean_range,
        diameter=diameter(size, scenario.pairs),
        stiffness=spread / mean_range,
        fitness_min=fitness_min,
        fitness_max=fitness_max,
        usual_fitness=(usual.lowest, usual.highest) if usual.are_not_all else None,
        largest_flow=swing if swing > SWING_PER_BASE_POWER * base_power and not format_1 else None,
        alpha=controller.alpha,
        tau=controller.schedule,
        secondary_gain=gain,
        secondary_leak=leak,
        tie_gain=0.0 if scenario.tie is None else loop_gain,
        response_ticks=lag_ticks if scenario.measures_output else None,
        slowest_ramp=slowest_ramp if slowest_ramp < np.inf and not format_1 else None,
        limit_count=len(scenario.grid.lines.rating) if scenario.grid and scenario.has_lines else 0,
        parameters=controller.model_extra or {},
    )


def response_ticks(scenario: Scenario) -> float:
    """From a new set-point until the sensors show it. What is sampled is half a period late on average."""
    if (plant := scenario.plant) is None:
        return scenario.sensor_delay_ticks + 1.0
    sampling_ms = 0.5 * ((plant.meter_period_ms or 0.0) + (plant.command_period_ms or 0.0))
    lags_ms = plant.lag_ms + plant.frequency_lag_ms + sampling_ms
    return scenario.sensor_delay_ticks + 0.5 + lags_ms / scenario.tick_length_ms


class _UsualUnits:
    """The scales of the fleet without its outliers, such as load shedding, which would slow every DG.

    Each unit's range is cut into slices, and the merit order of the slices shows which are in use at the
    typical demand. Only scales follow from that: no DG is told a price or a dispatch.
    """

    def __init__(self, scenario: Scenario, extremes: Floats, count_all: bool) -> None:
        fleet = scenario.fleet
        spans = np.minimum(fleet.p_max - fleet.p_min, scenario.size_cap)
        power, fitness = _slices(fleet, spans)
        weights = np.broadcast_to(spans / _SLICES, power.shape)
        to_fill = scenario.typical_demand - (power[0] - weights[0] / 2).sum()
        marginal = -_quantile(-fitness, weights, to_fill / (weights.sum() or 1.0))
        in_use = np.where(power > 0, fitness >= marginal, fitness <= marginal) & (weights > 0)
        apart = np.abs(fitness - marginal)
        nearest_other = apart[(apart > 1e-9 * abs(marginal)) & (weights > 0)].min(initial=np.inf)
        # Where a unit is large beside the demand, a single slice of it spans more than all that is in use.
        one_slice = np.median(-np.diff(fitness[:, (apart == 0).any(axis=0)], axis=0), axis=0).max()
        least_reach = _IN_USE_TIMES * max(
            _quantile(apart, weights * in_use, 0.8997), nearest_other, one_slice
        )
        ladder = np.sort(np.append(apart[weights > 0], [0.0, np.inf]))
        reaches = np.maximum(_GAP * ladder[:-1], least_reach)
        reach = np.inf if count_all else reaches[np.argmax(ladder[1:] >= reaches)]

        # A huge unit that stands idle must not set the scale of power either.
        if in_use.any() and not count_all:
            spans = np.minimum(spans, _GAP * spans[in_use.any(axis=0)].max())
            _, fitness = _slices(fleet, spans)
        usual, usual_extremes = np.abs(fitness - marginal) <= reach, np.abs(extremes - marginal) <= reach
        weights = np.where(usual, spans, 0.0)
        self.are_not_all = not usual_extremes.all()
        self.lowest, self.highest = _range_of(np.append(extremes[usual_extremes], fitness[weights > 0]))
        self.mean_range = float((spans * usual.mean(axis=0))[usual.any(axis=0) | fleet.fixed].mean())
        # Just off the round shares, where rounding would decide between two equal units.
        self.central_spread = _quantile(fitness, weights, 0.8997) - _quantile(fitness, weights, 0.1003)


def _slices(fleet: Fleet, spans: Floats) -> tuple[Floats, Floats]:
    """Evenly spaced powers within the `spans` that are nearest to zero, and the fitness at each."""
    start = np.clip(-spans / 2, fleet.p_min, fleet.p_max - spans)
    power = start + spans * (np.arange(_SLICES)[:, None] + 0.5) / _SLICES
    return power, fleet.fitness(power)


def _quantile(values: Floats, weights: Floats, share: float) -> float:
    order = np.argsort(values, axis=None)
    below = np.cumsum(weights.ravel()[order])
    return float(values.ravel()[order[np.searchsorted(below, below[-1] * np.clip(share, 1e-9, 1))]])


def _extreme_fitness(scenario: Scenario) -> Floats:
    """At the limits of the units that can move, with every cost that they will have."""
    fleets = [scenario.fleet]
    for event in scenario.events:
        if isinstance(event, CostChange):
            unit = scenario.generators[scenario.index[event.node]]
            fleets.append(Fleet.of([unit.p_min], [unit.p_max], [event.cost.pieces(unit.p_max)]))
    return np.concatenate(
        [fleet.fitness(np.array([fleet.p_min, fleet.p_max]))[:, ~fleet.fixed].ravel() for fleet in fleets]
    )


def _range_of(values: Floats) -> tuple[float, float]:
    """It is never empty."""
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if high - low <= 1e-9 * abs(high):
        high = low + (abs(low) or 1.0)
    return low, high
