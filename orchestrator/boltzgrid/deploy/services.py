"""A folder for each service, with its configuration and its own secrets, and no other service's.

Paths in them are relative, so a service runs wherever its folder is the working one.
"""

from dataclasses import dataclass
from pathlib import Path

from boltzgrid.live.external import refuse_external
from boltzgrid.live.local import check_live_limit
from boltzgrid.live.startup import SUPERVISOR_PATIENCE_S
from boltzgrid.provision import BROKER, Provision, write_private
from boltzgrid.record.folder import SCENARIO
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.layout import Layout
from boltzgrid_broker import mosquitto
from boltzgrid_broker.launch import write_secret, write_secrets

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


def dg_services(scenario: Scenario) -> list[str]:
    """By number, since a DG's name may be any text."""
    return [f"dg{number}" for number in range(1, len(scenario.generators) + 1)]


def all_services(scenario: Scenario) -> list[str]:
    return [MOSQUITTO, *dg_services(scenario), ORCHESTRATOR]


def check_deployable(scenario: Scenario) -> None:
    refuse_external(scenario)
    check_live_limit(scenario)


def write_services(scenario: Scenario, site: Site, parent: Path) -> None:
    """Fill `parent`/SERVICE for every service, with fresh secrets."""
    for service in all_services(scenario):
        (parent / service).mkdir(mode=0o700, parents=True, exist_ok=True)
    provision = Provision(Layout([scenario]), site.orchestrator, "the broker Mosquitto")
    options = {"patience_s": SUPERVISOR_PATIENCE_S, "health_file": site.health_file}

    accounts, largest = provision.all_accounts, provision.max_packet_bytes
    folder, command = parent / MOSQUITTO, ["mosquitto", "-c", mosquitto.CONFIG]
    write_secrets(folder, mosquitto.files(accounts, site.listen, site.broker[1], max_packet_bytes=largest))
    provision.write_supervisor(folder / SUPERVISOR, {BROKER: command}, **options)

    for dg, service in enumerate(dg_services(scenario)):
        folder = parent / service
        plugin = provision.copy_plugin(folder / PLUGIN)
        write_private(folder / _NODE, provision.node(dg, site.broker, plugin and plugin.relative_to(folder)))
        provision.write_supervisor(folder / SUPERVISOR, {dg: _NODE}, **options)

    write_private(parent / ORCHESTRATOR / ROSTER, provision.roster)
    write_secret(parent / ORCHESTRATOR / SCENARIO, scenario.to_toml())
    provision.copy_plugin(parent / ORCHESTRATOR / PLUGIN)
