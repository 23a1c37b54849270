"""The background task that keeps a SunSpec inverter's delays and failures away from the tick.

The tick only takes the last measurement and leaves a set-point. The task connects, sets the revert timer,
and then polls: it measures, sends any set-point that waits, and reads it back. Any failure drops the
connection and that set-point, and the task starts again. Until a poll succeeds, `read` gives None, and the
generator is assumed to hold its last confirmed set-point until its timer runs out, and then the safe one.
"""

import asyncio
import logging
import math
from contextlib import suppress
from time import monotonic
from typing import Self

from boltzgrid_node.devices.base import Measurement, UnfitDeviceError
from boltzgrid_node.devices.sunspec.config import SunSpecConfig
from boltzgrid_node.devices.sunspec.inverter import Inverter
from boltzgrid_node.devices.sunspec.modbus import connect

log = logging.getLogger(__name__)


class SunSpecDevice:
    """A `Device`. Each `write` is sent at most once, so the timer also runs out under a tick that hangs."""

    def __init__(self, config: SunSpecConfig) -> None:
        self._config = config
        self._name = f"SunSpec device {config.host}:{config.port}"
        self._measurement: Measurement | None = None
        self._fresh_until = -math.inf
        self._error: Exception | None = None
        self._state = ""
        self._pending: float | None = None
        self._held: float | None = None  # The last set-point that the device confirmed.
        self._reverts_at = math.inf
        self._unconfirmed = False
        self._ignores_commands = False
        self._tried = asyncio.Event()
        self._closing = asyncio.Event()

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._run(), name=self._name)
        try:
            await self._tried.wait()
            if isinstance(self._error, UnfitDeviceError):
                raise UnfitDeviceError(f"{self._name}: {self._error}")
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._closing.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._task, 2 * self._config.timeout_s)
        self._fresh_until = -math.inf

    def read(self) -> Measurement | None:
        return self._measurement if monotonic() < self._fresh_until else None

    def write(self, setpoint: float) -> None:
        if not math.isfinite(setpoint):
            raise ValueError(f"{self._name}: a set-point must be finite, not {setpoint}")
        if self.read() is not None:
            self._pending = setpoint

    def assumed_output(self) -> float:
        last = self._measurement or Measurement(load=0.0)
        if (self._held is None or self._ignores_commands) and last.output is not None:
            return last.output
        holding = self._held if monotonic() < self._reverts_at else None
        setpoint = self._config.safe_setpoint_w if holding is None else holding
        return setpoint if last.available is None else min(setpoint, last.available)

    @property
    def fault(self) -> str | None:
        return None if self.read() else str(self._error or "no recent measurement")

    async def _run(self) -> None:
        while not self._closing.is_set():
            try:
                await self._serve_connection()
            except Exception as error:  # Whatever a device sends, this task must outlive it.
                self._fail(error)
                await self._pause(self._config.retry_s)

    async def _serve_connection(self) -> None:
        config = self._config
        async with connect(config.host, config.port, config.timeout_s) as client:
            inverter = await Inverter.discover(client, config)
            await inverter.prepare()
            # A device that reads well but fails at writing would come and go with every attempt.
            # So after a failed command it gets no share until it has confirmed one.
            if self._unconfirmed:
                self._pending = config.safe_setpoint_w if self._ignores_commands else self.assumed_output()
            while not self._closing.is_set():
                started = monotonic()
                await self._poll(inverter)
                await self._pause(started + config.poll_s - monotonic())
            # A timer is left to run, so that a quick restart of the node causes no bump.
            if inverter.timer_defect and self._held is not None:
                await self._command(inverter, config.safe_setpoint_w)

    async def _poll(self, inverter: Inverter) -> None:
        config = self._config
        try:
            async with asyncio.timeout(config.timeout_s):
                # Measure first: a device whose load is unknown must not have its timer restarted.
                self._measurement = await inverter.measure()
                setpoint, self._pending = self._pending, None
                if setpoint is not None:
                    await self._command(inverter, setpoint)
        except TimeoutError:
            raise TimeoutError(f"a poll took longer than timeout_s = {config.timeout_s:g}") from None
        self._error = None
        self._fresh_until = monotonic() + config.longest_gap_s
        if inverter.timer_defect:
            self._enter_state(
                "unguarded", logging.WARNING, f"ready, with no revert timer: {inverter.timer_defect}"
            )
        else:
            reverts = f"reverts to {config.safe_setpoint_w:g} W after {config.revert_s} s of silence"
            self._enter_state("ready", logging.INFO, f"ready; {reverts}")

    async def _command(self, inverter: Inverter, setpoint: float) -> None:
        self._unconfirmed = True
        step = await inverter.prepare()
        sent = monotonic()
        try:
            self._held = await inverter.command(setpoint, step)
        except UnfitDeviceError:
            self._ignores_commands = True
            raise
        self._unconfirmed = self._ignores_commands = False
        self._reverts_at = math.inf if inverter.timer_defect else sent + self._config.revert_s

    def _fail(self, error: Exception) -> None:
        self._error, self._pending, self._fresh_until = error, None, -math.inf
        if not isinstance(error, UnfitDeviceError):
            self._enter_state("absent", logging.WARNING, f"out of reach: {error}")
        elif self._tried.is_set():
            self._enter_state("unfit", logging.ERROR, f"refused: {error}")
        self._tried.set()  # A refusal at first contact is raised, not logged.

    def _enter_state(self, state: str, level: int, message: str) -> None:
        if state != self._state:
            log.log(level, "%s: %s", self._name, message)
        self._state = state
        self._tried.set()

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._closing.wait()
