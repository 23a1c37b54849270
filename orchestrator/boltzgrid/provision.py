"""Who gets which settings and secrets, for a local run, for Compose and for the field."""

import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import BaseModel

from boltzgrid.world.layout import Layout
from boltzgrid_broker.access import MAX_PACKET_BYTES, Account, accounts_for, new_password
from boltzgrid_broker.launch import write_secret
from boltzgrid_node.algorithms.registry import PLUGINS
from boltzgrid_node.config import BrokerLogin, ChannelLogin, NodeConfig, Settings
from boltzgrid_node.control.message import LEAST_SIZE_LIMIT
from boltzgrid_node.testbed.external import Credentials, RelayConfig, outer_topics
from boltzgrid_node.testbed.supervisor import SupervisorConfig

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


class GridProvision:
    """What a grid's DGs and its broker are given wherever they run. `grid` names its topics."""

    def __init__(self, layout: Layout, grid: str) -> None:
        self.layout, self.grid, self.scenario = layout, grid, layout.scenarios[0]
        names = self.scenario.names
        self.neighbours = {
            name: [names[other] for other in layout.neighbour[layout.ends_at(dg)]]
            for dg, name in enumerate(names)
        }
        #: The DGs' by name. Whoever else may log in is in `other_accounts`.
        self.accounts = accounts_for(grid, self.neighbours)
        self.other_accounts: list[Account] = []
        self.plugin = PLUGINS.get(layout.algorithm.name)
        form = layout.algorithm.message_format()
        beyond_usual = form.max_bytes + form.row_bytes(layout.tunings[0]) - LEAST_SIZE_LIMIT
        self.max_packet_bytes = MAX_PACKET_BYTES + beyond_usual

    @property
    def all_accounts(self) -> list[Account]:
        return [*self.accounts.values(), *self.other_accounts]

    def dg_settings(self, dg: int) -> dict[str, Any]:
        """The keys of a DG's config that a testbed and the field have in common."""
        generator, ramp = self.scenario.generators[dg], self.layout.ramps[dg].item()
        return {
            "grid": self.grid,
            "name": generator.name,
            "neighbours": self.neighbours[generator.name],
            "p_min": generator.p_min,
            "p_max": generator.p_max,
            **({"ramp_per_s": ramp} if math.isfinite(ramp) else {}),
            **({"tie": True} if generator.tie else {}),
            "algorithm": self.layout.algorithm.name,
            "cost": generator.cost.model_dump(mode="json", exclude_none=True),
        }

    def copy_plugin(self, folder: Path) -> Path | None:
        """Nodes load a copy, so that one that restarts runs the same code even if the user edits the file."""
        if self.plugin is None:
            return None
        folder.mkdir(exist_ok=True)
        (folder / self.plugin.path.name).write_bytes(self.plugin.code)
        return folder / self.plugin.path.name


class Provision(GridProvision):
    """For one run of a testbed, whose peers find the orchestrator at `channel`."""

    def __init__(
        self, layout: Layout, channel: tuple[str, int], broker_name: str, external: Sequence[int] = ()
    ) -> None:
        # Runs that share someone else's broker must not share topics.
        super().__init__(layout, grid=secrets.token_hex(6))
        self._channel = channel
        tokens = [new_password() for _ in self.accounts]
        self.roster = Roster(nodes=tokens, broker_name=broker_name, external=list(external))
        #: Per external DG: its own account, and that of its relay's side towards it.
        self.outer_accounts = {dg: self._enrol_external(dg) for dg in external}
        self.other_accounts += [account for pair in self.outer_accounts.values() for account in pair]

    def node(self, dg: int, broker: BrokerLogin | tuple[str, int], plugin: Path | None) -> NodeConfig:
        """`broker` is the login that all share at someone else's, or the address of the run's own."""
        if isinstance(broker, BrokerLogin):
            login = broker.model_copy(update={"client_id": f"bg{self.grid}n{dg}"})
        else:
            login = _login_as(self.accounts[self.scenario.names[dg]], *broker)
        testbed, tuning = self._channel_login(self.roster.nodes[dg]), self.layout.tunings[0]
        lines = self.layout.lines if self.layout.algorithm.row_fields else None
        settings = self.dg_settings(dg) | {"limits": lines.told_to(dg) if lines else None}
        return NodeConfig(**settings, plugin=plugin, tuning=tuning, broker=login, testbed=testbed)

    def relay(self, dg: int, node: NodeConfig) -> tuple[RelayConfig, Credentials]:
        """What stands in the place of an external DG's `node`, and what the DG itself is told."""
        own, relays = (_login_as(a, node.broker.host, node.broker.port) for a in self.outer_accounts[dg])
        grid = self._outer_grid(dg)
        told = node.model_dump(exclude={"testbed", "plugin", "limits"}) | {"grid": grid, "broker": own}
        return (
            RelayConfig(**dict(node), outer_grid=grid, outer_broker=relays),
            Credentials(**told, v=1, unit=self.scenario.unit),
        )

    def write_supervisor(self, path: Path, children: Mapping[int, Path | list[str]], **options: Any) -> Path:
        """`children` has the config of each DG by its number, or the command of the `BROKER`."""
        self.roster.supervisors[token := new_password()] = list(children)
        if BROKER not in children:
            relays = self.roster.external
            # Imported before forking, so that no node has to in the middle of a tick.
            preload = ["boltzgrid_node.testbed.loop", *["boltzgrid_node.testbed.relay"] * bool(relays)]
            options |= {"relays": relays, "preload": preload}
        login = self._channel_login(token)
        return write_private(path, SupervisorConfig(testbed=login, children=[*children.values()], **options))

    def _outer_grid(self, dg: int) -> str:
        return f"{self.grid}-{dg + 1}"

    def _enrol_external(self, dg: int) -> tuple[Account, Account]:
        """The DG keeps its user name, and its relay gets its edges. No name is encoded with a bare `%`."""
        name = self.scenario.names[dg]
        user = self.accounts[name].username
        self.accounts[name] = replace(self.accounts[name], username=f"relay%inner{dg + 1}")
        reads, writes = map(tuple, outer_topics(self._outer_grid(dg), name, self.neighbours[name]))
        return (
            Account(user, new_password(), reads, writes),
            Account(f"relay%outer{dg + 1}", new_password(), reads=writes, writes=reads),
        )

    def _channel_login(self, token: str) -> ChannelLogin:
        return ChannelLogin(host=self._channel[0], port=self._channel[1], token=token)


def _login_as(account: Account, host: str, port: int) -> BrokerLogin:
    user = account.username
    return BrokerLogin(host=host, port=port, client_id=user, username=user, password=account.password)


def write_private(path: Path, settings: BaseModel) -> Path:
    """Write TOML that only its owner can read."""
    return write_secret(path, tomli_w.dumps(settings.model_dump(mode="json", exclude_none=True)))
