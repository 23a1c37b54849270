"""One DG, pure: readings and messages go in, and a set-point, an outbox and a checkpoint come out.

Theory of operation. A driver calls `receive` with whatever has arrived, and `step` once a tick. A testbed
node and a standalone one hold a single DG. Virtual time holds all DGs of many grids in one object, with an
entry for each in every array, so the same code runs everywhere.

An algorithm steps all entries at once. To let one DG among many stall, its entries are copied before the
step and put back after it. To let one restart, `start` runs for all, and the others' entries are put back,
as are the restarted DG's checkpointed ones. That works because all state is in arrays (see `State`).

Where outputs are measured, `Derating` and `Handover` narrow the limits that the algorithm sees. So every
algorithm works with them, and none knows of them.

On a network with limits, messages grow by the fields of each row as it opens (see `OpenRows`).

What leaves is saturated at its format's bounds, outside which a receiver's filter would ignore it.
Otherwise lies just within them could push two honest DGs outside, to ignore each other for good.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from boltzgrid_node.control.algorithm import Algorithm, Inputs, State
from boltzgrid_node.control.arrays import ONE, ONE_TICK, Flags, Floats, Ints
from boltzgrid_node.control.constants import Constants
from boltzgrid_node.control.costs import LARGEST
from boltzgrid_node.control.derating import Derating
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.fleet import Fleet
from boltzgrid_node.control.handover import Handover
from boltzgrid_node.control.open_rows import Limits, OpenRows
from boltzgrid_node.control.readings import Readings
from boltzgrid_node.control.rows import Rows
from boltzgrid_node.control.secondary import SecondaryControl

Snapshot = Mapping[str, np.ndarray]
#: From here on, a masked copy takes longer than copying all messages and mending the few that are missing.
_MANY_ENDS = 2000


class DG(State):
    """Runs an algorithm on the DGs of `edges`. A DG starts at its first step, and again after a crash."""

    def __init__(
        self,
        algorithm: type[Algorithm],
        edges: Edges,
        constants: Constants,
        ramps: Floats | None = None,
        ties: Flags | None = None,
        limits: Limits | None = None,
    ) -> None:
        # State is told to be per DG or per end by its length. With as many of each, both must mean the same.
        if len(edges) == edges.count and (edges.owner != np.arange(edges.count)).any():
            raise ValueError("with as many ends as DGs, each DG must have exactly one")
        self._edges, self._constants = edges, constants
        self.algorithm, self.format = algorithm(edges, constants), algorithm.message_format()
        ramps = np.full(edges.count, np.inf) if ramps is None else ramps
        self._ties = ties = np.zeros(edges.count, bool) if ties is None else ties
        self._has_tie = bool(ties.any())
        self.secondary = SecondaryControl(constants, ramps, ties)
        if constants.measures_output:
            self.derating, self.handover = Derating(constants, ramps), Handover(edges, constants, ties)
            self._closed_loop = (constants.secondary_gain > 0) | (constants.tie_gain > 0)
            # Only an algorithm that sends its flows, and keeps them under that name, can join with no bump.
            flows = (name for name, row in self.format.rows.items() if row == self.format.flow_row)
            self._flow_name = next((name for name in flows if name in algorithm.checkpointed), None)
        self.may_withhold = algorithm.should_send is not Algorithm.should_send
        #: The least and the most of each number, for each end or for all. A tuple, since it is no state.
        self.bounds = tuple(constants.per_end(self.format.bounds, edges))
        self._checkpointed = ["secondary.integral", *(f"algorithm.{n}" for n in algorithm.checkpointed)]
        self.rows: OpenRows | None = None
        if limits is not None and algorithm.row_fields and len(edges):
            self.rows = OpenRows(limits, edges, constants)
            self.algorithm.row_state = np.zeros((len(algorithm.row_states), 0, len(edges)))
            self._checkpointed.append("algorithm.row_state")
        #: Where the messages have grown by a row's fields, in order, for a driver that keeps earlier ones.
        self.grown_at: list[list[int]] = []
        self._has_checkpoint = np.zeros(edges.count, bool)
        self._all_started = False
        self.started = np.zeros(edges.count, bool)
        self.age = np.zeros(edges.count, np.int64)
        self.heard = np.full((self.format.width, len(edges)), np.nan)
        self.fresh = np.zeros(len(edges), bool)
        self.silence = np.full(len(edges), np.inf)
        #: Of each DG's latest step: its set-point, and for each end a message and whether to send it.
        self.setpoint = np.zeros(edges.count)
        self.limits: Fleet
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
        """After its fields, `message` has for each row the row's number and then its fields."""
        width = self.format.width
        self.heard[:width, end], self.fresh[end] = message[:width], True  # None becomes NaN.
        if self.rows is not None:
            told = np.array(message[width:]).reshape(-1, 1 + len(self.algorithm.row_fields))
            for number in set(told[:, 0].astype(int).tolist()).difference(self.rows.numbers):
                self._open(number)
            heard = self._row_part(self.heard)
            heard[..., end] = np.nan
            told = told[np.isin(told[:, 0], self.rows.numbers)]
            heard[:, np.searchsorted(self.rows.numbers, told[:, 0]), end] = told[:, 1:].T

    def messages(self) -> list[list[float | None]]:
        """The outbox of a single DG, by end, as `receive_on` takes it."""
        messages: list[list[float | None]] = self.outbox[: self.format.width].T.tolist()
        if self.rows is not None and self.rows.numbers:
            for message, fields in zip(messages, self._row_part(self.outbox).T.tolist(), strict=True):
                for number, values in compress(
                    zip(self.rows.numbers, fields, strict=True), self.rows.known[:, 0]
                ):
                    message += number, *values
        return messages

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
        if self._constants.measures_output:
            self.handover.crash(dgs)
        if self.rows is not None:
            self.rows.crash(dgs)

    def checkpoint(self) -> list[Floats]:
        """What a process stores after each step, for `restore`."""
        algorithm = self.algorithm
        arrays = [self.secondary.integral, *(getattr(algorithm, name) for name in algorithm.checkpointed)]
        if self.rows is not None:
            known = self.rows.known[:, 0]
            arrays += [np.array(self.rows.numbers, float)[known], algorithm.row_state[:, known]]
        return arrays

    def restore(self, checkpoint: list[Floats]) -> None:
        """Before the first step: take up the `checkpoint` of an earlier process. Its arrays may be flat."""
        self.secondary.integral, *arrays = checkpoint
        if self.rows is not None:
            *arrays, numbers, row_state = arrays
            for number in numbers.astype(int).tolist():
                self._open(number)
                self.rows.tell(number, 0)
            self.algorithm.row_state = row_state.reshape(self.algorithm.row_state.shape)
        vars(self.algorithm).update(zip(self.algorithm.checkpointed, arrays, strict=True))
        self._has_checkpoint[:] = True

    def _step(self, readings: Readings, active: Flags | None) -> None:
        if self.rows is not None and readings.loading is not None:
            for number, watcher in self.rows.watch(readings.loading, active):
                self._open(number)
                self.rows.tell(number, watcher)
        before = None if active is None or active.all() else self._snapshot()
        fleet, load = self._allow_for_output(readings) if self._constants.measures_output else readings[:2]
        self.limits = fleet
        tau, stale = self._constants.tau(self.age), (~self.fresh).nonzero()[0]
        heard: Any = self.heard if self.rows is None else self.heard[: self.format.width]
        if self.format.has_vectors:
            heard = [heard[rows] for rows in self.format.rows.values()]
        now = Inputs(
            fleet, load + self.secondary.integral, tau, self.age, heard, self.fresh, self.silence, stale
        )
        if self.rows is not None and self.rows.numbers and readings.loads is not None:
            now.rows = self.rows.inputs(readings.loads, self._row_part(self.heard))
        now.ties = self._ties if self._has_tie else None
        self.silence = now.silence = now.where_fresh(np.zeros(len(self.fresh)), self.silence)
        if not self._all_started:
            self._start(now, ~self.started if active is None else ~self.started & active)

        self.setpoint, fields = self.algorithm.step(now)
        message = np.vstack(fields, dtype=float) if self.format.has_vectors else np.array(fields, float)
        self.outbox = self._saturated(message)
        if now.rows is not None:
            self._add_row_message(now.rows)
        if self.may_withhold:
            self.sending = self.algorithm.should_send(now)
        self.secondary.step(self.algorithm, now, self.setpoint, readings)
        self.age, self.silence = self.age + ONE_TICK, self.silence + ONE
        self.fresh = np.zeros(len(self.fresh), bool)

        if before is not None and active is not None:
            self._put_back(before, ~active)

    def _allow_for_output(self, readings: Readings) -> tuple[Fleet, Floats]:
        """The limits and the load that the algorithm is to go by."""
        derating, handover, secondary = self.derating, self.handover, self.secondary
        closed = self._closed_loop
        output = np.full(len(closed), np.nan) if readings.output is None else readings.output
        if not self._all_started:
            derating.forget(~self.started)
            handover.start(~self.started, np.where(closed, output, np.nan))
        commanded = np.where(self._ties | ~self.started, np.nan, self.setpoint)
        cut = derating.step(readings.fleet, commanded, output)
        # A closed loop is already making up for the unit, and an open one must make up for the probe too.
        secondary.integral = secondary.integral + closed * cut
        load = readings.load + ~closed * derating.probe
        if self._flow_name is not None and not np.isnan(handover.joining_at).all():
            own_flow = getattr(self.algorithm, self._flow_name, 0.0)
            own_flow = np.where((self.started | self._has_checkpoint)[self._edges.owner], own_flow, 0.0)
            heard = self.fresh | (self.silence < np.inf)
            share = handover.join(self.age, heard, own_flow, self.heard[self.format.flow_row])
            secondary.integral = np.where(np.isnan(share), secondary.integral, share - load)
        short, over = self.algorithm.out_of_reach() if self.started.any() else (self.started,) * 2
        return handover.step(readings.fleet, derating, np.array([over, short]) & self.started), load

    def _open(self, number: int) -> None:
        assert self.rows is not None
        if (place := self.rows.open(number)) is not None:
            algorithm, earlier = self.algorithm, len(self.rows.numbers) - 1
            algorithm.row_state = np.insert(algorithm.row_state, place, 0.0, axis=1)
            at = [self.format.width + field * earlier + place for field in range(len(algorithm.row_fields))]
            self.heard, self.outbox = (
                np.insert(each, at, np.nan, axis=0) for each in (self.heard, self.outbox)
            )
            self.grown_at.append(at)

    def _row_part(self, messages: Floats) -> Floats:
        """A view with an entry per row field, row and end."""
        return messages[self.format.width :].reshape(len(self.algorithm.row_fields), -1, len(self._edges))

    def _add_row_message(self, rows: Rows) -> None:
        self.outbox = np.concatenate([self.outbox, *self.algorithm.row_message()])
        of_rows = self._row_part(self.outbox)
        np.fmax(np.fmin(of_rows, LARGEST, out=of_rows), -LARGEST, out=of_rows)
        if not rows.known.all():
            of_rows[:, ~rows.known[:, self._edges.owner]] = np.nan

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
