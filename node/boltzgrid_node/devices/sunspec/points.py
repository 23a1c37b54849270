"""The SunSpec points that we use: where they lie in their models, and how registers hold their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

MARKER = [0x5375, 0x6E53]  # "SunS"
BASE_ADDRESSES = (40_000, 0, 50_000)
END_OF_CHAIN = 0xFFFF
HEADER_SIZE = 2  # A model's id and its length, which does not count these two.
SCALE_FACTORS = range(-10, 11)

DISABLED, ENABLED = 0, 1
WATTS = 1  # As a mode; 0 is per cent.
DISCONNECTED, CONNECTED = 0, 1


class Integer(Enum):
    """A point's type. Each gives up one end of its range to mean "not implemented"."""

    INT16 = (1, True)
    UINT16 = (1, False)
    INT32 = (2, True)
    UINT32 = (2, False)

    def __init__(self, size: int, signed: bool) -> None:
        self.size = size
        self.signed = signed
        bits = 16 * size
        self.highest = (1 << bits - 1) - 1 if signed else (1 << bits) - 2
        self.lowest = -self.highest if signed else 0

    def decode(self, registers: Sequence[int]) -> int | None:
        value = int.from_bytes(b"".join(word.to_bytes(2) for word in registers), signed=self.signed)
        return value if self.lowest <= value <= self.highest else None

    def encode(self, value: int) -> list[int]:
        return to_registers(value.to_bytes(2 * self.size, signed=self.signed))


def to_registers(data: bytes) -> list[int]:
    return [int.from_bytes(data[start : start + 2]) for start in range(0, len(data), 2)]


@dataclass(frozen=True)
class Point:
    name: str
    offset: int  # From the model's id register.
    type: Integer = Integer.UINT16
    scale: "Point | None" = None

    @property
    def span(self) -> range:
        return range(self.offset, self.offset + self.type.size)


def scale_factor(name: str, offset: int) -> Point:
    return Point(name, offset, Integer.INT16)


@dataclass
class Block:
    """A model's registers, from the offset `start` on."""

    registers: list[int]
    start: int = 0

    def raw(self, point: Point) -> int | None:
        """None if the point is not implemented, or lies past the end of a short model."""
        words = self.registers[self._slice(point)]
        return point.type.decode(words) if len(words) == point.type.size else None

    def put(self, point: Point, raw: int) -> None:
        self.registers[self._slice(point)] = point.type.encode(raw)

    def step(self, point: Point) -> float | None:
        """What one count is worth; None without a valid scale factor."""
        exponent = self.raw(point.scale) if point.scale else 0
        return 10.0**exponent if exponent is not None and exponent in SCALE_FACTORS else None

    def value(self, point: Point) -> float | None:
        raw, step = self.raw(point), self.step(point)
        return None if raw is None or step is None else raw * step

    def _slice(self, point: Point) -> slice:
        return slice(point.span.start - self.start, point.span.stop - self.start)


def nearest_raw(point: Point, value: float, step: float) -> int:
    """The count nearest to `value` that the point can hold. It never wraps, nor reads "not implemented"."""
    return round(min(max(value / step, point.type.lowest), point.type.highest))


class Controls:
    """DERCtlAC."""

    IDS = (704,)
    SCALE = scale_factor("WSet_SF", 55)
    ENABLE = Point("WSetEna", 22)
    MODE = Point("WSetMod", 23)
    SETPOINT = Point("WSet", 24, Integer.INT32, SCALE)
    REVERT_SETPOINT = Point("WSetRvrt", 26, Integer.INT32, SCALE)
    REVERT_ENABLE = Point("WSetEnaRvrt", 30)  # What WSetEna becomes at expiry; not the timer's switch.
    REVERT_TIME = Point("WSetRvrtTms", 31, Integer.UINT32)
    REVERT_REMAINING = Point("WSetRvrtRem", 33, Integer.UINT32)
    COMMAND = (ENABLE, MODE, SETPOINT)
    TIMER = (REVERT_SETPOINT, REVERT_ENABLE, REVERT_TIME)


class Meter:
    """The meters with integer values, which differ only in their wiring."""

    IDS = (201, 202, 203, 204)
    FREQUENCY = Point("Hz", 16, Integer.INT16, scale_factor("Hz_SF", 17))
    POWER = Point("W", 18, Integer.INT16, scale_factor("W_SF", 22))


class Output:
    """DERMeasureAC."""

    IDS = (701,)
    CONNECTION = Point("ConnSt", 5)
    POWER = Point("W", 10, Integer.INT16, scale_factor("W_SF", 116))
    FREQUENCY = Point("Hz", 17, Integer.UINT32, scale_factor("Hz_SF", 115))


class Capacity:
    """DERCapacity."""

    IDS = (702,)
    RATING = Point("WMaxRtg", 2, Integer.UINT16, scale_factor("W_SF", 45))


class Status:
    """The inverter's extended measurements and status."""

    IDS = (122,)
    AVAILABLE = Point("WAval", 31, Integer.UINT16, scale_factor("WAval_SF", 32))
