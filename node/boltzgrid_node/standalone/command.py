"""The command `boltzgrid-node`, which is also `boltzgrid node`. It imports heavy things only when it runs."""

import logging
import signal
import sys
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "config", type=Path, metavar="CONFIG", help="a node's TOML file, as deploy --field writes it"
    )
    parser.add_argument(
        "--checkpoint",
        type=Path,
        metavar="FILE",
        help="where it keeps its state for a restart (default: beside CONFIG, ending in .checkpoint)",
    )
    parser.add_argument(
        "--check", action="store_true", help="check the config and its files, and run nothing"
    )


def execute(arguments: Namespace, prog: str = "boltzgrid") -> NoReturn:
    """Exits with 2 for bad input, and with 1 if the node cannot go on."""
    from boltzgrid_node.control import algorithm
    from boltzgrid_node.standalone.loading import load_node
    from boltzgrid_node.standalone.service import NodeError, run_standalone

    # A plugin imports `Algorithm`, `Field` and `Inputs` from boltzgrid, even if only the node is installed.
    if find_spec("boltzgrid") is None:
        sys.modules["boltzgrid"] = algorithm
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("boltzgrid_node").setLevel(logging.INFO)
    try:
        config = load_node(arguments.config)
        if arguments.check:
            print(f"{arguments.config} is a valid config for {config.name!r}")
        else:
            checkpoint = arguments.checkpoint or Path(f"{arguments.config}.checkpoint")
            run_standalone(config, checkpoint, reread=lambda: load_node(arguments.config))
    except (ValueError, NodeError, OSError) as error:
        print(f"{prog}: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ValueError) else 1)
    sys.exit(0)


def main() -> NoReturn:
    parser = ArgumentParser("boltzgrid-node", description="Run one DG with its device, on any MQTT broker.")
    configure(parser)
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # By an exception, so that the device is left in good order. nohup has SIGHUP ignored.
        if ending != signal.SIGHUP or signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    execute(parser.parse_args(), parser.prog)
