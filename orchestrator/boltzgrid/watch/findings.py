"""What is wrong at this moment. `alarms` decides whether it has lasted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from boltzgrid.watch.balance import Balance, droop_share, power_text
from boltzgrid.watch.node_status import Dg, quoted

#: A unit may be so far from its set-point, as a share of its rating.
FOLLOWING_TOLERANCE = 0.1
#: An alarm clears only below this share of the threshold that raised it.
CLEARING_SHARE = 0.5

Kind = Literal["imbalance", "limit_exceeded", "not_following", "meter_fault", "no_tie_control"]
#: `reported` is a fault that a node has already waited for. `marginal` neither raises nor clears.
Level = Literal["reported", "bad", "marginal", "good", "unknown"]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    #: None for the whole site.
    node: str | None
    level: Level
    detail: str = ""


@dataclass(frozen=True)
class Checks:
    unit: str
    #: As a share of a rating.
    tolerance: float

    def findings(self, dgs: Sequence[Dg], balance: Balance) -> Iterator[Finding]:
        """One for each alarm that can be raised now, whether or not anything is wrong."""
        yield Finding("imbalance", None, *self._imbalance(balance))
        yield Finding("meter_fault", None, *self._negative_load(balance))
        for dg in dgs:
            # What a tie carries is the site's doing, so its limits hold in maintenance too.
            if dg.is_tie or dg.condition != "maintenance":
                yield Finding("limit_exceeded", dg.name, *self._limits(dg, balance))
            if dg.condition != "maintenance":
                yield Finding("meter_fault", dg.name, *_meter(dg))
                if dg.is_tie:
                    yield Finding("no_tie_control", dg.name, *_tie_control(dg))
                else:
                    yield Finding("not_following", dg.name, *self._following(dg, balance))

    def power(self, value: float) -> str:
        return power_text(value, self.unit)

    def _imbalance(self, balance: Balance) -> tuple[Level, str]:
        if balance.imbalance is None:
            return "unknown", ""
        size = abs(balance.imbalance)
        if balance.droop_share is None:
            level = _grade(size, self.tolerance * balance.capacity)
        else:  # With few units available, a small power takes the frequency far off.
            level = _grade(abs(balance.droop_share), self.tolerance)
        if level != "bad" and not balance.conclusive:
            return "unknown", ""
        words = f"the units make {self.power(size)} too {'little' if balance.imbalance > 0 else 'much'}"
        return level, words + ", by the frequency" * balance.island

    def _negative_load(self, balance: Balance) -> tuple[Level, str]:
        if balance.supply is None:
            return "unknown", ""
        words = f"the measured powers sum to a load of {self.power(balance.supply)}; a meter may be reversed"
        return _grade(-balance.supply, self.tolerance * balance.capacity), words

    def _limits(self, dg: Dg, balance: Balance) -> tuple[Level, str]:
        if dg.is_tie and dg.islanded:
            return "good", ""
        if not (dg.setup and dg.reading) or (output := dg.output) is None:
            return "unknown", ""
        # A unit that is off is not below its minimum.
        lower, upper = min(dg.setup.rated_p_min, dg.reading.p_min), dg.setup.rated_p_max
        side, limit = ("above", upper) if output > upper else ("below", lower)
        words = f"its {'import' if dg.is_tie else 'output'} of {self.power(output)} is {side} its limit"
        # A tie's limits may be vast, or both zero.
        scale = min(dg.rating, balance.capacity) or balance.capacity
        level = _grade(max(output - upper, lower - output), self.tolerance * scale)
        return level, f"{words} of {self.power(limit)}"

    def _following(self, dg: Dg, balance: Balance) -> tuple[Level, str]:
        if (reading := dg.reading) is None:
            return "unknown", ""
        makes = "" if dg.output is None else f"it makes {self.power(dg.output)}, and "
        if reading.derated:
            return "reported", f"{makes}its node has derated it"
        if (deviation := dg.deviation) is None:
            # Of a unit that never measures its output, the node's word is all that there is.
            return "unknown" if reading.device_fault or reading.meter_fault else "good", ""
        # A unit may or may not add its droop response, and is right either way.
        response = (droop_share(dg) or 0.0) * dg.rating * balance.island
        error = max(deviation - max(response, 0.0), min(response, 0.0) - deviation)
        level = _grade(error, FOLLOWING_TOLERANCE * (dg.rating or balance.capacity))
        return level, f"{makes}its set-point is {self.power(reading.setpoint)}"


def _meter(dg: Dg) -> tuple[Level, str]:
    if dg.reading and dg.reading.meter_fault:
        return "reported", quoted(dg.reading.meter_fault)
    return "good" if dg.reading and not dg.reading.device_fault else "unknown", ""


def _tie_control(tie: Dg) -> tuple[Level, str]:
    if tie.condition == "unknown":
        return "unknown", ""
    if tie.output is not None or tie.islanded:
        return "good", ""
    return "bad", f"it {tie.why_unmeasured}, so nothing corrects the site while it is connected"


def _grade(excess: float, threshold: float) -> Level:
    return "bad" if excess > threshold else "marginal" if excess > CLEARING_SHARE * threshold else "good"
