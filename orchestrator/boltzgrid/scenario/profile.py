"""The [profiles] tables: time series that scale a load or a generator's available power."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from boltzgrid.scenario.base import Table, beside_scenario
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.costs import Number
from boltzgrid_node.values import NonNegative


class Profile(Table):
    """Each value holds from its time to the next. A `file` is read into `times_s` and `values`."""

    times_s: list[NonNegative] = Field(min_length=1)
    values: list[Number]
    normalise: bool = False
    scale: Number | None = None
    #: What the file's heading says, and what its reader noticed.
    unit: str | None = None
    notes: list[str] = []
    #: The time of day of the file's first row.
    start_h: NonNegative | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_file(cls, table: Any, info: ValidationInfo) -> Any:
        if not isinstance(table, dict) or not isinstance(table.get("file"), str):
            return table
        from boltzgrid.importers.profiles import read_profile

        if rivals := [key for key in ("times_s", "values", "unit", "notes") if key in table]:
            raise ValueError(f"its file gives {rivals[0]} too; remove one of the two")
        table = dict(table)
        path, column = beside_scenario(table.pop("file"), info), table.pop("column", None)
        return read_profile(path, None if column is None else str(column)) | table

    @model_validator(mode="after")
    def _is_a_series(self) -> Self:
        if len(self.times_s) != len(self.values):
            raise ValueError("times_s and values need the same number of entries")
        if self.times_s[0] != 0 or (np.diff(self.times_s) <= 0).any():
            raise ValueError("times_s must start at 0 and rise")
        return self

    @property
    def factors(self) -> Floats:
        values = np.array(self.values)
        peak = float(np.abs(values).max() or 1.0) if self.normalise else 1.0
        factors: Floats = values / peak * (1.0 if self.scale is None else self.scale)
        return factors

    @property
    def length_s(self) -> float:
        """The last value is taken to last as long as the one before it."""
        return 2 * self.times_s[-1] - self.times_s[-2] if len(self.times_s) > 1 else 0.0


def first_ticks(times_s: Floats, profile_tick_s: float) -> Floats:
    """The first tick at or after each time, where a tick stands for `profile_tick_s`."""
    return np.ceil(times_s / profile_tick_s - 1e-9)


def step_times(profiles: Collection[Profile]) -> Floats:
    """Each time at which a profile steps or ends."""
    return np.unique(np.concatenate([[*profile.times_s, profile.length_s] for profile in profiles]))


def played_steps(profiles: Collection[Profile], profile_tick_s: float) -> tuple[Floats, Floats]:
    """The ticks at which steps begin, and the steps' own times. Of several in a tick, the last is played."""
    times_s = step_times(profiles)
    ticks = first_ticks(times_s, profile_tick_s)
    played = np.diff(ticks, append=np.inf) > 0
    return ticks[played], times_s[played]


def skipped_share(profiles: Collection[Profile], profile_tick_s: float) -> float:
    """The largest share of a profile's energy that is wrong because steps are too short to be played."""
    times_s, (_, played_s) = step_times(profiles), played_steps(profiles, profile_tick_s)
    starts_s, lengths_s = times_s[:-1], np.diff(times_s)
    in_their_place_s = played_s[np.searchsorted(played_s, starts_s, "right") - 1]
    shares = []
    for profile in profiles:
        true, played = profile.factors[
            np.searchsorted(profile.times_s, [starts_s, in_their_place_s], "right") - 1
        ]
        shares.append(float(np.abs(true - played) @ lengths_s / (np.abs(true) @ lengths_s or 1.0)))
    return max(shares)
