"""One or more grids laid side by side as a single graph in disjoint parts."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from boltzgrid.randomness import keys_of, pair_keys
from boltzgrid.scenario.algorithm import algorithm_of
from boltzgrid.scenario.contents import Plant
from boltzgrid.scenario.limits import check_memory, curve_width
from boltzgrid.scenario.schema import Scenario
from boltzgrid.scenario.tuning import tuning_of
from boltzgrid.world.lines import Lines
from boltzgrid.world.wiring import UNMETERED, wiring_of
from boltzgrid_node.algorithms.registry import label
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.constants import Constants, Tuning
from boltzgrid_node.control.edges import Edges


def batch_key(scenario: Scenario) -> Hashable:
    """Scenarios with equal keys can share a layout."""
    alone = len(scenario.generators) == 1
    sensors = (
        scenario.sensor_delay_ticks,
        scenario.plant is None,
        scenario.measures_output,
        scenario.has_lines,
    )
    return scenario.controller.algorithm, scenario.tick_s, sensors, alone


class Layout:
    """Numbers the DGs, loads and edge ends. An end's `owner` hears its `neighbour`; ends sort by both."""

    def __init__(self, scenarios: Sequence[Scenario], tunings: Sequence[Tuning] = ()) -> None:
        """`tunings` are launch constants to use in place of those that follow from the scenarios."""
        if len({batch_key(scenario) for scenario in scenarios}) != 1:
            raise ValueError("the scenarios of one batch need the same batch_key")
        self.scenarios = scenarios
        self.tick_s = scenarios[0].tick_s
        self.has_plant = scenarios[0].plant is not None
        self.measures_output = scenarios[0].measures_output
        self.algorithm, *_ = map(algorithm_of, scenarios)
        self.algorithm_label = label(self.algorithm.name)
        self.tunings = list(tunings or _tunings_of(scenarios))

        sizes = [len(scenario.generators) for scenario in scenarios]
        self.size = sum(sizes)
        self.first_dg = np.cumsum([0, *sizes])
        self.grid = np.repeat(np.arange(len(sizes)), sizes)
        self.constants = Constants(self.tunings, sizes)
        self.ramps = np.concatenate([scenario.ramps for scenario in scenarios])
        self.ties = np.array([unit.tie for scenario in scenarios for unit in scenario.generators])

        self.wirings = list(map(wiring_of, scenarios))
        self.first_load = np.cumsum([0, *(len(wiring.load) for wiring in self.wirings)])
        meter = np.concatenate([wiring.meter for wiring in self.wirings])
        self._metered = np.flatnonzero(meter != UNMETERED)
        self._meter = (meter + np.repeat(self.first_dg[:-1], np.diff(self.first_load)))[self._metered]
        self.own_load = np.arange(self.size) + (self.first_load - self.first_dg)[self.grid]
        zone = np.concatenate([wiring.zone for wiring in self.wirings])
        self._zone = zone + np.repeat(self.first_dg[:-1], np.diff(self.first_load))
        self.lines = None
        if scenarios[0].has_lines:
            self.lines = Lines(scenarios, self.wirings, self.first_dg, self.first_load)

        pairs = np.concatenate([s.pairs + first for s, first in zip(scenarios, self.first_dg, strict=False)])
        self._codes = np.sort(np.concatenate([pairs @ [self.size, 1], pairs @ [1, self.size]]))
        self.owner, self.neighbour = np.divmod(self._codes, self.size)
        self.opposite = np.searchsorted(self._codes, self.neighbour * self.size + self.owner)
        self.first_end = np.searchsorted(self.owner, np.arange(self.size + 1))
        self.edges = Edges(self.owner, self.size)

        self.dg_keys = np.concatenate([keys_of(scenario.seed, scenario.names) for scenario in scenarios])
        self.end_keys = pair_keys(self.dg_keys[self.neighbour], self.dg_keys[self.owner])

    @cached_property
    def width(self) -> int:
        """About how many numbers a tick takes in the widest array."""
        lines = 0 if self.lines is None else len(self.lines.rating)
        return len(self.edges) + lines + sum(map(curve_width, self.scenarios))

    def dgs_of(self, grid: int) -> slice:
        return slice(self.first_dg[grid], self.first_dg[grid + 1])

    def loads_of(self, grid: int) -> slice:
        return slice(self.first_load[grid], self.first_load[grid + 1])

    def ends_of(self, grid: int) -> slice:
        return slice(self.first_end[self.first_dg[grid]], self.first_end[self.first_dg[grid + 1]])

    def ends_at(self, dg: int) -> slice:
        return slice(self.first_end[dg], self.first_end[dg + 1])

    def dg(self, grid: int, name: str) -> int:
        return int(self.first_dg[grid]) + self.scenarios[grid].index[name]

    def end(self, grid: int, sender: str, receiver: str) -> int:
        """The end at which messages from `sender` reach `receiver`."""
        return int(np.searchsorted(self._codes, self.dg(grid, receiver) * self.size + self.dg(grid, sender)))

    def per_grid(self, per_dg: Floats) -> Floats:
        """Sums over each grid's DGs, along the last axis."""
        return np.add.reduceat(per_dg, self.first_dg[:-1], axis=-1)

    def demand(self, per_load: Floats) -> Floats:
        """Sums over each grid's loads."""
        return np.add.reduceat(per_load, self.first_load[:-1])

    def metered(self, per_load: Floats) -> Floats:
        """Sums over the loads that each DG meters."""
        return np.bincount(self._meter, per_load[self._metered], self.size).astype(np.float64, copy=False)

    def by_zone(self, per_load: Floats) -> Floats:
        """Sums over the loads in each DG's zone, whether it meters them or not."""
        return np.bincount(self._zone, per_load, self.size).astype(np.float64, copy=False)

    def plant_setting(self, name: str) -> Floats:
        """A key of [plant], per grid."""
        return np.array([getattr(scenario.plant or Plant(), name) for scenario in self.scenarios], float)


def _tunings_of(scenarios: Sequence[Scenario]) -> Iterator[Tuning]:
    """A sweep's copies of one scenario, which share all their parts but the seed, are tuned only once."""
    parts = [name for name in Scenario.model_fields if name != "seed"]
    for _, copies in groupby(scenarios, lambda scenario: [id(getattr(scenario, name)) for name in parts]):
        alike = list(copies)
        check_memory(alike[0])
        yield from [tuning_of(alike[0])] * len(alike)
