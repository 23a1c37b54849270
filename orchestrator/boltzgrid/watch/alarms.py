"""Raises an alarm for a finding that lasts, and clears it on lasting evidence only. It has no clock."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from boltzgrid.watch.findings import Finding, Kind, Level

#: All must be well for this share of the time that raises an alarm, before it clears.
CLEARING_TIME_SHARE = 1 / 3


@dataclass(frozen=True)
class Alarm:
    kind: Kind
    node: str | None
    raised: bool = False
    #: Whether the statuses show how it stands now.
    known: bool = False
    #: What was last seen to be wrong.
    detail: str = ""
    times_raised: int = 0
    raised_s: float | None = None
    cleared_s: float | None = None

    @property
    def title(self) -> str:
        return self.kind.replace("_", " ") + (" of the site" if self.node is None else f" at {self.node!r}")


@dataclass
class _Timer:
    level: Level = "unknown"
    #: It runs up while things are bad and down while they are not, so an oscillation counts too.
    bad_s: float = 0.0
    good_s: float = 0.0

    def advance(self, level: Level, elapsed_s: float) -> None:
        """The time since the last finding counts only if both say the same."""
        steady_s, self.level = elapsed_s * (level == self.level), level
        self.good_s = self.good_s + steady_s if level == "good" else 0.0
        if level != "unknown":
            self.bad_s = max(self.bad_s + (steady_s if level == "bad" else -steady_s), 0.0)


class Alarms:
    def __init__(self, delay_s: float, tell: Callable[[float, Alarm, str], None]) -> None:
        """`tell` gets the time, the alarm, and `raised`, `unknown`, `known`, `cleared` or `withdrawn`."""
        self._delay_s, self._tell = delay_s, tell
        self._alarms: dict[tuple[Kind, str | None], Alarm] = {}
        self._timers: dict[tuple[Kind, str | None], _Timer] = {}
        self._time_s = 0.0

    @property
    def armed(self) -> list[Alarm]:
        """Those that are raised, or could be."""
        return [self._alarms[key] for key in self._timers]

    @property
    def ever_raised(self) -> list[Alarm]:
        return [alarm for alarm in self._alarms.values() if alarm.times_raised]

    def update(self, time_s: float, findings: Iterable[Finding]) -> None:
        """An alarm with no finding is withdrawn: its DG is in maintenance, or no longer listed."""
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        earlier, self._timers = self._timers, {}
        for finding in findings:
            key = finding.kind, finding.node
            timer = self._timers[key] = earlier.pop(key, _Timer())
            timer.advance(finding.level, elapsed_s)
            self._judge(self._alarms.get(key) or Alarm(*key), finding, timer)
        for key in earlier:
            if (alarm := self._alarms[key]).raised:
                self._store(replace(alarm, raised=False, cleared_s=time_s), "withdrawn")

    def _judge(self, before: Alarm, finding: Finding, timer: _Timer) -> None:
        wrong, event = finding.level in ("reported", "bad"), None
        alarm = replace(before, known=finding.level != "unknown")
        if not alarm.raised:
            if finding.level == "reported" or (wrong and timer.bad_s >= self._delay_s):
                times, event = alarm.times_raised + 1, "raised"
                alarm = replace(alarm, raised=True, times_raised=times, raised_s=self._time_s, cleared_s=None)
        elif timer.good_s >= CLEARING_TIME_SHARE * self._delay_s:
            alarm, event = replace(alarm, raised=False, cleared_s=self._time_s), "cleared"
            timer.bad_s = 0.0
        elif alarm.known != before.known:
            event = "known" if alarm.known else "unknown"
        self._store(replace(alarm, detail=finding.detail) if alarm.raised and wrong else alarm, event)

    def _store(self, alarm: Alarm, event: str | None) -> None:
        self._alarms[alarm.kind, alarm.node] = alarm
        if event:
            self._tell(self._time_s, alarm, event)
