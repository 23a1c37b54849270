"""The constants that DGs get at launch, derived from the scenario so that nobody has to tune them."""

import numpy as np

from boltzgrid.scenario.algorithm import algorithm_of
from boltzgrid.scenario.events import CostChange
from boltzgrid.scenario.graph import diameter
from boltzgrid.scenario.schema import Scenario
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.constants import Tuning
from boltzgrid_node.control.fleet import Fleet

#: The frequency loop's gain per tick, times its delay and lags in ticks. Above 0.37 it rings.
SECONDARY_LOOP_GAIN = 0.25
#: The rate at which an integrator leaks what is beyond twice the fleet's range, over the loop's gain.
SECONDARY_LEAK = 0.01


def tuning_of(scenario: Scenario) -> Tuning:
    controller, fleet = scenario.controller, scenario.fleet
    size = len(fleet)
    # A demand near zero says nothing of the grid's scale.
    base_power = max(abs(scenario.typical_demand), 0.1 * scenario.capacity)
    fitness_min, fitness_max = _fitness_range(scenario)
    ranges = np.minimum(fleet.p_max - fleet.p_min, scenario.size_cap)
    mean_range = float(ranges.mean()) or scenario.capacity / size
    spread = max(_central_spread(fleet, ranges), 0.01 * (fitness_max - fitness_min))
    if controller.schedule and algorithm_of(scenario).explores:
        spread += 1 / controller.schedule[-1][1]

    gain = leak = 0.0
    if (plant := scenario.plant) is not None:
        lag_ticks = (
            scenario.sensor_delay_ticks
            + 0.5
            + (plant.lag_ms + plant.frequency_lag_ms) / scenario.tick_length_ms
        )
        loop_gain = controller.secondary_gain * SECONDARY_LOOP_GAIN / lag_ticks
        softest_droop = max(generator.droop or plant.droop for generator in scenario.generators)
        gain, leak = loop_gain / (softest_droop * plant.frequency_hz), loop_gain * SECONDARY_LEAK

    return Tuning(
        tick_s=scenario.tick_s,
        fleet_size=size,
        base_power=base_power,
        mean_range=mean_range,
        diameter=diameter(size, scenario.pairs),
        stiffness=spread / mean_range,
        fitness_min=fitness_min,
        fitness_max=fitness_max,
        alpha=controller.alpha,
        tau=controller.schedule,
        secondary_gain=gain,
        secondary_leak=leak,
        parameters=controller.model_extra or {},
    )


def _central_spread(fleet: Fleet, span: Floats) -> float:
    """The spread of fitness over the middle 80% of the fleet's range, which a few odd units cannot skew."""
    fitness = fleet.fitness(
        np.clip(-span / 2, fleet.p_min, fleet.p_max - span) + span * (np.arange(16)[:, None] + 0.5) / 16
    )
    order = np.argsort(fitness, axis=None)
    below = np.cumsum(span[order % len(fleet)])
    # Just off the round shares, where rounding would decide between two equal units.
    low, high = fitness.ravel()[order[np.searchsorted(below, below[-1] * np.array([0.1003, 0.8997]))]]
    return float(high - low)


def _fitness_range(scenario: Scenario) -> tuple[float, float]:
    """Over the units that can move, with every cost that they will have. It is never empty."""
    fleets = [scenario.fleet]
    for event in scenario.events:
        if isinstance(event, CostChange):
            unit = scenario.generators[scenario.index[event.node]]
            fleets.append(Fleet.of([unit.p_min], [unit.p_max], [event.cost.pieces(unit.p_max)]))
    values = np.concatenate(
        [fleet.fitness(np.array([fleet.p_min, fleet.p_max]))[:, ~fleet.fixed].ravel() for fleet in fleets]
    )
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if high - low <= 1e-9 * abs(high):
        high = low + (abs(low) or 1.0)
    return low, high
