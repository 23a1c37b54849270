"""Which limits have become rows, and which DGs know of them.

Theory of operation. Most limits are never near, and a row costs time and bytes. So each limit has one
*watcher*, the nearest DG, which measures its loading. When that has been nearly full for a while, the watcher
opens the row. It sends the row's fields with its messages, and whoever hears them knows of the row and does
the same. A row never closes.

DGs that are held in one object share one list of rows, in the order of their numbers. Whether a DG knows of
a row is state, so each behaves as it would alone.
"""

from bisect import bisect
from typing import NamedTuple, Protocol

import numpy as np

from boltzgrid_node.control.algorithm import State
from boltzgrid_node.control.arrays import Flags, Floats, Ints
from boltzgrid_node.control.constants import Constants
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.rows import Rows

NEARLY_FULL = 0.9


class RowConstants(NamedTuple):
    """Per DG, but for `load_weight`, which is per load."""

    weight: Floats
    room: Floats
    #: The part of a DG's load in the row that no meter gives.
    offset: Floats
    load_weight: Floats


class Limits(Protocol):
    """What DGs are told of the limits at launch."""

    #: For each loading that is measured: the limit's number, and its watcher.
    watched: Ints
    watcher: Ints
    #: For each load that is measured: its DG.
    meter: Ints

    def row(self, number: int) -> RowConstants | None:
        """None if no DG can do anything about that limit."""


class _Table:
    """All that is not per DG, and so cannot be a `State`."""

    def __init__(self, limits: Limits, count: int) -> None:
        self.numbers: list[int] = []
        self.weight, self.room, self.offset, self.load = np.zeros((4, 0, count))
        self.load_weight = np.zeros((0, len(limits.meter)))
        #: The measured loads from which `load` was worked out.
        self.loads: Floats | None = None
        #: Per watched limit, in ticks.
        self.full_for, self.patience = (
            np.zeros(len(limits.watched), np.int64),
            np.ones(len(limits.watched), np.int64),
        )


class OpenRows(State):
    def __init__(self, limits: Limits, edges: Edges, constants: Constants) -> None:
        self._limits, self._edges, self._table = limits, edges, _Table(limits, edges.count)
        # A line that a passing wave fills is not worth a row.
        self._table.patience += constants.diameter[limits.watcher].astype(np.int64)
        self._constants = constants
        self._meters = Edges(limits.meter, edges.count)
        self.known = np.zeros((0, edges.count), bool)

    @property
    def numbers(self) -> list[int]:
        return self._table.numbers

    def open(self, number: int) -> int | None:
        """Returns the place of the new row; None if it is open already, or no row."""
        table = self._table
        if number in table.numbers or (constants := self._limits.row(number)) is None:
            return None
        table.numbers.insert(place := bisect(table.numbers, number), number)
        for name, values in constants._asdict().items():
            setattr(table, name, np.insert(getattr(table, name), place, values, axis=0))
        table.loads, self.known = None, np.insert(self.known, place, False, axis=0)
        return place

    def watch(self, loading: Floats, active: Flags | None) -> list[tuple[int, int]]:
        """The limits that become rows in this step, each with its watcher."""
        limits, table = self._limits, self._table
        stepping = True if active is None else active[limits.watcher]
        table.full_for = np.where(
            stepping, (table.full_for + 1) * (np.abs(loading) > NEARLY_FULL), table.full_for
        )
        due = np.flatnonzero((table.full_for == table.patience) & stepping)
        return list(zip(limits.watched[due].tolist(), limits.watcher[due].tolist(), strict=True))

    def crash(self, dgs: Flags) -> None:
        self._table.full_for[dgs[self._limits.watcher]] = 0

    def tell(self, number: int, dg: int) -> None:
        if number in self.numbers:
            self.known[self.numbers.index(number), dg] = True

    def inputs(self, loads: Floats, heard: Floats) -> Rows:
        """`heard` has an entry per field, row and end."""
        table = self._table
        if not self.known.all():
            self.known = self.known | (self._edges.sum(~np.isnan(heard[0])) > 0)
        if table.loads is None or (loads is not table.loads and not np.array_equal(loads, table.loads)):
            table.loads, table.load = loads, table.offset + self._meters.sum(table.load_weight * loads)
        return Rows(table.weight, table.load, table.room, self.known, heard, self._constants)
