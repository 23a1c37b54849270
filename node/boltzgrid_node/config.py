"""All that a node knows: its own data, its neighbours' names, the launch constants, and whom to call."""

import tomllib
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from boltzgrid_node.control.constants import Tuning
from boltzgrid_node.control.costs import Cost, Number
from boltzgrid_node.control.own_limits import LimitsConfig
from boltzgrid_node.values import Positive

PASSWORD_VARIABLE = "BOLTZGRID_BROKER_PASSWORD"


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))


class BrokerLogin(Settings):
    host: str
    port: int
    client_id: str
    username: str | None = None
    password: str | None = Field(default=None, repr=False)
    tls: bool = False
    #: The authority that signed the broker's certificate; None for those that the system trusts.
    ca_file: Path | None = None
    #: A connection that is silent, or whose data goes unacknowledged, for this long is given up.
    keepalive_s: int = 60


class ChannelLogin(Settings):
    """The way to a testbed's orchestrator, which knows each peer by its token."""

    host: str
    port: int
    token: str = Field(repr=False)


class DgConfig(Settings):
    """What a node needs both in a testbed and on its own."""

    grid: str
    name: str
    neighbours: list[str]
    p_min: Number = 0.0
    p_max: Number
    cost: Cost
    #: In power per second. Secondary control waits for a unit that is held back by it.
    ramp_per_s: Positive | None = None
    #: The connection to a larger grid, whose output is whatever the others leave over.
    tie: bool = False
    algorithm: str = "bbdrd"
    plugin: Path | None = None
    tuning: Tuning
    broker: BrokerLogin


class NodeConfig(DgConfig):
    testbed: ChannelLogin
    limits: LimitsConfig | None = None
