"""Counter-based random numbers: a draw is a function of (seed, name, tick, stream) and of nothing else.

So live and virtual runs lose the same messages, and a run does not depend on its place in a batch.
"""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from boltzgrid_node.control.arrays import Floats, Ints

Keys = NDArray[np.uint64]
Bits = NDArray[np.uint32]
_STREAMS = 16


def keys_of(seed: int, names: Iterable[str]) -> Keys:
    digests = (blake2b(f"{seed} {name}".encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")


def pair_keys(first: Keys, second: Keys) -> Keys:
    """A key for each ordered pair."""
    return _mix(_mix(first.copy()) + second)


def bits_pair(keys: Keys, ticks: Ints, stream: int) -> tuple[Bits, Bits]:
    """Two independent arrays of 32 random bits, with a row per tick and a column per key."""
    counters = (ticks * _STREAMS + stream + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    halves = _mix(counters[:, None] + keys).astype("<u8", copy=False).view("<u4")
    return halves[:, 0::2], halves[:, 1::2]


def uniform(bits: Bits) -> Floats:
    """Within (0, 1)."""
    draws: Floats = np.add(bits, 0.5)
    draws *= 2.0**-32
    return draws


def uniform_pair(keys: Keys, ticks: Ints, stream: int) -> tuple[Floats, Floats]:
    first, second = bits_pair(keys, ticks, stream)
    return uniform(first), uniform(second)


def normal_pair(keys: Keys, ticks: Ints, stream: int) -> tuple[Floats, Floats]:
    """The same from the standard normal distribution, by Box and Muller's transform."""
    first, second = uniform_pair(keys, ticks, stream)
    radius, angle = np.sqrt(-2 * np.log(first)), 2 * np.pi * second
    return radius * np.cos(angle), radius * np.sin(angle)


def _mix(state: Keys) -> Keys:
    """SplitMix64's output function, in place."""
    state ^= state >> np.uint64(30)
    state *= np.uint64(0xBF58476D1CE4E5B9)
    state ^= state >> np.uint64(27)
    state *= np.uint64(0x94D049BB133111EB)
    state ^= state >> np.uint64(31)
    return state
