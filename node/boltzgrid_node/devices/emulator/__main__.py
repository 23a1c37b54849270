"""The emulator's command line."""

import argparse
import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from boltzgrid_node.devices.emulator.settings import Settings, load_site
from boltzgrid_node.devices.sunspec.config import require_pymodbus

CHANGEABLE = {"load", "available", "frequency", "stuck_min", "stuck_max", "unstuck"}
ADDRESS = {"host", "port", "unit_id"}


def main(argv: Sequence[str] | None = None, prog: str = "boltzgrid emulate") -> int:
    """Return the exit status. Bad input exits with 2, as argparse does."""
    parser = _parser(prog)
    options = vars(parser.parse_args(argv))
    if misuse := _misuse(set(options)):
        parser.error(misuse)
    site, changing, tie, unstuck = (options.pop(name, None) for name in ("site", "change", "tie", "unstuck"))
    try:
        settings = Settings(**options)
        served = load_site(site) if site else settings
    except ValidationError as error:
        parser.error(
            "; ".join(
                f"{_option(str(each['loc'][0]))}: {each['msg'].removeprefix('Value error, ')}"
                for each in error.errors()
            )
        )
    except ValueError as error:
        parser.exit(2, f"{prog}: {error}\n")
    try:
        require_pymodbus()
        from boltzgrid_node.devices.emulator.network import change_inverter, change_tie, serve

        if tie:
            asyncio.run(change_tie(settings, closed=tie == "closed"))
        else:
            asyncio.run(change_inverter(settings, bool(unstuck)) if changing else serve(served))
    except (OSError, ValueError) as error:
        print(f"{prog}: {error}", file=sys.stderr)
        return 1
    return 0


def _misuse(given: set[str]) -> str | None:
    if "site" in given and len(given) > 1:
        return "--site takes no other option: its file has the settings, and --change takes a unit's --port"
    if "change" not in given:
        return "--tie and --unstuck go with --change" if given & {"tie", "unstuck"} else None
    changes = given - ADDRESS - {"change"}
    if "unstuck" in changes and changes & {"stuck_min", "stuck_max"}:
        return "--unstuck lifts --stuck-min and --stuck-max: give one or the other"
    if changes == {"tie"} or (changes and changes <= CHANGEABLE):
        return None
    return (
        "--change takes --load, --available, --frequency, --stuck-min, --stuck-max or --unstuck "
        "for an inverter, or --tie for a tie, with --host, --port and --unit-id"
    )


def _parser(prog: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=prog,
        description="Emulate a SunSpec inverter and its meter, or a site of them, on Modbus TCP, "
        "which has no authentication.",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("--site", type=Path, metavar="FILE", help="emulate the site of this TOML file")
    for name, field in Settings.model_fields.items():
        default = "" if field.default is None else f" (default: {field.default})"
        parser.add_argument(_option(name), metavar="VALUE", help=f"{field.description}{default}")
    running = parser.add_argument_group("a running emulator")
    running.add_argument(
        "--change",
        action="store_true",
        help="send --load, --available, --frequency, --stuck-min, --stuck-max or one of the next to --port",
    )
    running.add_argument("--unstuck", action="store_true", help="let the inverter follow its commands again")
    running.add_argument("--tie", choices=("open", "closed"), help="open or close a site's tie")
    return parser


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


if __name__ == "__main__":
    sys.exit(main(prog="python -m boltzgrid_node.devices.emulator"))
