"""One DG, pure: readings and messages go in, and a set-point, an outbox and a checkpoint come out.

Theory of operation. A driver calls `receive` with whatever has arrived, and `step` once a tick. A testbed
node and a standalone one hold a single DG. Virtual time holds all DGs of many grids in one object, with an
entry for each in every array, so the same code runs everywhere.

An algorithm steps all entries at once. To let one DG among many stall, its entries are copied before the
step and put back after it. To let one restart, `start` runs for all, and the others' entries are put back,
as are the restarted DG's checkpointed ones. That works because all state is in arrays (see `State`).

What leaves is saturated at its format's bounds, outside which a receiver's filter would ignore it.
Otherwise lies just within them could push two honest DGs outside, to ignore each other for good.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from boltzgrid_node.control.algorithm import Algorithm, Inputs, State
from boltzgrid_node.control.arrays import ONE, ONE_TICK, Flags, Floats, Ints
from boltzgrid_node.control.constants import Constants
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.fleet import Fleet
from boltzgrid_node.control.secondary import SecondaryControl

Snapshot = Mapping[str, np.ndarray]
#: From here on, a masked copy takes longer than copying all messages and mending the few that are missing.
_MANY_ENDS = 2000


class Readings(NamedTuple):
    """What each DG learns from its own device in one tick."""

    #: Its cost and its present limits.
    fleet: Fleet
    load: Floats
    #: Measured minus nominal, in Hz; None where there is no frequency.
    frequency_error: Floats | None


class DG(State):
    """Runs an algorithm on the DGs of `edges`. A DG starts at its first step, and again after a crash."""

    def __init__(
        self, algorithm: type[Algorithm], edges: Edges, constants: Constants, ramps: Floats | None = None
    ) -> None:
        # State is told to be per DG or per end by its length. With as many of each, both must mean the same.
        if len(edges) == edges.count and (edges.owner != np.arange(edges.count)).any():
            raise ValueError("with as many ends as DGs, each DG must have exactly one")
        self._edges, self._constants = edges, constants
        self.algorithm, self.format = algorithm(edges, constants), algorithm.message_format()
        self.secondary = SecondaryControl(constants, ramps)
        self.may_withhold = algorithm.should_send is not Algorithm.should_send
        #: The least and the most of each number, for each end or for all. A tuple, since it is no state.
        self.bounds = tuple(constants.per_end(self.format.bounds, edges))
        self._checkpointed = ["secondary.integral", *(f"algorithm.{n}" for n in algorithm.checkpointed)]
        self._has_checkpoint = np.zeros(edges.count, bool)
        self._all_started = False
        self.started = np.zeros(edges.count, bool)
        self.age = np.zeros(edges.count, np.int64)
        self.heard = np.full((self.format.width, len(edges)), np.nan)
        self.fresh = np.zeros(len(edges), bool)
        self.silence = np.full(len(edges), np.inf)
        #: Of each DG's latest step: its set-point, and for each end a message and whether to send it.
        self.setpoint = np.zeros(edges.count)
        self.outbox = np.zeros_like(self.heard)
        self.sending = np.ones(len(edges), bool)

    def receive(self, messages: Floats, arrived: Flags) -> None:
        """Take the columns that `arrived`, each newer than any before on its end."""
        if len(arrived) < _MANY_ENDS:
            np.copyto(self.heard, messages, where=arrived)
        else:
            kept = self.heard.take(missing := (~arrived).nonzero()[0], axis=1)
            self.heard[:] = messages
            self.heard[:, missing] = kept
        self.fresh |= arrived

    def receive_on(self, end: int, message: Sequence[float | None]) -> None:
        self.heard[:, end], self.fresh[end] = message, True  # None becomes NaN.

    def step(self, readings: Readings, steps: Ints | None = None) -> None:
        """Advance every DG by one tick, or by its entry of `steps`: a clock may stall or run fast."""
        if steps is None:
            self._step(readings, None)
            return
        sending = np.zeros(len(self._edges), bool)
        for done in range(steps.max()):
            self._step(readings, active := steps > done)
            sending |= self.sending & active[self._edges.owner]
        self.sending = sending if self.may_withhold else self.sending

    def crash(self, dgs: Flags) -> None:
        """Make these DGs forget all but their checkpoint."""
        ends = dgs[self._edges.owner]
        self.heard[:, ends], self.fresh[ends], self.silence[ends] = np.nan, False, np.inf
        self._has_checkpoint |= dgs & self.started
        self.started[dgs], self.age[dgs], self._all_started = False, 0, False

    def checkpoint(self) -> list[Floats]:
        """What a process stores after each step, for `restore`."""
        algorithm = self.algorithm
        return [self.secondary.integral, *(getattr(algorithm, name) for name in algorithm.checkpointed)]

    def restore(self, checkpoint: list[Floats]) -> None:
        """Before the first step: take up the `checkpoint` of an earlier process. Its arrays may be flat."""
        self.secondary.integral, *arrays = checkpoint
        vars(self.algorithm).update(zip(self.algorithm.checkpointed, arrays, strict=True))
        self._has_checkpoint[:] = True

    def _step(self, readings: Readings, active: Flags | None) -> None:
        fleet, load, frequency_error = readings
        tau, stale = self._constants.tau(self.age), (~self.fresh).nonzero()[0]
        heard: Any = self.heard
        if self.format.has_vectors:
            heard = [heard[rows] for rows in self.format.rows.values()]
        now = Inputs(
            fleet, load + self.secondary.integral, tau, self.age, heard, self.fresh, self.silence, stale
        )
        self.silence = now.silence = now.where_fresh(np.zeros(len(self.fresh)), self.silence)
        if not self._all_started:
            self._start(now, ~self.started if active is None else ~self.started & active)
        before = None if active is None or active.all() else self._snapshot()

        self.setpoint, fields = self.algorithm.step(now)
        message = np.vstack(fields, dtype=float) if self.format.has_vectors else np.array(fields, float)
        self.outbox = self._saturated(message)
        if self.may_withhold:
            self.sending = self.algorithm.should_send(now)
        if frequency_error is not None:
            self.secondary.step(self.algorithm, now, self.setpoint, frequency_error)
        self.age, self.silence = self.age + ONE_TICK, self.silence + ONE
        self.fresh = np.zeros(len(self.fresh), bool)

        if before is not None and active is not None:
            self._put_back(before, ~active)

    def _saturated(self, message: Floats) -> Floats:
        """A NaN that may not be one goes as the largest value."""
        least, most = self.bounds
        # Mending is rare, and bytes are the quickest way to look. NaN fails both comparisons.
        if False not in (message >= least).tobytes() and False not in (message <= most).tobytes():
            return message
        null = self.format.nullable[:, None] & np.isnan(message)
        return np.where(null, np.nan, np.fmax(np.fmin(message, most), least))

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
                setattr(holder, name, np.where(where, snapshot[path].reshape(array.shape), array))


def _arrays_in(holder: State, prefix: str = "") -> Iterator[tuple[str, State, str]]:
    for name, value in list(vars(holder).items()):
        if isinstance(value, np.ndarray):
            yield prefix + name, holder, name
        elif isinstance(value, State):
            yield from _arrays_in(value, f"{prefix}{name}.")
