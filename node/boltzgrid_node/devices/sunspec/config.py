"""The settings of a SunSpec inverter and its meter."""

from importlib.util import find_spec
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from boltzgrid_node.hosts import bare_host

MeterPosition = Literal["load", "grid"]
MeterSign = Literal["import", "export"]
UnitId = Annotated[int, Field(ge=1, le=255)]  # 0 is the broadcast address of a serial line.


class SunSpecConfig(BaseModel):
    """docs/devices.md explains each key."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    kind: Literal["sunspec"] = "sunspec"
    host: Annotated[str, AfterValidator(bare_host)]
    port: int = Field(default=502, ge=1, le=65535)
    unit_id: UnitId = 1
    meter_unit_id: UnitId | None = None
    meter_number: int | None = Field(default=None, ge=1)
    # No register tells these two, and a wrong guess gives a plausible, wrong load. So they have no default.
    meter_position: MeterPosition
    meter_sign: MeterSign
    use_available_power: bool = True
    safe_setpoint_w: float = 0.0
    revert_s: int = Field(default=10, ge=1, le=86_400)
    allow_no_revert_timer: bool = False
    poll_s: float = Field(default=0.1, ge=0.005)
    timeout_s: float = Field(default=1.0, gt=0)
    retry_s: float = Field(default=1.0, ge=0.01)

    @model_validator(mode="after")
    def _timer_outlasts_a_poll(self) -> Self:
        if self.revert_s <= self.longest_gap_s:
            raise ValueError(
                f"revert_s = {self.revert_s} could run out between two set-points: "
                f"make it more than poll_s + timeout_s = {self.longest_gap_s:g}"
            )
        return self

    @property
    def longest_gap_s(self) -> float:
        """The longest time between two polls of a healthy device."""
        return self.poll_s + self.timeout_s


def require_pymodbus() -> None:
    """The check that stands before every import of it."""
    if find_spec("pymodbus") is None:
        raise ValueError(
            "SunSpec needs pymodbus, which is not installed: pip install 'boltzgrid[sunspec]', "
            "or 'boltzgrid-node[sunspec]' for the node alone"
        )
