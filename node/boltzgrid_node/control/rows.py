"""Rows: limits that are, like the balance, a weighted sum over the DGs. A line's flow is one.

In a row, each DG has a weight, a load, and an equal part of the room. The row holds if every DG's
weight · power is within its room of its load plus its flows in that row, and the flows cancel.
"""

from dataclasses import dataclass

import numpy as np

from boltzgrid_node.control.arrays import Flags, Floats
from boltzgrid_node.control.fleet import Fleet

_MOST_ITERATIONS = 80


@dataclass(slots=True)
class Rows:
    """What the DGs know of the open rows in one tick. Arrays have an entry per row, and then per DG."""

    weight: Floats
    load: Floats
    room: Floats
    #: A DG must leave alone its state for a row that it does not know of yet.
    known: Flags
    #: For each of the algorithm's `row_fields`, each row and each end: the newest message's, or NaN.
    heard: Floats

    def __len__(self) -> int:
        return len(self.weight)

    def respond(
        self,
        fleet: Fleet,
        balance: tuple[Floats, Floats],
        offers: tuple[Floats, Floats],
        tau: Floats | None,
        base_power: Floats,
        most_price: Floats,
        start: Floats,
    ) -> tuple[Floats, Floats]:
        """Each DG's best power, and its price in each row, which is at most `most_price`.

        `balance` has the pull and the weight of `Fleet.respond`. `offers` has the sums over each DG's ends of
        their offers and their conductances in each row. The search begins at `start`.
        """
        (pull, weight), (offer, conductance) = balance, offers
        centre = self.load + offer
        impedance = np.divide(1.0, conductance, out=np.zeros(conductance.shape), where=conductance > 0)
        steepness = self.weight * self.weight * impedance
        power, low, high = fleet.clip(start), np.full(len(start), -np.inf), np.full(len(start), np.inf)
        searching = np.ones(len(start), bool)
        # Newton's method on a function that is straight in pieces, kept within a bracket.
        for _ in range(_MOST_ITERATIONS):
            use = self.weight * power - centre
            unclamped = (use - np.minimum(np.maximum(use, -self.room), self.room)) * impedance
            price = np.minimum(np.maximum(unclamped, -most_price), most_price)
            slope = over_rows(steepness * ((price == unclamped) & (price != 0)))
            row_pull = slope * power - over_rows(self.weight * price)
            better = fleet.respond(pull + row_pull, weight + slope, tau, base_power)
            searching &= np.abs(better - power) > 1e-13 * base_power
            if not searching.any():
                break
            low, high = np.where(better > power, power, low), np.where(better < power, power, high)
            beyond = (better <= low) | (better >= high)
            better[beyond] = 0.5 * (low[beyond] + high[beyond])
            power = np.where(searching, better, power)
        return power, price


def over_rows(values: Floats) -> Floats:
    """Each DG's sum, strictly in order, so that a DG alone rounds as it does among many."""
    total: Floats = values.sum(axis=0) if values.shape[1] > 1 else np.add.accumulate(values, axis=0)[-1]
    return total
