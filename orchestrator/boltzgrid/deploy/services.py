"""A folder for each service, with its configuration and its own secrets, and no other service's.

Paths in them are relative, so a service runs wherever its folder is the working one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from boltzgrid.live.external import refuse_external
from boltzgrid.live.local import check_live_limit
from boltzgrid.live.provision import BROKER, Provision, write_private
from boltzgrid.live.startup import SUPERVISOR_PATIENCE_S
from boltzgrid.record.folder import SCENARIO
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.layout import Layout
from boltzgrid_broker import mosquitto
from boltzgrid_node.testbed.supervisor import SupervisorConfig

MOSQUITTO, ORCHESTRATOR = "mosquitto", "orchestrator"
SUPERVISOR, ROSTER, PLUGIN = "supervisor.toml", "roster.toml", "plugin"
#: In the orchestrator's folder: the name of a run's folder that was made for it.
RUN_NAME = "run-name"
MQTT_PORT, CHANNEL_PORT = 1883, 7883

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
    _write_broker(provision, site, parent / MOSQUITTO)
    for dg, service in enumerate(dg_services(scenario)):
        _write_node(provision, site, parent / service, dg)
    write_private(parent / ORCHESTRATOR / ROSTER, provision.roster)
    write_private(parent / ORCHESTRATOR / SCENARIO, scenario.to_toml())
    provision.copy_plugin(parent / ORCHESTRATOR / PLUGIN)


def _write_broker(provision: Provision, site: Site, folder: Path) -> None:
    for name, text in mosquitto.files(provision.all_accounts, site.listen, site.broker[1]).items():
        write_private(folder / name, text)
    _write_supervisor(provision, site, folder, BROKER, ["mosquitto", "-c", mosquitto.CONFIG])


def _write_node(provision: Provision, site: Site, folder: Path, dg: int) -> None:
    plugin = provision.copy_plugin(folder / PLUGIN)
    node = provision.node(dg, provision.own_login(dg, *site.broker), plugin and plugin.relative_to(folder))
    config = write_private(folder / "node.toml", node)
    _write_supervisor(provision, site, folder, dg, config.relative_to(folder), provision.preload)


def _write_supervisor(
    provision: Provision,
    site: Site,
    folder: Path,
    process: int,
    child: Path | list[str],
    preload: Sequence[str] = (),
) -> None:
    config = SupervisorConfig(
        testbed=provision.enrol_supervisor([process]),
        children=[child],
        preload=list(preload),
        patience_s=SUPERVISOR_PATIENCE_S,
        health_file=site.health_file,
    )
    write_private(folder / SUPERVISOR, config)
