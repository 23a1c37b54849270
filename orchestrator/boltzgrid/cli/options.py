"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boltzgrid.errors import InputError

if TYPE_CHECKING:
    from boltzgrid.scenario.schema import Scenario

_SHORT_FORMS = {"latency": "network.latency_ms", "loss": "network.loss", "seed": "seed"}


def add_repeatable(parser: ArgumentParser, option: str, value: str, purpose: str, kind: type = str) -> None:
    parser.add_argument(
        option, type=kind, action="append", default=[], metavar=value, help=f"{purpose}; repeatable"
    )


def add_scenario(parser: ArgumentParser) -> None:
    parser.add_argument(
        "scenario",
        nargs="?",
        default="paper",
        metavar="SCENARIO",
        help="paper (the default), ieee30, synthetic:SIZE, a TOML file, a MATPOWER .m file or a CSV table",
    )
    add_repeatable(parser, "--set", "KEY=VALUE", "override a scenario value, such as generators.G1.p_max=500")
    parser.add_argument("--latency", type=float, metavar="MS", help="one-way delay of every link")
    parser.add_argument("--loss", type=float, metavar="FRACTION", help="share of messages lost, from 0 to 1")
    parser.add_argument("--seed", type=int, metavar="N", help="decides which messages are lost and delayed")
    add_plugin(parser)


def add_plugin(parser: ArgumentParser) -> None:
    add_repeatable(parser, "--plugin", "FILE.py", "make your own algorithms available by name", Path)


def load_plugins(arguments: Namespace) -> None:
    files: dict[str, Path] = {}
    for path in arguments.plugin:
        from boltzgrid.plugins.loading import load_plugin

        for name in load_plugin(path):
            if not files.setdefault(name, path).expanduser().samefile(path.expanduser()):
                raise InputError(f"{path}: {files[name]} also defines {name!r}; rename one of the two")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")


def add_output(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the folder for the results (default: a new one in runs/)"
    )
    add_json(parser)


def add_broker(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--broker",
        default="auto",
        metavar="BROKER",
        help="auto (Mosquitto if installed), embedded, mosquitto, or a URL such as mqtt://user@host:1883",
    )


def add_runners(parser: ArgumentParser) -> None:
    parser.add_argument("--workers", type=int, metavar="N", help="how many cores to use (default: all)")
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on the Dask cluster at an address such as tcp://HOST:8786"
    )


def overrides_of(arguments: Namespace) -> dict[str, Any]:
    from boltzgrid.scenario.overrides import parse_assignment

    short = [(key, getattr(arguments, option)) for option, key in _SHORT_FORMS.items()]
    overrides: dict[str, Any] = {}
    for key, value in [*map(parse_assignment, arguments.set), *(s for s in short if s[1] is not None)]:
        overrides.pop(key, None)  # They apply in order, so a key that is given again moves to the end.
        overrides[key] = value
    return overrides


def scenario_of(arguments: Namespace) -> "Scenario":
    from boltzgrid.plugins.loading import tried_algorithm
    from boltzgrid.scenario.schema import Scenario

    load_plugins(arguments)
    scenario = Scenario.load(arguments.scenario, overrides_of(arguments))
    tried_algorithm(scenario)
    return scenario


@contextmanager
def output_folder(arguments: Namespace, name: str) -> Iterator[Path]:
    """The folder that --out names, or a new one, which goes again if nothing was written to it."""
    from boltzgrid.record.folder import SUMMARY, new_folder

    folder: Path = arguments.out or new_folder(name)
    try:
        yield folder
    except KeyboardInterrupt as interrupt:
        if (folder / SUMMARY).exists():
            interrupt.add_note(f"What was recorded until then is in {folder}")
        raise
    finally:
        if arguments.out is None:
            with suppress(OSError):
                folder.rmdir()


def sets_duration(arguments: Namespace) -> bool:
    return overrides_of(arguments).get("duration_s") is not None
