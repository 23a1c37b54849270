"""be one of the services that `deploy` sets up"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from boltzgrid.cli import options
from boltzgrid.cli.commands.deploy import CHANNEL_ADDRESS, add_site, address, site_of


def configure(parser: ArgumentParser) -> None:
    services = parser.add_subparsers(title="services", metavar="SERVICE", required=True)
    provision = services.add_parser("provision", help="write fresh secrets into Compose's volumes")
    provision.set_defaults(service=_provision)
    options.add_scenario(provision)
    provision.add_argument("--volumes", type=Path, required=True, help="holds a folder per service")
    provision.add_argument("--project", type=Path, required=True, help="its owner gets the results")
    provision.add_argument("--health-file", type=Path, help="a supervisor keeps it while its child runs")
    add_site(provision, "addresses")

    orchestrator = services.add_parser("orchestrator", help="play the scenario in the working folder")
    orchestrator.set_defaults(service=_orchestrate)
    orchestrator.add_argument(
        "--channel",
        type=address,
        default=CHANNEL_ADDRESS,
        metavar="HOST:PORT",
        help="where to listen for the other services (default: %(default)s)",
    )
    orchestrator.add_argument("--dashboard", type=address, metavar="HOST:PORT", help="serve the live page")
    orchestrator.add_argument("--until-stopped", action="store_true", help="ignore the scenario's length")
    options.add_json(orchestrator)
    for service in (provision, orchestrator):
        service.add_argument("--runs", type=Path, default=Path("runs"), help="holds the runs' folders")


def execute(arguments: Namespace) -> dict[str, Any]:
    outcome: dict[str, Any] = arguments.service(arguments)
    return outcome


def _provision(arguments: Namespace) -> dict[str, Any]:
    scenario = options.scenario_of(arguments)
    from boltzgrid.deploy.volumes import fill_volumes

    site = site_of(arguments, arguments.health_file)
    if not fill_volumes(scenario, site, arguments.volumes, arguments.runs, arguments.project):
        print("The testbed is running, so its secrets stay. For a new run, `docker compose down` first.")
    return {}


def _orchestrate(arguments: Namespace) -> dict[str, Any]:
    from boltzgrid.api import player_for
    from boltzgrid.cli.display import ProgressBar, print_result
    from boltzgrid.deploy.services import orchestrate

    with ProgressBar() as bar, player_for(arguments.dashboard) as player:
        result = orchestrate(
            Path(), arguments.channel, arguments.runs, bar.of_run, player, arguments.until_stopped
        )
    print_result(result)
    return result.summary
