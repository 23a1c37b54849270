"""Piecewise-linear costs: tell rounding from a true bend, and mend the first."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import pairwise

from boltzgrid.errors import InputError

Point = tuple[float, float]

# How far a point may lie above the convex curve, as a share of the curve's range of cost.
ALWAYS_ROUNDING = 1e-4
NEVER_ROUNDING = 1e-3


def mend_convexity(points: Iterable[Sequence[float]], name: str) -> tuple[list[list[float]], bool]:
    """Return [power, cost] points whose slopes never fall, and whether the curve had to change.

    A point that rounding has lifted above its neighbours' chord is dropped. Any other bend is an
    `InputError` that starts with `name`.
    """
    curve = _rising(points, name)
    hull: list[int] = []
    for index, point in enumerate(curve):
        while len(hull) > 1 and _slope(curve[hull[-2]], curve[hull[-1]]) > _slope(curve[hull[-1]], point):
            hull.pop()
        hull.append(index)

    costs = [cost for _, cost in curve]
    span = max(costs) - min(costs)
    float_noise = 1e-12 * max(map(abs, costs))
    cost_digit, power_digit = _last_digit(costs), _last_digit([power for power, _ in curve])
    mended = False
    for left, right in pairwise(hull):
        slope = _slope(curve[left], curve[right])
        # Whole powers are chosen breakpoints, not rounded ones.
        rounding = cost_digit + (abs(slope) * power_digit if power_digit < 1 else 0)
        allowed = min(max(rounding, ALWAYS_ROUNDING * span), NEVER_ROUNDING * span) + float_noise
        for point in curve[left + 1 : right]:
            excess = point[1] - curve[left][1] - slope * (point[0] - curve[left][0])
            if excess > allowed:
                raise InputError(
                    f"{name}: the cost is not convex: at power {point[0]:g} its slope falls from "
                    f"{_slope(curve[left], point):.6g} to {_slope(point, curve[right]):.6g}. "
                    "Give points whose slopes never fall."
                )
            mended |= excess > float_noise
    return [list(curve[index]) for index in hull], mended


def _rising(points: Iterable[Sequence[float]], name: str) -> list[Point]:
    curve: list[Point] = []
    for point in points:
        if len(point) != 2 or not all(map(math.isfinite, point)):
            raise InputError(f"{name}: a cost point must be two finite numbers, not {list(point)}.")
        power, cost = float(point[0]), float(point[1])
        if curve and (power, cost) == curve[-1]:
            continue
        if curve and power <= curve[-1][0]:
            raise InputError(
                f"{name}: in the cost points, power {power:g} follows {curve[-1][0]:g}. "
                "List them in order of rising power, with one cost for each."
            )
        curve.append((power, cost))
    if len(curve) < 2:
        raise InputError(f"{name}: a piecewise cost needs at least two different points.")
    return curve


def _slope(start: Point, end: Point) -> float:
    return (end[1] - start[1]) / (end[0] - start[0])


def _last_digit(values: list[float]) -> float:
    """The finest decimal place that the values are written to, at most 1."""
    return 10.0 ** min(0, *(int(Decimal(repr(value)).normalize().as_tuple().exponent) for value in values))
