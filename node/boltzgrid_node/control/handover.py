"""Lets a DG join, leave or take new settings with no bump in the site's total.

Theory of operation. Inverters take their commands at different moments, so power that moves quickly from one
to another is missing or doubled for a while. A DG's limits are therefore narrowed to a *window*, whose ends
move slowly towards a goal: apart for a DG that joins, and to one point for a DG that leaves.

In a closed loop the site already makes up for whatever an absent DG did not. So one that joins must not
bring its load or its old set-point a second time. Until it knows its flows, it holds its measured output, and
its integrator is set to whatever makes that its share.
"""

import numpy as np

from boltzgrid_node.control.algorithm import State
from boltzgrid_node.control.arrays import Flags, Floats, Ints
from boltzgrid_node.control.constants import PATIENCE_TICKS, TICKS_PER_HOP, Constants
from boltzgrid_node.control.derating import Derating
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.fleet import Fleet

#: The share of the base power that moves while the site answers a change.
SHARE_IN_TRANSIT = 0.04
#: A window opens this much faster towards a demand that the fleet cannot reach without it.
_HURRY = 10.0
_FAR = 1e200
_OPEN = np.array([[-_FAR], [_FAR]])


class Handover(State):
    def __init__(self, edges: Edges, constants: Constants, ties: Flags) -> None:
        self._edges = edges
        #: The ticks until all units have answered a change at this DG.
        self.answer_ticks = constants.response_ticks + TICKS_PER_HOP * constants.diameter
        # A tie's set-point commands nothing.
        self._per_tick = np.where(ties, _FAR, SHARE_IN_TRANSIT * constants.base_power / self.answer_ticks)
        #: Each has a row for the least power and one for the most.
        self.window, self.goal = np.repeat([_OPEN, _OPEN], edges.count, axis=-1)
        self.arrived = np.ones(edges.count, bool)
        #: The power that a DG holds while it joins; otherwise NaN.
        self.joining_at = np.full(edges.count, np.nan)

    def start(self, dgs: Flags, power: Floats) -> None:
        """These DGs join at `power`, unless that is NaN or they were told another."""
        self.joining_at = np.where(dgs & np.isnan(self.joining_at), power, self.joining_at)

    def crash(self, dgs: Flags) -> None:
        self.window = np.where(dgs, self.goal, self.window)
        self.joining_at = np.where(dgs, np.nan, self.joining_at)

    def move(self, setpoint: float, goal: tuple[float, float], within_ticks: float = np.inf) -> None:
        """For a single DG: go from `setpoint` to new limits, and faster than usual if time is short."""
        self.window, self.goal = np.full((2, 1), setpoint), np.array(goal, float)[:, None]
        self._per_tick = np.maximum(self._per_tick, np.abs(self.goal - setpoint).min() / within_ticks)

    def join(self, age: Ints, heard: Flags, own_flow: Floats, their_flow: Floats) -> Floats:
        """For each DG that is joining, the load that makes its flows add up to its power; otherwise NaN."""
        edges, power = self._edges, self.joining_at
        self.window = np.where(np.isnan(power), self.window, power)
        unknown = ~heard & (age <= PATIENCE_TICKS)[edges.owner]
        self.joining_at = np.where(edges.sum(unknown) > 0, power, np.nan)
        flow = np.where(np.isnan(their_flow), own_flow, -their_flow)
        load: Floats = power - edges.sum(flow)
        return load

    def step(self, fleet: Fleet, derating: Derating, out_of_reach: Flags) -> Fleet:
        """The fleet within the window. That keeps within any derated limits, and follows them slowly.

        `out_of_reach` has a row for too little demand, and one for too much.
        """
        window, goal = np.minimum(
            np.maximum([self.window, self.goal], derating.limits[0]), derating.limits[1]
        )
        opening = np.sign(goal - window) == np.sign(_OPEN)
        pace = np.where(derating.is_behind, 0.0, np.where(out_of_reach, _HURRY, 1.0))
        per_tick = self._per_tick * np.where(opening, pace, 1.0)
        self.window = np.minimum(np.maximum(goal, window - per_tick), window + per_tick)
        self.arrived = (self.window == goal).all(axis=0)
        least, most = fleet.clip(window)
        return fleet.narrowed(least, most) if ((least > fleet.p_min) | (most < fleet.p_max)).any() else fleet
