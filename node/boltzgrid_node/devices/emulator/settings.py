"""What can be set on an emulated inverter, and in the file of a site."""

import tomllib
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core.core_schema import ValidationInfo

from boltzgrid_node.devices.emulator.profiles import PROFILES, ProfileName
from boltzgrid_node.devices.sunspec.config import MeterPosition, MeterSign, UnitId
from boltzgrid_node.devices.sunspec.models import METERS, OUTPUTS
from boltzgrid_node.explain import explain

MAX_POWER = 2e8  # What the registers of `Surroundings` hold.
SITE_METER_PERIOD = 1.0


def _one_of(ids: Collection[int]) -> AfterValidator:
    def check(model_id: int) -> int:
        if model_id not in ids:
            raise ValueError(f"use one of {', '.join(map(str, sorted(ids)))}")
        return model_id

    return AfterValidator(check)


Power = Annotated[float, Field(ge=0, le=MAX_POWER)]
SignedPower = Annotated[float, Field(ge=-MAX_POWER, le=MAX_POWER)]
Port = Annotated[int, Field(ge=0, le=65535)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    host: str = Field(default="127.0.0.1", min_length=1, description="address to listen on")


class Metered(Table):
    port: Port = Field(default=5020, description="TCP port; 0 takes a free one")
    unit_id: UnitId = Field(default=1, description="Modbus unit")
    base_address: int = Field(default=40_000, ge=0, le=60_000, description="register of the SunSpec marker")
    meter_model: Annotated[int, _one_of(METERS)] = Field(default=203, description="201 to 204, or 211 to 214")
    meter_sign: MeterSign = Field(default="import", description="import or export: which is positive")
    meter_period: float = Field(
        default=0, ge=0, le=60, description="the meter shows the mean of each period of so many s"
    )


class Settings(Metered):
    """An inverter. Each field is an option of the command."""

    profile: ProfileName = Field(
        default="setpoint", description=f"the kind of unit, which may change defaults: {', '.join(PROFILES)}"
    )
    rating: Power = Field(default=5000, gt=0, description="most output, in W")
    charge_rating: Power = Field(default=0, description="most intake of a battery, in W")
    lag: float = Field(default=0.05, ge=0, description="time constant of the output, in s")
    load: SignedPower = Field(default=0, description="local load, in W")
    available: Power | None = Field(default=None, description="power of the source, in W; else the rating")
    frequency: float = Field(default=60, ge=0, le=300, description="grid frequency, in Hz; 0 disconnects")
    stuck_min: SignedPower | None = Field(default=None, description="least output whatever it is told, in W")
    stuck_max: SignedPower | None = Field(default=None, description="most output whatever it is told, in W")
    meter_position: MeterPosition = Field(
        default="load", description="load, grid (load minus output) or none"
    )
    meter_unit_id: UnitId | None = Field(default=None, description="the meter's unit; else the inverter's")
    meter_port: Port | None = Field(
        default=None, description="a port of the meter's own; else the inverter's"
    )
    output_model: Annotated[int, _one_of(OUTPUTS)] = Field(
        default=701, description="701, 101 to 103, or 111 to 113"
    )
    scale_factor: int = Field(default=0, ge=-10, le=10, description="WSet_SF: WSet counts in 10^this W")
    revert_timer: Literal["working", "absent", "ignored", "dead"] = Field(
        default="working",
        description="working, absent, ignored (keeps no setting) or dead (counts down and never fires)",
    )

    @model_validator(mode="before")
    @classmethod
    def _with_the_profiles_defaults(cls, keys: Any) -> Any:
        for name, profile in PROFILES.items():
            if isinstance(keys, dict) and keys.get("profile") == name:
                return profile.defaults | keys
        return keys

    @field_validator("stuck_max")
    @classmethod
    def _above_the_least(cls, most: float | None, info: ValidationInfo) -> float | None:
        least = info.data.get("stuck_min")
        if least is not None and most is not None and most < least:
            raise ValueError(f"is below the least output of {least:g} W")
        return most


class TieSettings(Metered):
    closed: bool = True


class SiteSettings(Table):
    frequency_hz: float = Field(default=60, gt=0, le=250)
    droop: float = Field(default=0.05, gt=0, le=0.1)
    inverters: list[Settings] = Field(min_length=1)
    tie: TieSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_the_sites_defaults(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        shared = {"meter_period": SITE_METER_PERIOD} | ({"host": keys["host"]} if "host" in keys else {})

        def filled(value: Any) -> Any:
            if isinstance(value, list):
                return [filled(each) for each in value]
            return shared | value if isinstance(value, dict) else value

        return {key: filled(value) for key, value in keys.items()}

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        addresses = [(each.host, port) for each in self.inverters for port in (each.port, each.meter_port)]
        addresses += [(self.tie.host, self.tie.port)] if self.tie else []
        for (_, port), count in Counter(addresses).items():
            if port and count > 1:
                raise ValueError(f"port {port} is used {count} times; give each device its own")
        for number, each in enumerate(self.inverters):
            if "frequency" in each.model_fields_set and each.frequency not in (0, self.frequency_hz):
                raise ValueError(
                    f"inverters.{number}.frequency: the bus sets it; "
                    "give frequency_hz, or 0 to disconnect this one"
                )
        return self


def load_site(path: Path) -> SiteSettings:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"{path} is not TOML: {error}") from None
    try:
        return SiteSettings.model_validate(tables)
    except ValidationError as error:
        raise ValueError(f"{path}: {explain(error, SiteSettings, tables, quote=True)}") from None
