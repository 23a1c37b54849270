"""The emulator on Modbus TCP: its servers, and the client that changes a running one."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import cast

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from boltzgrid_node.devices.emulator.inverter import EmulatedInverter, stuck_within
from boltzgrid_node.devices.emulator.registers import MAKER, Breaker, Chain, NotWritableError, Surroundings
from boltzgrid_node.devices.emulator.settings import Settings, SiteSettings
from boltzgrid_node.devices.emulator.site import EmulatedTie, Site
from boltzgrid_node.devices.sunspec.modbus import Unit, connect, first
from boltzgrid_node.devices.sunspec.models import Common
from boltzgrid_node.devices.sunspec.points import Point

HOLDING_REGISTER_FUNCTIONS = (3, 6, 16)
CHANGE_TIMEOUT_S = 3.0


@dataclass
class Ports:
    """Where a site listens, in the order of its file."""

    inverters: list[int] = field(default_factory=list)
    meters: list[int] = field(default_factory=list)  # Those with a port of their own.
    tie: int | None = None


@asynccontextmanager
async def listen(site: Site) -> AsyncIterator[Ports]:
    async with AsyncExitStack() as servers:

        async def start(device: EmulatedInverter | EmulatedTie, units: dict[int, Chain], port: int) -> int:
            host = device.settings.host
            server = ModbusTcpServer(
                [_unit(site, device, *unit) for unit in units.items()], address=(host, port)
            )
            if not await server.listen():
                raise OSError(
                    f"cannot listen on {host}:{port}: choose a free port, and a host of this computer"
                )
            servers.push_async_callback(server.shutdown)
            return int(cast(asyncio.Server, server.transport).sockets[0].getsockname()[1])

        ports = Ports()
        for inverter in site.inverters:
            ports.inverters.append(await start(inverter, inverter.units, inverter.settings.port))
            if inverter.meter_units:
                ports.meters.append(
                    await start(inverter, inverter.meter_units, inverter.settings.meter_port or 0)
                )
        if site.tie:
            ports.tie = await start(site.tie, site.tie.units, site.tie.settings.port)
        yield ports


async def serve(settings: SiteSettings | Settings) -> None:
    """Run until SIGINT or SIGTERM."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with listen(Site(settings, monotonic())) as ports:
        print(_greeting(settings, ports), flush=True)
        await stop.wait()


async def change_inverter(settings: Settings, unstuck: bool) -> None:
    """Give a running inverter the surroundings that the user stated."""
    stated = settings.model_dump(exclude_unset=True)
    points = {
        "load": Surroundings.LOAD,
        "available": Surroundings.AVAILABLE,
        "frequency": Surroundings.FREQUENCY,
    }
    writes = [{point: stated[name]} for name, point in points.items() if name in stated]
    if unstuck or stated.keys() & {"stuck_min", "stuck_max"}:
        writes.append(stuck_within(settings))
    await _change(settings, Surroundings.IDS, "inverter", [Surroundings.counts(each) for each in writes])


async def change_tie(address: Settings, closed: bool) -> None:
    await _change(address, Breaker.IDS, "tie", [{Breaker.CLOSED: closed}])


async def _change(address: Settings, ids: tuple[int, ...], what: str, writes: list[dict[Point, int]]) -> None:
    async with connect(address.host, address.port, CHANGE_TIMEOUT_S) as client:
        chain = await Unit(client, address.unit_id).discover()
        model = first(chain, ids)
        # On a real device, a vendor model with this id would mean something else.
        if model is None or not (await chain[0].text(Common.MAKER)).startswith(MAKER):
            raise ValueError(
                f"unit {address.unit_id} at {address.host}:{address.port} is not an emulated {what}"
            )
        for values in writes:
            await model.write(values)


def _greeting(settings: SiteSettings | Settings, ports: Ports) -> str:
    if isinstance(settings, Settings):
        meter = f", with its meter at port {ports.meters[0]}," if ports.meters else ""
        address = f"{settings.host}:{ports.inverters[0]}"
        return f"SunSpec inverter of {settings.rating:g} W{meter} listening on {address}"
    kinds = {"inverters": ports.inverters, "meters": ports.meters, "tie": [ports.tie] if ports.tie else []}
    places = [f"{kind} at {' '.join(map(str, numbers))}" for kind, numbers in kinds.items() if numbers]
    return f"SunSpec site listening on {settings.host}: {', '.join(places)}"


def _unit(site: Site, device: EmulatedInverter | EmulatedTie, unit_id: int, chain: Chain) -> SimDevice:
    async def on_request(
        function: int,
        base: int,
        address: int,
        _count: int,
        registers: list[int],
        written: list[int] | list[bool] | None,
    ) -> ExcCodes | None:
        if function not in HOLDING_REGISTER_FUNCTIONS:
            return ExcCodes.ILLEGAL_FUNCTION
        site.advance(monotonic())
        if written:
            place = chain.locate(address - base)
            if place is None:
                return ExcCodes.ILLEGAL_ADDRESS
            try:
                device.write(*place, list(written))
            except NotWritableError:
                return ExcCodes.ILLEGAL_ADDRESS
            except ValueError:
                return ExcCodes.ILLEGAL_VALUE
        device.show()
        image = chain.image()
        registers[: len(image)] = image
        return None

    data = SimData(device.settings.base_address, values=chain.image(), datatype=DataType.REGISTERS)
    return SimDevice(unit_id, [data], action=on_request)
