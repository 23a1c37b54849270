"""Spends a plot's allowance of points where its lines need them: on spikes and corners, not on the flat."""

import numpy as np
from numpy.typing import NDArray

from boltzgrid_node.control.arrays import Floats, Ints

#: As shares of a plot's height. The last is far less than a pixel.
_TOLERANCES = 0.5 ** np.arange(1, 15)
#: Plotly finds a line under the pointer only by its points, so even a flat one gets up to this many.
_HANDLES = 32


def thin(ticks: Ints, values: Floats, allowance: int) -> tuple[NDArray[np.bool_], float]:
    """Which samples to draw, of a row per line, and the most by which the lines then miss any other.

    That miss is a share of the range of all values. Each line keeps its ends and extremes in any case.
    """
    drawable = np.abs(values) < 1e38
    y = np.where(drawable, values, 0.0)
    # A point between two of its own value adds nothing to a line.
    needed = np.ones(y.shape, bool)
    needed[:, 1:-1] = (y[:, 1:-1] != y[:, :-2]) | (y[:, 1:-1] != y[:, 2:])
    kept = np.zeros(y.shape, bool)
    kept[:, 1:] = drawable[:, 1:] != drawable[:, :-1]
    kept[:, :-1] |= kept[:, 1:]
    kept[:, np.linspace(0, y.shape[1] - 1, np.clip(allowance // (4 * len(y)), 2, _HANDLES), dtype=int)] = True
    needed |= kept
    if needed.sum() <= allowance or np.ptp(y) == 0:
        return needed, 0.0

    rows = np.arange(len(y))
    kept[rows, y.argmin(axis=1)] = kept[rows, y.argmax(axis=1)] = True
    # A DG is seen both among all others and alone, so its scale lies between the two.
    scale = np.sqrt(np.ptp(y, axis=1, keepdims=True) * np.ptp(y))
    x = ticks + rows[:, None] * (ticks.max() + 1.0)
    chosen = kept[needed]
    miss = _refine(x[needed], (y / np.where(scale > 0, scale, 1))[needed], chosen, allowance)
    kept[needed] = chosen
    return kept, miss


def _refine(x: Floats, y: Floats, kept: NDArray[np.bool_], allowance: int) -> float:
    """Ramer, Douglas and Peucker's method on all segments at once, the largest misses first."""
    corners = np.flatnonzero(kept)
    miss = np.abs(y - np.interp(x, x[corners], y[corners]))
    for tolerance in _TOLERANCES:
        over = np.flatnonzero(miss > tolerance)
        while len(over):
            segment = np.searchsorted(corners, over)
            starts = np.flatnonzero(np.diff(segment, prepend=-1))
            segment, missed = segment[starts], miss[over]
            largest = np.repeat(np.maximum.reduceat(missed, starts), np.diff(starts, append=len(over)))
            worst = np.maximum.reduceat((missed == largest) * over, starts)
            if len(corners) + len(worst) > allowance:
                return float(miss.max())
            first, last = corners[segment - 1], corners[segment]
            kept[worst], corners = True, np.insert(corners, segment, worst)
            lengths = last - first
            changed = np.arange(lengths.sum()) + np.repeat(last - np.cumsum(lengths), lengths)
            ends = np.stack([first, worst, last], axis=1).ravel()
            miss[changed] = missed = np.abs(y[changed] - np.interp(x[changed], x[ends], y[ends]))
            over = changed[missed > tolerance]
    return float(miss.max())
