"""The emulator's command line."""

import argparse
import asyncio
import sys
from collections.abc import Sequence

from pydantic import ValidationError

from boltzgrid_node.devices.emulator.site import Settings
from boltzgrid_node.devices.sunspec.config import require_pymodbus

CHANGEABLE = {"load", "available", "frequency"}
ADDRESS = {"host", "port", "unit_id"}


def main(argv: Sequence[str] | None = None, prog: str = "boltzgrid emulate") -> int:
    """Return the exit status. Bad input exits with 2, as argparse does."""
    parser = _parser(prog)
    options = vars(parser.parse_args(argv))
    changing = options.pop("change", False)
    if changing and (not options.keys() & CHANGEABLE or options.keys() - CHANGEABLE - ADDRESS):
        parser.error("--change takes --load, --available or --frequency, with --host, --port and --unit-id")
    try:
        settings = Settings(**options)
    except ValidationError as error:
        parser.error("; ".join(f"{_option(str(each['loc'][0]))}: {each['msg']}" for each in error.errors()))
    try:
        require_pymodbus()
        from boltzgrid_node.devices.emulator.network import change, serve

        asyncio.run(change(settings) if changing else serve(settings))
    except (OSError, ValueError) as error:
        print(f"{prog}: {error}", file=sys.stderr)
        return 1
    return 0


def _parser(prog: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=prog,
        description="Emulate a SunSpec inverter and its meter on Modbus TCP, which has no authentication.",
        argument_default=argparse.SUPPRESS,
    )
    for name, field in Settings.model_fields.items():
        default = "" if field.default is None else f" (default: {field.default})"
        parser.add_argument(_option(name), metavar="VALUE", help=f"{field.description}{default}")
    parser.add_argument(
        "--change", action="store_true", help="send --load, --available or --frequency to a running emulator"
    )
    return parser


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


if __name__ == "__main__":
    sys.exit(main(prog="python -m boltzgrid_node.devices.emulator"))
