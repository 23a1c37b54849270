"""What all tables of a scenario have in common."""

import math
import os
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from boltzgrid_node.control.costs import Number


def _check_fraction(value: float) -> float:
    if not 0 <= value <= 1:
        hint = f"; for {value:g}% write {value / 100:g}" if 1 < value <= 100 else ""
        raise ValueError(f"{value:g} is not a fraction from 0 to 1{hint}")
    return value


Fraction = Annotated[Number, AfterValidator(_check_fraction)]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**63)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _from_numpy(cls, table: Any, info: ValidationInfo) -> Any:
        """For keywords. `validate` gives a context, and converts its overrides alone, which is quicker."""
        return plain(table) if info.context is None else table


def plain(value: Any) -> Any:
    """The same data, with Python's numbers and lists in place of numpy's."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return plain(value[()])
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.floating):
        return float(str(value))  # By its digits: widened, a float32 of 0.1 s would fall in the next tick.
    # A time's `item` may be a bare count of nanoseconds, which would pass for seconds.
    return value.item() if isinstance(value, np.generic) and value.dtype.kind in "biuU" else value


def whole_ticks(seconds: float, tick_s: float) -> int:
    """The first tick at or after a time. The margin keeps 0.14 s from becoming tick 8 of 20 ms."""
    return math.ceil(seconds / tick_s - 1e-9)


def from_home(path: str | Path) -> Path:
    """With a leading ~ spelled out. `Path.expanduser` would raise for a name such as ~old.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def beside_scenario(path: str, info: ValidationInfo) -> Path:
    """A file that a scenario names, relative to the scenario's own folder."""
    return Path((info.context or {}).get("folder", ".")) / from_home(path)
