"""The kinds of value, and the checks, that a scenario and a node's config have in common."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from boltzgrid_node.control.costs import Cost, Number

MAX_NAME_LENGTH = 64
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


def _check_name(name: str) -> str:
    if not name.strip() or len(name) > MAX_NAME_LENGTH or _CONTROL_CHARACTER.search(name):
        raise ValueError(f"a name needs 1 to {MAX_NAME_LENGTH} characters, and no control characters")
    return name


Name = Annotated[str, AfterValidator(_check_name)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]


def check_generator(p_min: float, p_max: float, cost: Cost, place: str = "") -> None:
    if p_min > p_max:
        raise ValueError(f"{place}p_min = {p_min:g} is above p_max = {p_max:g}; lower p_min or raise p_max")
    if cost.factor is not None and p_max <= 0:
        raise ValueError(f"{place}a cost factor needs p_max above 0; raise p_max or use {{ c2, c1, c0 }}")
