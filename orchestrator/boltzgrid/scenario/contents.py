"""The keys of a scenario, and the values that follow from them. docs/scenarios.md describes each key."""

import math
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    ConfigDict,
    Field,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from boltzgrid.errors import InputError
from boltzgrid.importers.inputs import MAX_GENERATORS
from boltzgrid.scenario.base import Fraction, Seed, Table, whole_ticks
from boltzgrid.scenario.events import Event, Stuck
from boltzgrid.scenario.graph import Graph
from boltzgrid.scenario.grid import BusNumber, Grid
from boltzgrid.scenario.network import Network
from boltzgrid.scenario.profile import Profile, skipped_share, step_times
from boltzgrid.scenario.zones import Zones, zones_of
from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.costs import Cost, Number, Piece
from boltzgrid_node.control.fleet import Fleet
from boltzgrid_node.values import Name, NonNegative, Positive, check_generator

FORMAT = 1
#: Default ticks in ms, each with the most messages plus DGs that two cores carry live at that tick.
#: Short ticks leave more room, since a small hiccup already makes one late.
TICK_LADDER = ((20.0, 50), (50.0, 125), (100.0, 500), (200.0, 1000))
LONGEST_DEFAULT_TICK_MS = 500.0
#: Profiles are played so that their shortest step lasts this long, unless the scenario says otherwise.
TICKS_PER_PROFILE_STEP = 200
#: Steps that are shorter than a tick are skipped. That may falsify this share of a profile's energy.
MAX_SKIPPED_SHARE = 1e-4
REVERT_S = 10.0


class Generator(Table):
    name: Name
    p_min: Number = 0.0
    p_max: Number
    bus: BusNumber | None = None
    load: Number | None = None
    cost: Cost
    load_profile: str | None = None
    available_profile: str | None = None
    droop: Annotated[Fraction, Field(gt=0)] | None = None
    ramp_per_s: Positive | None = None
    external: bool = False
    tie: bool = False
    metered: bool = True
    fallback: Number | None = None
    revert_s: Positive | None = None

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        check_generator(self.p_min, self.p_max, self.cost)
        if self.tie:
            for key in ("fallback", "droop", "ramp_per_s"):
                if getattr(self, key) is not None:
                    raise ValueError(f"a tie carries whatever is left over, so it has no {key}; remove it")
        if self.fallback is None and self.revert_s is not None:
            raise ValueError("with no fallback the unit holds its output; give one, or remove revert_s")
        least, most = min(self.p_min, 0), max(self.p_max, 0)
        if not least <= (self.fallback or 0) <= most:
            raise ValueError(f"it cannot fall back to {self.fallback:g}; give {least:g} to {most:g}")
        return self

    @property
    def reverts_after_s(self) -> float | None:
        """How long its controller may be silent before the unit goes to its fallback; None if it holds."""
        return None if self.fallback is None else self.revert_s or REVERT_S

    @property
    def base_load(self) -> float:
        """A profile multiplies the load, so with no load given its values are the load itself."""
        return float(self.load_profile is not None) if self.load is None else self.load

    def pieces(self) -> list[Piece]:
        return self.cost.pieces(self.p_max)


class ControllerSettings(Table):
    """Any further key is one of the algorithm's own parameters."""

    model_config = ConfigDict(extra="allow")

    algorithm: str = "bbdrd"
    tau: Positive | list[tuple[NonNegative, Positive]] | None = None
    alpha: Positive | None = None
    secondary_gain: NonNegative = 1.0

    @model_validator(mode="before")
    @classmethod
    def _none_is_left_out(cls, table: Any) -> Any:
        return {k: v for k, v in table.items() if v is not None} if isinstance(table, dict) else table

    @field_validator("tau", mode="wrap")
    @classmethod
    def _finite_and_in_order(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        tau = None if given == math.inf else validate(given)
        if isinstance(tau, list) and (not tau or [at for at, _ in tau] != sorted(at for at, _ in tau)):
            raise ValueError("give a schedule as [[seconds, τ], …], in order of time")
        return tau

    @property
    def schedule(self) -> list[tuple[float, float]]:
        """τ as points [seconds of a DG's running time, τ]; none for no exploration."""
        if self.tau is None:
            return []
        return self.tau if isinstance(self.tau, list) else [(0.0, self.tau)]


class Plant(Table):
    frequency_hz: Positive = 60.0
    droop: Annotated[Fraction, Field(gt=0)] = 0.05
    lag_ms: Positive = 50.0
    frequency_lag_ms: Positive = 10.0
    ramp: Positive | None = None
    sensor_delay_ms: Annotated[NonNegative, Field(le=10_000)] = 40.0
    meter_period_ms: Annotated[Positive, Field(le=60_000)] | None = None
    command_period_ms: Annotated[Positive, Field(le=60_000)] | None = None
    load_noise: Fraction = 0.0
    load_bias: Fraction = 0.0
    frequency_noise_hz: NonNegative = 0.0
    frequency_bias_hz: NonNegative = 0.0


class Contents(Table):
    """Tables that are each valid alone. A `Scenario` is made of those that also agree with each other."""

    format: Annotated[int, Field(strict=True, ge=1)] = FORMAT
    name: Name = "scenario"
    notes: list[str] = []
    unit: Name = "MW"
    duration_s: Positive | None = None
    tick_ms: Annotated[Number, Field(ge=0.001, le=60_000)] | None = None
    seed: Seed = 1
    demand: Number | None = None
    profile_speed: Positive | None = None
    grid: Grid | None = None
    generators: list[Generator] = Field(min_length=1, max_length=MAX_GENERATORS)
    graph: Graph = Field(default_factory=Graph)
    controller: ControllerSettings = Field(default_factory=ControllerSettings)
    network: Network = Field(default_factory=Network)
    plant: Plant | None = None
    profiles: dict[str, Profile] = {}
    events: list[Event] = []

    @field_validator("format")
    @classmethod
    def _known_format(cls, version: int) -> int:
        if version > FORMAT:
            raise ValueError(f"this release reads format {FORMAT}, not {version}; upgrade boltzgrid")
        return version

    @field_validator("grid", mode="wrap")
    @classmethod
    def _in_own_unit(cls, given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        if given is None or (isinstance(given, dict) and given == {"model": "bus"}):
            return None  # With no network, it is one bus already.
        grid = given if isinstance(given, Grid) else validate(given)
        return grid.in_unit(info.data["unit"]) if "unit" in info.data else grid

    @field_validator("generators")
    @classmethod
    def _tie_at_slack_bus(cls, generators: list[Generator], info: ValidationInfo) -> list[Generator]:
        if (grid := info.data.get("grid")) is None:
            return generators
        at_slack = {"bus": grid.slack_bus}
        return [g.model_copy(update=at_slack) if g.tie and g.bus is None else g for g in generators]

    @field_validator("events", mode="before")
    @classmethod
    def _no_line_trips(cls, events: Any) -> Any:
        for event in events if isinstance(events, list) else ():
            if isinstance(event, dict) and event.get("kind") == "line_trip":
                raise ValueError("line_trip is not available; take the line out of service in the case")
        return events

    @cached_property
    def names(self) -> list[str]:
        return [generator.name for generator in self.generators]

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.names)}

    @cached_property
    def tie(self) -> int | None:
        """The index of the DG that is the connection to a larger grid."""
        return next((dg for dg, generator in enumerate(self.generators) if generator.tie), None)

    @cached_property
    def measures_output(self) -> bool:
        """Whether a unit can end up off its set-point. Only then do the DGs spend time on watching theirs."""
        slow = self.plant is not None and (self.plant.meter_period_ms or self.plant.command_period_ms)
        strays = any(generator.tie or generator.fallback is not None for generator in self.generators)
        return bool(slow) or strays or any(isinstance(event, Stuck) for event in self.events)

    @cached_property
    def pairs(self) -> Ints:
        """The graph's edges, as rows of two indices into `generators`."""
        return self.graph.pairs(self.names)

    @cached_property
    def fleet(self) -> Fleet:
        generators = self.generators
        return Fleet.of(
            [g.p_min for g in generators], [g.p_max for g in generators], [g.pieces() for g in generators]
        )

    @property
    def has_lines(self) -> bool:
        return self.grid is not None and self.grid.model != "bus"

    @cached_property
    def zones(self) -> Zones | None:
        buses = [generator.bus for generator in self.generators]
        return None if self.grid is None else zones_of(self.grid, buses, np.maximum(self.fleet.p_max, 0.0))

    @cached_property
    def loads(self) -> Floats:
        """Each DG's load, with that of its zone, before profiles and events."""
        own, of_zones = np.split(self.each_load, [len(self.generators)])
        return own if self.zones is None else own + np.bincount(self.zones.dg, of_zones, len(own))

    @cached_property
    def each_load(self) -> Floats:
        """The DGs' own, and then those of `zones`. `demand` scales them, or is shared by p_max."""
        loads = np.array([generator.base_load for generator in self.generators])
        sizes = np.maximum(self.fleet.p_max, 0.0)
        if self.zones is not None:
            loads, sizes = np.append(loads, self.zones.load), np.append(sizes, 0 * self.zones.load)
        if self.demand is None:
            return loads
        weights = loads if loads.any() else sizes
        if weights.sum() <= 1e-9 * np.abs(weights).sum():
            raise ValueError("demand: the loads sum to 0 or less and cannot be scaled; set each one")
        shared: Floats = self.demand * (weights / weights.sum())
        return shared

    @cached_property
    def typical_demand(self) -> float:
        """The demand before any event, with each profile at its mean."""
        means = {name: profile.factors.mean() for name, profile in self.profiles.items()}
        return float(
            self.loads @ [means.get(generator.load_profile or "", 1.0) for generator in self.generators]
        )

    @cached_property
    def size_cap(self) -> float:
        """The most that one unit counts for in the grid's scales, which a huge tie line must not set."""
        ratings = np.sort(self.fleet.ratings[self.fleet.ratings > 0])
        typical_unit = float(ratings[(len(ratings) - 1) // 2]) if len(ratings) else 0.0
        return 4 * max(abs(self.typical_demand), typical_unit)

    @cached_property
    def capacity(self) -> float:
        return float(np.minimum(self.fleet.ratings, self.size_cap).sum())

    @cached_property
    def ramps(self) -> Floats:
        """Each unit's ramp limit, in power per second; inf where there is none."""
        if self.plant is None:
            return np.full(len(self.generators), np.inf)
        own = np.array([generator.ramp_per_s for generator in self.generators], float)
        ramps = np.where(np.isnan(own), (self.plant.ramp or np.nan) * self.fleet.ratings, own)
        return np.where((ramps > 0) & [not generator.tie for generator in self.generators], ramps, np.inf)

    @cached_property
    def tick_length_ms(self) -> float:
        """`tick_ms`, or else the shortest usual tick at which a small computer runs this grid live."""
        if self.tick_ms is not None:
            return self.tick_ms
        work = len(self.generators) + 2 * len(self.pairs)
        return next((ms for ms, most in TICK_LADDER if work <= most), LONGEST_DEFAULT_TICK_MS)

    @property
    def tick_s(self) -> float:
        return self.tick_length_ms / 1000

    @cached_property
    def speed(self) -> float:
        """Seconds of profile time per second of the run."""
        steps = [np.diff(p.times_s).min() for p in self.profiles.values() if len(p.times_s) > 1]
        return self.profile_speed or (
            self._safe_speed(float(min(steps)) / (TICKS_PER_PROFILE_STEP * self.tick_s)) if steps else 1.0
        )

    def check_speed(self) -> None:
        """Before a run. A stored run's scenario must load whatever its speed."""
        if self.profile_speed is not None and self._safe_speed(self.profile_speed) < self.profile_speed:
            shortest_s = np.diff(step_times(self.profiles.values())).min()
            highest = math.floor(shortest_s / self.tick_s) or shortest_s / self.tick_s
            raise InputError(
                f"profile_speed: a tick would stand for {self.speed * self.tick_s:g} s, and skip steps of "
                f"the profiles, which are as short as {shortest_s:g} s. The totals would be wrong; "
                f"lower it to {highest:.12g} or less, or remove it"
            )

    def _safe_speed(self, speed: float) -> float:
        """`speed`, halved until the totals of a run are right."""
        while (
            self.profiles and skipped_share(self.profiles.values(), speed * self.tick_s) > MAX_SKIPPED_SHARE
        ):
            speed /= 2
        return speed

    @cached_property
    def ticks(self) -> int | None:
        """The length of the run; None if it goes on until it has settled."""
        profiles = [profile.length_s / self.speed for profile in self.profiles.values() if profile.length_s]
        seconds = self.duration_s or min(profiles, default=None)
        return None if seconds is None else max(whole_ticks(seconds, self.tick_s), 1)

    @cached_property
    def sensor_delay_ticks(self) -> int:
        if self.plant is None and not self.measures_output and not self.has_lines:
            return 0
        return max(whole_ticks((self.plant or Plant()).sensor_delay_ms / 1000, self.tick_s), 1)
