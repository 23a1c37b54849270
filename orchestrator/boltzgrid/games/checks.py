"""Checks of what users pass in. Each returns the value in the form that the rest of the package uses."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from boltzgrid.errors import InputError
from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.edges import Edges

SIMPLEX_TOLERANCE = 1e-6
MOST_RECORDED_VALUES = 50_000_000  # 400 MB
#: Undirected edges, as pairs of strategies numbered from 0.
Graph = Iterable[Sequence[int]]


def finite(name: str, value: ArrayLike) -> Floats:
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"{name} has rows of unequal length: make it rectangular") from None
    if array.dtype.kind not in "iuf" or array.size == 0:
        raise InputError(f"{name} must hold real numbers, not {value!r:.60}")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name}{place or ''} is {array[tuple(place)]}: use a finite number")
    return array.astype(np.float64)


def shares(name: str, value: ArrayLike, size: int, *, any_total: bool = False) -> Floats:
    """One population's shares: a point of the simplex, unless `any_total`."""
    x = finite(name, value)
    if x.shape != (size,):
        raise InputError(f"{name} has shape {x.shape}: give {size} shares, one per strategy")
    if x.min() < 0:
        raise InputError(f"{name}[{x.argmin()}] is {x.min():g}: a share cannot be negative")
    if not any_total and abs(x.sum() - 1) > SIMPLEX_TOLERANCE:
        raise InputError(f"{name} sums to {x.sum():.9g}, not 1: divide the shares by their sum")
    return x


def state(name: str, value: ArrayLike, sizes: tuple[int, ...], *, any_total: bool = False) -> list[Floats]:
    """Each population's shares, from a vector x or a pair (p, q)."""
    if len(sizes) == 1:
        return [shares(name, value, sizes[0], any_total=any_total)]
    parts = list(value) if isinstance(value, list | tuple) else np.atleast_1d(value).tolist()
    if len(parts) != len(sizes) or any(np.isscalar(part) for part in parts):
        raise InputError(f"{name} must be a pair (p, q), of {sizes[0]} and {sizes[1]} shares")
    return [shares(f"{name}[{k}]", parts[k], size, any_total=any_total) for k, size in enumerate(sizes)]


def number(name: str, value: float) -> float:
    if not (isinstance(value, int | float | np.integer | np.floating) and math.isfinite(value)):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def positive(name: str, value: float, at_most: float = math.inf) -> float:
    if not 0 < number(name, value) <= at_most:
        limit = "" if at_most == math.inf else f" and at most {at_most:g}"
        raise InputError(f"{name} must be above 0{limit}, not {value!r}")
    return float(value)


def discount(gamma: float) -> float:
    if not 0 <= number("gamma", gamma) < 1:
        raise InputError(f"gamma must be at least 0 and below 1, not {gamma!r}")
    return float(gamma)


def whole(name: str, value: int, least: int = 1, most: float = math.inf) -> int:
    if not (isinstance(value, int | np.integer) and least <= value <= most):
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be an integer {limits}, not {value!r}")
    return int(value)


def times(value: ArrayLike) -> Floats:
    array = finite("times", value)
    if array.ndim != 1 or array[0] < 0 or array[-1] == 0 or (np.diff(array) <= 0).any():
        raise InputError("times must be a list that rises from 0 or later, such as numpy.linspace(0, 10)")
    return array


def edge_ends(graph: Graph, size: int) -> tuple[Edges, Ints]:
    """Both ends of every edge, and the strategy that each end faces. A repeated edge counts once."""
    try:
        pairs = [(one, other) for one, other in graph]
    except (TypeError, ValueError):
        raise InputError("graph must be a list of pairs of strategies, such as [(0, 1), (1, 2)]") from None
    if not pairs:
        raise InputError("graph has no edges: list some (an iterator is empty once it has been used)")
    for index, pair in enumerate(pairs):
        for strategy in pair:
            whole(f"each strategy in graph[{index}]", strategy, least=0, most=size - 1)
        if pair[0] == pair[1]:
            raise InputError(f"graph[{index}] joins {pair[0]} to itself: leave it out, as that is implied")
    ends = np.array(pairs, dtype=np.int64)
    owner, neighbour = np.unique(np.concatenate([ends, ends[:, ::-1]]), axis=0).T
    return Edges(owner, size), neighbour


def empty_record(*shape: int) -> Floats:
    if math.prod(shape) > MOST_RECORDED_VALUES:
        raise InputError(
            f"the result would hold {math.prod(shape):,} values, and the limit is {MOST_RECORDED_VALUES:,}: "
            "record fewer times or runs"
        )
    return np.empty(shape)
