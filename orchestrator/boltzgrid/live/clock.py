"""The orchestrator's time, which leaves out pauses, so that no peer is blamed for one."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

#: A process that has not run for this long was paused.
PAUSE_S = 2.0
_LOOK_EVERY_S = 0.2

T = TypeVar("T")


class Pause(NamedTuple):
    #: For how long this process did not run, while the monotonic clock did.
    stopped_s: float
    #: By how much the wall clock has jumped. It does so in a sleep, when the monotonic clock stands still.
    jump_s: float


class Clock:
    def __init__(self) -> None:
        self.on_pause: Callable[[Pause], None] = lambda pause: None
        self._monotonic, self._wall, self._stopped_s = time.monotonic(), time.time(), 0.0

    def now(self) -> float:
        """In seconds. It tells `on_pause` of a pause since the last call."""
        monotonic, wall = time.monotonic(), time.time()
        gap_s = monotonic - self._monotonic
        jump_s = wall - self._wall - gap_s
        self._monotonic, self._wall = monotonic, wall
        if gap_s > PAUSE_S or abs(jump_s) > PAUSE_S:
            pause = Pause(gap_s * (gap_s > PAUSE_S), jump_s * (abs(jump_s) > PAUSE_S))
            self._stopped_s += pause.stopped_s
            self.on_pause(pause)
        return self._monotonic - self._stopped_s

    def unix_time(self, moment: float) -> float:
        """When `now` gives `moment`, if no further pause comes."""
        return moment - self.now() + self._wall

    async def keep_time(self) -> None:
        """While this runs, a long wait is not taken for a pause."""
        while True:
            self.now()
            await asyncio.sleep(_LOOK_EVERY_S)

    async def within(self, seconds: float, wait: Callable[[], Awaitable[T]]) -> T:
        """The result of `wait`, or TimeoutError. A wait that a pause has cut short is begun again."""
        deadline = self.now() + seconds
        while True:
            try:
                async with asyncio.timeout(seconds):
                    return await wait()
            except TimeoutError:
                if (seconds := deadline - self.now()) <= 0:
                    raise
