"""The ways to tell an inverter a power: which registers to write, and what the end of each timer does."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar

from boltzgrid_node.devices.base import UnfitDeviceError
from boltzgrid_node.devices.sunspec.config import SunSpecConfig
from boltzgrid_node.devices.sunspec.modbus import Model, first, listed
from boltzgrid_node.devices.sunspec.models import DISABLED, ENABLED, WATTS, Cap123, Cap704, Controls, Storage
from boltzgrid_node.devices.sunspec.points import Block, Point, nearest_raw
from boltzgrid_node.devices.sunspec.ratings import Ratings, least

Values = dict[Point, int]


@dataclass(frozen=True)
class Command:
    watts: float  # As the registers hold it.
    values: Values  # Neighbouring points, for one request. Writing them restarts the timer.
    settings: Values = field(default_factory=dict)  # Written after those, and only where they differ.
    trigger: Values = field(default_factory=dict)  # Written last, and every time.

    def is_in(self, block: Block) -> bool:
        return all(
            block.raw(point) == raw for point, raw in (self.values | self.settings | self.trigger).items()
        )


@dataclass
class Control(ABC):
    """Each method takes the block that `read` gave, since a scale factor may change at any time."""

    model: Model
    ratings: Ratings
    config: SunSpecConfig

    IDS: ClassVar[tuple[int, ...]]
    TAKES: ClassVar[str]  # What it is, for a message.
    POWER: ClassVar[Point]
    REVERT_TIME: ClassVar[Point]
    NEEDED: ClassVar[tuple[Point, ...]]
    OPTIONAL: ClassVar[tuple[Point, ...]]

    async def read(self) -> Block:
        """Raises UnfitDeviceError if the unit does not really implement this control."""
        block = await self.model.read(*self.NEEDED, *self.OPTIONAL)
        if defect := self._defect(block):
            raise UnfitDeviceError(f"model {self.model.id} {defect}, so it takes no {self.TAKES}")
        return block

    @abstractmethod
    def limits(self, block: Block) -> tuple[float | None, float | None]:
        """The most intake and the most output that it can command."""

    @abstractmethod
    def command(self, block: Block, watts: float) -> Command:
        """For a power within the limits."""

    @abstractmethod
    def revert_settings(self, block: Block, safe_w: float) -> Values:
        """What makes the timer's end leave `safe_w`. Raises UnfitDeviceError if nothing does."""

    def check_safe_setpoint(self, block: Block, safe_w: float) -> None:
        """Refuse one that the unit cannot deliver, with a timer or without."""
        _, most = self.limits(block)
        if most is not None and safe_w > most:
            raise UnfitDeviceError(
                f"the fallback (safe_setpoint_w = {safe_w:g}) is above the rating of {most:g} W: lower it"
            )

    def _defect(self, block: Block) -> str | None:
        names = missing(block, self.NEEDED)
        if not names and block.step(self.POWER) is None and self.POWER.scale:
            names = self.POWER.scale.name
        return f"does not implement {names}" if names else None

    def _counts(self, block: Block, watts: float, watts_per_unit: float = 1.0) -> tuple[int, float]:
        """The count of POWER that is nearest to `watts` and within the limits, and what it is worth."""
        step = (block.step(self.POWER) or 1.0) * watts_per_unit
        raw = nearest_raw(self.POWER, watts, step)
        intake, most = self.limits(block)
        limit = most if raw > 0 else intake
        if limit is not None and abs(raw) > limit / step + 1e-6:
            raw -= 1 if raw > 0 else -1
        return raw, raw * step


class SetpointControl(Control):
    IDS, TAKES = Controls.IDS, "set-point in watts"
    POWER, REVERT_TIME = Controls.SETPOINT, Controls.REVERT_TIME
    NEEDED, OPTIONAL = Controls.COMMAND, Controls.TIMER

    def limits(self, block: Block) -> tuple[float | None, float | None]:
        return self.ratings.charge, self.ratings.output

    def command(self, block: Block, watts: float) -> Command:
        raw, held = self._counts(block, watts)
        # Enabling restarts the timer even when the set-point is the same as before.
        return Command(held, {Controls.ENABLE: ENABLED, Controls.MODE: WATTS, Controls.SETPOINT: raw})

    def revert_settings(self, block: Block, safe_w: float) -> Values:
        if names := missing(block, Controls.TIMER):
            raise UnfitDeviceError(f"model 704 does not implement {names}")
        # The control stays enabled at expiry: disabled, it would release the inverter's full output.
        return {Controls.REVERT_SETPOINT: self._counts(block, safe_w)[0], Controls.REVERT_ENABLE: ENABLED}

    def check_safe_setpoint(self, block: Block, safe_w: float) -> None:
        super().check_safe_setpoint(block, safe_w)
        most = self.POWER.type.highest * (block.step(self.POWER) or 1.0)
        if abs(safe_w) > most:
            raise UnfitDeviceError(
                f"the fallback (safe_setpoint_w = {safe_w:g}) does not fit the device's register, "
                f"which holds at most {most:g} W"
            )


class StorageControl(Control):
    """Limits on charge and discharge that meet leave a battery one power."""

    IDS, TAKES = Storage.IDS, "battery command"
    POWER, REVERT_TIME = Storage.DISCHARGE, Storage.REVERT_TIME
    NEEDED = (Storage.FULL_RATE, Storage.MODE, Storage.DISCHARGE, Storage.CHARGE)
    OPTIONAL = (Storage.REVERT_TIME, Storage.GRID_CHARGING)

    def limits(self, block: Block) -> tuple[float | None, float | None]:
        full, ratings = block.value(Storage.FULL_RATE), self.ratings
        return least(full, ratings.charge or None), least(full, ratings.discharge, ratings.output)

    def command(self, block: Block, watts: float) -> Command:
        raw, held = self._counts(block, watts, (block.value(Storage.FULL_RATE) or 0.0) / 100)
        settings = {Storage.MODE: Storage.LIMIT_CHARGE | Storage.LIMIT_DISCHARGE}
        if raw < 0 and block.raw(Storage.GRID_CHARGING) is not None:
            settings[Storage.GRID_CHARGING] = ENABLED
        # In one request: a unit refuses limits that cross, as they would between two.
        return Command(held, {Storage.DISCHARGE: raw, Storage.CHARGE: -raw}, settings)

    def revert_settings(self, block: Block, safe_w: float) -> Values:
        raise UnfitDeviceError(
            f"the timer of model 124 hands the battery back to its own control, "
            f"and cannot leave it at {safe_w:g} W"
        )

    def _defect(self, block: Block) -> str | None:
        # An inverter that could have a battery keeps the model while it has none.
        no_battery = None if block.value(Storage.FULL_RATE) else "reports no battery in WChaMax"
        return super()._defect(block) or no_battery


class CapControl(Control):
    """A cap on the output, which is the output itself while the source has more to give."""

    TAKES = "cap"

    def limits(self, block: Block) -> tuple[float | None, float | None]:
        return 0.0, self.ratings.output

    def revert_settings(self, block: Block, safe_w: float) -> Values:
        full = self.ratings.output or 0.0
        if safe_w < full:
            raise UnfitDeviceError(
                f"model {self.model.id} only caps the output, and its timer releases the cap, so the "
                f"fallback cannot be {safe_w:g} W, only the full rating of {full:g} W"
            )
        if block.raw(self.REVERT_TIME) is None:
            raise UnfitDeviceError(f"model {self.model.id} does not implement {self.REVERT_TIME.name}")
        return {}

    def check_safe_setpoint(self, block: Block, safe_w: float) -> None:
        """Anything from the rating up means no cap."""

    def _percent(self, block: Block, watts: float) -> tuple[int, float]:
        return self._counts(block, watts, (self.ratings.reference or 0.0) / 100)

    def _defect(self, block: Block) -> str | None:
        no_rating = (
            None if self.ratings.reference else "counts in per cent of a rating that the unit does not give"
        )
        return super()._defect(block) or no_rating


class Cap704Control(CapControl):
    IDS = Cap704.IDS
    POWER, REVERT_TIME = Cap704.PERCENT, Cap704.REVERT_TIME
    NEEDED, OPTIONAL = (Cap704.ENABLE, Cap704.PERCENT), (Cap704.REVERT_ENABLE, Cap704.REVERT_TIME)

    def command(self, block: Block, watts: float) -> Command:
        raw, held = self._percent(block, watts)
        return Command(held, {Cap704.ENABLE: ENABLED, Cap704.PERCENT: raw})

    def revert_settings(self, block: Block, safe_w: float) -> Values:
        release = {} if block.raw(Cap704.REVERT_ENABLE) is None else {Cap704.REVERT_ENABLE: DISABLED}
        return super().revert_settings(block, safe_w) | release


class Cap123Control(CapControl):
    IDS = Cap123.IDS
    POWER, REVERT_TIME = Cap123.PERCENT, Cap123.REVERT_TIME
    NEEDED, OPTIONAL = (Cap123.PERCENT, Cap123.ENABLE), (Cap123.REVERT_TIME,)

    def command(self, block: Block, watts: float) -> Command:
        raw, held = self._percent(block, watts)
        # Some units apply a cap only when it is enabled again. Others keep that switch in their flash.
        repeat = self.config.repeat_enable
        if repeat or (repeat is None and self.ratings.enable_applies_a_cap):
            return Command(held, {Cap123.PERCENT: raw}, trigger={Cap123.ENABLE: ENABLED})
        return Command(held, {Cap123.PERCENT: raw}, settings={Cap123.ENABLE: ENABLED})


#: By the config's name for each, and the most capable first.
CONTROLS: dict[str, type[Control]] = {
    "setpoint": SetpointControl,
    "storage": StorageControl,
    "cap_704": Cap704Control,
    "cap_123": Cap123Control,
}


async def choose_control(chain: list[Model], ratings: Ratings, config: SunSpecConfig) -> Control:
    """The first that the unit really implements."""
    kinds = [CONTROLS[config.control]] if config.control else list(CONTROLS.values())
    defects = []
    for kind in kinds:
        if model := first(chain, kind.IDS):
            control = kind(model, ratings, config)
            try:
                await control.read()
            except UnfitDeviceError as defect:
                defects.append(str(defect))
            else:
                return control
    wanted = " or ".join(dict.fromkeys(str(kind.IDS[0]) for kind in kinds))
    raise UnfitDeviceError(
        "; ".join(defects)
        or f"unit {config.unit_id} has no model {wanted}, so it takes no command (it has {listed(chain)}): "
        f"check {'control and ' if config.control else ''}unit_id"
    )


def missing(block: Block, points: Iterable[Point]) -> str:
    return ", ".join(point.name for point in points if block.raw(point) is None)
