"""change a field deployment that runs: its DGs, a password, or a DG's maintenance mode"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boltzgrid.cli import options

if TYPE_CHECKING:
    from boltzgrid.field import SiteChange


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", dest="action", required=True)

    def action(name: str, purpose: str) -> ArgumentParser:
        parser = actions.add_parser(name, help=purpose, description=purpose)
        parser.add_argument("folder", type=Path, metavar="DIR", help="the folder that deploy --field wrote")
        options.add_json(parser)
        return parser

    add = action("add", "add a DG, as a scenario describes it")
    add.add_argument("name", metavar="DG")
    add.add_argument("scenario", metavar="SCENARIO", help="one that has this DG among its generators")
    options.add_repeatable(
        add, "--neighbour", "DG", "talk to this DG, and not to those in the scenario's graph"
    )
    options.add_plugin(add)

    action("remove", "remove a DG").add_argument("name", metavar="DG")
    action("link", "make two DGs neighbours").add_argument("names", nargs=2, metavar="DG")

    whose = action("password", "replace a password").add_mutually_exclusive_group(required=True)
    whose.add_argument("name", nargs="?", metavar="DG")
    whose.add_argument("--observer", action="store_true", help="the one that boltzgrid watch uses")

    maintenance = action("maintenance", "switch a DG's maintenance mode")
    maintenance.add_argument("name", metavar="DG")
    maintenance.add_argument("mode", choices=("on", "off"))


def execute(arguments: Namespace) -> dict[str, Any]:
    change = _change(arguments)
    print("\n".join(f"Wrote {path}" for path in change.files) or "No file had to change.")
    for note in change.notes:
        print(note)
    if change.steps:
        print("\nNow, in this order:")
    for number, step in enumerate(change.steps, 1):
        print(f"{number:2}. {step}")
    steps = [vars(step) | {"folder": str(step.folder)} for step in change.steps]
    return {"files": list(map(str, change.files)), "notes": change.notes, "steps": steps}


def _change(arguments: Namespace) -> "SiteChange":
    from boltzgrid import field
    from boltzgrid.scenario.schema import Scenario

    match arguments.action:
        case "add":
            options.load_plugins(arguments)
            scenario = Scenario.load(arguments.scenario)
            return field.add_dg(arguments.folder, arguments.name, scenario, neighbours=arguments.neighbour)
        case "remove":
            return field.remove_dg(arguments.folder, arguments.name)
        case "link":
            return field.link_dgs(arguments.folder, *arguments.names)
        case "password":
            return field.replace_password(arguments.folder, arguments.name)
        case _:
            return field.set_maintenance(arguments.folder, arguments.name, arguments.mode == "on")
