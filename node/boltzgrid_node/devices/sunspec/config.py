"""The settings of a SunSpec inverter and of a meter. docs/devices.md explains each key."""

from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from boltzgrid_node.hosts import bare_host

MeterPosition = Literal["load", "grid", "none"]
MeterSign = Literal["import", "export"]
Host = Annotated[str, AfterValidator(bare_host)]
Port = Annotated[int, Field(ge=1, le=65535)]
UnitId = Annotated[int, Field(ge=1, le=255)]  # 0 is the broadcast address of a serial line.
MODBUS_PORT = 502
COMMAND_S = 1.0


class PolledConfig(BaseModel):
    """What every device on Modbus TCP has."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    kind: str
    host: Host
    port: Port = MODBUS_PORT
    unit_id: UnitId = 1
    meter_number: int | None = Field(default=None, ge=1)
    poll_s: float = Field(default=0.1, ge=0.005)
    timeout_s: float = Field(default=1.0, gt=0)
    retry_s: float = Field(default=1.0, ge=0.01)

    @property
    def longest_gap_s(self) -> float:
        """The longest time between two polls of a healthy device."""
        return self.poll_s + self.timeout_s


class MeterConfig(PolledConfig):
    """A meter alone, as at a tie."""

    kind: Literal["meter"] = "meter"
    meter_sign: MeterSign


class SunSpecConfig(PolledConfig):
    """An inverter, and the meter of its load if it has one."""

    kind: Literal["sunspec"] = "sunspec"
    # No register tells these two, and a wrong guess gives a plausible, wrong load. So neither is guessed.
    meter_position: MeterPosition
    meter_sign: MeterSign | None = None
    meter_host: Host | None = None
    meter_port: Port | None = None
    meter_unit_id: UnitId | None = None
    meter_period_s: float = Field(default=1.0, ge=0, le=60)
    control: Literal["setpoint", "storage", "cap_704", "cap_123"] | None = None
    repeat_enable: bool | None = None
    use_available_power: bool = True
    safe_setpoint_w: float | Literal["hold"] = 0.0
    revert_s: int = Field(default=10, ge=1, le=86_400)
    allow_no_revert_timer: bool = False
    command_s: float = Field(default=COMMAND_S, ge=0, le=60)

    @field_validator("safe_setpoint_w", mode="before")
    @classmethod
    def _watts_or_hold(cls, value: Any) -> Any:
        if isinstance(value, str) and value != "hold":
            raise ValueError('give a power in watts, or "hold"')
        return value

    @model_validator(mode="after")
    def _meter_is_described(self) -> Self:
        if self.meter_position != "none" and self.meter_sign is None:
            raise ValueError('meter_sign is missing: say whether "import" or "export" reads positive')
        if self.meter_position == "none" and (self.meter_host or self.meter_port):
            raise ValueError('meter_position = "none" reads no meter: remove meter_host and meter_port')
        return self

    @model_validator(mode="after")
    def _timer_outlasts_a_poll(self) -> Self:
        if self.safe_setpoint_w == "hold":
            return self
        if self.revert_s <= self.longest_gap_s:
            raise ValueError(
                f"revert_s = {self.revert_s} could run out between two set-points: "
                f"make it more than poll_s + timeout_s = {self.longest_gap_s:g}"
            )
        if self.command_s > max(self.command_interval_s, COMMAND_S):
            raise ValueError(
                f"revert_s = {self.revert_s} could run out between two commands: "
                "make it at least 2 command_s + poll_s + timeout_s = "
                f"{2 * self.command_s + self.longest_gap_s:g}"
            )
        return self

    @property
    def command_interval_s(self) -> float:
        """The least time between two commands: `command_s`, unless a short timer needs them sooner."""
        return self.command_s if self.safe_setpoint_w == "hold" else min(self.command_s, self._longest_wait_s)

    @property
    def heartbeat_s(self) -> float:
        """When an unchanged set-point is sent again. It leaves most of the timer for a restart."""
        return min(self.revert_s / 4, self._longest_wait_s)

    @property
    def _longest_wait_s(self) -> float:
        # A tick that comes just too early for a heartbeat doubles the wait.
        return (self.revert_s - self.longest_gap_s) / 2

    @property
    def meter(self) -> MeterConfig | None:
        """The meter of the load, with its whole address."""
        if self.meter_position == "none" or self.meter_sign is None:
            return None
        own = {
            "host": self.meter_host or self.host,
            "port": self.meter_port or (self.port if self.meter_host in (None, self.host) else MODBUS_PORT),
            "unit_id": self.meter_unit_id or self.unit_id,
            "kind": "meter",
        }
        return MeterConfig.model_validate(self.model_dump(include=set(MeterConfig.model_fields)) | own)


def require_pymodbus() -> None:
    """The check that stands before every import of it."""
    if find_spec("pymodbus") is None:
        raise ValueError(
            "SunSpec needs pymodbus, which is not installed: pip install 'boltzgrid[sunspec]', "
            "or 'boltzgrid-node[sunspec]' for the node alone"
        )
