"""What the emulator emulates: an inverter, a load and a meter. The caller tells it the time."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from boltzgrid_node.devices.emulator.registers import Chain, Surroundings, blank_model, common_model, show
from boltzgrid_node.devices.simulated import follow
from boltzgrid_node.devices.sunspec.config import MeterPosition, MeterSign, UnitId
from boltzgrid_node.devices.sunspec.points import (
    CONNECTED,
    DISABLED,
    DISCONNECTED,
    ENABLED,
    WATTS,
    Block,
    Capacity,
    Controls,
    Meter,
    Output,
    Point,
    Status,
)

MAX_POWER = 2e8  # What the registers of `Surroundings` hold.
Power = Annotated[float, Field(ge=0, le=MAX_POWER)]


class Settings(BaseModel):
    """Each field is an option of the command."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    host: str = Field(default="127.0.0.1", min_length=1, description="address to listen on")
    port: int = Field(default=5020, ge=0, le=65535, description="TCP port; 0 takes a free one")
    rating: Power = Field(default=5000, gt=0, description="most output, in W")
    charge_rating: Power = Field(default=0, description="most intake of a battery, in W")
    lag: float = Field(default=0.05, ge=0, description="time constant of the output, in s")
    load: float = Field(default=0, ge=-MAX_POWER, le=MAX_POWER, description="local load, in W")
    available: Power | None = Field(default=None, description="power of the source, in W; else the rating")
    frequency: float = Field(default=60, ge=0, le=300, description="grid frequency, in Hz; 0 disconnects")
    unit_id: UnitId = Field(default=1, description="the inverter's unit")
    meter_unit_id: UnitId | None = Field(default=None, description="the meter's unit; else the inverter's")
    meter_model: int = Field(default=203, ge=201, le=204, description="201 to 204")
    meter_position: MeterPosition = Field(default="load", description="load, or grid: load minus output")
    meter_sign: MeterSign = Field(default="import", description="import or export: which is positive")
    base_address: int = Field(default=40_000, ge=0, le=60_000, description="register of the SunSpec marker")
    scale_factor: int = Field(default=0, ge=-10, le=10, description="WSet_SF: WSet counts in 10^this W")
    revert_timer: Literal["working", "absent", "ignored"] = Field(
        default="working", description="working, absent, or ignored: acknowledges settings and keeps none"
    )


class NotWritableError(Exception):
    pass


@dataclass
class Site:
    """The registers are the state, apart from the output and the timer."""

    settings: Settings
    now: float
    output: float = 0.0
    expiry: float | None = None

    def __post_init__(self) -> None:
        settings = self.settings
        self.controls = self._initial_controls()
        self.surroundings = self._initial_surroundings()
        self.measured = blank_model(Output.IDS[0])
        self.status = blank_model(Status.IDS[0])
        self.meter = blank_model(settings.meter_model)
        capacity = blank_model(Capacity.IDS[0])
        show(capacity, Capacity.RATING, settings.rating)
        models = [self.measured, capacity, self.controls, self.status, self.surroundings]
        self.units = {settings.unit_id: Chain([common_model("emulated inverter"), *models])}
        meter_chain = self.units.setdefault(settings.meter_unit_id or settings.unit_id, Chain())
        meter_chain.models += [common_model("emulated meter"), self.meter]
        self.advance(self.now)

    def advance(self, now: float) -> None:
        """Exact for any step, also across the timer's expiry, so it need only run when someone asks."""
        if self.expiry is not None and self.expiry <= now:
            self._follow_target(until=self.expiry)
            self.controls.put(Controls.SETPOINT, self.controls.raw(Controls.REVERT_SETPOINT) or 0)
            self.controls.put(Controls.ENABLE, self.controls.raw(Controls.REVERT_ENABLE) or DISABLED)
            self.expiry = None
        self._follow_target(until=now)
        self._show_measurements()

    def write(self, model: Block, offset: int, registers: list[int]) -> None:
        """All or nothing. NotWritableError blames the address, and ValueError a value."""
        span = range(offset, offset + len(registers))
        points = [point for point in self._writable(model) if set(point.span) <= set(span)]
        if sum(point.type.size for point in points) != len(span):
            raise NotWritableError
        written = Block(registers, offset)
        values = {point: _valid(point, written.raw(point)) for point in points}
        for point, raw in values.items():
            if point not in Controls.TIMER or self.settings.revert_timer == "working":
                model.put(point, raw)
        if model is self.controls:
            seconds = self.controls.raw(Controls.REVERT_TIME)
            running = self.controls.raw(Controls.ENABLE) == ENABLED
            self.expiry = self.now + seconds if seconds and running else None

    def _writable(self, model: Block) -> list[Point]:
        if model is self.controls:
            return [point for point in Controls.COMMAND + Controls.TIMER if model.raw(point) is not None]
        return list(Surroundings.POINTS) if model is self.surroundings else []

    def _surrounding(self, point: Point) -> float:
        return (self.surroundings.raw(point) or 0) / Surroundings.counts_per_unit(point)

    def _follow_target(self, until: float) -> None:
        settings = self.settings
        target = min(settings.rating, self._surrounding(Surroundings.AVAILABLE))
        if self.controls.raw(Controls.ENABLE) == ENABLED:
            target = max(min(self.controls.value(Controls.SETPOINT) or 0.0, target), -settings.charge_rating)
        if not self._surrounding(Surroundings.FREQUENCY):
            target = 0.0
        self.output = follow(self.output, target, until - self.now, settings.lag)
        self.now = until

    def _show_measurements(self) -> None:
        settings = self.settings
        frequency = self._surrounding(Surroundings.FREQUENCY)
        imported = self._surrounding(Surroundings.LOAD)
        if settings.meter_position == "grid":
            imported -= self.output
        show(self.meter, Meter.POWER, imported if settings.meter_sign == "import" else -imported)
        show(self.meter, Meter.FREQUENCY, frequency, finest=-2)
        show(self.measured, Output.POWER, self.output)
        show(self.measured, Output.FREQUENCY, frequency, finest=-3)
        self.measured.put(Output.CONNECTION, CONNECTED if frequency else DISCONNECTED)
        show(self.status, Status.AVAILABLE, self._surrounding(Surroundings.AVAILABLE))
        if settings.revert_timer != "absent":
            left = 0 if self.expiry is None else math.floor(self.expiry - self.now + 0.5)
            self.controls.put(Controls.REVERT_REMAINING, left)

    def _initial_controls(self) -> Block:
        """At rest: enabled at 0 W, with the timer off."""
        block = blank_model(Controls.IDS[0])
        block.put(Controls.SCALE, self.settings.scale_factor)
        for point, raw in zip(Controls.COMMAND, (ENABLED, WATTS, 0), strict=True):
            block.put(point, raw)
        if self.settings.revert_timer != "absent":
            for point in Controls.TIMER:
                block.put(point, 0)
        return block

    def _initial_surroundings(self) -> Block:
        settings = self.settings
        block = blank_model(Surroundings.IDS[0])
        available = settings.rating if settings.available is None else settings.available
        for point, value in zip(
            Surroundings.POINTS, (settings.load, available, settings.frequency), strict=True
        ):
            block.put(point, round(value * Surroundings.counts_per_unit(point)))
        return block


def _valid(point: Point, raw: int | None) -> int:
    switches = (DISABLED, ENABLED)
    choices = {Controls.ENABLE: switches, Controls.REVERT_ENABLE: switches, Controls.MODE: (WATTS,)}
    if raw is None or raw not in choices.get(point, (raw,)):
        raise ValueError(f"{point.name} cannot be {raw}")
    return raw
