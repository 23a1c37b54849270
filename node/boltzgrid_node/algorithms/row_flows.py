"""`bbdrd`'s flows in the rows of a network's limits. Each is kept as the flow of the balance is.

An end has a flow, a fitness and an impedance of its own in every row. What is known of the link, such as its
delay and whether it is deaf, is shared with the balance.
"""

import os

import numpy as np

from boltzgrid_node.control.algorithm import Inputs
from boltzgrid_node.control.arrays import Flags, Floats
from boltzgrid_node.control.edges import Edges

FIELDS = ("f", "flow")
STATES = ("f", "flow", "agreed", "exponent", "effort", "mean_f", "mean_flow", "age")
P = dict(start=-2.0, tire=100.0, most=20.0, ret=0.1, lo=-5.0, hi=5.0, soft=0.0, nominal=0.0, open=0.95, wait=1, pace=1.0) | eval(os.environ.get("ROWS", "{}"))


class RowFlows:
    """One step's work on the algorithm's `row_state`, which it changes in place."""

    def __init__(self, state: Floats, now: Inputs, edges: Edges) -> None:
        assert now.rows is not None
        self._now, self._rows, self._edges = now, now.rows, edges
        self.fitness, self.flow, self._agreed, self._exponent, self._effort, self._mean_f, self._mean_flow, self._age = state
        self._their_fitness, self._their_flow = now.rows.heard
        self._held: Flags | None = None

    def mind_silence(self, adopting: Flags, deaf: Flags, held: Flags) -> None:
        unheard = np.isnan(self._their_flow)
        if not (held.any() or unheard.any()):
            np.copyto(self._agreed, 0.5 * (self.flow - self._their_flow), where=self._now.fresh)
            return
        self._their_flow = np.where(unheard, -self.flow, self._their_flow)
        self._their_fitness = np.where(unheard, self.fitness, self._their_fitness)
        np.copyto(self.flow, -self._their_flow, where=adopting)
        np.copyto(self._agreed, 0.5 * (self.flow - self._their_flow), where=self._now.fresh)
        np.copyto(self.flow, self._agreed, where=deaf)
        self._held = held | unheard

    def offers(self, nominal: Floats, weight: Floats, theta: Floats, quiet: Floats, in_flight) -> tuple[Floats, Floats]:
        if self._held is not None:
            weight = weight * ~self._held
        rho = nominal * np.exp(self._exponent + P["start"])
        of_f, of_flow = self._their_fitness - self._mean_f, self._their_flow - self._mean_flow
        of_price, of_power = np.abs(of_f), rho * np.abs(of_flow)
        busy = of_price + of_power
        tired = np.where(busy < 1e4 * quiet, 0.9 * self._effort, self._effort + 1 / in_flight)
        np.copyto(self._effort, tired, where=weight > 0)
        weight = P["pace"] * weight / (1 + np.minimum(self._effort / P["tire"], P["most"]))
        self._mean_f += weight * of_f
        self._mean_flow += weight * of_flow
        lean = (of_price - of_power) / (busy + quiet)
        moved = self._exponent + weight * (lean - P["ret"] * (self._exponent + P["start"] - P["nominal"]))
        np.minimum(np.maximum(moved, P["lo"] - P["start"]), P["hi"] - P["start"], out=self._exponent)
        self._rho = rho = nominal * np.exp(self._exponent + P["start"])
        wave = self.fitness - rho * self.flow
        wave += theta * (self._their_fitness + rho * self._their_flow - wave)
        self._wave, self._conductance = wave, 1 / rho
        self._offer = -wave * self._conductance
        if self._held is not None:
            np.copyto(self._offer, self.flow, where=self._held)
            np.copyto(self._conductance, 0.0, where=self._held)
        self._sums = self._edges.sum(self._offer), self._edges.sum(self._conductance)
        return self._sums

    def take_price(self, price: Floats) -> None:
        own = self._edges.own(price)
        np.add(self._offer, self._conductance * own, out=self.flow)
        # With no live edge in a row, a DG keeps its last price there, so that it rejoins with no bump.
        np.copyto(self.fitness, own, where=self._held is None or self._edges.own(self._sums[1]) > 0)
