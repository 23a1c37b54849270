"""Gives each process of a testbed its configuration and its own fresh secrets."""

import math
import secrets
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import tomli_w
from pydantic import BaseModel

from boltzgrid.world.layout import Layout
from boltzgrid_broker.access import Account, accounts_for, new_password
from boltzgrid_broker.launch import write_secret
from boltzgrid_node.algorithms.registry import PLUGINS
from boltzgrid_node.config import BrokerLogin, ChannelLogin, NodeConfig, Settings
from boltzgrid_node.testbed.external import Credentials, RelayConfig, outer_topics

#: Stands for the broker where a number otherwise stands for a DG.
BROKER = -1


class Roster(Settings):
    """Whom the orchestrator expects, by token."""

    #: In the order of the scenario's generators.
    nodes: list[str]
    #: Each supervisor's children: DG numbers, or `BROKER`.
    supervisors: dict[str, list[int]] = {}
    #: How to call the broker in messages.
    broker_name: str
    #: The DGs for which a relay calls.
    external: list[int] = []


@dataclass
class Provision:
    """The secrets of one run. `channel` is where the peers find the orchestrator."""

    layout: Layout
    channel: tuple[str, int]
    broker_name: str
    #: The DGs to relay.
    external: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        names = self.layout.scenarios[0].names
        # Runs that share someone else's broker must not share topics.
        self.grid = secrets.token_hex(6)
        self.neighbours = {
            name: [names[other] for other in self.layout.neighbour[self.layout.ends_at(dg)]]
            for dg, name in enumerate(names)
        }
        self.accounts = accounts_for(self.grid, self.neighbours)
        self.roster = Roster(
            nodes=[new_password() for _ in names], broker_name=self.broker_name, external=self.external
        )
        #: Per external DG: its own account, and that of its relay's side towards it.
        self.outer_accounts = {dg: self._enrol_external(dg) for dg in self.roster.external}

    @property
    def all_accounts(self) -> list[Account]:
        return [*self.accounts.values(), *chain.from_iterable(self.outer_accounts.values())]

    def own_login(self, dg: int, host: str, port: int) -> BrokerLogin:
        """A DG's login to a broker that has this run's accounts."""
        return _login_as(self.accounts[self.layout.scenarios[0].names[dg]], host, port)

    def node(self, dg: int, broker: BrokerLogin, plugin: Path | None = None) -> NodeConfig:
        generator = self.layout.scenarios[0].generators[dg]
        return NodeConfig(
            grid=self.grid,
            name=generator.name,
            neighbours=self.neighbours[generator.name],
            p_min=generator.p_min,
            p_max=generator.p_max,
            cost=generator.cost,
            ramp_per_s=ramp if math.isfinite(ramp := self.layout.ramps[dg].item()) else None,
            algorithm=self.layout.algorithm.name,
            plugin=plugin,
            tuning=self.layout.tunings[0],
            broker=broker,
            testbed=self._channel_login(self.roster.nodes[dg]),
        )

    def relay(self, dg: int, node: NodeConfig) -> tuple[RelayConfig, Credentials]:
        """What stands in the place of an external DG's `node`, and what the DG itself is told."""
        own, relays = (_login_as(a, node.broker.host, node.broker.port) for a in self.outer_accounts[dg])
        grid, unit = self._outer_grid(dg), self.layout.scenarios[0].unit
        told = node.model_dump(exclude={"testbed", "plugin"}) | {"grid": grid, "broker": own}
        return (
            RelayConfig(**dict(node), outer_grid=grid, outer_broker=relays),
            Credentials(**told, v=1, unit=unit),
        )

    def copy_plugin(self, folder: Path) -> Path | None:
        """Nodes load a copy, so that one that restarts runs the same code even if the user edits the file."""
        if (plugin := PLUGINS.get(self.layout.algorithm.name)) is None:
            return None
        folder.mkdir(exist_ok=True)
        (folder / plugin.path.name).write_bytes(plugin.code)
        return folder / plugin.path.name

    def enrol_supervisor(self, children: list[int]) -> ChannelLogin:
        token = new_password()
        self.roster.supervisors[token] = children
        return self._channel_login(token)

    @property
    def preload(self) -> list[str]:
        """What a supervisor of nodes should import, so that no node has to in the middle of a tick."""
        return [
            "boltzgrid_node.testbed.loop",
            *(["scipy.special"] if self.layout.tunings[0].tau else []),
            *(["boltzgrid_node.testbed.relay"] if self.external else []),
        ]

    def _outer_grid(self, dg: int) -> str:
        return f"{self.grid}-{dg + 1}"

    def _enrol_external(self, dg: int) -> tuple[Account, Account]:
        """The DG keeps its user name, and its relay gets its edges. No name is encoded with a bare `%`."""
        name = self.layout.scenarios[0].names[dg]
        user = self.accounts[name].username
        self.accounts[name] = replace(self.accounts[name], username=f"relay%inner{dg + 1}")
        reads, writes = map(tuple, outer_topics(self._outer_grid(dg), name, self.neighbours[name]))
        return (
            Account(user, new_password(), reads, writes),
            Account(f"relay%outer{dg + 1}", new_password(), reads=writes, writes=reads),
        )

    def _channel_login(self, token: str) -> ChannelLogin:
        return ChannelLogin(host=self.channel[0], port=self.channel[1], token=token)


def _login_as(account: Account, host: str, port: int) -> BrokerLogin:
    user = account.username
    return BrokerLogin(host=host, port=port, client_id=user, username=user, password=account.password)


def write_private(path: Path, content: BaseModel | str) -> Path:
    """Write text, or settings as TOML, that only their owner can read."""
    if isinstance(content, BaseModel):
        content = tomli_w.dumps(content.model_dump(mode="json", exclude_none=True))
    return write_secret(path, content)
