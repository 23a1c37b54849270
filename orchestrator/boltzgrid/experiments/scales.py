"""The values among which a margin is sought: delays in whole ticks, or losses in hundredths."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from boltzgrid.experiments.delays import links_of
from boltzgrid.scenario.checks import MAX_DELAY_TICKS
from boltzgrid.scenario.schema import Scenario

#: How many levels one round tries side by side.
LEVELS_PER_ROUND = 16
#: Loss is searched in hundredths.
LOSS_LEVELS = 100


@dataclass(frozen=True)
class Scale:
    """What is searched, in whole levels from `lowest` to `highest`."""

    key: str
    lowest: int
    highest: int
    #: The key's value at a level, and that level in words.
    value: Callable[[int], float]
    words: Callable[[int], str]
    #: The levels of the first round.
    ladder: list[int]


def delay_scale(scenario: Scenario, up_to_ms: float | None, within_s: float) -> Scale:
    tick_ms = scenario.tick_length_ms
    spread_ms = max(link.longest_delay_ms - link.latency_ms for link in links_of(scenario))
    end_ms = min(1000 * within_s if up_to_ms is None else up_to_ms, MAX_DELAY_TICKS * tick_ms - spread_ms)
    highest = max(math.floor(end_ms / tick_ms + 1e-9), 1)
    return Scale(
        "network.latency_ms",
        1,
        highest,
        lambda ticks: round(ticks * tick_ms, 9),
        lambda ticks: f"a delay of {ticks * tick_ms:g} ms ({ticks:,} tick{'s' * (ticks > 1)})",
        [round(level) for level in np.geomspace(1, highest, LEVELS_PER_ROUND)],
    )


def loss_scale(scenario: Scenario, up_to: float | None) -> Scale:
    # Runs of losses with a given mean length can make only so much loss.
    possible = min((link.burst / (1 + link.burst) for link in links_of(scenario) if link.burst), default=1.0)
    highest = math.floor(min(possible, 1.0 if up_to is None else up_to) * LOSS_LEVELS + 1e-9)
    return Scale(
        "network.loss",
        0,
        highest,
        lambda level: level / LOSS_LEVELS,
        lambda level: f"a loss of {level / LOSS_LEVELS:g}",
        spread(0, highest),
    )


def spread(first: int, last: int) -> list[int]:
    return [round(level) for level in np.linspace(first, last, LEVELS_PER_ROUND)]
