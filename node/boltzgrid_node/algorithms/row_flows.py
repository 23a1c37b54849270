"""`bbdrd`'s flows in the rows of a network's limits. Each is kept as the flow of the balance is.

An end has a flow, a fitness and an impedance of its own in every row. What is known of the link, such as its
delay and whether it is deaf, is shared with the balance. A row that one end does not know of yet is held.
"""

import numpy as np

from boltzgrid_node.algorithms.impedance import adapted, wave_of
from boltzgrid_node.control.arrays import Flags, Floats
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.rows import Rows

FIELDS = ("f", "flow")
STATES = (*FIELDS, "agreed", "exponent", "effort", "mean_f", "mean_flow")
#: A new row starts soft, with this exponent of ρ, so that it disturbs the others little.
_SOFT = -2.0
#: ρ adapts at first so much faster than that of the balance. At that pace for good, hard cases would never
#: settle. So it halves after this many busy ticks, and falls on to the least pace. Rest restores it.
_PACE, _TIRING_TICKS, _LEAST_PACE = 2.0, 50.0, 0.05
#: An end is at rest below this multiple of the motion that is too small to learn from.
_REST = 1e4


class RowFlows:
    """One step's work on the algorithm's `row_state`, which it changes in place."""

    def __init__(self, state: Floats, rows: Rows, edges: Edges) -> None:
        self.rows, self._edges = rows, edges
        self._fitness, self._flow, self._agreed, self._exponent, self._effort = state[:5]
        self._means = state[5], state[6]
        self._theirs = rows.heard[0], rows.heard[1]
        self._held: Flags | None = None

    def mind_silence(self, fresh: Flags, adopting: Flags, deaf: Flags, held: Flags) -> None:
        """The flags are per end, and mean what they do for the balance."""
        flow, unheard = self._flow, np.isnan(self._theirs[1])
        if held.any() or adopting.any() or unheard.any():
            self._held = held | unheard
            self._theirs = (
                np.where(unheard, self._fitness, self._theirs[0]),
                np.where(unheard, -flow, self._theirs[1]),
            )
            np.copyto(flow, -self._theirs[1], where=adopting)
        np.copyto(self._agreed, 0.5 * (flow - self._theirs[1]), where=fresh)
        if self._held is not None:
            np.copyto(flow, self._agreed, where=deaf)

    def take_in(self, nominal: Floats, weight: Floats, share: Floats, quiet: Floats, delay: Floats) -> None:
        """Tune ρ, with the `weight` that a new message has for the balance, and take in a `share` of it."""
        if self._held is not None:
            weight = weight * ~self._held
        pace = np.maximum(_PACE / (1 + self._effort / _TIRING_TICKS), _LEAST_PACE)
        exponent = self._exponent + _SOFT
        exponent, motion = adapted(
            exponent, pace * weight, nominal * np.exp(exponent), self._means, self._theirs, quiet
        )
        np.subtract(exponent, _SOFT, out=self._exponent)
        effort = np.where(motion < _REST * quiet, 0.9 * self._effort, self._effort + 1 / delay)
        np.copyto(self._effort, effort, where=weight > 0)
        rho = nominal * np.exp(exponent)
        self._conductance = 1 / rho
        self._offer = -wave_of((self._fitness, self._flow), self._theirs, rho, share) * self._conductance
        if self._held is not None:
            np.copyto(self._offer, self._flow, where=self._held)
            np.copyto(self._conductance, 0.0, where=self._held)

    def offers(self) -> tuple[Floats, Floats, Floats | None]:
        """For `Rows.respond`. A DG with no live end keeps its price, and so rejoins with no bump."""
        edges = self._edges
        last = None if self._held is None else edges.sum(self._fitness) / edges.sum(np.ones(len(edges)))
        return edges.sum(self._offer), edges.sum(self._conductance), last

    def take_price(self, price: Floats) -> None:
        self._fitness[:] = self._edges.own(price)
        np.add(self._offer, self._conductance * self._fitness, out=self._flow)
