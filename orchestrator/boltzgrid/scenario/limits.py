"""What is too large to run. Such a scenario can still be read, so a record of it still opens."""

from boltzgrid.errors import InputError
from boltzgrid.scenario.algorithm import algorithm_of
from boltzgrid.scenario.base import whole_ticks
from boltzgrid.scenario.checks import MAX_TICKS, links_over_time
from boltzgrid.scenario.events import CostChange, Fault
from boltzgrid.scenario.network import TAIL_CAP
from boltzgrid.scenario.schema import Scenario

#: Bytes. The libraries reserve nearly as much again, and the whole fits in 4 GB.
MAX_MEMORY = 2_000_000_000
MAX_SENSOR_DELAY_TICKS = 100_000
#: A summary's table of edges takes 2 kB of memory for each, and 500 bytes on disk.
MAX_TABULATED_EDGES = 200_000


def check_memory(scenario: Scenario) -> None:
    """Raise InputError, with the cause and the remedy, before anything large is allocated."""
    if scenario.sensor_delay_ticks > MAX_SENSOR_DELAY_TICKS:
        raise InputError(
            f"plant.sensor_delay_ms: {scenario.sensor_delay_ticks:,} ticks are over the limit of "
            f"{MAX_SENSOR_DELAY_TICKS:,}; lower it or raise tick_ms"
        )
    needs = _memory_needs(scenario)
    if (total := sum(size for size, _, _ in needs)) > MAX_MEMORY:
        size, what, remedy = max(needs)
        raise InputError(
            f"this run needs {total / 1e9:,.2f} GB of memory, over the limit of {MAX_MEMORY / 1e9:g} GB. "
            f"Of that, {size / 1e9:,.2f} GB is for {what}; {remedy}"
        )


def longest_delay_ticks(scenario: Scenario) -> int:
    longest_ms = max(link.longest_delay_ms for _, link in links_over_time(scenario))
    return max(whole_ticks(longest_ms, scenario.tick_length_ms), 1)


def check_length(scenario: Scenario) -> None:
    """With no duration, a run waits for its last event, which must then be within reach."""
    if scenario.ticks is not None:
        return
    for number, event in enumerate(scenario.events):
        times = [("at_s", event.at_s, "move the event")]
        if isinstance(event, Fault) and event.until_s is not None:
            times.append(("until_s", event.until_s, "leave out until_s for a fault that never ends"))
        for key, seconds, remedy in times:
            if (tick := whole_ticks(seconds, scenario.tick_s)) > MAX_TICKS:
                raise InputError(
                    f"events.{number}.{key}: {seconds:g} s is {tick:,} ticks into the run, over the limit of "
                    f"{MAX_TICKS:,}; {remedy}, or set duration_s to end before it"
                )


def curve_width(scenario: Scenario) -> int:
    """As how many edge ends its cost curves and its schedule of τ count, where memory is shared out."""
    return _cost_points(scenario) + len(scenario.controller.schedule) * len(scenario.generators) // 40


def _cost_points(scenario: Scenario) -> int:
    costs = [generator.cost for generator in scenario.generators]
    costs += [event.cost for event in scenario.events if isinstance(event, CostChange)]
    return sum(len(cost.points or ()) for cost in costs)


def _memory_needs(scenario: Scenario) -> list[tuple[int, str, str]]:
    """Bytes as measured in virtual time, what they are for, and how to need fewer."""
    dgs, edges, delay = len(scenario.generators), len(scenario.pairs), longest_delay_ticks(scenario)
    # A message's numbers, and twice the tick at which it was sent.
    message = 8 * (algorithm_of(scenario).message_format().width + 2)
    points, schedule = _cost_points(scenario), len(scenario.controller.schedule)
    settings = sum(True for _ in links_over_time(scenario))
    changes = len(scenario.events) + sum(len(profile.values) for profile in scenario.profiles.values())
    grid = scenario.grid
    buses, lines = (len(grid.buses.number), len(grid.lines.from_bus)) if grid else (0, 0)
    return [
        (1_000 * (buses + lines), f"{buses:,} buses and {lines:,} lines", "reduce the network"),
        (10_000 * dgs, f"{dgs:,} DGs", "merge units or leave some out"),
        (3_600 * edges, f"{edges:,} edges", "use a sparser graph"),
        (
            2 * edges * delay * message,
            f"the messages under way on {edges:,} edges, with a delay of up to {delay:,} ticks",
            f"lower the delay (tail_ms counts {TAIL_CAP} times), raise tick_ms or use a sparser graph",
        ),
        (2_000 * points, f"{points:,} points of cost curves", "give the costs fewer points"),
        (
            48 * schedule * dgs,
            f"{schedule:,} points of controller.tau at each of {dgs:,} DGs",
            "give the schedule fewer points",
        ),
        (
            250 * settings,
            "the links with settings of their own, which each network event sets anew",
            "use fewer of either, or a trace for a link that changes often",
        ),
        (
            8 * dgs * min(scenario.sensor_delay_ticks, changes),
            f"the readings that {dgs:,} sensors delay by {scenario.sensor_delay_ticks:,} ticks",
            "lower plant.sensor_delay_ms or raise tick_ms",
        ),
    ]
