"""A folder for each service, with its configuration and its own secrets, and no other service's.

Paths in them are relative, so a service runs wherever its folder is the working one.
"""

import socket
from dataclasses import dataclass
from pathlib import Path

from boltzgrid.errors import InputError
from boltzgrid.live.external import refuse_external
from boltzgrid.live.local import check_live_limit
from boltzgrid.live.run import Player, prepare
from boltzgrid.live.startup import SUPERVISOR_PATIENCE_S
from boltzgrid.plugins.loading import load_plugin, tried_algorithm
from boltzgrid.provision import BROKER, Provision, Roster, write_private
from boltzgrid.record.folder import SCENARIO, new_folder
from boltzgrid.record.record import Record
from boltzgrid.record.recorder import Progress
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.layout import Layout
from boltzgrid_broker import mosquitto
from boltzgrid_broker.launch import write_secret, write_secrets
from boltzgrid_node.testbed.supervisor import mark_in_use

MOSQUITTO, ORCHESTRATOR = "mosquitto", "orchestrator"
SUPERVISOR, ROSTER, PLUGIN = "supervisor.toml", "roster.toml", "plugin"
#: In the orchestrator's folder: the name of a run's folder that was made for it.
RUN_NAME = "run-name"
_NODE = Path("node.toml")

Address = tuple[str, int]


@dataclass(frozen=True)
class Site:
    """Where the services find the broker and the orchestrator."""

    broker: Address
    orchestrator: Address
    #: The address on which the broker listens.
    listen: str
    #: A file that each supervisor keeps while its child runs, for a health check.
    health_file: Path | None = None


def all_services(scenario: Scenario) -> list[str]:
    """The DGs go by number, since a name may be any text."""
    return [MOSQUITTO, *(f"dg{dg + 1}" for dg in range(len(scenario.generators))), ORCHESTRATOR]


def check_deployable(scenario: Scenario) -> None:
    refuse_external(scenario)
    check_live_limit(scenario)


def write_services(scenario: Scenario, site: Site, parent: Path) -> None:
    """Fill `parent`/SERVICE for every service, with fresh secrets."""
    folders = [parent / service for service in all_services(scenario)]
    for folder in folders:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    broker, *nodes, orchestrator = folders
    provision = Provision(Layout([scenario]), site.orchestrator, "the broker Mosquitto")
    options = {"patience_s": SUPERVISOR_PATIENCE_S, "health_file": site.health_file}

    accounts, largest = provision.all_accounts, provision.max_packet_bytes
    write_secrets(broker, mosquitto.files(accounts, site.listen, site.broker[1], max_packet_bytes=largest))
    command = ["mosquitto", "-c", mosquitto.CONFIG]
    provision.write_supervisor(broker / SUPERVISOR, {BROKER: command}, **options)

    for dg, folder in enumerate(nodes):
        plugin = provision.copy_plugin(folder / PLUGIN)
        write_private(folder / _NODE, provision.node(dg, site.broker, plugin and plugin.relative_to(folder)))
        provision.write_supervisor(folder / SUPERVISOR, {dg: _NODE}, **options)

    write_private(orchestrator / ROSTER, provision.roster)
    write_secret(orchestrator / SCENARIO, scenario.to_toml())
    provision.copy_plugin(orchestrator / PLUGIN)


def orchestrate(
    folder: Path, channel: Address, runs: Path, progress: Progress, player: Player, until_stopped: bool
) -> Record:
    """Play the scenario in the orchestrator's `folder`, and record it in a folder under `runs`.

    Others start the supervisors, which call in at `channel`.
    """
    if not (folder / ROSTER).is_file():
        raise InputError(f"{ROSTER}: is not here; start in a deployment's services/orchestrator")
    mark_in_use(folder)
    for plugin in (folder / PLUGIN).glob("*.py"):
        load_plugin(plugin)
    scenario, named = Scenario.load(folder / SCENARIO), folder / RUN_NAME
    tried_algorithm(scenario)
    with socket.create_server(channel) as listener:
        out = runs / named.read_text("utf-8") if named.exists() else new_folder(scenario.name, runs)
        session = prepare(Layout([scenario]), Roster.read(folder / ROSTER), out, progress, until_stopped)
        return player(session, listener)
