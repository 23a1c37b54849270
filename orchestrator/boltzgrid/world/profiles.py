"""Plays a scenario's profiles: each tick's loads and available power, and the time that it stands for."""

from collections.abc import Sequence

import numpy as np

from boltzgrid.scenario.profile import first_ticks, played_steps
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.wiring import Wiring
from boltzgrid_node.control.arrays import Floats, Ints


class ProfilePlayer:
    """Each value holds until the next, and the last one to the end of the run."""

    def __init__(self, scenario: Scenario, wiring: Wiring) -> None:
        self._loads, self._rated = wiring.load, scenario.fleet.p_max
        profile_tick_s = scenario.speed * scenario.tick_s
        self._series = [
            (first_ticks(np.array(profile.times_s), profile_tick_s), profile.factors)
            for profile in scenario.profiles.values()
        ]
        if self._series:
            # The entry after the last profile's is the factor 1, for loads and units that name none.
            number = {name: i for i, name in enumerate([*scenario.profiles, None])}
            self._of_load = np.array([number[name] for name in wiring.profile])
            self._of_power = np.array([number[unit.available_profile] for unit in scenario.generators])

    def at(self, tick: int) -> tuple[Floats, Floats]:
        if not self._series:
            return self._loads, self._rated
        factors = np.array(
            [*(values[np.searchsorted(ticks, tick, "right") - 1] for ticks, values in self._series), 1]
        )
        return self._loads * factors[self._of_load], self._rated * np.clip(factors[self._of_power], 0.0, 1.0)

    def next_step(self, tick: int) -> int | None:
        later = (ticks[np.searchsorted(ticks, tick, "right") :] for ticks, _ in self._series)
        return min((int(ticks[0]) for ticks in later if len(ticks)), default=None)


class TickLengths:
    """A profile's step begins at a whole tick. Its ticks share its true length, so that totals are exact."""

    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        self._nominal_s = np.array([scenario.speed * scenario.tick_s for scenario in scenarios])
        #: By grid: the ticks at which steps begin, and how far the profiles are then behind the ticks.
        self._behind_s: dict[int, tuple[Floats, Floats]] = {}
        for grid, scenario in enumerate(scenarios):
            if scenario.profiles:
                ticks, times_s = played_steps(scenario.profiles.values(), self._nominal_s[grid])
                self._behind_s[grid] = ticks, ticks * self._nominal_s[grid] - times_s

    def hours(self, ticks: Ints) -> Floats:
        """A row per tick and a column per grid."""
        seconds, bounds = np.tile(self._nominal_s, (len(ticks), 1)), np.append(ticks, ticks[-1] + 1)
        for grid, behind_s in self._behind_s.items():
            seconds[:, grid] -= np.diff(np.interp(bounds, *behind_s))
        hours: Floats = seconds / 3600
        return hours
