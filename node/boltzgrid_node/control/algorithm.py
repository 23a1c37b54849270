"""The interface that every algorithm implements, built in or not."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from boltzgrid_node.control.arrays import Flags, Floats, Ints
from boltzgrid_node.control.constants import Constants
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.fleet import Fleet
from boltzgrid_node.control.message import Field, MessageFormat
from boltzgrid_node.control.rows import Rows


@dataclass(slots=True)
class Inputs:
    """Everything that the DGs know in one tick."""

    #: Their costs and present limits.
    fleet: Fleet
    #: Per DG: the load ψ that it measures, plus what secondary control adds.
    load: Floats
    #: Per DG: τ, or inf. None if no DG explores.
    tau: Floats | None
    #: Per DG: the ticks that it has run since it last started.
    age: Ints
    #: A row per message field and a column per end: the newest message, or NaN before the first. If any
    #: field is a vector, this is a list, in which that field has a row for each of its numbers.
    heard: Floats
    #: Per end: whether that message is new in this tick.
    fresh: Flags
    #: Per end: the ticks since it was new; inf before the first.
    silence: Floats
    #: The numbers of the ends that are not `fresh`.
    stale: Ints
    #: The limits of the network that have become rows. None while there is none, or with no `row_fields`.
    rows: Rows | None = None
    #: Per DG: whether it is the tie to a larger grid. None if no DG is.
    ties: Flags | None = None

    def where_fresh(self, new: Floats, old: Floats) -> Floats:
        """np.where(fresh, new, old) in a third of the time, by writing into `new`."""
        new[self.stale] = old[self.stale]
        return new


class State:
    """An object whose array attributes are state, each with one entry per DG or per end along its last axis.

    That is how a driver can pause, crash and restore single DGs among many. Attributes that are
    themselves a `State` count too; all others must not change.
    """


class Algorithm(State, ABC):
    """A step function over arrays. It may be given one DG, a whole grid, or many grids side by side."""

    #: Its name in scenarios.
    name: ClassVar[str]
    #: The keys of each message, a bare name standing for one number; and names of those that may be NaN.
    fields: ClassVar[tuple[str | Field, ...]]
    nullable: ClassVar[tuple[str, ...]] = ()
    #: The keys that it reads from [controller], each with its meaning. Their values are above zero.
    parameters: ClassVar[Mapping[str, str]] = {}
    #: Whether τ moves its rest point. If not, it is judged against the optimum whatever τ is.
    explores: ClassVar[bool] = False
    #: The attributes that survive a crash.
    checkpointed: ClassVar[tuple[str, ...]] = ()
    #: What it sends for each row, and what it keeps. With none it ignores the network's limits.
    row_fields: ClassVar[tuple[str, ...]] = ()
    row_states: ClassVar[tuple[str, ...]] = ()
    #: An entry for each of `row_states`, each row and each end. It starts at 0, and survives a crash.
    row_state: Floats
    #: On a network with limits, a step may set this: the price that each DG takes to hold at its bus.
    local_price: Floats | None = None

    def __init__(self, edges: Edges, constants: Constants) -> None:
        self.edges = edges
        self.constants = constants

    @classmethod
    def message_format(cls) -> MessageFormat:
        return MessageFormat(cls.fields, cls.nullable, cls.row_fields)

    @abstractmethod
    def start(self, now: Inputs) -> None:
        """Create the state, as array attributes. The first `step` follows with the same inputs."""

    @abstractmethod
    def step(self, now: Inputs) -> tuple[Floats, Sequence[Floats | Flags]]:
        """Return the set-points, and for each message field an array with an entry per end."""

    def row_message(self) -> Sequence[Floats]:
        """After each step with rows: for each of `row_fields`, an array with an entry per row and end."""
        raise NotImplementedError("an algorithm with row_fields needs the method row_message")

    def should_send(self, now: Inputs) -> Flags:
        """After each step, per end: whether its message goes out. One held back is neither sent nor lost."""
        return np.ones(len(self.edges), bool)

    def saturation(self, now: Inputs, setpoint: Floats) -> tuple[Floats | Flags, Floats | Flags]:
        """How far, from 0 to 1, secondary control should hold back from adding and from removing load."""
        return setpoint >= now.fleet.p_max, setpoint <= now.fleet.p_min

    def out_of_reach(self) -> tuple[Flags, Flags]:
        """The DGs that can tell that the demand is above, and below, what the fleet can make."""
        return (np.zeros(self.edges.count, bool),) * 2

    def cannot_move(self, now: Inputs, setpoint: Floats) -> Flags:
        """The DGs that leave a change of their load to others."""
        return (setpoint >= now.fleet.p_max) | (setpoint <= now.fleet.p_min)
