"""write a compose file, the Mosquitto configuration, and a configuration per DG"""

import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boltzgrid.cli import options
from boltzgrid.errors import InputError
from boltzgrid_node.hosts import bare_host

if TYPE_CHECKING:
    from boltzgrid.deploy.services import Site

TLS_PORT = 8883
BROKER_ADDRESS, CHANNEL_ADDRESS = "127.0.0.1:1883", "127.0.0.1:7883"


def host(text: str) -> str:
    try:
        return bare_host(text.strip("[]"))  # As an IPv6 address is written before a port.
    except ValueError as error:
        raise ArgumentTypeError(f"HOST: {error}") from None


def address(text: str) -> tuple[str, int]:
    name, _, port = text.rpartition(":")
    if not (name and port.isdecimal() and 0 < int(port) < 2**16):
        raise ArgumentTypeError(f"write HOST:PORT, with a port from 1 to 65535, not {text!r}")
    return host(name), int(port)


def add_site(parser: ArgumentParser, title: str) -> None:
    group = parser.add_argument_group(title)
    for name, default in (("broker", BROKER_ADDRESS), ("orchestrator", CHANNEL_ADDRESS)):
        group.add_argument(
            f"--{name}",
            type=address,
            default=default,
            metavar="HOST:PORT",
            help=f"where the others find the {name} (default: {default})",
        )
    group.add_argument(
        "--listen", type=host, metavar="HOST", help="where the broker listens (default: its HOST)"
    )


def site_of(arguments: Namespace, health_file: Path | None = None) -> "Site":
    from boltzgrid.deploy.services import Site

    listen = arguments.listen or arguments.broker[0]
    return Site(arguments.broker, arguments.orchestrator, listen, health_file)


def configure(parser: ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    options.add_json(parser)
    add_site(parser, "for the services that run without containers")
    group = parser.add_argument_group("for DGs on their own hosts")
    group.add_argument(
        "--field",
        metavar="HOST",
        help="also write field/, with certificates and systemd units, for a broker at this name or address",
    )
    group.add_argument("--field-port", type=int, metavar="N", help=f"that broker's (default: {TLS_PORT})")
    group.add_argument(
        "--open-loop",
        action="store_true",
        help="run with no correction of the balance, from a tie's meter or from the frequency",
    )
    group.add_argument(
        "--emulator",
        type=address,
        metavar="HOST:PORT",
        help="drive emulated SunSpec devices, on this and the following ports, and write their file",
    )


def execute(arguments: Namespace) -> dict[str, Any]:
    if arguments.field_port is not None and arguments.field is None:
        raise InputError("--field-port: is the field broker's; add --field HOST")
    field_options = {"open_loop": arguments.open_loop, "emulator": arguments.emulator}
    for key, value in field_options.items():
        if value and arguments.field is None:
            raise InputError(f"--{key.replace('_', '-')}: is for a field deployment; add --field HOST")
    scenario = options.scenario_of(arguments)
    from boltzgrid.deploy.folder import write_deployment
    from boltzgrid.deploy.services import all_services
    from boltzgrid.field import FIELD
    from boltzgrid.field.deployment import EMULATOR
    from boltzgrid.field.node_config import holding_units

    port = TLS_PORT if arguments.field_port is None else arguments.field_port
    field = None if arguments.field is None else (arguments.field, port)
    site, until_stopped = site_of(arguments), not options.sets_duration(arguments)
    write_deployment(scenario, arguments.out, site, until_stopped, field, **field_options)
    print(f"Wrote {arguments.out}. In that folder: docker compose up")
    field_folder = field and str(arguments.out / FIELD)
    if field_folder:
        print(f"{field_folder} has a folder for each host. Events and links play no part there.")
        if arguments.emulator:
            site_file = shlex.quote(str(arguments.out / FIELD / EMULATOR))
            print(f"Start its devices with: boltzgrid emulate --site {site_file}")
        if holding := holding_units(scenario):
            print(
                f"These units will hold their output if their node dies: {', '.join(holding)}. "
                "To have one go to a safe output, give it a fallback in the scenario."
            )
    else:
        print("For DGs on their own hosts, with certificates and systemd units, add --field HOST.")
    return {"folder": str(arguments.out), "services": all_services(scenario), "field": field_folder}
