"""record and show a field deployment, without steering it"""

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from boltzgrid.cli import options
from boltzgrid.errors import InputError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="observer.toml, from deploy --field")
    options.add_output(parser)
    parser.add_argument("--port", type=int, default=0, metavar="N", help="the page's (default: a free one)")
    parser.add_argument(
        "--duration", type=float, default=math.inf, metavar="SECONDS", help="default: until Ctrl-C or SIGTERM"
    )
    parser.add_argument(
        "--alarm-after",
        type=float,
        default=45.0,
        metavar="SECONDS",
        help="how long a fault must last (default: 45)",
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        default=2.0,
        metavar="PERCENT",
        help="of the rating, for an imbalance or a limit (default: 2)",
    )


def execute(arguments: Namespace) -> dict[str, Any]:
    from boltzgrid_node.standalone.loading import load_observer

    if not arguments.duration > 0:
        raise InputError("--duration: give a number of seconds above 0")
    if not 0 < arguments.alarm_after < math.inf:
        raise InputError("--alarm-after: give a number of seconds above 0")
    if not 0 < arguments.tolerance <= 100:
        raise InputError("--tolerance: give a percentage above 0, and at most 100")
    try:
        config = load_observer(arguments.config)
    except ValueError as error:
        raise InputError(str(error)) from None
    from boltzgrid.dashboard.server import listen
    from boltzgrid.watch.watcher import Watcher

    with (
        listen("127.0.0.1", arguments.port) as browsers,
        options.output_folder(arguments, f"watch-{config.grid}") as folder,
    ):
        watcher = Watcher(config, arguments.config, arguments.alarm_after, arguments.tolerance / 100)
        summary = watcher.watch(folder, browsers, arguments.duration)
    ignored = sum(entry["count"] for entry in summary["ignored"])
    print(f"Recorded {summary['statuses']:,} statuses in {folder}, and ignored {ignored:,}.")
    if alarms := summary["alarms"]:
        times, still = (sum(alarm[key] for alarm in alarms) for key in ("times_raised", "raised"))
        print(f"Alarms raised: {times:,}. Still raised: {still:,}.")
    return summary
