"""The central solver, which no DG has. On one bus it finds equal effective fitness, by bisection."""

from typing import NamedTuple, Protocol

import numpy as np

from boltzgrid.world.layout import Layout
from boltzgrid.world.timeline import Conditions
from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.fleet import Fleet

_HALVINGS = 48
#: Prices are bisected on a logarithmic scale, linear only below this, so a very dear unit costs no precision.
_LEAST_PRICE = 1e-30
#: Marginal costs that differ by less than this share differ only by rounding.
_TIE = 1e-10


class Targets(NamedTuple):
    """Per DG. Those of a stretch have a row per tick, or one row for all ticks."""

    equilibrium: Floats
    optimum: Floats
    #: The fitness at the optimum.
    price: Floats
    #: A DG within this range is on target. It is wider than a point only for linear costs at the price.
    low: Floats
    high: Floats

    def distance(self, setpoint: Floats) -> Floats:
        gap = np.maximum(setpoint, self.low)  # In place from here, since new arrays cost more than the sums.
        np.minimum(gap, self.high, out=gap)
        gap -= setpoint
        return np.abs(gap, out=gap)


class Solver(Protocol):
    def __call__(self, layout: Layout, now: Conditions, fleet: Fleet, dgs: Ints) -> Targets:
        """The targets of `dgs`, which make up whole grids. `fleet` has the limits of all DGs."""


def one_bus(layout: Layout, now: Conditions, fleet: Fleet, dgs: Ints) -> Targets:
    grids, group = np.unique(layout.grid[dgs], return_inverse=True)
    return equal_price(layout, fleet.take(dgs), dgs, group, now.demand[grids])


def equal_price(layout: Layout, fleet: Fleet, dgs: Ints, group: Ints, totals: Floats) -> Targets:
    """The targets of `fleet`, which is that of `dgs`, when those in group k are to make `totals[k]`."""
    constants = layout.constants
    base_power = constants.base_power[dgs]
    optimum, price = dispatch(fleet, group, totals, None, base_power)
    tie = _TIE * np.abs(price) + 1e-35
    equilibrium = optimum
    low, high = fleet.supply(np.array([price + tie, price - tie]), None, base_power)
    if layout.algorithm.explores and constants.final_tau is not None:
        tau = constants.final_tau[dgs]
        equilibrium = np.where(tau < np.inf, dispatch(fleet, group, totals, tau, base_power)[0], optimum)
        low, high = np.where(tau < np.inf, equilibrium, [low, high])
    price = np.clip(price, constants.fitness_min[dgs], constants.fitness_max[dgs])
    return Targets(equilibrium, optimum, price, low, high)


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
