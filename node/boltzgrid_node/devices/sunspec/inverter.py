"""An inverter, for the life of one connection."""

import asyncio
import math
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Self

from pymodbus.client import AsyncModbusTcpClient

from boltzgrid_node.devices.base import Measurement, UnfitDeviceError
from boltzgrid_node.devices.sunspec.config import SunSpecConfig
from boltzgrid_node.devices.sunspec.controls import CapControl, Command, Control, Values, choose_control
from boltzgrid_node.devices.sunspec.modbus import Model, Unit, first, read_optional
from boltzgrid_node.devices.sunspec.models import OUTPUTS, Output, Status
from boltzgrid_node.devices.sunspec.points import Block
from boltzgrid_node.devices.sunspec.ratings import Ratings, least

READ_BACK_PAUSE_S = 0.02


@dataclass
class Inverter:
    config: SunSpecConfig
    control: Control
    output: Model | None
    status: Model | None
    block: Block  # The control's registers, as `prepare` last saw them.
    timer_defect: str | None = None  # Set only where the user allows a device without a revert timer.
    refuses_charge: bool = False
    commanded: bool = False

    @classmethod
    async def discover(cls, client: AsyncModbusTcpClient, config: SunSpecConfig) -> Self:
        chain = await Unit(client, config.unit_id).discover()
        control = await choose_control(chain, await Ratings.read(chain), config)
        output = first(chain, Output.IDS) or first(chain, OUTPUTS)
        if output is None and config.meter_position == "grid":
            raise UnfitDeviceError(
                'with meter_position = "grid" the load follows from the inverter\'s output, but unit '
                f"{config.unit_id} has no model 701, 101 to 103 or 111 to 113: use a meter on the load itself"
            )
        status = first(chain, Status.IDS) if config.use_available_power else None
        return cls(config, control, output, status, await control.read())

    @property
    def limits(self) -> tuple[float | None, float | None]:
        """The most intake and the most output."""
        intake, most = self.control.limits(self.block)
        return 0.0 if self.refuses_charge else intake, most

    @property
    def reverts(self) -> bool:
        """Whether silence takes it to the safe set-point."""
        return self.config.safe_setpoint_w != "hold" and self.timer_defect is None

    def needs_command(self, silent_s: float) -> bool:
        """Whether to send one even if its registers hold it already."""
        timer_runs = self.reverts or bool(self.block.raw(self.control.REVERT_TIME))  # Ours or not.
        # A unit may act on a change to its timer only at the next command.
        return not self.commanded or (timer_runs and silent_s >= self.config.heartbeat_s)

    async def measure(self) -> Measurement:
        table = OUTPUTS[self.output.id] if self.output else Output
        points = table.STATE, table.POWER, table.FREQUENCY, table.MODE
        block = await read_optional(self.output, *filter(None, points))
        status = await read_optional(self.status, Status.AVAILABLE)
        connected = block.raw(table.STATE) not in table.DISCONNECTED
        mode = block.raw(table.MODE) if table.MODE else None
        intake, most = self.limits
        return Measurement(
            frequency_hz=block.value(table.FREQUENCY) or None,  # Zero means that there is no voltage.
            available=least(status.value(Status.AVAILABLE), most) if connected else 0.0,
            output=block.value(table.POWER),
            connected=connected,
            intake=intake if connected else 0.0,
            only_capped=isinstance(self.control, CapControl) and status.value(Status.AVAILABLE) is None,
            grid_forming=bool((mode or 0) & table.GRID_FORMING),
        )

    async def prepare(self) -> None:
        """See what the control holds, and that its timer is as it should be, since a reboot may clear it."""
        safe = self.config.safe_setpoint_w
        self.block = await self.control.read()
        if safe != "hold":
            self.control.check_safe_setpoint(self.block, safe)
        if self.timer_defect is not None:
            return
        try:
            await (self._stop_timer() if safe == "hold" else self._set_timer(safe))
        except UnfitDeviceError as defect:
            if not self.config.allow_no_revert_timer:
                raise UnfitDeviceError(self._timer_refusal(defect)) from defect
            self.timer_defect = str(defect)
            with suppress(UnfitDeviceError):
                await self._stop_timer()

    def command_for(self, setpoint: float) -> Command:
        intake, most = self.limits
        lowest, highest = -math.inf if intake is None else -intake, math.inf if most is None else most
        return self.control.command(self.block, min(max(setpoint, lowest), highest))

    async def send(self, command: Command) -> None:
        await self._set(command.values)
        await self._set_what_differs(command.settings)
        if command.trigger:
            await self._set(command.trigger)
        self.commanded = True

    async def _set_timer(self, safe_w: float) -> None:
        control, seconds = self.control, self.config.revert_s
        if control.ratings.timer_never_fires:
            raise UnfitDeviceError("a FranklinWH unit is known to count its timer down and never revert")
        settings = control.revert_settings(self.block, safe_w)
        if seconds > (longest := control.REVERT_TIME.type.highest):
            raise UnfitDeviceError(f"{control.REVERT_TIME.name} holds a revert_s of at most {longest}")
        await self._set_what_differs(settings | {control.REVERT_TIME: seconds})

    async def _stop_timer(self) -> None:
        if self.block.raw(self.control.REVERT_TIME):
            await self._set_what_differs({self.control.REVERT_TIME: 0})

    def _timer_refusal(self, defect: UnfitDeviceError) -> str:
        if self.config.safe_setpoint_w == "hold":
            return (
                f"its revert timer cannot be switched off: {defect}. It may not hold its set-point if this "
                "controller dies. To accept that, set allow_no_revert_timer = true"
            )
        return (
            f"no usable revert timer: {defect}. To let it keep its last set-point if this controller dies, "
            'set fallback = "hold" in node.toml, or leave fallback out of the scenario. '
            "With allow_no_revert_timer = true it does so too, and a clean stop writes the fallback"
        )

    async def _set_what_differs(self, settings: Values) -> None:
        """A needless write wears out the flash, and could restart the timer under an old set-point."""
        for point, raw in settings.items():
            if self.block.raw(point) != raw:
                await self._set({point: raw})
                self.block.put(point, raw)

    async def _set(self, values: Values) -> None:
        """Write and read back, since a device may acknowledge a write that it ignores, or apply it late."""
        await self.control.model.write(values)
        deadline = monotonic() + self.config.timeout_s / 2
        while True:
            block = await self.control.model.read(*values)
            wrong = [
                f"{point.name} reads {block.raw(point)} after a write of {raw}"
                for point, raw in values.items()
                if block.raw(point) != raw
            ]
            if not wrong:
                return
            if monotonic() > deadline:
                raise UnfitDeviceError(
                    f"{wrong[0]} (is remote control off, or another controller at work, "
                    "or command_s or timeout_s too short for this unit?)"
                )
            await asyncio.sleep(READ_BACK_PAUSE_S)
