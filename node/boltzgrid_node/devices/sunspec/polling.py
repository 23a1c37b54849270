"""The background task that keeps a Modbus device's delays and failures away from the tick.

The task connects and polls, and the tick only takes the last measurement. Any failure drops the connection,
and the task starts again. Until a poll succeeds, `read` gives None.
"""

import asyncio
import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic
from typing import Self

from pymodbus.client import AsyncModbusTcpClient

from boltzgrid_node.devices.base import Measurement, UnfitDeviceError
from boltzgrid_node.devices.sunspec.config import PolledConfig
from boltzgrid_node.devices.sunspec.modbus import connect

log = logging.getLogger(__name__)


class PolledDevice(ABC):
    def __init__(self, config: PolledConfig, what: str, parting_s: float = 0.0) -> None:
        """`parting_s` is how much longer than a poll it may take to leave."""
        self._link, self._parting_s = config, parting_s
        self.name = f"SunSpec {what} {config.host}:{config.port}"
        self._measurement: Measurement | None = None
        self._fresh_until = -math.inf
        self._error: Exception | None = None
        self._state = ""
        self._tried = asyncio.Event()
        self._closing = asyncio.Event()

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._run(), name=self.name)
        try:
            await self._tried.wait()
            if isinstance(self._error, UnfitDeviceError):
                raise UnfitDeviceError(f"{self.name}: {self._error}")
        except BaseException:
            await self._stop()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stop()

    def read(self) -> Measurement | None:
        return self._measurement if monotonic() < self._fresh_until else None

    @property
    def fault(self) -> str | None:
        return None if self.read() else str(self._error or "no recent measurement")

    @abstractmethod
    async def _serve(self, client: AsyncModbusTcpClient) -> None:
        """Find the device's models, and go on to `_keep_polling`."""

    async def _keep_polling(self, poll: Callable[[], Awaitable[None]], ready: str, level: int) -> None:
        """Until the device is left. `poll` sets the measurement, and `ready` is logged once it succeeds."""
        link = self._link
        while not self._closing.is_set():
            started = monotonic()
            try:
                async with asyncio.timeout(link.timeout_s):
                    await poll()
            except TimeoutError:
                raise TimeoutError(f"a poll took longer than timeout_s = {link.timeout_s:g}") from None
            self._error, self._fresh_until = None, monotonic() + link.longest_gap_s
            self._enter_state("ready", level, ready)
            await self._pause(started + link.poll_s - monotonic())

    async def _run(self) -> None:
        link = self._link
        while not self._closing.is_set():
            try:
                async with connect(link.host, link.port, link.timeout_s) as client:
                    await self._serve(client)
            except Exception as error:  # Whatever a device sends, this task must outlive it.
                self._fail(error)
                await self._pause(link.retry_s)

    async def _stop(self) -> None:
        self._closing.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._task, 2 * self._link.timeout_s + self._parting_s)
        self._fresh_until = -math.inf

    def _fail(self, error: Exception) -> None:
        self._error, self._fresh_until = error, -math.inf
        if not isinstance(error, UnfitDeviceError):
            self._enter_state("absent", logging.WARNING, f"out of reach: {error}")
        elif self._tried.is_set():
            self._enter_state("unfit", logging.ERROR, f"refused: {error}")
        self._tried.set()  # A refusal at first contact is raised, not logged.

    def _enter_state(self, state: str, level: int, message: str) -> None:
        if state != self._state:
            self._log(level, message)
        self._state = state
        self._tried.set()

    def _log(self, level: int, message: str) -> None:
        log.log(level, "%s: %s", self.name, message)

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._closing.wait()
