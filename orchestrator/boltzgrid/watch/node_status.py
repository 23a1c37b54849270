"""What is known of each DG, and whether that is still true. It has no clock and no socket."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import ValidationError

from boltzgrid_node.control.message import MAX_COUNT
from boltzgrid_node.standalone.config import ObserverConfig
from boltzgrid_node.standalone.status import NodeState, Reading, Setup, Status
from boltzgrid_node.wire.topics import status_topic

MAX_STATUS_BYTES = 2**20
#: A DG is silent once its newest status is older than so many of its periods, and some seconds.
SILENT_PERIODS, SILENT_S = 3, 2.0
#: The longest that a node's config allows.
LONGEST_PERIOD_S = 3600
#: How much slower than ours a DG's clock may run, before its statuses seem to come ever later.
CLOCK_DRIFT = 0.01
#: A frequency is divided by the droop and by the nominal one, which no real site has anywhere near this.
LEAST_DIVISOR = 1e-9
LIVE = ("running", "device_fault", "leaving", "maintenance")
#: The conditions that no status states.
Unreported = Literal["unheard", "unconfirmed", "silent", "unknown"]


class Listener(Protocol):
    def accepted(self, time_s: float, status: Status) -> None: ...

    def changed(self, time_s: float, name: str, condition: str, detail: str) -> None: ...

    def first_ignored(self, time_s: float, name: str | None, reason: str) -> None: ...


@dataclass
class Dg:
    name: str
    condition: NodeState | Unreported = "unheard"
    #: The last one seen. It outlives the DG, so that a dead tie is still known for a tie.
    setup: Setup | None = None
    #: The newest that has a reading. None once the DG, or our connection, is known to have gone.
    status: Status | None = None
    #: On our clock: when that came, when the DG booted at the latest, and how long the status holds.
    heard_s: float = 0.0
    booted_s: float = 0.0
    holds_until_s: float = 0.0

    @property
    def reading(self) -> Reading | None:
        """Only that of a DG that is live."""
        return self.status.reading if self.status and self.condition in LIVE else None

    @property
    def is_tie(self) -> bool:
        return self.setup is not None and self.setup.tie

    @property
    def islanded(self) -> bool:
        return self.reading is not None and self.reading.islanded

    @property
    def rating(self) -> float:
        return max(abs(self.setup.rated_p_min), abs(self.setup.rated_p_max)) if self.setup else 0.0

    @property
    def output(self) -> float | None:
        return self._believed.output if self._believed else None

    @property
    def load(self) -> float | None:
        return self._believed.load if self._believed else None

    @property
    def deviation(self) -> float | None:
        """Its output less its set-point."""
        return None if self.reading is None or self.output is None else self.output - self.reading.setpoint

    @property
    def why_unmeasured(self) -> str:
        """Why it has no `output`, or else no `load`, in words that follow its name."""
        if (reading := self.reading) is None:
            return f"is {self.condition}"
        if self._believed is None:
            return "has a device fault" if reading.device_fault else "has a meter fault"
        return "measures no output" if reading.output is None else "has no load meter"

    @property
    def _believed(self) -> Reading | None:
        """In a fault, a reading's measurements are old or wrong."""
        reading = self.reading
        return None if reading is None or reading.device_fault or reading.meter_fault else reading


class NodeStatuses:
    def __init__(self, config: ObserverConfig, listener: Listener) -> None:
        self._grid, self._unit, self._listener = config.grid, config.unit, listener
        self.dgs: list[Dg] = []
        self.follow(config.nodes)
        self.accepted = 0
        #: By DG and reason. All topics that are no DG's count under None.
        self.ignored: Counter[tuple[str | None, str]] = Counter()

    def follow(self, names: Sequence[str]) -> None:
        """From now on these are the DGs. What is known of them is kept."""
        known = {dg.name: dg for dg in self.dgs}
        self.dgs = [known.get(name) or Dg(name) for name in names]
        self._by_topic = {status_topic(self._grid, dg.name): dg for dg in self.dgs}

    def receive(self, time_s: float, topic: str, payload: bytes, retained: bool) -> None:
        dg = self._by_topic.get(topic)
        status = "unlisted" if dg is None else self._parse(dg, payload)
        if isinstance(status, str):
            self.ignored[key := (dg.name if dg else None, status)] += 1
            if self.ignored[key] == 1:
                self._listener.first_ignored(time_s, *key)
            return
        assert dg is not None
        if retained:
            # It may be years old, as when a broker that keeps its messages has crashed.
            if dg.status is None:
                dg.setup, detail = status.setup or dg.setup, "by the status that the broker had kept"
                self._set(time_s, dg, "unconfirmed" if status.state in LIVE else status.state, detail)
            return
        dg.setup = status.setup or dg.setup
        self.accepted += 1
        self._listener.accepted(time_s, status)
        if status.state in LIVE:
            self._hear(time_s, dg, status)
        else:
            dg.status = None
            self._set(time_s, dg, status.state, "the broker sent its last will" * (status.state == "lost"))

    def expire(self, time_s: float) -> None:
        for dg in self.dgs:
            if dg.condition in LIVE and time_s > dg.holds_until_s:
                self._set(time_s, dg, "silent", "its status is overdue")

    def forget(self, time_s: float) -> None:
        """With no connection, anything may have happened."""
        for dg in self.dgs:
            dg.status = None
            if dg.condition != "unheard":
                self._set(time_s, dg, "unknown", "")

    def _parse(self, dg: Dg, payload: bytes) -> Status | str:
        """The status, or the reason to ignore it."""
        if len(payload) > MAX_STATUS_BYTES:
            return "oversized"
        try:
            status = Status.model_validate_json(payload, strict=True)
        except ValidationError:
            return "malformed"
        setup, reading = status.setup, status.reading
        if status.name != dg.name:
            return "misnamed"
        if status.state in LIVE and (setup is None or reading is None):
            return "malformed"
        if not _within_bounds(status.model_dump()) or (setup and not _possible(setup)):
            return "out_of_range"
        if reading is not None and (setup is None or setup.unit != self._unit):
            return "other_unit"
        earlier = _same_boot(dg.status, status)
        # Only a repeat: if a lower tick were refused too, one huge number would hide the DG for good.
        if status.state in LIVE and reading and earlier and reading.tick == earlier.tick:
            return "repeated"
        return status

    def _hear(self, time_s: float, dg: Dg, status: Status) -> None:
        assert status.setup is not None and status.reading is not None
        reading, earlier = status.reading, _same_boot(dg.status, status)
        # A status that was held up on its way is as old as the DG's own clock says.
        booted_s = time_s - reading.uptime_s
        if earlier is not None and reading.uptime_s >= earlier.uptime_s:
            booted_s = min(booted_s, dg.booted_s + CLOCK_DRIFT * (time_s - dg.heard_s))
        restarted = dg.status is not None and earlier is None
        dg.status, dg.heard_s, dg.booted_s = status, time_s, booted_s
        period_s = max(status.setup.status_s, min(status.setup.tick_s, LONGEST_PERIOD_S))
        dg.holds_until_s = booted_s + reading.uptime_s + SILENT_PERIODS * period_s + SILENT_S
        if time_s > dg.holds_until_s:
            self._set(time_s, dg, "silent", "its statuses come late")
        elif restarted:
            dg.condition = status.state
            self._listener.changed(time_s, dg.name, status.state, "restarted")
        else:
            self._set(time_s, dg, status.state, quoted(reading.device_fault) if reading.device_fault else "")

    def _set(self, time_s: float, dg: Dg, condition: NodeState | Unreported, detail: str) -> None:
        if dg.condition != condition:
            dg.condition = condition
            self._listener.changed(time_s, dg.name, condition, detail)


def quoted(text: str) -> str:
    """A node's words, made short and safe for a terminal."""
    return repr(text[:200])


def _possible(setup: Setup) -> bool:
    divisors = (value for value in (setup.droop, setup.nominal_frequency_hz) if value is not None)
    return 0 < setup.status_s <= LONGEST_PERIOD_S and all(value > LEAST_DIVISOR for value in divisors)


def _same_boot(earlier: Status | None, status: Status) -> Reading | None:
    return earlier.reading if earlier is not None and earlier.boot == status.boot else None


def _within_bounds(value: object) -> bool:
    """Every whole number in a status is a count."""
    if isinstance(value, dict):
        return all(map(_within_bounds, value.values()))
    if isinstance(value, int):
        return 0 <= value <= MAX_COUNT
    return not isinstance(value, float) or abs(value) <= MAX_COUNT
