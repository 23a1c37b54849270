"""The settings of a standalone node. docs/edge.md explains each key."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, ValidationError, field_validator, model_validator

from boltzgrid_node.config import BrokerLogin, DgConfig, Settings
from boltzgrid_node.control.constants import SECONDARY_LEAK, SECONDARY_LOOP_GAIN, Tuning
from boltzgrid_node.control.costs import Number
from boltzgrid_node.control.fleet import Fleet
from boltzgrid_node.devices import MeterConfig, SimulatedConfig, SunSpecConfig
from boltzgrid_node.explain import first_finding
from boltzgrid_node.hosts import bare_host
from boltzgrid_node.values import Name, NonNegative, Positive, check_generator

Unit = Literal["W", "kW", "MW", "GW"]
DeviceConfig = SimulatedConfig | SunSpecConfig | MeterConfig
WATTS_PER: dict[str, float] = {"W": 1.0, "kW": 1e3, "MW": 1e6, "GW": 1e9}
#: It suits meters that refresh, and inverters that are commanded, once a second.
TIME_CONSTANT_S = 6.0


class FieldLogin(BrokerLogin):
    """As a file states it. `loading` fills in the password."""

    host: Annotated[str, AfterValidator(bare_host)]
    port: int = Field(default=8883, ge=1, le=65535, strict=True)
    client_id: str = ""
    tls: bool = True
    keepalive_s: int = Field(default=5, ge=2, le=3600, strict=True)
    password_file: Path | None = None
    #: Off by default, because it needs further accounts at the broker. A field deployment has them.
    connection_per_neighbour: bool = Field(default=False, strict=True)

    @field_validator("password")
    @classmethod
    def _no_secret_in_config(cls, _: Any) -> None:
        raise ValueError("a config holds no password; put it in a file of mode 0600, and give password_file")

    @model_validator(mode="after")
    def _authority_needs_tls(self) -> Self:
        if self.ca_file is not None and not self.tls:
            raise ValueError("ca_file has no effect with tls = false; remove one of them")
        return self


class FieldTuning(Tuning):
    """The launch constants, with the checks that typed ones need."""

    tick_s: Annotated[Number, Field(ge=0.001, le=60)]
    fleet_size: int = Field(ge=1, strict=True)
    base_power: Positive
    mean_range: Positive
    diameter: int = Field(ge=0, strict=True)
    stiffness: Positive
    alpha: Positive | None = None
    slowest_ramp: Positive | None = None
    tau: list[tuple[NonNegative, Positive]] = []
    parameters: dict[str, Positive] = {}

    @field_validator("tau", mode="before")
    @classmethod
    def _constant_tau(cls, tau: Any) -> Any:
        return [(0.0, tau)] if isinstance(tau, int | float) else tau

    @field_validator("secondary_gain", "secondary_leak", "tie_gain", "response_ticks")
    @classmethod
    def _not_the_testbeds_gain(cls, value: float) -> float:
        if value:
            raise ValueError("is for the testbed's fast plant; remove it, and add a [secondary] table")
        return value

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.fitness_min >= self.fitness_max:
            raise ValueError("fitness_min must be below fitness_max; fitness is minus the marginal cost")
        low, high = self.usual_fitness or (self.fitness_min, self.fitness_max)
        if low >= high:
            raise ValueError("give usual_fitness as [lowest, highest]")
        if self.tau != sorted(self.tau, key=lambda point: point[0]):
            raise ValueError("give tau as one number, or as [[seconds, τ], …] in order of time")
        return self


class Secondary(Settings):
    """What closes the site's loop: the meter of its tie, and the frequency while it is an island."""

    has_tie: bool = Field(default=False, strict=True)
    frequency_hz: Positive | None = None
    droop: Annotated[Number, Field(gt=0, lt=1)] | None = None
    time_constant_s: Positive = TIME_CONSTANT_S

    @model_validator(mode="after")
    def _has_a_sensor(self) -> Self:
        if (self.frequency_hz is None) != (self.droop is None) or not (self.has_tie or self.droop):
            raise ValueError("give has_tie = true, or frequency_hz and droop for an island, or all three")
        return self

    def applied_to(self, tuning: Tuning) -> Tuning:
        loop_gain = tuning.tick_s / self.time_constant_s
        gains = {"tie_gain": loop_gain * self.has_tie, "response_ticks": SECONDARY_LOOP_GAIN / loop_gain}
        if self.droop and self.frequency_hz:
            gains["secondary_gain"] = loop_gain / (self.droop * self.frequency_hz)
            gains["secondary_leak"] = loop_gain * SECONDARY_LEAK
        return tuning.model_copy(update=gains)


class StandaloneConfig(DgConfig):
    grid: Name
    name: Name
    neighbours: list[Name]
    #: Of p_min, p_max, the cost and the tuning. A wrong guess would be off by a thousand, so no default.
    unit: Unit
    status_s: Annotated[Number, Field(ge=0.05, le=3600)] = 1.0
    tuning: FieldTuning
    broker: FieldLogin
    device: DeviceConfig = Field(discriminator="kind")
    secondary: Secondary | None = None
    #: Where the output goes `revert_s` after this node dies. Left out, the device's own keys say.
    fallback: Number | Literal["hold"] | None = None
    revert_s: int | None = Field(default=None, ge=1, le=86_400, strict=True)
    maintenance: bool = Field(default=False, strict=True)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        check_generator(self.p_min, self.p_max, self.cost)
        if len({self.name, *self.neighbours}) <= len(self.neighbours):
            raise ValueError("neighbours: list each one once, and not this DG itself")
        if len(self.neighbours) >= self.tuning.fleet_size:
            raise ValueError("tuning.fleet_size: is less than this DG and its neighbours; count every DG")
        if self.ramp_per_s is not None and self.tuning.slowest_ramp is None:
            raise ValueError("tuning.slowest_ramp: is missing; give every DG the fleet's lowest ramp_per_s")
        self._check_tie()
        self._check_fitness()
        self._check_device(self.device_settings)
        return self

    def _check_tie(self) -> None:
        if self.tie and (self.fallback is not None or self.device.kind == "sunspec"):
            raise ValueError('tie: it is only read, so it has no fallback, and its device has kind = "meter"')
        if self.device.kind == "meter" and not (self.tie and self.secondary and self.secondary.has_tie):
            raise ValueError("device.kind: a meter is for a DG with tie = true and secondary.has_tie = true")

    def _check_device(self, device: DeviceConfig) -> None:
        tick_s = delay_s = self.tuning.tick_s
        if device.kind == "sunspec":
            delay_s += device.poll_s + device.command_interval_s / 2
            if device.safe_setpoint_w != "hold" and device.revert_s <= device.longest_gap_s + tick_s:
                raise ValueError(
                    "revert_s: could run out between two ticks; raise it, or lower tuning.tick_s"
                )
        if self.secondary is not None and self.secondary.time_constant_s < 4 * delay_s:
            raise ValueError(
                f"secondary.time_constant_s: the loop would ring; give at least {4 * delay_s:g}, "
                "plus four times the inverter's response time"
            )

    def _check_fitness(self) -> None:
        """DGs clamp their price at a span beyond the fleet's range, and would never use a unit out there."""
        low, high, fleet = self.tuning.fitness_min, self.tuning.fitness_max, self.fleet
        most, least = fleet.fitness(np.array([fleet.p_min, fleet.p_max])).ravel()
        if self.p_min < self.p_max and (least < 2 * low - high or most > 2 * high - low):
            raise ValueError(
                f"cost: its fitness, from {least:g} to {most:g}, is too far outside the fleet's; "
                "widen tuning.fitness_min and tuning.fitness_max to cover it, at every DG"
            )

    @property
    def watts(self) -> float:
        """In one of its units of power."""
        return WATTS_PER[self.unit]

    @property
    def device_settings(self) -> DeviceConfig:
        """Those of [device], with the fallback in the device's own terms."""
        if self.device.kind != "sunspec":
            return self.device
        stated = self.device.model_dump(exclude_unset=True)
        watts = self.fallback * self.watts if isinstance(self.fallback, float) else self.fallback
        for own, key, value in (
            ("fallback", "safe_setpoint_w", watts),
            ("revert_s", "revert_s", self.revert_s),
        ):
            if value is not None and stated.setdefault(key, value) != value:
                raise ValueError(
                    f"device.{key}: differs from {own}, which `sim` goes by; remove it, and set {own} instead"
                )
        try:
            return SunSpecConfig.model_validate(stated)
        except ValidationError as error:
            raise ValueError(first_finding(error)) from None

    @property
    def reverts_to(self) -> float | None:
        """The output of its unit some time after this node has ended; None if that holds."""
        if (device := self.device_settings).kind == "sunspec":
            return None if device.safe_setpoint_w == "hold" else device.safe_setpoint_w / self.watts
        return None if self.fallback == "hold" else self.fallback

    @property
    def fleet(self) -> Fleet:
        return Fleet.of([self.p_min], [self.p_max], [self.cost.pieces(self.p_max)])


class ObserverConfig(Settings):
    """What a program needs to follow a deployment through its read-only account."""

    grid: Name
    unit: Unit
    nodes: list[Name] = Field(min_length=1)
    edges: list[tuple[Name, Name]]
    broker: FieldLogin

    @model_validator(mode="after")
    def _one_graph(self) -> Self:
        nodes = set(self.nodes)
        if len(nodes) < len(self.nodes):
            raise ValueError("nodes: list each one once")
        for number, edge in enumerate(self.edges):
            if len(nodes.intersection(edge)) != 2:
                raise ValueError(f"edges.{number}: give two different names from nodes")
        return self
