"""emulate a SunSpec inverter, or a site of them, on Modbus TCP, to try nodes on"""

from argparse import REMAINDER, ArgumentParser, Namespace
from typing import NoReturn


def configure(parser: ArgumentParser) -> None:
    # The emulator has its own parser, whose options would cost every other command an import of pydantic.
    # With no character that starts an option, this one passes all on, --help too.
    parser.prefix_chars = "\0"
    parser.add_argument("options", nargs=REMAINDER)


def execute(arguments: Namespace) -> NoReturn:
    from boltzgrid_node.devices.emulator.__main__ import main

    raise SystemExit(main(arguments.options))
