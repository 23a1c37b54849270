"""Believes a unit's measured output: one that does not follow is taken to be at a limit.

Theory of operation. A unit that stays well off its set-point, and comes no nearer for several response
times, gets a limit just beyond its output. That margin is a standing probe. If the unit takes it up, the
limit moves on, ever faster, until it is the rated one again. So a unit comes back with no bump, and one that
comes back only in part is overrated by little.
"""

import numpy as np

from boltzgrid_node.control.algorithm import State
from boltzgrid_node.control.arrays import Flags, Floats
from boltzgrid_node.control.constants import Constants
from boltzgrid_node.control.fleet import Fleet

#: As shares of a unit's rating: how far off it may be, and the probe's margin.
TOLERANCE, MARGIN = 0.05, 0.02
#: How long it may come no nearer.
PATIENCE_RESPONSES, LEAST_PATIENCE_TICKS = 3, 20
#: Arrays have a row for the lower limit and one for the upper. Times this, outwards is up in both.
_OUTWARDS = np.array([[-1.0], [1.0]])


class Derating(State):
    def __init__(self, constants: Constants, ramps: Floats) -> None:
        self._constants = constants
        self._patience = np.maximum(PATIENCE_RESPONSES * constants.response_ticks, LEAST_PATIENCE_TICKS)
        self._slow_progress = 0.5 * self._patience * constants.tick_s * ramps
        #: Outwards: the output at which the unit stopped, and the most since. Infinite if it has not.
        self.stopped_at, self.reached = np.full((2, 2, len(ramps)), np.inf)
        #: For how many ticks it has been short of its set-point, and its output when that began.
        self.waited, self.waited_at = np.zeros((2, 2, len(ramps)))
        #: The least and the most power that it may be asked for.
        self.limits = _OUTWARDS * self.reached
        #: What its set-point asks for only as a probe.
        self.probe = np.zeros(len(ramps))

    @property
    def is_behind(self) -> Flags:
        """In each direction: whether the unit should have answered by now, so that asking more is in vain."""
        return self.waited > self._constants.response_ticks

    def forget(self, dgs: Flags) -> None:
        self.stopped_at, self.reached = np.where(dgs, np.inf, [self.stopped_at, self.reached])
        self.limits = np.where(dgs, _OUTWARDS * np.inf, self.limits)

    def step(self, fleet: Fleet, setpoint: Floats, output: Floats) -> Floats | float:
        """Update `limits`, and return by how much a new one moves the set-point.

        `output` is NaN where it is not known.
        """
        constants, asked, made = self._constants, _OUTWARDS * setpoint, _OUTWARDS * output
        size = np.minimum(np.maximum(fleet.ratings, TOLERANCE * constants.mean_load), constants.base_power)
        margin = MARGIN * size
        nearer = made - self.waited_at >= np.minimum(margin, self._slow_progress)
        waiting = (asked - made > TOLERANCE * size) & ~nearer
        self.waited, self.waited_at = (self.waited + 1) * waiting, np.where(waiting, self.waited_at, made)
        found = self.waited >= self._patience
        if not (found.any() or (self.reached < np.inf).any()):
            self.probe = np.zeros(len(size))
            return 0.0

        self.waited = self.waited * ~found
        stopped_at = np.where(found, made, self.stopped_at)
        reached = np.where(found, made, np.fmax(self.reached, made))
        derated = reached < np.inf
        regained = np.subtract(reached, stopped_at, out=np.zeros(made.shape), where=derated)
        limits = reached + margin + 0.5 * regained
        derated &= limits < _OUTWARDS * [fleet.p_min, fleet.p_max]
        self.stopped_at, self.reached = np.where(derated, [stopped_at, reached], np.inf)
        self.probe = (_OUTWARDS * np.minimum(np.fmax(asked - self.reached, 0.0), margin)).sum(axis=0)
        self.limits = _OUTWARDS * np.where(derated, limits, np.inf)
        return np.where(found.any(axis=0), fleet.clip(np.clip(setpoint, *self.limits)) - setpoint, 0.0)
