"""The testbed's own channel: JSON lines over TCP, after a first line with the peer's token.

It is never faulted and bypasses the broker, so an outage freezes neither the plant nor the record.
Readings and reports, of which there are thousands a second, are bare arrays. All other lines are objects.
"""

import socket
import time
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from pydantic_core import from_json, to_json

from boltzgrid_node.config import ChannelLogin
from boltzgrid_node.control.costs import Cost

MAX_LINE_BYTES = 2**22


class LineSplitter:
    """Cuts a channel's bytes into lines. What is left at the end is a line that a kill cut short."""

    def __init__(self) -> None:
        self._unread = b""

    def feed(self, received: bytes) -> list[bytes]:
        *lines, self._unread = (self._unread + received).split(b"\n")
        if len(self._unread) > MAX_LINE_BYTES:
            raise ConnectionError("a line of the testbed's channel is too long")
        return lines


class Line(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self) + b"\n"


class Probe(Line):
    """To a node, before tick 0: publish a probe on each edge, and answer with a `Readiness`."""

    kind: Literal["probe"] = "probe"


class Readiness(Line):
    kind: Literal["readiness"] = "readiness"
    broker_fault: str | None
    unheard: list[str]
    #: From a relay: whether its external DG has answered a probe.
    joined: bool = False


class Start(Line):
    """To a node, before its first reading, and again whenever a pause has moved the run's times."""

    kind: Literal["start"] = "start"
    #: When tick 0 is due, in Unix time.
    epoch: float

    def monotonic_epoch(self) -> float:
        """The same moment on this machine's `time.monotonic`."""
        return time.monotonic() + self.epoch - time.time()


class Reading(NamedTuple):
    """To a node, some ticks ahead: the whole state of its device and its links in one tick."""

    tick: int
    #: How often its own clock ticks in this tick of the world's.
    steps: int
    load: float
    frequency_error: float | None
    output: float | None
    p_min: float
    p_max: float
    #: None for the cost in its config.
    cost: Cost | None
    #: Per edge: the delay in ticks of the message that it is sent in this tick, and of its copy; 0 drops it.
    delays: list[int]
    copy_delays: list[int] | None
    #: The edges on which it sends nothing in this tick.
    mute: list[int]
    #: Whether to send its reports now. If not, they wait and go together, which is far cheaper.
    urgent: bool
    #: Whether someone is watching the flows.
    report_flows: bool
    #: On a network with limits: the loads that it meters, and the loadings that it watches.
    network: tuple[list[float], list[float]] | None = None

    def encode(self) -> bytes:
        return to_json(self) + b"\n"


class Report(NamedTuple):
    """From a node, for every reading."""

    tick: int
    setpoint: float
    missed: bool
    #: (edge, tick of sending) of each message that the controller took in.
    used: list[tuple[int, int]]
    #: (edge, tick of sending, delay in effect, late) of each message that came in and is not dropped.
    delivered: list[tuple[int, int, int, bool]]
    #: Per edge, if asked for and the algorithm has flows: the power that it makes for that neighbour.
    flows: list[float] | None
    #: The edges on which its algorithm held the message back.
    withheld: Sequence[int] = ()
    price: float | None = None

    def encode(self) -> bytes:
        return to_json(self) + b"\n"


class Order(Line):
    """To a supervisor, about the child with that number in its config."""

    kind: Literal["launch", "kill"]
    child: int


class Exited(Line):
    kind: Literal["exited"] = "exited"
    child: int
    #: The exit status, or minus the signal.
    status: int
    last_words: str


ToNode = Probe | Start | Reading
_TO_NODE: TypeAdapter[Probe | Start] = TypeAdapter(Annotated[Probe | Start, Field(discriminator="kind")])


def read_command(line: bytes) -> ToNode:
    if not line.startswith(b"["):
        return _TO_NODE.validate_json(line)
    reading = Reading._make(from_json(line))
    return reading if reading.cost is None else reading._replace(cost=Cost.model_validate(reading.cost))


def read_report(line: bytes) -> Report | None:
    """None if the line is something else."""
    return Report._make(from_json(line)) if line.startswith(b"[") else None


def connect(login: ChannelLogin, patience_s: float = 0.0) -> socket.socket:
    deadline = time.monotonic() + patience_s
    while True:
        try:
            channel = socket.create_connection((login.host, login.port))
        except OSError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.1)
        else:
            channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            channel.sendall(login.token.encode() + b"\n")
            return channel
