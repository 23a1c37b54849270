"""The [grid] of a scenario: the buses and lines of its electrical network."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from boltzgrid.errors import InputError
from boltzgrid.importers.grid_graph import Branch, branches_of
from boltzgrid.scenario.base import Table, beside_scenario, from_home
from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.costs import Number
from boltzgrid_node.values import NonNegative, Positive

BusNumber = Annotated[int, Field(strict=True)]
#: It may be infinite, which only the flows cannot take. The bound keeps out NaN.
Impedance = Annotated[float, Field(strict=True, ge=-np.inf)]
#: The keys that a file gives, and that another file therefore replaces.
FROM_FILE = ("base_power", "unit", "slack_bus", "dc_links", "notes", "defects", "buses", "lines")
_NOT_AVAILABLE = {
    "voltage limits need an AC model, which is": ("v_min", "v_max"),
    "Kron's loss coefficients are": ("loss_matrix", "loss_vector", "loss_constant"),
}
_UNREAD_FILES = {
    ".json": "pandapower files are not available; give the network as a MATPOWER case that ends in .m",
    ".mat": "MATLAB's binary files are not available; "
    "write the case as text with MATPOWER: savecase('plain.m', loadcase('yours.mat'))",
}


class Columns(Table):
    """A list for each key, all of one length. One that is left out is all zeros."""

    @model_validator(mode="after")
    def _of_one_length(self) -> Self:
        (first, length), *others = ((key, len(values)) for key, values in self)
        for key, other in others:
            if other != length and (other or type(self).model_fields[key].is_required()):
                raise ValueError(f"{key} has {other} entries, and {first} has {length}; give one for each")
        return self

    def column(self, key: str) -> Floats:
        return np.array(getattr(self, key) or [0.0] * len(next(iter(self))[1]), float)


class Buses(Columns):
    number: list[BusNumber] = Field(min_length=1)
    load: list[Number] = []
    shunt: list[Number] = []


class Lines(Columns):
    from_bus: list[BusNumber]
    to_bus: list[BusNumber]
    reactance: list[Impedance]
    resistance: list[Impedance] = []
    tap: list[NonNegative] = []
    shift_deg: list[Number] = []
    rating: list[NonNegative] = []


class Grid(Table):
    #: Once read, its contents stand in its place.
    file: None = None
    model: Literal["bus", "dc"] = "dc"
    #: The power of one per unit. It matters only where a transformer shifts the phase.
    base_power: Positive = 100.0
    #: That of its powers, until they are converted to the scenario's.
    unit: str | None = None
    slack_bus: BusNumber | None = None
    #: They carry no power, but a zone may reach across one.
    dc_links: list[tuple[BusNumber, BusNumber]] = []
    notes: list[str] = []
    #: Values of its file that no flow can be computed with. They do not trouble the model `bus`.
    defects: list[str] = []
    buses: Buses
    lines: Lines

    @model_validator(mode="before")
    @classmethod
    def _read_file(cls, table: Any, info: ValidationInfo) -> Any:
        if not isinstance(table, dict):
            return table
        for what, keys in _NOT_AVAILABLE.items():
            if given := [key for key in keys if key in table]:
                raise ValueError(f"{what} not available; remove {' and '.join(given)}")
        if str(table.get("model")).lower() == "ac":
            raise ValueError("the model ac is not available; use dc for line limits, or bus for none")
        if table.get("file") is None and table.keys() <= cls.model_fields.keys() - {"buses", "lines"}:
            raise ValueError("it has no buses and lines; name a MATPOWER case as its file")
        return with_file_read(table, beside_scenario(".", info))

    @model_validator(mode="after")
    def _buses_exist(self) -> Self:
        if len(self.index) < len(self.buses.number):
            raise ValueError("buses.number: give each bus a number of its own")
        for key, buses in {
            "lines": {*self.lines.from_bus, *self.lines.to_bus},
            "dc_links": {bus for link in self.dc_links for bus in link},
            "slack_bus": set() if self.slack_bus is None else {self.slack_bus},
        }.items():
            if unknown := buses.difference(self.index):
                raise ValueError(f"{key}: there is no bus {min(unknown)} in service, in buses.number")
        return self

    @cached_property
    def index(self) -> dict[int, int]:
        return {number: index for index, number in enumerate(self.buses.number)}

    @cached_property
    def ends(self) -> Ints:
        """A row for the index of each line's first bus, and one for its second."""
        lines = self.lines
        return np.array(
            [[self.index[bus] for bus in end] for end in (lines.from_bus, lines.to_bus)], np.int64
        )

    @cached_property
    def branches(self) -> tuple[Branch, ...]:
        return branches_of(dict(self.lines), self.dc_links)

    def in_unit(self, unit: str) -> "Grid":
        """With its powers in the scenario's unit, which it then no longer names."""
        if self.unit is None:
            return self
        if self.unit == unit:
            return self.model_copy(update={"unit": None})
        from boltzgrid_node.standalone.config import WATTS_PER

        if not {self.unit, unit} <= WATTS_PER.keys():
            raise ValueError(
                f"its powers are in {self.unit}, which cannot be converted to the scenario's {unit}; "
                f"give each unit as one of {', '.join(WATTS_PER)}"
            )

        def converted(power: float) -> float:  # To 15 digits, so that 1.001 MW is written as 1001 kW.
            return float(f"{power * factor:.15g}")

        factor, table = WATTS_PER[self.unit] / WATTS_PER[unit], self.model_dump(exclude={"unit"})
        table["base_power"] = converted(self.base_power)
        for part, key in (("buses", "load"), ("buses", "shunt"), ("lines", "rating")):
            table[part][key] = list(map(converted, table[part][key]))
        return Grid.model_validate(table, context={})


def refuse_unread_file(path: Path) -> None:
    if reason := _UNREAD_FILES.get(path.suffix.lower()):
        raise InputError(f"{path}: {reason}")


def with_file_read(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The table with its file's contents in place of the name. Its own keys replace the file's."""
    own = dict(table)
    if (file := own.pop("file", None)) is None:
        return own
    from boltzgrid.importers.matpower_grid import read_grid

    refuse_unread_file(path := folder / from_home(str(file)))
    if path.suffix.lower() != ".m":
        raise InputError(f"{path} is no MATPOWER case; give a file that ends in .m")
    return extended(read_grid(path), own)


def extended(base: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """The keys and columns of `table` replace those of `base` one by one. Notes are added."""
    if "file" in table:
        return {key: value for key, value in base.items() if key not in FROM_FILE} | table
    merged = base | table
    for key in base.keys() & table.keys():
        if key in ("buses", "lines") and isinstance(table[key], dict):
            merged[key] = base[key] | table[key]
        elif key == "notes" and isinstance(table[key], list):
            merged[key] = base[key] + table[key]
    return merged
