"""run live: a broker, one process per DG, and the orchestrator, in real time"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from boltzgrid.cli import options
from boltzgrid.errors import InputError


def configure(parser: ArgumentParser) -> None:
    options.add_scenario(parser)
    options.add_broker(parser)
    options.add_output(parser)
    parser.add_argument(
        "--dashboard",
        action="store_true",
        help="serve the live page, and go on until stopped unless --set gives duration_s",
    )
    parser.add_argument("--port", type=int, metavar="N", help="the dashboard's (default: a free one)")
    external = parser.add_argument_group("for a scenario with external DGs")
    external.add_argument(
        "--credentials",
        type=Path,
        metavar="DIR",
        help="where to put their files (default: a temporary folder)",
    )
    external.add_argument(
        "--wait", type=float, metavar="SECONDS", help="how long they have to join (default: 120)"
    )


def execute(arguments: Namespace) -> dict[str, Any]:
    if arguments.port is not None and not arguments.dashboard:
        raise InputError("--port: is the dashboard's; add --dashboard")
    scenario = options.scenario_of(arguments)
    from boltzgrid.api import run
    from boltzgrid.cli.display import ProgressBar, print_result

    with options.output_folder(arguments, scenario.name) as folder, ProgressBar() as bar:
        result = run(
            scenario,
            out=folder,
            broker=arguments.broker,
            progress=bar.of_run,
            dashboard=arguments.dashboard,
            port=arguments.port or 0,
            until_stopped=arguments.dashboard and not options.sets_duration(arguments),
            credentials=arguments.credentials,
            wait_s=arguments.wait,
        )
    print_result(result)
    return result.summary
