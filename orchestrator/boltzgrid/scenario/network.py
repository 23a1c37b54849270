"""The [network] table: what links do to messages, and how its layers combine."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from boltzgrid.scenario.base import Fraction, Table, beside_scenario
from boltzgrid_node.explain import suggestion
from boltzgrid_node.values import Name, NonNegative

#: docs/faults.md gives the basis of each.
PRESETS: dict[str, dict[str, float]] = {
    "perfect": {},
    "lan": {"latency_ms": 1, "jitter_ms": 0.5},
    "wifi": {"latency_ms": 10, "jitter_ms": 5, "tail_ms": 10, "loss": 0.002, "burst": 3},
    "lte": {"latency_ms": 40, "jitter_ms": 10, "tail_ms": 10, "loss": 0.005, "burst": 2},
    "power-line": {"latency_ms": 160, "jitter_ms": 80, "loss": 0.1, "burst": 4, "period_ms": 200},
    "satellite": {"latency_ms": 500, "jitter_ms": 20, "loss": 0.01, "burst": 5},
}
#: The tail is cut off at this many times its mean.
TAIL_CAP = 100


class Trace(Table):
    """Recorded delays and losses: a row per message, or with `time_s`, a row from that time on."""

    delay_ms: list[NonNegative] = Field(min_length=1)
    lost: list[bool]
    time_s: list[NonNegative] | None = None

    @model_validator(mode="after")
    def _rows_match(self) -> Self:
        if len(self.lost) != len(self.delay_ms) or len(self.time_s or self.lost) != len(self.lost):
            raise ValueError("delay_ms, lost and time_s need the same number of entries")
        if self.time_s is not None and self.time_s != sorted(self.time_s):
            raise ValueError("time_s must not fall; sort the rows by time")
        return self

    @cached_property
    def longest_delay_ms(self) -> float:
        return max(self.delay_ms)


@dataclass(frozen=True)
class Link:
    """Every setting of one direction of one edge."""

    latency_ms: float = 0.0
    jitter_ms: float = 0.0
    tail_ms: float = 0.0
    loss: float = 0.0
    burst: float = 0.0
    reorder: float = 0.0
    reorder_ms: float = 100.0
    duplicate: float = 0.0
    period_ms: float = 0.0
    trace: Trace | None = None

    @property
    def longest_delay_ms(self) -> float:
        recorded = self.trace.longest_delay_ms if self.trace else 0.0
        held_back = self.reorder_ms if self.reorder else 0.0
        return self.latency_ms + self.jitter_ms + TAIL_CAP * self.tail_ms + held_back + recorded


class LinkSettings(Table):
    """One layer of settings. What it leaves out stays as the layer below has it."""

    preset: str | None = None
    latency_ms: NonNegative | None = None
    jitter_ms: NonNegative | None = None
    tail_ms: NonNegative | None = None
    loss: Fraction | None = None
    burst: NonNegative | None = None
    reorder: Fraction | None = None
    reorder_ms: NonNegative | None = None
    duplicate: Fraction | None = None
    period_ms: NonNegative | None = None
    trace: Trace | None = None

    @field_validator("preset")
    @classmethod
    def _known_preset(cls, preset: str | None) -> str | None:
        if preset is None:
            return None
        spelled = {name.replace("-", ""): name for name in PRESETS}
        key = "".join(filter(str.isalnum, preset.lower()))
        if key not in spelled:
            raise ValueError(f"unknown preset {preset!r}; {suggestion(preset, PRESETS)}")
        return spelled[key]

    @field_validator("trace", mode="before")
    @classmethod
    def _read_trace(cls, trace: Any, info: ValidationInfo) -> Any:
        if not isinstance(trace, str):
            return trace
        from boltzgrid.importers.link_trace import read_link_trace

        return read_link_trace(beside_scenario(trace, info))

    @cached_property
    def changes(self) -> dict[str, Any]:
        """The keys of a `Link` that this layer sets. A preset sets all, and yields to keys beside it."""
        preset = {} if self.preset is None else vars(Link(**PRESETS[self.preset], trace=None))
        given = {key: getattr(self, key) for key in Link.__dataclass_fields__}
        return preset | {key: value for key, value in given.items() if value is not None}


class EdgeSettings(LinkSettings):
    """Settings for one edge or, with `one_way`, for the direction from its first DG to its second."""

    edge: tuple[Name, Name]
    one_way: bool = False


class Network(LinkSettings):
    links: list[EdgeSettings] = []


def directions(edge: tuple[str, str], one_way: bool) -> Iterator[tuple[str, str]]:
    """The (sender, receiver) pairs that an edge and its `one_way` flag stand for."""
    yield edge
    if not one_way:
        yield edge[1], edge[0]


class LayerStack:
    """The [network] table, and the network events so far on top of it."""

    def __init__(self) -> None:
        self._ordinary: dict[str, Any] = {}
        self._own: dict[tuple[str, str], dict[str, Any]] = {}

    def add(self, layer: Network) -> None:
        self._ordinary |= layer.changes
        for settings in layer.links:
            for direction in directions(settings.edge, settings.one_way):
                self._own.setdefault(direction, {}).update(settings.changes)

    def links(self) -> tuple[Link, dict[tuple[str, str], Link]]:
        """Ordinary links, and by direction those with settings of their own, which outrank all others."""
        special = {direction: Link(**self._ordinary | own) for direction, own in self._own.items()}
        return Link(**self._ordinary), special
