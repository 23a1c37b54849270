"""A scenario: everything that defines one experiment, checked as a whole."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError, model_validator

from boltzgrid.errors import InputError
from boltzgrid.scenario.checks import check
from boltzgrid.scenario.contents import Contents
from boltzgrid.scenario.loading import opened
from boltzgrid.scenario.overrides import with_overrides
from boltzgrid.scenario.writing import to_toml
from boltzgrid_node.explain import explain


class Scenario(Contents):
    """Build one from keywords, or `load` one. It never changes: `with_values` gives an altered copy."""

    @classmethod
    def load(cls, source: str | Path = "paper", values: Mapping[str, Any] | None = None) -> "Scenario":
        """Read a built-in name or a file. `values` overrides keys, as in {"network.loss": 0.2}."""
        with opened(source) as (tables, folder):
            return validate(tables, values or {}, folder)

    def with_values(self, values: Mapping[str, Any]) -> "Scenario":
        if any(key.partition(".")[0] == "grid" for key in values):
            return validate(self.as_tables(), values)
        # A large grid takes long to check, so the copy shares it.
        tables = self.model_dump(mode="json", exclude_none=True, exclude={"grid"})
        return validate(tables | {"grid": self.grid}, values)

    def as_run(self, ticks: int) -> "Scenario":
        """A copy that states the tick, the length and the speed that were derived for a run."""
        stated = {"tick_ms": self.tick_length_ms, "profile_speed": self.speed if self.profiles else None}
        if self.duration_s is None:
            stated["duration_s"] = round(ticks * self.tick_s, 9)
        copy = self.model_copy(update=stated)
        vars(copy).pop("ticks", None)
        return copy

    def as_tables(self) -> dict[str, Any]:
        """Plain data, in the shape of the TOML file."""
        return self.model_dump(mode="json", exclude_none=True)

    def to_toml(self) -> str:
        return to_toml(self.as_tables())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scenario) and self.as_tables() == other.as_tables()

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        check(self)
        return self


def validate(tables: dict[str, Any], values: Mapping[str, Any], folder: Path = Path()) -> Scenario:
    """The scenario of plain data with overrides. Files that `tables` names are relative to `folder`."""
    tables = with_overrides(tables, values, folder)
    try:
        return Scenario.model_validate(tables, context={"folder": folder})
    except ValidationError as error:
        raise InputError(explain(error, Scenario, tables, quote=True)) from None
