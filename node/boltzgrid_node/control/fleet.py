"""Generators as arrays: their limits, their fitness, and their best response."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.costs import Piece
from boltzgrid_node.control.wright_omega import wright_omega


class Fleet:
    """Any number of DGs. Per-DG arguments and results have one entry per DG along their last axis."""

    omega: Callable[[Floats], Floats] = staticmethod(wright_omega)

    def __init__(
        self, p_min: Floats, p_max: Floats, piece_counts: Ints, pieces: Floats, origin: Floats | None = None
    ) -> None:
        self.p_min = p_min
        self.p_max = p_max
        #: The power from which a DG's share counts.
        self.origin = p_min if origin is None else np.minimum(origin, p_min)
        #: The DGs that cannot move.
        self.fixed = p_min == p_max
        self._counts = piece_counts
        self._pieces = pieces
        self._first = np.cumsum(piece_counts) - piece_counts
        # Most fleets have one piece per DG, and then need no gathering or summing.
        self._owner = None if len(pieces) == len(p_min) else np.repeat(np.arange(len(p_min)), piece_counts)
        self._start, self._top, self._slope, self._offset = np.ascontiguousarray(pieces.T)
        self._end = np.append(self._start[1:], np.inf)
        self._end[self._first + piece_counts - 1] = np.inf
        self._base = self._per_piece(self.origin)
        least, most = self._per_piece(p_min), self._per_piece(p_max)
        self._low, self._high = np.clip(self._start, least, most), np.clip(self._end, least, most)

    @classmethod
    def of(cls, p_min: Sequence[float], p_max: Sequence[float], costs: Sequence[Sequence[Piece]]) -> Self:
        counts = np.array([len(cost) for cost in costs])
        pieces = np.array([piece for cost in costs for piece in cost], float)
        return cls(np.array(p_min, float), np.array(p_max, float), counts, pieces)

    @classmethod
    def join(cls, fleets: Sequence["Fleet"]) -> Self:
        parts = ((fleet.p_min, fleet.p_max, fleet._counts, fleet._pieces) for fleet in fleets)
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def __len__(self) -> int:
        return len(self.p_min)

    @property
    def ratings(self) -> Floats:
        """The most that each DG makes or takes."""
        return np.maximum(self.p_max, -self.p_min)

    def with_limits(self, p_min: Floats, p_max: Floats) -> "Fleet":
        return Fleet(p_min, p_max, self._counts, self._pieces)

    def narrowed(self, p_min: Floats, p_max: Floats) -> "Fleet":
        """With limits that move no equilibrium within them, since shares still count from the old p_min."""
        return Fleet(p_min, p_max, self._counts, self._pieces, self.origin)

    def take(self, dgs: Ints) -> "Fleet":
        """The fleet of the given DGs, which may repeat."""
        counts = self._counts[dgs]
        rows = np.repeat(self._first[dgs] - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        return Fleet(self.p_min[dgs], self.p_max[dgs], counts, self._pieces[rows], self.origin[dgs])

    def segments(self) -> tuple[Ints, Floats, Floats, Floats]:
        """Per piece of a cost: its DG, its width within the limits, its first marginal cost and slope."""
        dg = np.arange(len(self)) if self._owner is None else self._owner
        return dg, self._high - self._low, self._slope * self._low - self._top, self._slope

    def clip(self, power: Floats) -> Floats:
        return np.minimum(np.maximum(power, self.p_min), self.p_max)

    def fitness(self, power: Floats) -> Floats:
        """The marginal utility f, which is minus the marginal cost. At a kink, that of the next unit."""
        p = self._per_piece(power)
        return self._of_active_piece(p, self._top - self._slope * p)

    def cost(self, power: Floats) -> Floats:
        p = self._per_piece(power)
        return self._of_active_piece(p, self._offset + (0.5 * self._slope * p - self._top) * p)

    def respond(self, pull: Floats, weight: Floats, tau: Floats | None, base_power: Floats) -> Floats:
        """The best response: the power within limits that comes closest to weight·p − g(p) = pull.

        g = f − ln((p − p_min)/base_power)/τ is the effective fitness; `tau` is None or inf for g = f.
        `weight` must be above zero.
        """
        stiffness = self._per_piece(weight) + self._slope
        drive = self._per_piece(pull) + self._top
        power: Floats = drive / stiffness
        if tau is not None:
            explores = self._per_piece(tau < np.inf)
            sharpness = np.where(explores, self._per_piece(tau), 1.0) * stiffness
            exponent = sharpness * (power - self._base) + np.log(sharpness * self._per_piece(base_power))
            power = np.where(explores, self._base + self.omega(exponent) / sharpness, power)
        # g falls with p, so each piece's own root says how much of that piece is used.
        used: Floats = np.minimum(np.maximum(power, self._low), self._high)
        if self._owner is not None:
            used = self.clip(self.p_min + np.add.reduceat(used - self._low, self._first, axis=-1))
        return used

    def supply(self, fitness: Floats, tau: Floats | None, base_power: Floats) -> Floats:
        """The power within limits at which each DG's effective fitness is `fitness`."""
        return self.respond(-fitness, np.full(len(self), 1e-100), tau, base_power)

    def _per_piece(self, per_dg: NDArray[Any]) -> NDArray[Any]:
        return per_dg if self._owner is None else per_dg[..., self._owner]

    def _of_active_piece(self, power: Floats, values: Floats) -> Floats:
        if self._owner is None:
            return values
        inactive = (power < self._start) | (power >= self._end)
        return np.add.reduceat(np.where(inactive, 0.0, values), self._first, axis=-1)
