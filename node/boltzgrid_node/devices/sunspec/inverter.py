"""An inverter and its meter, for the life of one connection."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from time import monotonic
from typing import Self

from pymodbus.client import AsyncModbusTcpClient

from boltzgrid_node.devices.base import Measurement, UnfitDeviceError
from boltzgrid_node.devices.sunspec.config import SunSpecConfig
from boltzgrid_node.devices.sunspec.modbus import Model, Unit
from boltzgrid_node.devices.sunspec.points import (
    DISCONNECTED,
    ENABLED,
    WATTS,
    Block,
    Capacity,
    Controls,
    Meter,
    Output,
    Point,
    Status,
    nearest_raw,
)

READ_BACK_PAUSE_S = 0.02


@dataclass
class Inverter:
    config: SunSpecConfig
    controls: Model
    meter: Model
    output: Model | None
    status: Model | None
    rating: float | None
    timer_defect: str | None = None  # Set only where the user allows a device without a revert timer.

    @classmethod
    async def discover(cls, client: AsyncModbusTcpClient, config: SunSpecConfig) -> Self:
        chain = meter_chain = await Unit(client, config.unit_id).discover()
        controls = _first(chain, Controls.IDS)
        if controls is None:
            raise UnfitDeviceError(
                f"unit {config.unit_id} has no model 704, so it takes no set-point "
                f"(it has {_ids(chain)}; model 123 can only cap the output): check unit_id"
            )
        if config.meter_unit_id and config.meter_unit_id != config.unit_id:
            meter_chain = await Unit(client, config.meter_unit_id).discover()
        rating = (await _read(_first(chain, Capacity.IDS), Capacity.RATING)).value(Capacity.RATING)
        if rating is not None and config.safe_setpoint_w > rating:
            raise UnfitDeviceError(
                f"safe_setpoint_w = {config.safe_setpoint_w:g} is above the rating of {rating:g} W: lower it"
            )
        output = _first(chain, Output.IDS)
        if output is None and config.meter_position == "grid":
            raise UnfitDeviceError(
                'with meter_position = "grid" the load follows from the inverter\'s output, '
                f"but unit {config.unit_id} has no model 701: use a meter on the load itself"
            )
        status = _first(chain, Status.IDS) if config.use_available_power else None
        return cls(config, controls, _choose_meter(meter_chain, config), output, status, rating)

    async def measure(self) -> Measurement:
        # Back to back, because a load found from both is off by whatever the output moves in between.
        meter = await self.meter.read(Meter.POWER, Meter.FREQUENCY)
        inverter = await _read(self.output, Output.CONNECTION, Output.POWER, Output.FREQUENCY)
        status = await _read(self.status, Status.AVAILABLE)
        load = _required(meter, Meter.POWER, "the meter")
        if self.config.meter_sign == "export":
            load = -load
        if self.config.meter_position == "grid":
            load += _required(inverter, Output.POWER, "model 701")
        connected = inverter.raw(Output.CONNECTION) != DISCONNECTED
        limits = [status.value(Status.AVAILABLE), self.rating] if connected else [0.0]
        return Measurement(
            load=load,
            # The inverter's 32 bits resolve more than the meter's 16. Zero means that there is no voltage.
            frequency_hz=inverter.value(Output.FREQUENCY) or meter.value(Meter.FREQUENCY) or None,
            available=min((limit for limit in limits if limit is not None), default=None),
            output=inverter.value(Output.POWER),
            connected=connected,
        )

    async def prepare(self) -> float:
        """See that the revert timer is set, as a reboot may clear it. Return the watts per count of WSet."""
        block = await self.controls.read(*Controls.COMMAND, *Controls.TIMER)
        step = block.step(Controls.SETPOINT)
        missing = _missing(block, Controls.COMMAND)
        if missing or step is None:
            raise UnfitDeviceError(
                f"model 704 does not implement {missing or 'WSet_SF'}, so it takes no set-point in watts"
            )
        safe = nearest_raw(Controls.SETPOINT, self.config.safe_setpoint_w, step)
        if abs(safe * step - self.config.safe_setpoint_w) > step:
            raise UnfitDeviceError(
                f"safe_setpoint_w = {self.config.safe_setpoint_w:g} does not fit the device's register, "
                f"which holds at most {abs(safe * step):g} W"
            )
        if self.timer_defect is None:
            try:
                await self._set_timer(block, safe)
            except UnfitDeviceError as defect:
                if not self.config.allow_no_revert_timer:
                    raise UnfitDeviceError(
                        f"no usable revert timer: {defect}. If this controller died, the inverter would keep "
                        "its last set-point for good. To accept that, set allow_no_revert_timer = true"
                    ) from defect
                self.timer_defect = str(defect)
        return step

    async def command(self, setpoint: float, step: float) -> float:
        """Send a set-point, and return it as the device holds it."""
        if self.rating is not None:
            setpoint = min(setpoint, self.rating // step * step)
        raw = nearest_raw(Controls.SETPOINT, setpoint, step)
        # Enabling restarts the timer even when the set-point is the same as before.
        await self._set({Controls.ENABLE: ENABLED, Controls.MODE: WATTS, Controls.SETPOINT: raw})
        return raw * step

    async def _set_timer(self, block: Block, safe: int) -> None:
        if missing := _missing(block, Controls.TIMER):
            raise UnfitDeviceError(f"model 704 does not implement {missing}")
        # The control stays enabled at expiry: disabled, it would release the inverter's full output.
        for point, raw in zip(Controls.TIMER, (safe, ENABLED, self.config.revert_s), strict=True):
            if block.raw(point) != raw:  # A needless write could restart the timer under an old set-point.
                await self._set({point: raw})

    async def _set(self, values: Mapping[Point, int]) -> None:
        """Write and read back, since a device may acknowledge a write that it ignores, or apply it late."""
        await self.controls.write(values)
        deadline = monotonic() + self.config.timeout_s / 2
        while True:
            block = await self.controls.read(*values)
            wrong = [
                f"{point.name} reads {block.raw(point)} after a write of {raw}"
                for point, raw in values.items()
                if block.raw(point) != raw
            ]
            if not wrong:
                return
            if monotonic() > deadline:
                raise UnfitDeviceError(
                    f"{wrong[0]} (is remote control off, or another controller at work, or timeout_s short?)"
                )
            await asyncio.sleep(READ_BACK_PAUSE_S)


def _choose_meter(chain: list[Model], config: SunSpecConfig) -> Model:
    meters = [model for model in chain if model.id in Meter.IDS]
    unit = f"unit {config.meter_unit_id or config.unit_id}"
    if not meters:
        raise UnfitDeviceError(
            f"{unit} has no meter of model 201 to 204 to measure the load (it has {_ids(chain)}): "
            "set meter_unit_id to the meter's unit"
        )
    number = config.meter_number or 1
    if number > len(meters) or (config.meter_number is None and len(meters) > 1):
        raise UnfitDeviceError(
            f"{unit} has {len(meters)} meter(s): choose one with meter_number, from 1 to {len(meters)}"
        )
    return meters[number - 1]


def _first(chain: list[Model], ids: tuple[int, ...]) -> Model | None:
    return next((model for model in chain if model.id in ids), None)


def _ids(chain: list[Model]) -> str:
    return "models " + ", ".join(str(model.id) for model in chain) if chain else "no models"


async def _read(model: Model | None, *points: Point) -> Block:
    """Every point of an absent model reads as not implemented."""
    return await model.read(*points) if model else Block([])


def _missing(block: Block, points: Iterable[Point]) -> str:
    return ", ".join(point.name for point in points if block.raw(point) is None)


def _required(block: Block, point: Point, source: str) -> float:
    value = block.value(point)
    if value is None:
        raise UnfitDeviceError(
            f"{source} reports {point.name} or its scale factor as not implemented, so the load is unknown"
        )
    return value
