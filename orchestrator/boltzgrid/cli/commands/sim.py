"""the same controllers and faults in virtual time, in one process"""

from argparse import ArgumentParser, Namespace
from typing import Any

from boltzgrid.cli import options


def configure(parser: ArgumentParser) -> None:
    options.add_scenario(parser)
    options.add_output(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    scenario = options.scenario_of(arguments)
    from boltzgrid.api import simulate
    from boltzgrid.cli.display import ProgressBar, print_result

    with options.output_folder(arguments, scenario.name) as folder, ProgressBar() as bar:
        result = simulate(scenario, out=folder, progress=bar.of_run)
    print_result(result)
    return result.summary
