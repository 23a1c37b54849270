"""The [grid] of a scenario: the buses and lines of its electrical network, and who meters which load."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from boltzgrid.importers.grid_graph import nearest_sites
from boltzgrid.scenario.base import Table, beside_scenario
from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.costs import Number
from boltzgrid_node.values import NonNegative, Positive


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
    number: list[int] = Field(min_length=1)
    load: list[Number] = []
    shunt: list[Number] = []


class Lines(Columns):
    from_bus: list[int]
    to_bus: list[int]
    reactance: list[float]
    resistance: list[float] = []
    tap: list[NonNegative] = []
    shift_deg: list[Number] = []
    rating: list[NonNegative] = []


class Zones(NamedTuple):
    """The buses' loads, cut so that one DG meters each part."""

    bus: Ints
    dg: Ints
    load: Floats
    #: Per bus: the first DG at the nearest bus that has any; -1 if no line leads to one.
    nearest: Ints


class Grid(Table):
    model: Literal["bus", "dc"] = "dc"
    #: The power of one per unit. It matters only where a transformer shifts the phase.
    base_power: Positive = 100.0
    #: That of a file's powers, which must be the scenario's.
    unit: str | None = None
    buses: Buses
    lines: Lines

    @model_validator(mode="before")
    @classmethod
    def _read_file(cls, table: Any, info: ValidationInfo) -> Any:
        if not isinstance(table, dict) or "file" not in table:
            return table
        from boltzgrid.importers.matpower import read_network

        path = beside_scenario(str(table["file"]), info)
        if path.suffix.lower() != ".m":
            raise ValueError(f"file: {path} is no MATPOWER case; give a file that ends in .m")
        return read_network(path) | {key: value for key, value in table.items() if key != "file"}

    @model_validator(mode="after")
    def _lines_join_buses(self) -> Self:
        if len(self.index) < len(self.buses.number):
            raise ValueError("buses.number: give each bus a number of its own")
        for bus in {*self.lines.from_bus, *self.lines.to_bus} - self.index.keys():
            raise ValueError(f"lines: there is no bus {bus}; add it to buses.number")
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

    def zones(self, buses: Sequence[int], sizes: Floats) -> Zones:
        """A load goes to the units at the nearest of their `buses`, in proportion to their `sizes`."""
        lengths = np.hypot(self.lines.column("resistance"), self.lines.column("reactance")).tolist()
        sites = nearest_sites(
            set(buses), list(zip(self.lines.from_bus, self.lines.to_bus, lengths, strict=True))
        )
        units: dict[int | None, list[int]] = {None: list(range(len(buses)))}
        for dg, bus in enumerate(buses):
            units.setdefault(bus, []).append(dg)
        shares = {}
        for site, dgs in units.items():
            weights = sizes[dgs] if sizes[dgs].any() else np.ones(len(dgs))
            shares[site] = [
                pair for pair in zip(dgs, (weights / weights.sum()).tolist(), strict=True) if pair[1]
            ]
        loads = self.buses.column("load") + self.buses.column("shunt") * (self.model != "bus")
        parts = [
            (bus, dg, share * loads[bus])
            for bus in np.flatnonzero(loads).tolist()
            for dg, share in shares[sites.get(self.buses.number[bus])]
        ]
        at, meter, load = np.array(parts).reshape(-1, 3).T
        nearest = [units[sites[number]][0] if number in sites else -1 for number in self.buses.number]
        return Zones(at.astype(np.int64), meter.astype(np.int64), load, np.array(nearest))
