"""How well an external DG kept up with its run."""

from collections import Counter
from typing import Any

from boltzgrid.scenario.schema import Scenario

#: Beyond this share of unanswered ticks, or this many in a row, the run is not the scenario's.
UNANSWERED_SHARE, SILENT_TICKS = 0.05, 25


def external_dgs(scenario: Scenario) -> list[int]:
    return [dg for dg, generator in enumerate(scenario.generators) if generator.external]


class Attendance:
    def __init__(self, name: str, tick_s: float) -> None:
        self._name, self._tick_s = name, tick_s
        self._ticks = self._unanswered = self._silence = self._longest_silence = 0
        self._late = self._longest_lag = self._unsent = 0
        self._ignored: Counter[str] = Counter()

    def count(self, lag: int | None, unsent: int, ignored: dict[str, int]) -> None:
        """The next tick. `lag` is the age in ticks of the reading that it answered; None if it did not."""
        self._ticks += 1
        self._ignored.update(ignored)
        if lag is None:
            self._unanswered += 1
            self._silence += 1
            self._longest_silence = max(self._longest_silence, self._silence)
        else:
            self._silence = 0
            self._late += lag > 0
            self._longest_lag = max(self._longest_lag, lag)
            self._unsent += unsent

    def row(self) -> dict[str, Any]:
        def seconds(ticks: int) -> float:
            return round(ticks * self._tick_s, 9)

        return {
            "name": self._name,
            "kept_up": self._unanswered <= UNANSWERED_SHARE * self._ticks
            and self._longest_silence < SILENT_TICKS,
            "unanswered": self._unanswered,
            "longest_silence_s": seconds(self._longest_silence),
            "silent_from_s": seconds(self._ticks - self._silence) if self._silence else None,
            "late": self._late,
            "longest_lag_s": seconds(self._longest_lag),
            "unsent": self._unsent,
            "ignored": dict(self._ignored),
        }
