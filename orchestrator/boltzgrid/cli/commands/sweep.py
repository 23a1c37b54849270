"""run every combination of some values, with several seeds each, and write results.csv"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from boltzgrid.cli import options


def configure(parser: ArgumentParser) -> None:
    options.add_scenario(parser)
    options.add_repeatable(
        parser, "--vary", "KEY=V1,V2", "a scenario key and its values, such as network.loss=0,0.1,0.2"
    )
    parser.add_argument(
        "--seeds", type=int, default=1, metavar="N", help="runs per combination, from the scenario's seed up"
    )
    options.add_runners(parser)
    parser.add_argument("--live", action="store_true", help="run on real processes, one run at a time")
    options.add_broker(parser)
    options.add_output(parser)
    parser.epilog = "The same command with the same --out resumes a sweep that was interrupted."


def execute(arguments: Namespace) -> dict[str, Any]:
    from boltzgrid.cli.display import MAX_ROWS, ProgressBar, print_table
    from boltzgrid.experiments.axes import parse_axes
    from boltzgrid.experiments.folder import POINTS, RESULTS
    from boltzgrid.experiments.sweep import sweep
    from boltzgrid.experiments.tables import PEAK, SETTLED, metrics_of, points_table
    from boltzgrid.record.folder import REPORT

    options.load_plugins(arguments)
    name = f"sweep-{Path(arguments.scenario).stem}"
    with options.output_folder(arguments, name) as folder, ProgressBar() as bar:
        result = sweep(
            arguments.scenario,
            parse_axes(arguments.vary),
            arguments.seeds,
            values=options.overrides_of(arguments),
            out=folder,
            workers=arguments.workers,
            scheduler=arguments.scheduler,
            live=arguments.live,
            broker=arguments.broker,
            progress=bar.of_sweep,
        )
    print_table(*points_table(result, [m for m in metrics_of(result) if m not in (SETTLED, PEAK)], MAX_ROWS))
    if len(result.points) > MAX_ROWS:
        print(f"{len(result.points) - MAX_ROWS:,} more points are in {folder / POINTS}")
    print()
    if result.resumed:
        print(f"Resumed: {result.resumed:,} of {len(result):,} runs were already finished.")
    print(*(f"note: {note}" for note in result.notes), *result.verdict, sep="\n")
    print(f"Rows: {folder / RESULTS}\nReport: {folder / REPORT}")
    return result.summary
