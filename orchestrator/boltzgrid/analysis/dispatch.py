"""The central solver, which no DG has: equal effective fitness within each group, by bisection."""

import numpy as np

from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.fleet import Fleet

_HALVINGS = 48
#: Prices are bisected on a logarithmic scale, linear only below this, so a very dear unit costs no precision.
_LEAST_PRICE = 1e-30


def dispatch(
    fleet: Fleet, group: Ints, totals: Floats, tau: Floats | None, base_power: Floats
) -> tuple[Floats, Floats]:
    """Each DG's power and its group's price, as a fitness, when the DGs of group k make `totals[k]`.

    With `tau` this is the logit equilibrium, and without it the optimum. A total that is out of reach
    leaves its group at the limits. Units that tie share in proportion to their range.
    """

    def supply(price: Floats) -> tuple[Floats, Floats]:
        power = fleet.supply(price[group], tau, base_power)
        return power, np.bincount(group, power, len(totals)).astype(np.float64, copy=False)

    reach = 0.0 if tau is None else 100 / tau
    low, high = np.full(len(totals), np.inf), np.full(len(totals), -np.inf)
    np.minimum.at(low, group, fleet.fitness(fleet.p_max) - reach)
    np.maximum.at(high, group, fleet.fitness(fleet.p_min) + reach)
    margin = 1e-6 * (np.abs(low) + np.abs(high)) + 1e-30
    low, high = np.arcsinh(np.array([low - margin, high + margin]) / _LEAST_PRICE)
    for _ in range(_HALVINGS):
        middle = 0.5 * (low + high)
        too_much = supply(_LEAST_PRICE * np.sinh(middle))[1] > totals
        low, high = np.where(too_much, middle, low), np.where(too_much, high, middle)
    low, high = _LEAST_PRICE * np.sinh([low, high])

    # Linear costs make the supply jump at the price, so finish between the two sides.
    (most, most_total), (least, least_total) = supply(low), supply(high)
    between = np.clip((totals - least_total) / np.maximum(most_total - least_total, 1e-200), 0.0, 1.0)
    return least + between[group] * (most - least), (0.5 * (low + high))[group]
