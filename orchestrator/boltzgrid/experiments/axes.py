"""The keys that a sweep varies, their values, and its seeds."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral
from typing import Any

from pydantic_core import to_jsonable_python

from boltzgrid.errors import InputError
from boltzgrid.scenario.base import plain
from boltzgrid.scenario.overrides import parse_value
from boltzgrid.scenario.writing import toml_value

MAX_POINTS, MAX_RUNS = 100_000, 1_000_000

Axes = dict[str, list[Any]]

_QUOTED_OR_PUNCTUATION = re.compile(r""""(?:\\.|[^"\\])*"|(?<!\w)'[^']*'|[][{},]""")


def parse_axes(options: Iterable[str]) -> Axes:
    """From texts such as `network.loss=0,0.1`."""
    axes: Axes = {}
    for option in options:
        key, equals, values = (part.strip() for part in option.partition("="))
        if not key or not equals:
            raise InputError(f"--vary {option}: write KEY=V1,V2, such as network.loss=0,0.1,0.2")
        if key in axes:
            raise InputError(f"--vary {key}: is given twice; list all its values in one --vary")
        axes[key] = [parse_value(text) for text in _split(key, values)]
    return axes


def _split(key: str, values: str) -> list[str]:
    """At each comma that is outside brackets, braces and quotes."""
    cuts, depth = [-1], 0
    for match in _QUOTED_OR_PUNCTUATION.finditer(values):
        depth += (match[0] in "[{") - (match[0] in "]}")
        if match[0] == "," and depth == 0:
            cuts.append(match.start())
    if depth:
        raise InputError(
            f"--vary {key}: its brackets or braces do not pair up; quote the option for the shell"
        )
    texts = [values[start + 1 : stop].strip() for start, stop in itertools.pairwise([*cuts, len(values)])]
    if not all(texts):
        raise InputError(f"--vary {key}: has an empty value; remove the spare comma, or write none")
    return texts


def checked_axes(vary: Mapping[str, Iterable[Any]], fixed: Collection[str]) -> Axes:
    """`vary` as lists of plain data. `fixed` are the keys that are set for all points."""
    axes: Axes = {}
    for key, values in vary.items():
        if key in fixed:
            raise InputError(f"{key}: is both set and varied; keep one of the two")
        if hidden := [earlier for earlier in axes if earlier.startswith(f"{key}.")]:
            raise InputError(f"{key}: would replace the varied {hidden[0]}; vary {key} first")
        if hidden := [inner for inner in fixed if inner.startswith(f"{key}.")]:
            raise InputError(f"{key}: would replace the set {hidden[0]}; put that in each of its values")
        axes[key] = _distinct(key, values, MAX_POINTS)
    return axes


def checked_seeds(seeds: int | Iterable[int], first: int) -> list[int]:
    """A number stands for that many seeds, counted from `first`."""
    if isinstance(seeds, Integral):
        if seeds < 1:
            raise InputError(f"seeds: should be 1 or more, not {seeds}")
        seeds = range(first, first + int(seeds))
    chosen = _distinct("seeds", seeds, MAX_RUNS)
    for seed in chosen:
        if type(seed) is not int or not 0 <= seed < 2**63:
            raise InputError(f"seeds: {seed!r} is not a seed; use whole numbers from 0 to 2**63 - 1")
    return chosen


def check_count(axes: Axes, seeds: int) -> None:
    points = math.prod(map(len, axes.values()))
    for count, limit, what in ((points, MAX_POINTS, "points"), (points * seeds, MAX_RUNS, "runs")):
        if count > limit:
            raise InputError(
                f"sweep: {count:,} {what} are over the limit of {limit:,}; use fewer values or seeds"
            )


def _distinct(key: str, values: object, limit: int) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{key}: needs a list of values, such as [{values!r}]")
    listed = list(itertools.islice(values, limit + 1))
    if not listed:
        raise InputError(f"{key}: has no values; give at least one")
    if len(listed) > limit:
        raise InputError(f"{key}: has more values than the limit of {limit:,}; use fewer")
    data: list[Any] = to_jsonable_python(
        plain(listed), exclude_none=True, fallback=lambda array: array.tolist()
    )
    text, count = Counter(map(text_of, data)).most_common(1)[0]
    if count > 1:
        raise InputError(f"{key}: lists {text} twice; give each value once, with a point for decimals")
    return data


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf


def text_of(value: Any) -> str:
    """A value as --set would take it."""
    if value is None or type(value) in (str, int):
        return "none" if value is None else str(value)
    return re.sub(r"\n *", " ", toml_value(value))


def cell_of(value: Any) -> float | str:
    """A value as it stands in a row: a number, or else text."""
    return value if is_number(value) else text_of(value)


def describe(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={text_of(value)}" for key, value in values.items())
