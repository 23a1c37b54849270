"""recompute a run from its record, and print max_difference"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from boltzgrid.cli import options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder")
    options.add_plugin(parser)
    options.add_json(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    from boltzgrid.results.replay import Replay

    options.load_plugins(arguments)
    replay = Replay(arguments.run)
    difference = replay.compare()
    print(f"max_difference {difference.max_difference:.3g}")
    if difference.tick is not None:
        print(f"in the {difference.column} of {difference.node} at tick {difference.tick}")
    elif difference.column is not None:
        print(f"in {difference.column}")
    if replay.damage is not None:
        print(replay.damage)
    return asdict(difference)
