"""A stretch: consecutive ticks under one set of conditions. It is the unit in which a run is handled."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from boltzgrid.world.timeline import Conditions
from boltzgrid_node.control.arrays import Flags, Floats, Ints

#: In `steps`: the DG's controller does not exist.
CRASHED = -1
#: In `used`: no new message.
NONE = -1


@dataclass
class Stretch:
    """The world plans it, a driver fills it in, and observers read it. Arrays have a row per tick."""

    ticks: Ints
    conditions: Conditions
    #: For each grid that changed at the first tick, the events that began or ended there.
    changes: dict[int, list[str]]
    #: Per DG: how often its controller steps in this tick. None if all step once.
    steps: Ints | None
    #: Per end: what the link does to the message sent in this tick, and the delay of its copy.
    fate: Ints
    copy_delay: Ints | None
    sensor_faults: Floats | None
    #: Per DG: the limits that the world enforces. One row stands for all, unless the devices have a state.
    p_min: Floats
    p_max: Floats

    def __post_init__(self) -> None:
        per_dg = (len(self.ticks), len(self.conditions.metered))
        self.setpoint = np.empty(per_dg)
        #: Only with sensors; `power` also with a state. Frequencies are errors; the true one is per grid.
        self.power, self.measured_load, self.measured_error_hz = np.empty((3, *per_dg))
        self.error_hz = np.empty((len(self.ticks), len(self.conditions.demand)))
        #: Only with lines: for each that has a rating, its flow as a share of that.
        self.loading: Floats | None = None
        #: With lines too, per DG: the price that its algorithm takes to hold at its bus, or NaN.
        self.price: Floats | None = None
        #: Per end: the tick in which the message was sent that is new in this tick.
        self.used: Ints = np.broadcast_to(NONE, self.fate.shape)
        #: Only live: messages that the transport held up, and DGs that were behind the clock.
        self.late: Flags | None = None
        self.missed: Flags | None = None

    @property
    def start(self) -> int:
        return int(self.ticks[0])

    @property
    def stop(self) -> int:
        return int(self.ticks[-1]) + 1


def newest_so_far(before: Ints, sent_at: Ints) -> Ints:
    """A row for `before`, and then for each row of `sent_at` the highest value up to it."""
    newest = np.vstack([before, sent_at])
    if len(before) < len(sent_at):
        return np.maximum.accumulate(newest, axis=0)
    # `accumulate` goes down one column at a time, which is slow for a wide array.
    for above, row in pairwise(newest):
        np.maximum(above, row, out=row)
    return newest
