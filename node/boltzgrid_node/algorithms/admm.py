"""Relaxed ADMM for lossy networks (Bastianello, Carli, Schenato and Todescato), on the dual of the dispatch.

The DGs agree on a price g. Each end keeps a variable z, which changes only when a message arrives.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from boltzgrid_node.control.algorithm import Algorithm, Inputs
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.constants import Constants
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.link_age import CLOCK, ECHO, DelayLine, LinkAge
from boltzgrid_node.control.message import Field
from boltzgrid_node.control.rows import Rows

#: A longer silence is an outage, and says nothing of how old data typically is.
_OUTAGE_TICKS = 40


class Admm(Algorithm):
    name = "admm"
    fields: ClassVar[tuple[str | Field, ...]] = ("q",)
    parameters: ClassVar[Mapping[str, str]] = {
        "penalty": "the penalty, in power per unit of fitness",
        "relaxation": "the share of a new message that z takes up; convergence is proved under 1",
    }
    checkpointed: ClassVar[tuple[str, ...]] = ("z", "flow")
    row_fields, row_states = ("q",), ("q", "z")

    def start(self, now: Inputs) -> None:
        constants, edges = self.constants, self.edges
        self._penalty = edges.own(constants.parameter("penalty", 1 / constants.stiffness))
        self._relaxation = edges.own(constants.parameter("relaxation", 0.7))
        self._conductance = edges.sum(self._penalty)
        self.z = self._penalty * edges.own(constants.usual(now.fleet.fitness(now.fleet.clip(now.load))))
        self.flow = np.zeros(len(edges))

    def step(self, now: Inputs) -> tuple[Floats, Sequence[Floats]]:
        self.z = np.where(now.fresh, self.z + self._relaxation * (now.heard[0] - self.z), self.z)
        # The proximal step on the dual is p = load − Σz + Σpenalty · g, with p the best response to g.
        demand, alone = now.load - self.edges.sum(self.z), self._conductance == 0
        weight = 1 / np.where(alone, 1.0, self._conductance)
        if now.rows is None:
            power = now.fleet.respond(demand * weight, weight, None, self.constants.base_power)
        else:
            power, row_price = self._step_rows(now, now.rows, demand * weight, weight)
        price = (power - demand) * weight
        if self.constants.has_limits:
            self.local_price = -price if now.rows is None else now.rows.local_price(price, row_price)
        self.flow = self._penalty * self.edges.own(price) - self.z
        return np.where(alone, now.fleet.clip(now.load), power), (self.z + 2 * self.flow,)

    def row_message(self) -> Sequence[Floats]:
        return [self.row_state[0]]

    def _step_rows(self, now: Inputs, rows: Rows, pull: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """The same iteration in each row, over the ends whose neighbour knows of it."""
        (q, z), (their_q,), edges = self.row_state, rows.heard, self.edges
        heard = ~np.isnan(their_q)
        np.copyto(z, z + self._relaxation * (their_q - z), where=now.fresh & heard)
        penalty = self._penalty * heard
        power, price = rows.respond(now.fleet, pull, weight, None, -edges.sum(z), edges.sum(penalty))
        q[:] = 2 * penalty * edges.own(price) - z
        return power, price


class AdmmBalanced(Admm):
    """The same iteration, commanding `bbdrd`'s set-point: the mean of each edge's two flows of equal age."""

    name = "admm-balanced"
    fields = ("q", "flow", CLOCK, ECHO)

    def __init__(self, edges: Edges, constants: Constants) -> None:
        super().__init__(edges, constants)
        self._sent_flows = DelayLine(len(edges))

    def start(self, now: Inputs) -> None:
        super().start(now)
        self.link = LinkAge(len(self.edges))

    def step(self, now: Inputs) -> tuple[Floats, Sequence[Floats]]:
        _, their_flow, their_clock, echo = now.heard
        clock = now.age[self.edges.owner]
        sent_clock = clock.astype(np.float64)
        self.link.update(now, sent_clock, echo, now.silence > _OUTAGE_TICKS)
        own_flow = self._sent_flows.push(clock, self.flow, self.link.lag(at_most=clock))
        shared_flow = np.where(np.isnan(their_flow), own_flow, 0.5 * (own_flow - their_flow))
        _, (q,) = super().step(now)
        setpoint = now.fleet.clip(now.load + self.edges.sum(shared_flow))
        return setpoint, (q, self.flow, sent_clock, their_clock + now.silence)
