"""The [[events]] of a scenario: changes that stay, and faults that may end."""

from math import inf
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from boltzgrid.scenario.base import Table, whole_ticks
from boltzgrid.scenario.network import Network
from boltzgrid_node.control.costs import Cost, Number
from boltzgrid_node.values import Name, NonNegative


class Timed(Table):
    at_s: NonNegative

    def first_tick(self, tick_s: float) -> int:
        return whole_ticks(self.at_s, tick_s)


class Fault(Timed):
    until_s: NonNegative | None = None

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.until_s is not None and self.until_s <= self.at_s:
            raise ValueError(
                f"until_s = {self.until_s:g} is not after at_s = {self.at_s:g}; "
                "both count from the start of the run"
            )
        return self

    def end_tick(self, tick_s: float) -> int | None:
        """The first tick without the fault, which lasts at least one."""
        if self.until_s is None:
            return None
        return max(whole_ticks(self.until_s, tick_s), self.first_tick(tick_s) + 1)


class LoadChange(Timed):
    kind: Literal["load"] = "load"
    node: Name
    change: Number


class CostChange(Timed):
    kind: Literal["cost"] = "cost"
    node: Name
    cost: Cost


class NetworkChange(Network, Timed):
    kind: Literal["network"] = "network"


class Cut(Fault):
    kind: Literal["cut"] = "cut"
    edge: tuple[Name, Name]
    one_way: bool = False


class Partition(Fault):
    kind: Literal["partition"] = "partition"
    nodes: list[Name] = Field(min_length=1)


class Crash(Fault):
    kind: Literal["crash"] = "crash"
    node: Name


class Trip(Fault):
    kind: Literal["trip"] = "trip"
    node: Name


class Outage(Fault):
    kind: Literal["outage"] = "outage"


class Stall(Fault):
    kind: Literal["stall"] = "stall"
    node: Name


class Skew(Fault):
    kind: Literal["skew"] = "skew"
    node: Name
    rate: Annotated[Number, Field(ge=0.1, le=10)]


class Stuck(Fault):
    """The unit keeps within these limits, whatever it is told, and its controller is not told of them."""

    kind: Literal["stuck"] = "stuck"
    node: Name
    p_min: Number | None = None
    p_max: Number | None = None

    @model_validator(mode="after")
    def _has_limits(self) -> Self:
        least, most = self.limits
        if least > most or self.p_min is self.p_max is None:
            raise ValueError("give the p_min or p_max that the unit keeps to, or both, with p_min not above")
        return self

    @property
    def limits(self) -> tuple[float, float]:
        return -inf if self.p_min is None else self.p_min, inf if self.p_max is None else self.p_max


AnyFault = Cut | Partition | Crash | Trip | Outage | Stall | Skew | Stuck
AnyEvent = LoadChange | CostChange | NetworkChange | AnyFault
Event = Annotated[AnyEvent, Field(discriminator="kind")]


def describe(event: AnyEvent) -> str:
    """A few words for tables and plots."""
    match event:
        case LoadChange():
            return f"load {event.change:+g} at {event.node}"
        case Cut():
            return "cut " + (" → " if event.one_way else " – ").join(event.edge)
        case Partition():
            return "partition " + ", ".join(event.nodes[:5]) + (", …" if len(event.nodes) > 5 else "")
        case NetworkChange():
            return "network change"
        case Outage():
            return "broker outage"
        case _:
            return f"{event.kind} {event.node}"
