"""Edge messages as flat, versioned JSON objects. Whatever does not fit the format is refused on arrival."""

from itertools import chain
from types import GenericAlias
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json
from typing_extensions import TypedDict

from boltzgrid_node.control.constants import Tuning
from boltzgrid_node.control.costs import LARGEST
from boltzgrid_node.control.message import MAX_COUNT, ROWS, MessageFormat

VERSION = 1
#: Sent before tick 0, to show that an edge works. It carries no data.
PROBE = b'{"v":1,"probe":true}'

#: A message's numbers, as in a column of its format. Then, for each row: its number and its fields.
Numbers = list[float | None]
Reason = Literal["flood", "oversized", "malformed", "non_finite", "out_of_range", "stale"]


class RefusedError(ValueError):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class Codec:
    """A message has `v`, the sender's `boot` id, a sequence number `seq`, and the algorithm's fields."""

    def __init__(self, form: MessageFormat, tuning: Tuning | None, boot: str) -> None:
        self.format, self.boot = form, boot
        self._max_bytes, self._keys = (
            form.max_bytes + form.row_bytes(tuning),
            ("v", "boot", "seq", *form.rows),
        )
        types: dict[str, Any] = {
            "v": Literal[1],
            "boot": Annotated[str, Field(max_length=64)],
            "seq": Annotated[int, Field(strict=True, ge=0, le=MAX_COUNT)],
        }
        for field in form.fields:
            least, most = field.bounds_under(tuning)
            number: Any = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=least, le=most)]
            number = number | None if field.nullable else number
            vector = Annotated[list[number], Field(min_length=field.size, max_length=field.size)]
            types[field.name] = vector if field.size else number
        #: With a network's limits, how many numbers each of `rows` has: the row's own, and its fields.
        self._per_row = 1 + len(form.row_fields) if form.row_bytes(tuning) else 0
        if tuning is not None and self._per_row:
            value = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-LARGEST, le=LARGEST)]
            row_number = Annotated[int, Field(ge=0, lt=tuning.limit_count)]
            row: Any = GenericAlias(tuple, (row_number, *[value] * len(form.row_fields)))
            types[ROWS] = NotRequired[Annotated[list[row], Field(max_length=tuning.limit_count)]]
        self.adapter: TypeAdapter[Any] = TypeAdapter(TypedDict("EdgeMessage", types))  # type: ignore[operator]

    def encode(self, seq: int, numbers: Numbers) -> bytes:
        numbers, of_rows = numbers[: self.format.width], numbers[self.format.width :]
        values = [numbers[rows] for rows in self.format.rows.values()] if self.format.has_vectors else numbers
        message = dict(zip(self._keys, (VERSION, self.boot, seq, *values), strict=True))
        if of_rows:
            message[ROWS] = [of_rows[n : n + self._per_row] for n in range(0, len(of_rows), self._per_row)]
        return to_json(message, inf_nan_mode="null")

    def decode(self, payload: bytes) -> tuple[str, int, Numbers]:
        """The boot id, the sequence number and the numbers, or else RefusedError."""
        if len(payload) > self._max_bytes:
            raise RefusedError("oversized")
        try:
            message = self.adapter.validator.validate_json(payload)
        except ValidationError as error:
            raise RefusedError(_reason(error)) from None
        _, boot, seq, *values = map(message.get, self._keys)
        if self.format.has_vectors:
            values = [number for value in values for number in (value if type(value) is list else [value])]
        if self._per_row:
            values += chain.from_iterable(message.get(ROWS, ()))
        return boot, seq, values


def _reason(error: ValidationError) -> Reason:
    kinds = {"malformed" if each["loc"] == ("seq",) else each["type"] for each in error.errors()}
    if "finite_number" in kinds:
        return "non_finite"
    return "out_of_range" if kinds <= {"greater_than_equal", "less_than_equal"} else "malformed"
