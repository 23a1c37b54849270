"""A SunSpec inverter and the meter of its load, as a node's device.

The tick leaves a set-point. A poll measures, and if it is time for a command, sends the set-point that waits
and reads it back. A failure drops that set-point. While `read` gives None, the generator is assumed to hold
its last confirmed set-point until its timer runs out, and then the safe one.
"""

import asyncio
import logging
import math
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Self

from pymodbus.client import AsyncModbusTcpClient

from boltzgrid_node.devices.base import Measurement, UnfitDeviceError
from boltzgrid_node.devices.sunspec.config import SunSpecConfig
from boltzgrid_node.devices.sunspec.controls import CapControl
from boltzgrid_node.devices.sunspec.inverter import Inverter
from boltzgrid_node.devices.sunspec.load import LocalLoad
from boltzgrid_node.devices.sunspec.meter import LOAD_METER_REMEDY, AttachedMeter, MeterDevice
from boltzgrid_node.devices.sunspec.polling import PolledDevice
from boltzgrid_node.devices.sunspec.ratings import least

#: A power stands out from noise if it is this share of the rating, and this many watts.
CLEAR_SHARE, CLEAR_W = 0.02, 50.0


class SunSpecDevice(PolledDevice):
    """A `Device`. Each `write` is sent at most once, so the timer also runs out under a tick that hangs."""

    def __init__(self, config: SunSpecConfig) -> None:
        super().__init__(config, "device", parting_s=config.command_interval_s)
        self._config = config
        self._meter: MeterDevice | AttachedMeter | None = None
        if config.meter and (config.meter.host, config.meter.port) != (config.host, config.port):
            self._meter = MeterDevice(config.meter, LOAD_METER_REMEDY)
        self._load: LocalLoad | None = None
        self._clear_w = CLEAR_W
        self._pending: float | None = None
        self._held: float | None = None  # The last set-point that the device confirmed.
        self._held_before = 0.0
        self._source_w: float | None = None  # The output, while it stays below a cap.
        self._commanded_at = -math.inf
        self._reverts_at = math.inf
        self._unconfirmed: float | None = None
        self._ignores_commands = False

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as entered:
            if isinstance(self._meter, MeterDevice):
                await entered.enter_async_context(self._meter)
            await super().__aenter__()
            self._entered = entered.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        async with self._entered:
            await super().__aexit__()

    def write(self, setpoint: float) -> None:
        if not math.isfinite(setpoint):
            raise ValueError(f"{self.name}: a set-point must be finite, not {setpoint}")
        if self.read() is not None:
            self._pending = setpoint

    def assumed_output(self) -> float:
        last, safe = self._measurement or Measurement(), self._config.safe_setpoint_w
        if (self._held is None or self._ignores_commands) and last.output is not None:
            return last.output
        setpoint = self._held if monotonic() < self._reverts_at else None
        if setpoint is None:
            setpoint = 0.0 if safe == "hold" else safe
        if last.intake is not None:
            setpoint = max(setpoint, -last.intake)
        return least(setpoint, last.available, self._source_w) or 0.0

    async def _serve(self, client: AsyncModbusTcpClient) -> None:
        config, safe = self._config, self._config.safe_setpoint_w
        self._pending = None
        inverter = await Inverter.discover(client, config)
        self._clear_w = max(CLEAR_W, CLEAR_SHARE * (inverter.control.ratings.output or 0.0))
        if config.meter and not isinstance(self._meter, MeterDevice):
            self._meter = AttachedMeter(client, config.meter, own_unit=config.meter.unit_id != config.unit_id)
            await self._meter.find(strict=not self._tried.is_set())
        await inverter.prepare()
        # A device that reads well but fails at writing would come and go with every attempt.
        # So after a failed command it gets no share until it has confirmed one.
        if self._unconfirmed is not None:
            trial = self._unconfirmed if safe == "hold" else safe
            await self._command_in_turn(inverter, trial if self._ignores_commands else self.assumed_output())
        await self._keep_polling(partial(self._poll, inverter), *self._readiness(inverter))
        if inverter.timer_defect and self._held is not None and safe != "hold":
            await self._command_in_turn(inverter, safe)
        elif self._pending is not None and inverter.command_for(self._pending).watts != self._held:
            # The last word of a node that hands over. A timer is left to run, for a restart with no bump.
            await self._command_in_turn(inverter, self._pending)

    def _readiness(self, inverter: Inverter) -> tuple[str, int]:
        config, control = self._config, inverter.control
        ready = f"ready, with the {control.TAKES} of model {control.model.id}"
        if inverter.timer_defect:
            return f"{ready} and no revert timer: {inverter.timer_defect}", logging.WARNING
        if config.safe_setpoint_w == "hold":
            return f"{ready}; keeps the last one in silence", logging.INFO
        return (
            f"{ready}; reverts to {config.safe_setpoint_w:g} W after {config.revert_s} s of silence",
            logging.INFO,
        )

    async def _poll(self, inverter: Inverter) -> None:
        # The meter comes first: its reading may be older than the output, but must not be newer.
        if isinstance(self._meter, AttachedMeter):
            await self._meter.poll()
        self._measurement = measured = self._with_load(await inverter.measure())
        self._source_w = None
        if isinstance(inverter.control, CapControl) and measured.output is not None:
            # The newest cap may be too young to show.
            below_cap = measured.output < min(self._held or 0.0, self._held_before) - self._clear_w
            self._source_w = measured.output if below_cap else None
        since_s = monotonic() - self._commanded_at
        if self._pending is not None and since_s >= self._config.command_interval_s:
            setpoint, self._pending = self._pending, None
            await self._command(inverter, setpoint, even_if_held=inverter.needs_command(since_s))

    def _with_load(self, measured: Measurement) -> Measurement:
        if self._meter is None:
            return measured
        fault: str | None
        metered = self._meter.read() or Measurement()
        if metered.output is None:
            load, fault = None, f"{self._meter.name} gives no load: {self._meter.fault}"
        else:
            self._load = self._load or LocalLoad(self._config, self._clear_w)
            load, fault = self._load.estimate(monotonic(), metered.output, measured.output)
        if bool(fault) != bool(self._measurement and self._measurement.meter_fault):
            self._log(logging.WARNING if fault else logging.INFO, fault or "its meter is well again")
        # The inverter's frequency is the fresher, and often the finer.
        frequency_hz = measured.frequency_hz or metered.frequency_hz
        return replace(measured, load=load, frequency_hz=frequency_hz, meter_fault=fault)

    async def _command_in_turn(self, inverter: Inverter, setpoint: float) -> None:
        await asyncio.sleep(max(0.0, self._commanded_at + self._config.command_interval_s - monotonic()))
        await self._command(inverter, setpoint, even_if_held=True)

    async def _command(self, inverter: Inverter, setpoint: float, even_if_held: bool) -> None:
        self._unconfirmed = setpoint
        await inverter.prepare()
        command = inverter.command_for(setpoint)
        if even_if_held or not command.is_in(inverter.block):
            sent = monotonic()
            try:
                await inverter.send(command)
            except UnfitDeviceError as refusal:
                if command.watts >= 0:
                    self._ignores_commands = True
                    raise
                inverter.refuses_charge, self._unconfirmed = True, None
                self._log(logging.WARNING, f"refuses a negative set-point, so it will not charge: {refusal}")
                return
            finally:
                self._commanded_at = monotonic()  # From the answer, so no delay brings two closer together.
            self._reverts_at = sent + self._config.revert_s if inverter.reverts else math.inf
        self._held_before, self._held = self._held or 0.0, command.watts
        self._unconfirmed, self._ignores_commands = None, False
