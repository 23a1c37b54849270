"""Edge messages: flat, versioned JSON objects of numbers, validated on arrival."""

from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter
from pydantic_core import to_json
from typing_extensions import TypedDict

from boltzgrid_node.control.algorithm import Algorithm

VERSION = 1
#: Sent before tick 0, to show that an edge works. It carries no data.
PROBE = b'{"v":1,"probe":true}'
#: The largest whole number that every language's JSON reader holds exactly.
MAX_COUNT = 2**53 - 1
_Finite = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Codec:
    """A message has `v`, the sender's `boot` id, a sequence number `seq`, and the algorithm's fields."""

    def __init__(self, algorithm: type[Algorithm], boot: str) -> None:
        self.boot = boot
        self._fields = algorithm.fields
        self._keys = ("v", "boot", "seq", *algorithm.fields)
        header = {
            "v": Literal[1],
            "boot": Annotated[str, Field(max_length=64)],
            "seq": Annotated[int, Field(strict=True, ge=0, le=MAX_COUNT)],
        }
        numbers = {
            name: _Finite | None if name in algorithm.nullable else _Finite for name in algorithm.fields
        }
        self.adapter: TypeAdapter[Any] = TypeAdapter(TypedDict("EdgeMessage", header | numbers))  # type: ignore[operator]

    def encode(self, seq: int, values: list[float]) -> bytes:
        message = dict(zip(self._keys, (VERSION, self.boot, seq, *values), strict=True))
        return to_json(message, inf_nan_mode="null")

    def decode(self, payload: bytes) -> tuple[str, int, list[float | None]]:
        """The boot id, the sequence number and the fields. Raises ValueError for anything else."""
        message = self.adapter.validator.validate_json(payload)
        return message["boot"], message["seq"], [message[name] for name in self._fields]
