"""Finds SunSpec models over Modbus TCP, and reads and writes their points."""

import logging
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from pymodbus.client import AsyncModbusTcpClient
from pymodbus.constants import ExcCodes
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import ModbusPdu, PDUexception

from boltzgrid_node.devices.base import UnfitDeviceError
from boltzgrid_node.devices.sunspec.points import (
    BASE_ADDRESSES,
    END_OF_CHAIN,
    HEADER_SIZE,
    MARKER,
    Block,
    Point,
)

# pymodbus logs every failed attempt with a dump of recent frames, as does the emulator's server for every
# client that hangs up early. Failures that matter reach us as exceptions, and are reported once.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)

MAX_MODELS = 200
ADDRESSES = 1 << 16
REJECTIONS: dict[int, str] = {
    ExcCodes.ILLEGAL_FUNCTION: "illegal function",
    ExcCodes.ILLEGAL_ADDRESS: "illegal address",
    ExcCodes.ILLEGAL_VALUE: "illegal value",
}


class RejectedError(UnfitDeviceError):
    """The device understood a request and will not serve it, however often it is asked."""


@asynccontextmanager
async def connect(host: str, port: int, timeout_s: float) -> AsyncIterator[AsyncModbusTcpClient]:
    """One connection, without retries: a repeated write would carry an old set-point."""
    client = AsyncModbusTcpClient(host, port=port, timeout=timeout_s, retries=0, reconnect_delay=0)
    receive = client.ctx.data_received

    def receive_or_drop(data: bytes) -> None:
        # A torn answer would raise into the event loop, which logs a traceback each time. Let it time out.
        with suppress(ModbusException):
            receive(data)

    client.ctx.data_received = receive_or_drop  # type: ignore[method-assign]
    try:
        if not await client.connect():
            raise ConnectionError("cannot connect: check host and port, and that Modbus TCP is switched on")
        yield client
    finally:
        client.close()


@dataclass(frozen=True)
class Unit:
    """The registers behind one unit id."""

    client: AsyncModbusTcpClient
    id: int

    async def read(self, address: int, count: int) -> list[int]:
        with suppress(ModbusException):
            reply = await self.client.read_holding_registers(address, count=count, device_id=self.id)
            self._check(reply, f"a read at register {address}")
            if len(reply.registers) == count:
                return list(reply.registers)
        raise ConnectionError(f"unit {self.id} gave no valid answer in time")

    async def write(self, address: int, registers: list[int], names: str) -> None:
        try:
            reply = await self.client.write_registers(address, registers, device_id=self.id)
        except ModbusException as error:
            raise ConnectionError(f"unit {self.id} did not acknowledge {names} in time") from error
        self._check(reply, f"a write of {names}")

    async def discover(self) -> list["Model"]:
        """Walk the chain of models."""
        address = await self._base_address() + len(MARKER)
        models: list[Model] = []
        while address + HEADER_SIZE <= ADDRESSES and len(models) <= MAX_MODELS:
            try:
                model_id, length = await self.read(address, HEADER_SIZE)
            except RejectedError:  # Some devices have no length after the end marker.
                return models
            if model_id in (END_OF_CHAIN, 0):  # No model has the id 0: this is empty memory.
                return models
            models.append(Model(self, model_id, address, HEADER_SIZE + length))
            address += HEADER_SIZE + length
        raise UnfitDeviceError(f"the chain of SunSpec models of unit {self.id} has no end")

    async def _base_address(self) -> int:
        for address in BASE_ADDRESSES:
            with suppress(RejectedError):
                if await self.read(address, len(MARKER)) == MARKER:
                    return address
        raise UnfitDeviceError(
            f"unit {self.id} has no SunSpec marker at any of the registers {BASE_ADDRESSES}: "
            "check the unit id, and switch the device's register map to SunSpec"
        )

    def _check(self, reply: ModbusPdu, request: str) -> None:
        if not isinstance(reply, PDUexception):
            return
        code = reply.exception_code
        if code in REJECTIONS:
            raise RejectedError(f"unit {self.id} rejects {request} ({REJECTIONS[code]})")
        raise ConnectionError(f"unit {self.id} is busy, failed or absent (Modbus exception {code})")


@dataclass(frozen=True)
class Model:
    unit: Unit
    id: int
    address: int
    size: int

    async def read(self, *points: Point) -> Block:
        """One request for the points and their scale factors, which a device may change at any time."""
        spans = [part.span for point in points for part in (point, point.scale) if part]
        start = min(span.start for span in spans)
        stop = min(max(span.stop for span in spans), self.size)
        return Block(await self.unit.read(self.address + start, stop - start) if stop > start else [], start)

    async def write(self, values: Mapping[Point, int]) -> None:
        """One request for points that follow each other without a gap."""
        registers = [word for point, raw in values.items() for word in point.type.encode(raw)]
        names = ", ".join(point.name for point in values)
        await self.unit.write(self.address + next(iter(values)).offset, registers, names)

    async def text(self, span: range) -> str:
        words = await self.unit.read(self.address + span.start, len(span)) if span.stop <= self.size else []
        return b"".join(word.to_bytes(2) for word in words).partition(b"\0")[0].decode(errors="replace")


def first(chain: list[Model], ids: Collection[int]) -> Model | None:
    return next((model for model in chain if model.id in ids), None)


def listed(chain: list[Model]) -> str:
    return "models " + ", ".join(str(model.id) for model in chain) if chain else "no models"


async def read_optional(model: Model | None, *points: Point) -> Block:
    """Every point of an absent model reads as not implemented."""
    return await model.read(*points) if model else Block([])
