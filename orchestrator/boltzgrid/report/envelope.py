"""Reduces long series to a fixed number of true samples, among which is every extreme."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from boltzgrid_node.control.arrays import Floats, Ints


def bucket_starts(ticks: int, buckets: int, events: Sequence[int] = ()) -> Ints:
    """The first tick of each bucket. One of two ticks, the shortest, loses nothing."""
    width = max(-(-ticks // buckets), 2)
    # Lines then span the whole run, and do not seem to move before the event that moved them.
    alone = np.array([0, ticks - 1, *(tick - 1 for tick in events if 4 * len(events) <= buckets)])
    starts = np.sort(np.concatenate([np.arange(0, ticks, width), alone, alone + 1]))
    return starts[(np.diff(starts, prepend=-1) > 0) & (starts >= 0) & (starts < ticks)]


class Envelope:
    """For each bucket and series, the lowest and the highest sample, and the ticks of the two."""

    def __init__(self, starts: Ints, series: int) -> None:
        self._starts = starts
        self._low, self._high = (np.full((len(starts), series), bound) for bound in (np.inf, -np.inf))
        self._low_at, self._high_at = np.tile(starts.astype(np.int32)[:, None], (2, 1, series))

    def add(self, first_tick: int, values: Floats) -> None:
        """Take in a row per tick and a column per series."""
        first, last = np.searchsorted(self._starts, [first_tick, first_tick + len(values) - 1], "right") - 1
        rows = np.append(np.maximum(self._starts[first : last + 1] - first_tick, 0), len(values))
        bucket = first
        for length, alike in groupby(np.diff(rows).tolist()):
            count, row = len(list(alike)), int(rows[bucket - first])
            block = values[row : row + count * length].reshape(count, length, -1)
            self._add_block(slice(bucket, bucket + count), first_tick + rows[bucket - first :][:count], block)
            bucket += count

    def _add_block(self, buckets: slice, first_ticks: Ints, block: Floats) -> None:
        """`block` has the axes bucket, tick and series."""
        length = block.shape[1]
        places = np.arange(length, dtype=np.min_scalar_type(length))[:, None]
        starts = first_ticks.astype(np.int32)[:, None]
        low, high = np.fmin.reduce(block, 1, keepdims=True), np.fmax.reduce(block, 1, keepdims=True)
        # Of equal samples one side takes the first and one the last, so a flat bucket keeps its ends.
        low_at = starts + (length - 1) - ((block == low) * places[::-1]).max(axis=1)
        high_at = starts + ((block == high) * places).max(axis=1)
        lower, higher = low[:, 0] < self._low[buckets], high[:, 0] >= self._high[buckets]
        np.copyto(self._low[buckets], low[:, 0], where=lower)
        np.copyto(self._low_at[buckets], low_at, where=lower)
        np.copyto(self._high[buckets], high[:, 0], where=higher)
        np.copyto(self._high_at[buckets], high_at, where=higher)

    def samples(self) -> tuple[Ints, Floats]:
        """Ticks and values in order of time, a row per series. A bucket with no number gives NaN."""
        rises = self._low_at <= self._high_at

        def in_order(low: np.ndarray, high: np.ndarray) -> np.ndarray:
            pairs = np.stack([np.where(rises, low, high), np.where(rises, high, low)], axis=1)
            return np.ascontiguousarray(pairs.reshape(-1, rises.shape[1]).T)

        values = in_order(self._low, self._high)
        values[np.isinf(values)] = np.nan
        return in_order(self._low_at, self._high_at), values
