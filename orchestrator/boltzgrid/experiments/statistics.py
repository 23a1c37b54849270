"""What a point's runs say together. No figure is taken over the runs that went well alone."""

import math
from collections.abc import Iterable
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from boltzgrid.experiments.jobs import Row
from boltzgrid_node.control.arrays import Floats

CONFIDENCE = 0.95
MEANS = ("imbalance_integral", "peak_imbalance", "distance_to_optimum", "settled_fraction")
_TAIL = (1 - CONFIDENCE) / 2
_FIELDS = np.dtype([(key, float) for key in ("valid", "diverged", "settling_s", "mean_delay_ms", *MEANS)])


class Estimate(NamedTuple):
    """With its confidence interval. None where the runs cannot say; inf for never, or without bound."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


def statistics_of(rows: Iterable[Row]) -> Row:
    """One point's counts and estimates. Runs that are not valid are counted, and then left out."""
    every = np.fromiter((tuple(row[key] for key in _FIELDS.names or ()) for row in rows), _FIELDS)
    runs = every[every["valid"] == 1]
    settling = np.nan_to_num(runs["settling_s"], nan=math.inf)
    settled, diverged = int(np.isfinite(settling).sum()), int(runs["diverged"].sum())
    estimates = {"settled_share": share(settled, len(runs)), "median_settling_s": median(settling)}
    for key in MEANS:
        most = 1.0 if key == "settled_fraction" else math.inf
        estimates[f"mean_{key}"] = Estimate(most) if diverged and most == math.inf else mean(runs[key], most)
    delays = runs["mean_delay_ms"][np.isfinite(runs["mean_delay_ms"])]
    return {
        "runs": len(every),
        "valid": len(runs),
        "settled": settled,
        "diverged": diverged,
        "mean_delay_ms": round(float(delays.mean()), 9) if len(delays) else None,
        **{
            key + end: number
            for key, estimate in estimates.items()
            for end, number in zip(("", "_low", "_high"), estimate, strict=True)
        },
    }


def share(hits: int, count: int) -> Estimate:
    """With Wilson's score interval."""
    if count == 0:
        return Estimate()
    z = NormalDist().inv_cdf(1 - _TAIL)
    centre, reach = hits + z * z / 2, z * math.sqrt(hits * (count - hits) / count + z * z / 4)
    low, high = ((centre + side * reach) / (count + z * z) for side in (-1, 1))
    return Estimate(hits / count, low if hits else 0.0, high if hits < count else 1.0)


def mean(values: Floats, most: float = math.inf) -> Estimate:
    """With Student's interval, cut off at 0, below which no metric goes, and at `most`."""
    if len(values) < 2:
        return Estimate(*values.tolist())
    from scipy.special import stdtrit

    centre = float(values.mean())
    reach = float(stdtrit(len(values) - 1, 1 - _TAIL) * values.std(ddof=1)) / math.sqrt(len(values))
    return Estimate(centre, max(centre - reach, 0.0), min(centre + reach, most))


def median(values: Floats) -> Estimate:
    """With an interval between two of the values, which assumes no distribution and so allows for inf."""
    if len(values) < 2:
        return Estimate(*values.tolist())
    ordered, outside = np.sort(values), _outside_interval(len(values))
    return Estimate(
        round(float(np.median(ordered)), 9), ordered[outside].item(), ordered[-1 - outside].item()
    )


@cache
def _outside_interval(count: int) -> int:
    """How many lie beyond each end. Under 6 values cannot reach CONFIDENCE, and give their range."""
    from scipy.special import bdtr

    return max(int((bdtr(np.arange(count // 2), count, 0.5) <= _TAIL).sum()) - 1, 0)
