"""The emulator's register map."""

import struct
from collections.abc import Collection
from dataclasses import dataclass, field

from boltzgrid_node.devices.sunspec.models import Common, FloatMeter, FloatOutput, Meter, Output100
from boltzgrid_node.devices.sunspec.points import (
    END_OF_CHAIN,
    MARKER,
    SCALE_FACTORS,
    Block,
    Integer,
    Point,
    to_registers,
)

MAKER = "boltzgrid"


class Surroundings:
    """Our own vendor model, through which a user changes what no real inverter lets one write."""

    IDS = (64_900,)
    LOAD = Point("Load", 2, Integer.INT32)
    AVAILABLE = Point("Available", 4, Integer.UINT32)
    FREQUENCY = Point("Frequency", 6, Integer.UINT32)
    STUCK_MIN = Point("StuckMin", 8, Integer.INT32)
    STUCK_MAX = Point("StuckMax", 10, Integer.INT32)
    SETTING_WRITES = Point("SettingWrites", 12, Integer.UINT32)
    WRITABLE = (LOAD, AVAILABLE, FREQUENCY, STUCK_MIN, STUCK_MAX)

    @classmethod
    def counts_per_unit(cls, point: Point) -> int:
        """Powers count in 0.1 W, and the frequency in mHz."""
        return 1000 if point is cls.FREQUENCY else 10

    @classmethod
    def counts(cls, values: dict[Point, float]) -> dict[Point, int]:
        return {point: round(value * cls.counts_per_unit(point)) for point, value in values.items()}


class Breaker:
    """Our own vendor model at a tie."""

    IDS = (64_901,)
    CLOSED = Point("Closed", 2)


# Each model's body with no point implemented, as runs of points. What says so depends on a point's type: all
# ones if unsigned, the sign bit alone if signed, NaN if floating, and zero in a string or an accumulator.
_FILLERS = {"u": [0xFFFF], "s": [0x8000], "f": [0x7FC0, 0], "z": [0]}
_BLANK_BODIES = {
    Common.IDS[0]: "64z 1u 1s",
    120: "2u 1s 1u 6s 1u 6s 1u 1s 1u 1s 1u 1s 1u 2s",
    121: "2u 1s 3u 4s 1u 4s 5u 10s",
    122: "3u 24z 2s 1u 1s 4u 4z 4u 1s",
    123: "8u 1s 4u 3s 5u 3s",
    124: "10u 2s 4u 8s",
    701: "8u 5s 20u 11s 18u 5s 18u 5s 21u 10s 32z",
    702: "43u 7s",
    704: "22u 1s 1z 1s 1z 2s 8u 1s 1z 1s 1z 2s 9u 6s 8u",
    Surroundings.IDS[0]: "12z",
    Breaker.IDS[0]: "1z",
    **dict.fromkeys(Output100.IDS, "4u 1s 6u 3s 1u 7s 2z 1s 1u 1s 1u 8s 14u"),
    **dict.fromkeys(FloatOutput.IDS, "23f 14u"),
    **dict.fromkeys(Meter.IDS, "36s 16z 1s 16z 1s 32z 1s 2u"),
    **dict.fromkeys(FloatMeter.IDS, "61f 2u"),
}


class NotWritableError(Exception):
    pass


def blank_model(model_id: int) -> Block:
    body = [word for run in _BLANK_BODIES[model_id].split() for word in _FILLERS[run[-1]] * int(run[:-1])]
    return Block([model_id, len(body), *body])


def common_model(product: str, imitates: str = "") -> Block:
    block = blank_model(Common.IDS[0])
    for start, text in ((2, f"{MAKER}, like {imitates}" if imitates else MAKER), (18, product)):
        block.registers[start : start + 16] = to_registers(text.encode().ljust(32, b"\0"))
    block.registers[50] = ord("1") << 8  # The serial number is mandatory.
    return block


def show(block: Block, values: dict[Point, float], finest: int = -1) -> None:
    """Store values that share a scale factor under the finest that fits, so that a client must follow it."""
    scale = next(iter(values)).scale
    if scale is None:
        for point, value in values.items():
            block.put(point, int.from_bytes(struct.pack(">f", value)))
        return
    for exponent in range(finest, SCALE_FACTORS.stop):
        raws = {point: round(value / 10.0**exponent) for point, value in values.items()}
        if all(point.type.lowest <= raw <= point.type.highest for point, raw in raws.items()):
            for point, raw in (raws | {scale: exponent}).items():
                block.put(point, raw)
            return
    raise ValueError(f"{scale.name} cannot fit {values.values()}")


def written(writable: Collection[Point], offset: int, registers: list[int]) -> dict[Point, int]:
    """The points that a write sets. NotWritableError blames its address, and ValueError a value."""
    span = set(range(offset, offset + len(registers)))
    points = [point for point in writable if set(point.span) <= span]
    if sum(point.type.size for point in points) != len(span):
        raise NotWritableError
    values = {point: raw for point in points if (raw := Block(registers, offset).raw(point)) is not None}
    if len(values) < len(points):
        raise ValueError('"not implemented" is no value')
    return values


@dataclass
class Chain:
    """The models of one unit, as a client sees them."""

    models: list[Block] = field(default_factory=list)

    def image(self) -> list[int]:
        return [*MARKER, *(word for model in self.models for word in model.registers), END_OF_CHAIN, 0]

    def locate(self, index: int) -> tuple[Block, int] | None:
        """The model in which a register of the image lies, and its offset there."""
        offset = index - len(MARKER)
        for model in self.models:
            if 0 <= offset < len(model.registers):
                return model, offset
            offset -= len(model.registers)
        return None
