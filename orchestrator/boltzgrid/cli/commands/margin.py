"""search for the largest delay or loss at which the grid still settles in a given time"""

from argparse import ArgumentParser, Namespace
from typing import Any

from boltzgrid.cli import options


def configure(parser: ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument("--of", choices=["delay", "loss"], default="delay", help="default: delay")
    parser.add_argument(
        "--within", type=float, required=True, metavar="SECONDS", help="the time allowed after the last event"
    )
    parser.add_argument("--seeds", type=int, default=10, metavar="N", help="runs per value (default: 10)")
    parser.add_argument(
        "--share", type=float, default=1.0, metavar="FRACTION", help="of seeds that must settle (default: 1)"
    )
    parser.add_argument(
        "--up-to", type=float, metavar="VALUE", help="where the search ends, in ms or as a loss"
    )
    parser.add_argument("--exhaustive", action="store_true", help="try every tick, or hundredth of loss")
    options.add_runners(parser)
    options.add_json(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    scenario = options.scenario_of(arguments)
    from boltzgrid.cli.display import ProgressBar, print_table
    from boltzgrid.experiments.margin import margin

    with ProgressBar() as bar:
        found = margin(
            scenario,
            arguments.of,
            within_s=arguments.within,
            seeds=arguments.seeds,
            share=arguments.share,
            up_to=arguments.up_to,
            exhaustive=arguments.exhaustive,
            workers=arguments.workers,
            scheduler=arguments.scheduler,
            progress=bar.of_sweep,
        )
    rows = [
        [
            f"{trial.value:g}",
            f"{trial.in_time:,} of {found.seeds:,}",
            "diverged" if trial.diverged else "never" if trial.slowest_s is None else f"{trial.slowest_s:g}",
            "passes" if trial.passed else "fails",
        ]
        for trial in found.trials
    ]
    print_table([found.key, "settled in time", "slowest (s)", ""], rows)
    print(f"\nEach run lasted {found.duration_s:g} s.", *found.verdict, sep="\n")
    return found.summary
