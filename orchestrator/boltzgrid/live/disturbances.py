"""Puts into words what has spoilt a live run and shows in no count: a pause, or a failed process."""

from boltzgrid.analysis.observer import Observer
from boltzgrid.live.clock import Pause
from boltzgrid.scenario.base import whole_ticks
from boltzgrid.world.stretch import Stretch

#: What is late or missed this soon after a sleep is put down to it.
WAKING_S = 1.0


class Disturbances:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._pauses: list[tuple[int, Pause]] = []
        #: A sleep stops all clocks of a local run alike, so it counts only if it leaves a mark.
        self._sleep: tuple[int, Pause] | None = None

    def note_pause(self, tick: int, pause: Pause) -> None:
        if pause.stopped_s:
            self._blame(tick, pause)
        elif pause.jump_s > 0:
            self._sleep = tick, pause

    def inspect(self, stretch: Stretch) -> None:
        if self._sleep is not None:
            assert stretch.late is not None and stretch.missed is not None
            since = stretch.ticks - self._sleep[0]
            waking = (since >= 0) & (since <= whole_ticks(WAKING_S, self._observer.layout.tick_s))
            if stretch.late[waking].any() or stretch.missed[waking].any():
                self._blame(*self._sleep)
                self._sleep = None

    def note_failure(self, message: str) -> None:
        """Only its first line is kept, since a process's last words may hold this machine's paths."""
        sentence = message.partition("\n")[0].rstrip(":.") + "."
        earlier = self._observer.disturbance
        self._observer.disturbance = f"{sentence} Before that, {earlier}" if earlier else sentence

    def _blame(self, tick: int, pause: Pause) -> None:
        self._pauses.append((tick, pause))
        tick, pause = max(self._pauses, key=lambda pair: _length_s(pair[1]))
        length = f"{_length_s(pause):,.0f} s"
        what = (
            f"this machine slept for {length}, or its clock was set forward,"
            if pause.jump_s > 0
            else f"the run was paused for {length} (by Ctrl-Z, SIGSTOP or a stalled machine)"
        )
        others = f" That was the longest of {len(self._pauses)} pauses." if len(self._pauses) > 1 else ""
        self._observer.disturbance = (
            f"{what} at {tick * self._observer.layout.tick_s:g} s, so it did not keep to real time.{others} "
            "Run it again, or use `boltzgrid sim`."
        )


def _length_s(pause: Pause) -> float:
    return pause.stopped_s + max(pause.jump_s, 0)
