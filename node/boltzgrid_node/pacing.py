"""The two ways in which a node tells time. Both are given the time, so they hold no clock."""

import math
from dataclasses import dataclass


@dataclass
class RunEveryTick:
    """A testbed's: a node that has fallen behind catches up, so that every run can be replayed."""

    tick_s: float
    #: When tick 0 is due; 0 until the orchestrator has said.
    epoch: float = 0.0

    def due(self, tick: int) -> float:
        return self.epoch + tick * self.tick_s

    def is_missed(self, tick: int, now: float) -> bool:
        """Whether it starts after the next one was due."""
        return now > self.due(tick + 1)


@dataclass
class SkipMissedTicks:
    """The field's: ticks that are past are skipped, since in a burst they would have no new messages."""

    tick_s: float
    #: When the present tick was due.
    due: float
    missed: int = 0

    def wait_s(self, now: float) -> float:
        """Until the next tick. It is never 0, so that messages are read in between."""
        return max(self.due + self.tick_s - now, 0.001)

    def begin_tick(self, now: float) -> None:
        skipped = max(math.floor((now - self.due) / self.tick_s) - 1, 0)
        self.due, self.missed = self.due + (1 + skipped) * self.tick_s, self.missed + skipped
