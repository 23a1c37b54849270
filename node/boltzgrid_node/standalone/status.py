"""The retained message on a DG's status topic. The descriptions go into its JSON Schema."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from boltzgrid_node.control.costs import Cost
from boltzgrid_node.wire.codec import Reason

EdgeState = Literal["waiting", "up", "silent", "one_way", "flooded"]
NodeState = Literal["running", "device_fault", "leaving", "maintenance", "stopped", "lost"]


class Part(BaseModel):
    """A reader skips keys that it does not know, so that later releases can add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class EdgeHealth(Part):
    """What a DG knows of the messages from one neighbour. Counts start at the DG's boot."""

    state: EdgeState
    silence_s: float = Field(description="Time since the last accepted message, or since the boot.")
    longest_silence_s: float = Field(description="The longest silence since the previous status.")
    received: int = Field(description="Messages accepted.")
    used: int = Field(description="Ticks that had a new message. Of several, only the newest is used.")
    lost: int = Field(description="Messages that never came, by the gaps in seq.")
    ignored: dict[Reason, int] = Field(description="Messages ignored, by reason; absent means none.")


class Setup(Part):
    """What changes only with its config: enough to solve the dispatch centrally."""

    algorithm: str
    unit: str = Field(description="The unit of every power in this message.")
    tick_s: float
    status_s: float = Field(description="The longest time between two statuses of a connected node.")
    rated_p_min: float
    rated_p_max: float
    cost: Cost
    base_power: float
    nominal_frequency_hz: float | None = Field(description="Null while frequency control is off.")
    droop: float | None = Field(default=None, description="The fall in frequency that draws a whole p_max.")
    tie: bool = Field(default=False, description="Whether it is the connection to a larger grid.")


class Reading(Part):
    """A DG's latest tick."""

    tick: int = Field(description="Ticks run since the boot.")
    uptime_s: float = Field(description="By the DG's monotonic clock.")
    missed_ticks: int = Field(description="Ticks skipped because the host was too busy.")
    setpoint: float = Field(description="In a device fault, the output that the DG assumes.")
    load: float | None = Field(description="The last one measured; null before the first, or with no meter.")
    output: float | None = Field(description="The measured power, if the device gives it; a tie's import.")
    fitness: float = Field(description="Minus the marginal cost at the set-point.")
    p_min: float = Field(description="The lower limit in this tick.")
    p_max: float = Field(description="The upper limit in this tick, within the available power.")
    tau: float | None = Field(description="Null for no exploration.")
    frequency_hz: float | None
    secondary: float = Field(description="What secondary control adds to the load.")
    device_fault: str | None
    meter_fault: str | None = None
    derated: bool = Field(default=False, description="Its unit does not follow, and others make up for it.")
    islanded: bool = Field(default=False, description="It takes the site to be off any larger grid.")
    edges: dict[str, EdgeHealth] = Field(description="By the neighbour's name.")


class Status(Part):
    """A DG's retained status. Its last will has the state `lost`, and no reading."""

    v: Literal[1]
    name: str
    boot: str = Field(description="As in its edge messages.")
    state: NodeState
    setup: Setup | None = None
    reading: Reading | None = None

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_unset=True).encode()
