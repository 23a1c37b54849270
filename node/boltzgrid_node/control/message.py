"""The one description of an algorithm's message. The codec, the filter, the limits and the schema follow."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import accumulate
from typing import Literal

import numpy as np

from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.constants import Tuning
from boltzgrid_node.control.costs import LARGEST

#: The largest whole number that every language's JSON reader holds exactly.
MAX_COUNT = 2**53 - 1
#: The keys that messages have besides an algorithm's fields.
RESERVED_NAMES = ("v", "boot", "seq", "probe")
#: The key of the rows, in the messages of an algorithm that has any.
ROWS = "rows"
MAX_NUMBERS = 10_000
#: A payload may have this many bytes, or more if its fields need them. A double takes at most 24.
LEAST_SIZE_LIMIT, _HEADER_BYTES, _NUMBER_BYTES = 2048, 512, 32

Bounds = tuple[float, float]
Role = Literal["value", "flow", "counter", "flag"]
ROLE_BOUNDS: dict[Role, Bounds] = {
    "value": (-LARGEST, LARGEST),
    "flow": (-LARGEST, LARGEST),
    "counter": (0, MAX_COUNT),
    "flag": (0, 1),
}


@dataclass(frozen=True)
class Field:
    """One key of a message: a number or, with a `size`, a vector of so many."""

    name: str
    size: int | None = None
    _: KW_ONLY
    #: A flow is the power that the sender makes for the receiver. A counter or a flag is no measurement.
    role: Role = "value"
    #: The least and the most, which may follow from the launch constants. By default those of its role.
    bounds: Bounds | Callable[[Tuning], Bounds] | None = None
    #: Whether it may be NaN, which is null on the wire.
    nullable: bool = False

    def bounds_under(self, tuning: Tuning | None) -> Bounds:
        """With no `tuning`, those that hold under any."""
        if callable(self.bounds):
            return ROLE_BOUNDS[self.role] if tuning is None else self.bounds(tuning)
        return self.bounds or ROLE_BOUNDS[self.role]


class MessageFormat:
    """In arrays a message is a column of `width` numbers, and a vector takes a row for each of its own."""

    def __init__(
        self, fields: Sequence[str | Field], nullable: Collection[str] = (), row_fields: Sequence[str] = ()
    ) -> None:
        self.row_fields = row_fields
        named = (
            Field(f, role="flow" if f == "flow" else "value") if isinstance(f, str) else f for f in fields
        )
        self.fields = [replace(f, nullable=True) if f.name in nullable else f for f in named]
        self._sizes = [field.size or 1 for field in self.fields]
        self.width = sum(self._sizes)
        self.has_vectors = any(field.size for field in self.fields)
        #: By name: a number's row, or a vector's rows.
        self.rows: dict[str, int | slice] = {
            field.name: slice(end - field.size, end) if field.size else end - 1
            for field, end in zip(self.fields, accumulate(self._sizes), strict=True)
        }
        flows = (self.rows[f.name] for f in self.fields if f.role == "flow" and not f.size)
        self.flow_row = next(flows, None)
        self.nullable = np.repeat([field.nullable for field in self.fields], self._sizes)

    @property
    def max_bytes(self) -> int:
        names = len(json.dumps(list(self.rows)))
        return max(_HEADER_BYTES + names + _NUMBER_BYTES * self.width, LEAST_SIZE_LIMIT)

    def row_bytes(self, tuning: Tuning | None) -> int:
        """The most that the rows of a network's limits add to `max_bytes`."""
        numbers = 1 + len(self.row_fields)
        return tuning.limit_count * numbers * _NUMBER_BYTES if tuning and self.row_fields else 0

    def bounds(self, tuning: Tuning) -> Floats:
        """A row for the least of each number, and one for the most."""
        return np.repeat(
            np.array([f.bounds_under(tuning) for f in self.fields], float), self._sizes, axis=0
        ).T
