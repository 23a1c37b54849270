"""What surrounds any algorithm at a DG: its mailbox, secondary control, and its life cycle.

Both drivers use this class: a live process with one DG, and virtual time with all of them.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from boltzgrid_node.control.algorithm import Algorithm, Inputs, State
from boltzgrid_node.control.arrays import ONE, ONE_TICK, Flags, Floats, Ints
from boltzgrid_node.control.constants import Constants
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.fleet import Fleet
from boltzgrid_node.control.ramp_guard import RampGuard

Snapshot = Mapping[str, np.ndarray]


class Controller(State):
    """Runs an algorithm on the DGs of `edges`. A DG starts at its first step, and again after a crash."""

    def __init__(
        self, algorithm: type[Algorithm], edges: Edges, constants: Constants, ramps: Floats | None = None
    ) -> None:
        """`ramps` has each unit's ramp limit, in power per second, or inf."""
        self._edges = edges
        self._constants = constants
        self.algorithm = algorithm(edges, constants)
        self._checkpointed = ["integral", *(f"algorithm.{name}" for name in algorithm.checkpointed)]
        self._has_checkpoint = np.zeros(edges.count, bool)
        self._leak_above = 2 * constants.fleet_size * constants.mean_range
        self._all_started = False
        ramps = np.full(edges.count, np.inf) if ramps is None else ramps
        self._ramp_guard = None if np.isnan(constants.slowest_ramp).all() else RampGuard(constants, ramps)
        self.started = np.zeros(edges.count, bool)
        self.age = np.zeros(edges.count, np.int64)
        self.integral = np.zeros(edges.count)
        self.heard = np.full((len(algorithm.fields), len(edges)), np.nan)
        self.fresh = np.zeros(len(edges), bool)
        self.silence = np.full(len(edges), np.inf)
        #: The results of each DG's latest step.
        self.setpoint = np.zeros(edges.count)
        self.message = np.zeros_like(self.heard)

    def receive(self, messages: Floats, arrived: Flags) -> None:
        """Take the columns of `messages` that `arrived`, each newer than any before on its end."""
        np.copyto(self.heard, messages, where=arrived)
        self.fresh |= arrived

    def step(
        self, fleet: Fleet, load: Floats, frequency_error: Floats | None, steps: Ints | None = None
    ) -> None:
        """Advance every DG by one tick, or by its entry of `steps`: a clock may stall or run fast."""
        if steps is None:
            self._step(fleet, load, frequency_error, None)
        else:
            for done in range(steps.max()):
                self._step(fleet, load, frequency_error, steps > done)

    def crash(self, dgs: Flags) -> None:
        """Make these DGs forget all but their checkpoint."""
        ends = dgs[self._edges.owner]
        self.heard[:, ends], self.fresh[ends], self.silence[ends] = np.nan, False, np.inf
        self._has_checkpoint |= dgs & self.started
        self.started[dgs], self.age[dgs], self._all_started = False, 0, False

    def checkpoint(self) -> list[Floats]:
        """What a process stores after each step, for `restore`."""
        return [self.integral, *(getattr(self.algorithm, name) for name in self.algorithm.checkpointed)]

    def restore(self, checkpoint: list[Floats]) -> None:
        """Before the first step: take up the `checkpoint` of an earlier process."""
        self.integral, *arrays = checkpoint
        vars(self.algorithm).update(zip(self.algorithm.checkpointed, arrays, strict=True))
        self._has_checkpoint[:] = True

    def _step(self, fleet: Fleet, load: Floats, frequency_error: Floats | None, active: Flags | None) -> None:
        tau, stale = self._constants.tau(self.age), (~self.fresh).nonzero()[0]
        now = Inputs(fleet, load + self.integral, tau, self.age, self.heard, self.fresh, self.silence, stale)
        self.silence = now.silence = now.where_fresh(np.zeros(len(self.fresh)), self.silence)
        if not self._all_started:
            self._start(now, ~self.started if active is None else ~self.started & active)
        before = None if active is None or active.all() else self._snapshot()

        self.setpoint, message = self.algorithm.step(now)
        self.message = np.array(message, float)
        if frequency_error is not None:
            self._integrate(now, frequency_error)
        self.age, self.silence = self.age + ONE_TICK, self.silence + ONE
        self.fresh = np.zeros(len(self.fresh), bool)

        if before is not None and active is not None:
            self._put_back(before, ~active)

    def _integrate(self, now: Inputs, frequency_error: Floats) -> None:
        """Secondary control: each DG adds its share of the imbalance that only the frequency shows."""
        constants = self._constants
        change = -constants.secondary_gain * np.maximum(now.fleet.p_max, 0.0) * frequency_error
        # Stopping in both directions would latch the fleet at full output after an overload.
        cannot_rise, cannot_fall = self.algorithm.saturation(now, self.setpoint)
        change *= 1.0 - np.where(change > 0, cannot_rise, cannot_fall)
        if self._ramp_guard is not None:
            stuck = self.algorithm.cannot_move(now, self.setpoint)
            change = self._ramp_guard.limit(change, now, self.setpoint, stuck)
        # Biased sensors drive the integrators apart. Leaking only the excess bounds that at no other cost.
        within = np.minimum(np.maximum(self.integral, -self._leak_above), self._leak_above)
        self.integral = self.integral + change - constants.secondary_leak * (self.integral - within)

    def _start(self, now: Inputs, starting: Flags) -> None:
        if not starting.any():
            return
        before = self._snapshot()
        self.algorithm.start(now)
        self._put_back(before, ~starting)
        remembered = {name: before[name] for name in self._checkpointed if name in before}
        self._put_back(remembered, starting & self._has_checkpoint)
        self.started = self.started | starting
        self._all_started = bool(self.started.all())

    def _snapshot(self) -> Snapshot:
        return {path: getattr(holder, name).copy() for path, holder, name in _arrays_in(self)}

    def _put_back(self, snapshot: Snapshot, dgs: Flags) -> None:
        ends = dgs[self._edges.owner]
        for path, holder, name in _arrays_in(self):
            if path in snapshot:
                array = getattr(holder, name)
                where = dgs if array.shape[-1] == len(dgs) else ends
                setattr(holder, name, np.where(where, snapshot[path], array))


def _arrays_in(holder: State, prefix: str = "") -> Iterator[tuple[str, State, str]]:
    for name, value in list(vars(holder).items()):
        if isinstance(value, np.ndarray):
            yield prefix + name, holder, name
        elif isinstance(value, State):
            yield from _arrays_in(value, f"{prefix}{name}.")
