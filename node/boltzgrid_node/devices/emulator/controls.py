"""The controls of an emulated inverter: what each accepts, what it makes of the output, and its timer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Container
from typing import ClassVar

from boltzgrid_node.devices.emulator.profiles import PROFILES, ControlName
from boltzgrid_node.devices.emulator.registers import blank_model, show, written
from boltzgrid_node.devices.emulator.settings import Settings
from boltzgrid_node.devices.sunspec.models import DISABLED, ENABLED, WATTS, Cap123, Cap704, Controls, Storage
from boltzgrid_node.devices.sunspec.points import Point

SWITCH = (DISABLED, ENABLED)


class Control(ABC):
    """Its registers are its state, apart from the timer."""

    MODEL: ClassVar[int]
    POWER: ClassVar[Point]
    ENABLE: ClassVar[Point]
    TIMER: ClassVar[tuple[Point, ...]]  # The last is its length.
    START: ClassVar[dict[Point, int]]  # Every point that takes a write, apart from the timer.
    CHOICES: ClassVar[dict[Point, Container[int]]]
    in_flash: tuple[Point, ...] = ()  # Its settings, apart from the timer.
    EXPONENT: ClassVar[int] = -2

    def __init__(self, settings: Settings) -> None:
        self.settings, self.profile = settings, PROFILES[settings.profile]
        self.block = blank_model(self.MODEL)
        self.expiry: float | None = None
        self.setting_writes = 0
        self._commanded_at = -math.inf
        self._writable = self.START | dict.fromkeys(self.TIMER * (settings.revert_timer != "absent"), 0)
        assert self.POWER.scale is not None
        for point, raw in (self._writable | {self.POWER.scale: self.EXPONENT}).items():
            self.block.put(point, raw)

    def write(self, now: float, offset: int, registers: list[int]) -> None:
        """All or nothing."""
        values = written(self._writable, offset, registers)
        self._check(values)
        if self.POWER in values:
            if now - self._commanded_at < self.profile.command_s:
                return
            self._commanded_at = now
        self.setting_writes += bool(values.keys() & {*self.TIMER, *self.in_flash})
        for point, raw in values.items():
            if point not in self.TIMER or self.settings.revert_timer != "ignored":
                self.block.put(point, raw)
        self._apply(now, values)

    def expire(self) -> None:
        if self.settings.revert_timer != "dead":
            self._revert()
        self.expiry = None

    @abstractmethod
    def target(self, otherwise: float, load: float) -> float:
        """The power that it asks for, given what the inverter would deliver without it."""

    def show(self, now: float) -> None:  # noqa: B027
        """Update what changes by itself."""

    def _check(self, values: dict[Point, int]) -> None:
        for point, raw in values.items():
            if raw not in self.CHOICES.get(point, (raw,)):
                raise ValueError(f"{point.name} cannot be {raw}")

    def _apply(self, now: float, values: dict[Point, int]) -> None:
        seconds = self.block.raw(self.TIMER[-1])
        self.expiry = now + seconds if seconds and self.block.raw(self.ENABLE) else None

    def _revert(self) -> None:
        self.block.put(self.ENABLE, DISABLED)


class Setpoint(Control):
    """It starts at rest: enabled at 0 W."""

    MODEL, POWER, ENABLE, TIMER = 704, Controls.SETPOINT, Controls.ENABLE, Controls.TIMER
    START = {Controls.ENABLE: ENABLED, Controls.MODE: WATTS, Controls.SETPOINT: 0}
    CHOICES = {Controls.ENABLE: SWITCH, Controls.REVERT_ENABLE: SWITCH, Controls.MODE: (WATTS,)}

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.block.put(Controls.SCALE, settings.scale_factor)

    def target(self, otherwise: float, load: float) -> float:
        return self.block.value(self.POWER) or 0.0 if self.block.raw(self.ENABLE) else otherwise

    def show(self, now: float) -> None:
        if self.settings.revert_timer != "absent":
            left = 0 if self.expiry is None else math.floor(self.expiry - now + 0.5)
            self.block.put(Controls.REVERT_REMAINING, left)

    def _check(self, values: dict[Point, int]) -> None:
        super()._check(values)
        lowest = min(values.get(Controls.SETPOINT, 0), values.get(Controls.REVERT_SETPOINT, 0))
        if lowest < 0 and not self.profile.takes_negative:
            raise ValueError("WSet cannot be negative")

    def _revert(self) -> None:
        self.block.put(Controls.SETPOINT, self.block.raw(Controls.REVERT_SETPOINT) or 0)
        self.block.put(Controls.ENABLE, self.block.raw(Controls.REVERT_ENABLE) or DISABLED)


class Cap(Control):
    """It starts off, and its timer switches it off: the inverter then delivers all that it can."""

    _percent = 100.0  # In force, which the register need not be.

    def target(self, otherwise: float, load: float) -> float:
        most = self._percent / 100 * self.settings.rating
        return min(otherwise, most) if self.block.raw(self.ENABLE) else otherwise

    def _apply(self, now: float, values: dict[Point, int]) -> None:
        if self.ENABLE in values or not self.profile.enable_applies_a_cap:
            self._percent = self.block.value(self.POWER) or 0.0
            super()._apply(now, values)


class CapOf704(Cap):
    MODEL, POWER, ENABLE, TIMER = 704, Cap704.PERCENT, Cap704.ENABLE, (Cap704.REVERT_TIME,)
    EXPONENT = -1
    START = {Cap704.ENABLE: DISABLED, Cap704.PERCENT: 1000}
    CHOICES = {Cap704.ENABLE: SWITCH, Cap704.PERCENT: range(1001)}


class CapOf123(Cap):
    MODEL, POWER, ENABLE, TIMER = 123, Cap123.PERCENT, Cap123.ENABLE, (Cap123.REVERT_TIME,)
    START = {Cap123.ENABLE: DISABLED, Cap123.PERCENT: 10_000}
    CHOICES = {Cap123.ENABLE: SWITCH, Cap123.PERCENT: range(10_001)}

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.in_flash = () if self.profile.enable_applies_a_cap else (self.ENABLE,)


class Battery(Control):
    """Left to itself, it covers the local load. Its timer lifts the limits."""

    MODEL, POWER, ENABLE, TIMER = 124, Storage.DISCHARGE, Storage.MODE, (Storage.REVERT_TIME,)
    START = {
        Storage.MODE: 0,
        Storage.DISCHARGE: 10_000,
        Storage.CHARGE: 10_000,
        Storage.GRID_CHARGING: DISABLED,
    }
    CHOICES = {
        Storage.MODE: range(4),
        Storage.DISCHARGE: range(-10_000, 10_001),
        Storage.CHARGE: range(-10_000, 10_001),
        Storage.GRID_CHARGING: SWITCH,
    }
    in_flash = (Storage.MODE, Storage.GRID_CHARGING)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        show(self.block, {Storage.FULL_RATE: settings.charge_rating}, finest=0)

    def target(self, otherwise: float, load: float) -> float:
        block, full = self.block, self.settings.charge_rating
        if not full:
            return otherwise
        mode = block.raw(Storage.MODE) or 0
        most = block.value(Storage.DISCHARGE) or 0.0 if mode & Storage.LIMIT_DISCHARGE else 100.0
        least = -(block.value(Storage.CHARGE) or 0.0) if mode & Storage.LIMIT_CHARGE else -100.0
        power = min(max(load, least / 100 * full), most / 100 * full)
        return power if block.raw(Storage.GRID_CHARGING) else max(power, 0.0)

    def _check(self, values: dict[Point, int]) -> None:
        super()._check(values)
        if (
            sum(
                values.get(point, self.block.raw(point) or 0) for point in (Storage.DISCHARGE, Storage.CHARGE)
            )
            < 0
        ):
            raise ValueError("OutWRte and InWRte leave no power")


CONTROLS: dict[ControlName, type[Control]] = {
    "setpoint": Setpoint,
    "storage": Battery,
    "cap_704": CapOf704,
    "cap_123": CapOf123,
}
