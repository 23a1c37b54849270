"""A meter, on a connection of its own or on an inverter's. Its measurement's `output` is the import."""

import asyncio
import logging
import math
from time import monotonic

from pymodbus.client import AsyncModbusTcpClient

from boltzgrid_node.devices.base import Measurement, UnfitDeviceError
from boltzgrid_node.devices.sunspec.config import MeterConfig
from boltzgrid_node.devices.sunspec.modbus import Model, Unit, listed
from boltzgrid_node.devices.sunspec.models import METERS
from boltzgrid_node.devices.sunspec.polling import PolledDevice

LEAST_VOLTAGE = 30.0  # A dead line picks up a few volts from its neighbours.
LOAD_METER_REMEDY = 'set meter_unit_id or meter_host to reach the meter, or meter_position = "none"'


class MeterDevice(PolledDevice):
    """A `Device` that takes no command."""

    def __init__(self, config: MeterConfig, remedy: str = "check unit_id") -> None:
        """`remedy` is for a unit that turns out to have no meter."""
        super().__init__(config, "meter")
        self._config, self._remedy = config, remedy

    def write(self, setpoint: float) -> None:
        """A tie takes up whatever is left over."""

    def assumed_output(self) -> float:
        return (self._measurement or Measurement()).output or 0.0

    async def _serve(self, client: AsyncModbusTcpClient) -> None:
        meter = await _find(client, self._config, self._remedy)

        async def poll() -> None:
            self._measurement = await _measure(meter, self._config)

        await self._keep_polling(poll, "ready", logging.INFO)


class AttachedMeter:
    """A meter on an inverter's connection, since many take only one. Its failures are not the inverter's."""

    def __init__(self, client: AsyncModbusTcpClient, config: MeterConfig, own_unit: bool) -> None:
        self._client, self._config, self._own_unit = client, config, own_unit
        self.name = "the meter"
        self.fault: str | None = None
        self._model: Model | None = None
        self._measurement: Measurement | None = None
        self._retry_at = -math.inf

    def read(self) -> Measurement | None:
        return self._measurement

    async def find(self, strict: bool) -> None:
        """The first reading, which may take longer than a poll. If `strict`, an unfit meter is refused."""
        await self._try(None, strict)

    async def poll(self) -> None:
        if monotonic() >= self._retry_at:
            # A gateway may say nothing for a unit that is gone, and the inverter needs its part of the poll.
            await self._try(self._config.timeout_s / 2 if self._own_unit else None)

    async def _try(self, timeout_s: float | None, strict: bool = False) -> None:
        config = self._config
        try:
            async with asyncio.timeout(timeout_s):
                self._model = self._model or await _find(self._client, config, LOAD_METER_REMEDY)
                self._measurement, self.fault = await _measure(self._model, config), None
        except (UnfitDeviceError, ConnectionError, TimeoutError) as error:
            unfit = isinstance(error, UnfitDeviceError)
            if strict if unfit else not self._own_unit:
                raise
            self._measurement, self._retry_at = None, monotonic() + config.retry_s
            self.fault = str(error) or f"unit {config.unit_id} gave no answer in half of timeout_s"


async def _find(client: AsyncModbusTcpClient, config: MeterConfig, remedy: str) -> Model:
    chain = await Unit(client, config.unit_id).discover()
    meters = [model for model in chain if model.id in METERS]
    if not meters:
        raise UnfitDeviceError(
            f"unit {config.unit_id} has no meter of model 201 to 204 or 211 to 214 "
            f"(it has {listed(chain)}): {remedy}"
        )
    number = config.meter_number or 1
    if number > len(meters) or (config.meter_number is None and len(meters) > 1):
        raise UnfitDeviceError(
            f"unit {config.unit_id} has {len(meters)} meter(s): "
            f"choose one with meter_number, from 1 to {len(meters)}"
        )
    return meters[number - 1]


async def _measure(meter: Model, config: MeterConfig) -> Measurement:
    table = METERS[meter.id]
    # Which of the voltages a meter has depends on its wiring.
    voltages = table.VOLTAGE, table.PHASE_VOLTAGE, table.LINE_VOLTAGE
    block = await meter.read(table.POWER, table.FREQUENCY, *voltages)
    power, frequency = block.value(table.POWER), block.value(table.FREQUENCY)
    if power is None:
        raise UnfitDeviceError("the meter reports W or its scale factor as not implemented")
    volts = [value for value in map(block.value, voltages) if value is not None]
    return Measurement(
        frequency_hz=frequency or None,
        output=power if config.meter_sign == "import" else 0.0 - power,
        connected=max(volts) >= LEAST_VOLTAGE if volts else frequency != 0,
    )
