"""The link settings that take effect in a scenario, and what its delays come to in whole ticks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boltzgrid.experiments.axes import Axes, text_of
from boltzgrid.scenario.base import whole_ticks
from boltzgrid.scenario.checks import links_over_time
from boltzgrid.scenario.network import Link
from boltzgrid.scenario.schema import Scenario

_KEYS_IN_TICKS = (".latency_ms", ".jitter_ms", ".period_ms", ".sensor_delay_ms")
_MAX_NOTES_PER_KEY = 10


def links_of(scenario: Scenario) -> list[Link]:
    """Every setting that a link has at some time in the run, the ordinary one at the start first."""
    return [link for _, link in links_over_time(scenario)]


def is_overridden(key: str, links: Sequence[Link]) -> bool:
    """Whether `key` is a setting of [network] that one of the `links` does not follow."""
    table, _, setting = key.partition(".")
    if table != "network" or setting not in Link.__dataclass_fields__:
        return False
    return any(getattr(link, setting) != getattr(links[0], setting) for link in links)


def delay_ticks(milliseconds: float, tick_ms: float) -> int:
    return max(whole_ticks(milliseconds, tick_ms), 1)


def timing_of(scenario: Scenario, links: Sequence[Link]) -> int:
    """Equal for two scenarios whose delays differ by less than ticks can tell apart."""
    tick_ms = scenario.tick_length_ms

    def in_effect(link: Link) -> Link:
        link = replace(link, period_ms=delay_ticks(link.period_ms, tick_ms))
        shortest = delay_ticks(link.latency_ms - link.jitter_ms, tick_ms)
        # Where a delay spreads over several ticks, every millisecond shifts the odds between them.
        if shortest < delay_ticks(link.longest_delay_ms, tick_ms):
            return replace(link, trace=None)
        return replace(link, latency_ms=shortest * tick_ms, jitter_ms=0.0, trace=None)

    return hash((scenario.sensor_delay_ticks, *map(in_effect, links)))


def same_delay_notes(axes: Axes, timings: Sequence[int], ticks_ms: Sequence[float]) -> list[str]:
    """Which values of a key come to the same whole ticks. The other arguments have an entry per point."""
    points = np.arange(len(timings)).reshape([len(values) for values in axes.values()])
    notes = []
    for axis, (key, values) in enumerate(axes.items()):
        if not key.endswith(_KEYS_IN_TICKS):
            continue
        lines = np.moveaxis(points, axis, -1).reshape(-1, len(values)).tolist()
        found: Counter[tuple[str, float]] = Counter()
        for line in lines:
            alike = defaultdict(list)
            for value, point in zip(values, line, strict=True):
                alike[timings[point]].append(text_of(value))
            found.update((_listed(texts), ticks_ms[line[0]]) for texts in alike.values() if len(texts) > 1)
        for (listed, tick_ms), count in list(found.items())[:_MAX_NOTES_PER_KEY]:
            where = f", at {count:,} of {len(lines):,} settings of the other keys" * (count < len(lines))
            notes.append(
                f"{key}: {listed} come to the same delay in whole ticks of {tick_ms:g} ms{where}. "
                "Space the values by a tick, or lower tick_ms."
            )
        if len(found) > _MAX_NOTES_PER_KEY:
            notes.append(f"{key}: so do {len(found) - _MAX_NOTES_PER_KEY:,} more groups of values.")
    return notes


def _listed(texts: list[str]) -> str:
    shown = texts if len(texts) <= 8 else [*texts[:3], "…", texts[-1]]
    return f"{', '.join(shown[:-1])} and {shown[-1]}"
