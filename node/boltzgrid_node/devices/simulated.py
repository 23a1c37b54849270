"""A generator and a load inside the node's own process, to try nodes with no Modbus."""

import math
from collections.abc import Callable
from time import monotonic
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from boltzgrid_node.control.costs import Number
from boltzgrid_node.devices.base import Measurement
from boltzgrid_node.values import NonNegative, Positive


class SimulatedConfig(BaseModel):
    """docs/devices.md explains each key."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["simulated"] = "simulated"
    load_w: Number
    load_steps: list[tuple[NonNegative, Number]] = []
    available_w: NonNegative | None = None
    output_w: Number = 0.0
    frequency_hz: Positive | None = None
    lag_s: NonNegative = 0.05


class SimulatedDevice:
    """A `Device` that never fails."""

    fault = None

    def __init__(self, config: SimulatedConfig, clock: Callable[[], float] = monotonic) -> None:
        self._config, self._clock = config, clock
        self._started = self._now = clock()
        self._output = self._target = config.output_w

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        """There is nothing to release."""

    def read(self) -> Measurement:
        config, output = self._config, self.assumed_output()
        passed = (step for step in config.load_steps if step[0] <= self._now - self._started)
        _, load = max(passed, default=(0.0, config.load_w))
        return Measurement(load, config.frequency_hz, config.available_w, output)

    def write(self, setpoint: float) -> None:
        self.assumed_output()  # The old target holds up to now.
        available = self._config.available_w
        self._target = setpoint if available is None else min(setpoint, available)

    def assumed_output(self) -> float:
        before, self._now = self._now, self._clock()
        self._output = follow(self._output, self._target, self._now - before, self._config.lag_s)
        return self._output


def follow(output: float, target: float, elapsed_s: float, lag_s: float) -> float:
    """The output after following a target with a first-order lag. Exact for any step."""
    remaining = math.exp(-elapsed_s / lag_s) if lag_s else 0.0
    return target + (output - target) * remaining
