import asyncio
import logging
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager, closing
from time import monotonic

import pytest
from sunspec2.modbus.client import SunSpecModbusClientDeviceTCP

from boltzgrid_node.devices import SunSpecConfig, device_for
from boltzgrid_node.devices.emulator.network import listen
from boltzgrid_node.devices.emulator.settings import Settings
from boltzgrid_node.devices.emulator.site import Site


@pytest.fixture
def spawn():
    """Start the emulator as a process; gives the process and its port."""
    processes = []

    def start(*options, port=0):
        command = [sys.executable, "-m", "boltzgrid_node.devices.emulator", "--port", str(port), *options]
        processes.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        host, port = process.stdout.readline().split()[-1].split(":")
        assert host == "127.0.0.1"
        return process, int(port)

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
async def emulate():
    """Serve the emulator on a socket of this process, where a test can alter its registers first."""
    async with AsyncExitStack() as stack:

        async def start(alter=lambda inverter: None, **settings):
            site = Site(Settings(**{"port": 0, "lag": 0} | settings), monotonic())
            alter(site.inverters[0])
            return site.inverters[0], (await stack.enter_async_context(listen(site))).inverters[0]

        yield start


@pytest.fixture
def device_at():
    def build(port, **keys):
        defaults = {"meter_position": "load", "meter_sign": "import", "poll_s": 0.02, "retry_s": 0.05}
        return device_for(SunSpecConfig(host="127.0.0.1", port=port, **defaults | keys))

    return build


@pytest.fixture
def until():
    """Wait for a condition, calling `tick` as a node would meanwhile."""

    async def wait(condition, tick=lambda: None):
        async with asyncio.timeout(20):
            while not (result := condition()):
                tick()
                await asyncio.sleep(0.01)
        return result

    return wait


@pytest.fixture
def states(caplog):
    """The first word of each line that reached the log, from any library."""
    caplog.set_level(logging.INFO)
    return lambda: [
        record.getMessage().partition(": ")[2].split()[0].strip(";:,")
        for record in caplog.records
        if record.name.startswith("boltzgrid") or record.levelno >= logging.WARNING
    ]


@pytest.fixture
def relay():
    """A server in front of a port, which loses the requests that `is_lost` picks."""

    @asynccontextmanager
    async def start(port, is_lost):
        async def forward(reader, writer):
            device_reader, device_writer = await asyncio.open_connection("127.0.0.1", port)
            with closing(writer), closing(device_writer):
                while request := await reader.read(300):
                    if not is_lost(request):
                        device_writer.write(request)
                        writer.write(await device_reader.read(300))

        async with await asyncio.start_server(forward, "127.0.0.1", 0) as server:
            yield server.sockets[0].getsockname()[1]

    return start


@pytest.fixture
def witness():
    """pysunspec2, the SunSpec Alliance's client, after a scan."""

    def scan(port, unit_id=1):
        client = SunSpecModbusClientDeviceTCP(unit_id, "127.0.0.1", port, timeout=10)
        client.scan()
        return client

    return scan
