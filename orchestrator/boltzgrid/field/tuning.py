"""The [tuning] table, which is the same at every DG of a site."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boltzgrid.field.graph import Neighbours, pairs_of
from boltzgrid.scenario.graph import diameter
from boltzgrid.scenario.schema import Scenario
from boltzgrid.scenario.tuning import tuning_of
from boltzgrid_node.control.constants import SWING_PER_BASE_POWER, Tuning

#: The scenario's gains suit its ideal plant, and would make real inverters ring.
_TESTBED_ONLY = {"secondary_gain", "secondary_leak", "tie_gain", "response_ticks"}


def field_tuning(tuning: Tuning) -> dict[str, Any]:
    return tuning.model_dump(mode="json", exclude_defaults=True, exclude=_TESTBED_ONLY)


def widened_for(tuning: Tuning, scenario: Scenario, dg: int, others_swing: float) -> dict[str, Any]:
    """The bounds that must change for a new DG: none if it fits. The scales stay, for the running nodes."""
    changes: dict[str, Any] = {}
    fleet, ramp = scenario.fleet, scenario.ramps[dg].item()
    if fleet.fixed[dg]:
        return changes
    highest, lowest = fleet.fitness(np.array([fleet.p_min, fleet.p_max]))[:, dg].tolist()
    if lowest < tuning.fitness_min:
        changes["fitness_min"] = lowest
    if highest > tuning.fitness_max:
        changes["fitness_max"] = highest
    # An outlier, such as load shedding, must not become the measure of the other units.
    if changes and tuning.usual_fitness is None and tuning_of(scenario).usual_fitness is not None:
        changes["usual_fitness"] = [tuning.fitness_min, tuning.fitness_max]
    swing = others_swing + float(fleet.p_max[dg] - fleet.p_min[dg])
    if swing > (tuning.largest_flow or SWING_PER_BASE_POWER * tuning.base_power):
        changes["largest_flow"] = swing
    if ramp < (tuning.slowest_ramp or np.inf):
        changes["slowest_ramp"] = ramp
    return changes


def with_graph(tuning: Tuning, neighbours: Neighbours, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The graph's constants are only estimates, so they follow when others change, or a node would refuse."""
    size = len(neighbours)
    if changes or max(map(len, neighbours.values())) >= tuning.fleet_size:
        changes = {**changes, "fleet_size": size, "diameter": diameter(size, pairs_of(neighbours))}
    return {key: value for key, value in changes.items() if value != getattr(tuning, key)}
