"""Made-up fleets of any size, for studies of scale."""

import math
from bisect import bisect
from itertools import accumulate
from random import Random
from typing import Any, NamedTuple

from boltzgrid.importers.inputs import check_fleet_size


class _Kind(NamedTuple):
    name: str
    share: float  # Of the number of units.
    rating_kw: tuple[float, float]
    least_output: float  # As a share of the rating.
    price: tuple[float, float]  # c1, per kWh.
    price_rise: float  # Of the marginal cost from no output to full, as a share of c1.
    idle_cost: float  # c0, as a share of c1 times the rating.


_KINDS = (
    _Kind("gas", 0.25, (200, 2000), 0.3, (0.07, 0.11), 0.4, 0.10),
    _Kind("diesel", 0.20, (50, 1000), 0.25, (0.18, 0.28), 0.3, 0.15),
    _Kind("turbine", 0.15, (30, 300), 0.1, (0.10, 0.16), 0.5, 0.20),
    _Kind("fuelcell", 0.05, (100, 500), 0.2, (0.09, 0.13), 0.6, 0.05),
    _Kind("biogas", 0.10, (100, 800), 0.4, (0.05, 0.12), 0, 0.10),
    _Kind("hydro", 0.05, (50, 1000), 0, (0.01, 0.03), 0, 0),
    _Kind("pv", 0.15, (10, 500), 0, (0, 0), 0, 0),
    _Kind("wind", 0.05, (100, 1500), 0, (0.005, 0.015), 0, 0),
)
_KIND_BOUNDS = list(accumulate(kind.share for kind in _KINDS[:-1]))
_LOADING = 0.6  # Where demand lies between the fleet's least and greatest output.


def synthetic_fleet(size: int, seed: int) -> dict[str, Any]:
    """A scenario of `size` units, with loads. A larger fleet starts with the units of a smaller one."""
    check_fleet_size(size, "The synthetic fleet")
    # Python promises the same stream only from random(). With plain arithmetic on top of it, the fleet is
    # the same on every platform. As text, the seed keeps its sign.
    draw = Random(str(seed)).random
    generators: list[dict[str, Any]] = []
    weights = []
    for number in range(1, size + 1):
        kind = _KINDS[bisect(_KIND_BOUNDS, draw())]
        skew = draw()
        rating = float(round(_between(kind.rating_kw, skew * skew)))  # Small units are the commoner.
        price = round(_between(kind.price, draw()), 5)
        cost = {
            "c2": round(price * kind.price_rise * (0.5 + draw()) / (2 * rating), 10),
            "c1": price,
            "c0": round(price * rating * kind.idle_cost, 3),
        }
        p_min = round(rating * kind.least_output, 1)
        generators.append({"name": f"{kind.name}{number}", "p_min": p_min, "p_max": rating, "cost": cost})
        weights.append(0.2 + draw())

    least, most = (math.fsum(generator[limit] for generator in generators) for limit in ("p_min", "p_max"))
    per_weight = _between((least, most), _LOADING) / math.fsum(weights)
    for generator, weight in zip(generators, weights, strict=True):
        generator["load"] = round(weight * per_weight, 2)
    return {
        "name": f"synthetic fleet of {size}, seed {seed}",
        "unit": "kW",
        "notes": [],
        "generators": generators,
        "graph": {"kind": "small-world"},
    }


def _between(ends: tuple[float, float], fraction: float) -> float:
    return ends[0] + (ends[1] - ends[0]) * fraction
