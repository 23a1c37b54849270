"""How registers hold the values of SunSpec points."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

MARKER = [0x5375, 0x6E53]  # "SunS"
BASE_ADDRESSES = (40_000, 0, 50_000)
END_OF_CHAIN = 0xFFFF
HEADER_SIZE = 2  # A model's id and its length, which does not count these two.
SCALE_FACTORS = range(-10, 11)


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
    floating: bool = False  # Its 32 bits are a floating-point number.

    @property
    def span(self) -> range:
        return range(self.offset, self.offset + self.type.size)


def scale_factor(name: str, offset: int) -> Point:
    return Point(name, offset, Integer.INT16)


def float_point(name: str, offset: int) -> Point:
    return Point(name, offset, Integer.UINT32, floating=True)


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
        if point.floating and raw is not None:
            number: float = struct.unpack(">f", raw.to_bytes(4))[0]
            return number if math.isfinite(number) else None
        return None if raw is None or step is None else raw * step

    def _slice(self, point: Point) -> slice:
        return slice(point.span.start - self.start, point.span.stop - self.start)


def nearest_raw(point: Point, value: float, step: float) -> int:
    """The count nearest to `value` that the point can hold. It never wraps, nor reads "not implemented"."""
    return round(min(max(value / step, point.type.lowest), point.type.highest))
