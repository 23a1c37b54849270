"""What an external DG, its relay and the orchestrator tell each other."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from boltzgrid_node.config import BrokerLogin, DgConfig, NodeConfig
from boltzgrid_node.control.costs import Cost, Number
from boltzgrid_node.testbed import protocol
from boltzgrid_node.wire.topics import edge_topics, reading_topic, setpoint_topic


class Credentials(DgConfig):
    """The file that tells an external DG who it is and how to join."""

    v: Literal[1]
    unit: str


class DeviceReading(BaseModel):
    """To an external DG in each tick, after its neighbours' messages."""

    v: Literal[1]
    tick: int
    load: float
    p_min: float
    p_max: float
    frequency_error_hz: float | None = Field(description="Measured minus nominal; null with no plant.")
    output: float | None = Field(description="The unit's power, or a tie's import; null if not measured.")
    cost: Cost | None = Field(description="Null for the cost in the credentials.")


class Setpoint(BaseModel):
    """From an external DG in each tick, after its messages to its neighbours."""

    v: Literal[1]
    tick: int = Field(strict=True, ge=0, description="That of the newest reading that it has used.")
    setpoint: Number


class RelayConfig(NodeConfig):
    """Towards the other DGs a relay is a node. The external DG is in a grid of its own, with the relay."""

    outer_grid: str
    outer_broker: BrokerLogin


def outer_topics(grid: str, name: str, neighbours: list[str]) -> tuple[list[str], list[str]]:
    """What an external DG reads, and what it writes: a topic for each edge, and then its device's."""
    reads, writes = edge_topics(grid, name, neighbours)
    return [*reads, reading_topic(grid, name)], [*writes, setpoint_topic(grid, name)]


class Answer(protocol.Line):
    """From a relay, before each `Report`: what its DG did in that tick."""

    kind: Literal["answer"] = "answer"
    tick: int
    #: By how many ticks the reading behind its set-point is out of date; None if no new set-point came.
    lag: int | None
    #: The edges for which it had no new message.
    unsent: list[int]
    #: The payloads ignored since the last tick, by reason.
    ignored: dict[str, int]


FromPeer = protocol.Readiness | protocol.Exited | Answer
FROM_PEER: TypeAdapter[FromPeer] = TypeAdapter(Annotated[FromPeer, Field(discriminator="kind")])
