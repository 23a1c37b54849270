"""What a run's summary says about its scenario: the author's notes, and the settings that had no effect."""

from collections.abc import Iterator

import numpy as np

from boltzgrid.scenario.events import Partition
from boltzgrid.scenario.graph import components
from boltzgrid.scenario.limits import MAX_TABULATED_EDGES
from boltzgrid.scenario.schema import Scenario


def remarks_on(scenario: Scenario, ticks: int | None) -> list[str]:
    """`ticks` is the length of the run, if it has come to its end."""
    of_profiles = dict.fromkeys(note for profile in scenario.profiles.values() for note in profile.notes)
    remarks = [*scenario.notes, *_left_out_of_grid(scenario), *of_profiles]
    remarks += [*_in_need_of_plant(scenario), *_idle_events(scenario, ticks)]
    if len(scenario.pairs) > MAX_TABULATED_EDGES:
        remarks.append(
            f"With over {MAX_TABULATED_EDGES:,} edges, messages are counted in total, and not edge by edge."
        )
    return remarks


def _left_out_of_grid(scenario: Scenario) -> Iterator[str]:
    grid, zones = scenario.grid, scenario.zones
    if grid is None or zones is None:
        return
    yield from grid.notes
    if scenario.has_lines:
        if grid.dc_links:
            yield "The grid's DC links are not modelled, and carry no power."
        return
    yield "The grid is treated as one bus, which leaves out line limits and shunts."
    if unreached := zones.load[zones.nearest[zones.bus] < 0].sum():
        yield f"{unreached:g} {scenario.unit} of load has no path to a unit, and is shared by all units."
    ends = np.array([(grid.index[a], grid.index[b]) for a, b, _ in grid.branches], np.int64).reshape(-1, 2)
    island = components(len(grid.index), *ends.T)
    if (count := len({island[grid.index[dg.bus]] for dg in scenario.generators if dg.bus is not None})) > 1:
        yield f"The units lie in {count} electrical islands, which are dispatched as one grid."


def _in_need_of_plant(scenario: Scenario) -> Iterator[str]:
    if scenario.plant is not None:
        return
    keys = [
        key
        for key in ("droop", "ramp_per_s")
        if any(getattr(dg, key) is not None for dg in scenario.generators)
    ]
    if scenario.controller.secondary_gain not in (0, 1) and scenario.tie is None:
        keys.append("secondary_gain")
    if scenario.tie is None and not all(dg.metered for dg in scenario.generators):
        yield "With no tie and no [plant], nothing shows a load that is not metered, so no DG serves it."
    if keys:
        yield f"With no [plant] the bus is ideal, and ignores {' and '.join(keys)}. Set plant={{}} for one."


def _idle_events(scenario: Scenario, ticks: int | None) -> Iterator[str]:
    for number, event in enumerate(scenario.events):
        if ticks is not None and event.first_tick(scenario.tick_s) >= ticks:
            yield f"events.{number} did not happen: the run ends before its at_s."
        elif isinstance(event, Partition) and len(set(event.nodes)) == len(scenario.names):
            yield f"events.{number} cuts nothing: it names every DG. An outage cuts all edges."
