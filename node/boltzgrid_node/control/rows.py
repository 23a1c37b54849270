"""Rows: limits that are, like the balance, a weighted sum over the DGs. A line's flow is one.

In a row, each DG has a weight, a load, and an equal part of the room. The row holds if every DG's
weight · power is within its room of its load plus its flows in that row, and the flows cancel.
"""

from dataclasses import dataclass

import numpy as np

from boltzgrid_node.control.arrays import Flags, Floats
from boltzgrid_node.control.constants import Constants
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
    constants: Constants

    def respond(
        self,
        fleet: Fleet,
        pull: Floats,
        weight: Floats,
        tau: Floats | None,
        offer: Floats,
        conductance: Floats,
        fixed_price: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """As `Fleet.respond`, where a DG's flows in a row add up to `offer` + `conductance` · its price.

        Returns the power and those prices, which are fitnesses. With no conductance, that is `fixed_price`.
        """
        base_power, most = self.constants.base_power, self.constants.most_row_price
        centre, linked = self.load + offer, conductance > 0
        impedance = np.divide(1.0, conductance, out=np.zeros(conductance.shape), where=linked)
        steepness = self.weight * self.weight * impedance
        fixed_price = np.zeros(centre.shape) if fixed_price is None else fixed_price * ~linked
        pull = pull - over_rows(self.weight * fixed_price)
        power = fleet.respond(pull, weight, tau, base_power)
        low, high, searching = (
            np.full(len(power), -np.inf),
            np.full(len(power), np.inf),
            np.ones(len(power), bool),
        )
        # Newton's method on a function that is straight in pieces, kept within a bracket.
        for _ in range(_MOST_ITERATIONS):
            use = self.weight * power - centre
            unclamped = (use - np.minimum(np.maximum(use, -self.room), self.room)) * impedance
            price = np.minimum(np.maximum(unclamped, -most), most)
            slope = over_rows(steepness * ((price == unclamped) & (price != 0)))
            row_pull = slope * power - over_rows(self.weight * price)
            better = fleet.respond(pull + row_pull, weight + slope, tau, base_power)
            searching &= np.abs(better - power) > 1e-13 * base_power
            if not searching.any():
                break
            low, high = np.where(better > power, power, low), np.where(better < power, power, high)
            beyond = searching & ((better <= low) | (better >= high))
            better[beyond] = 0.5 * (low[beyond] + high[beyond])
            power = np.where(searching, better, power)
        return power, price + fixed_price

    def local_price(self, of_balance: Floats, of_rows: Floats) -> Floats:
        """What one more unit of load at each DG would cost, from its prices as fitnesses."""
        return -of_balance - over_rows(self.weight * of_rows)


def over_rows(values: Floats) -> Floats:
    """Each DG's sum, strictly in order, so that a DG alone rounds as it does among many."""
    total: Floats = values.sum(axis=0) if values.shape[1] > 1 else np.add.accumulate(values, axis=0)[-1]
    return total
