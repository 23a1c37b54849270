"""The `boltzgrid` command. Each module in `commands` is a subcommand."""

import argparse
import json
import os
import pkgutil
import signal
import stat
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from types import FrameType

from boltzgrid.cli import commands
from boltzgrid.cli.streams import Unbreakable
from boltzgrid.errors import InputError, RunError
from boltzgrid.record.interrupts import ENDINGS
from boltzgrid_node import __version__

#: Listed first in the help; the others follow by name.
_MAIN_COMMANDS = ("run", "sim", "init")


class Terminated(KeyboardInterrupt):
    """A signal, whose number is its argument, that ends a run just as Ctrl-C does."""


def main(argv: Sequence[str] | None = None) -> int:
    # A stream that was closed from the start is None.
    out, errors = (stream and Unbreakable(stream) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(errors):
        try:
            try:
                return _execute(_parser().parse_args(argv), whole_process=argv is None)
            finally:
                print(end="", flush=True)
        except OSError as error:
            with suppress(OSError):
                print(f"boltzgrid: {error}", file=sys.stderr)
            return 1


def _execute(arguments: argparse.Namespace, whole_process: bool) -> int:
    for number in ENDINGS:
        # nohup has SIGHUP ignored. A script's background job inherits SIGINT so, but `kill -INT` must end it.
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _hang_up if number.name == "SIGHUP" else _terminate)
    as_json = getattr(arguments, "json", False)
    try:
        # Not even a plugin's print may get into the JSON.
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            try:
                outcome, status = arguments.execute(arguments), 0
            finally:
                if whole_process:  # All that is left is to say how it went.
                    for number in ENDINGS:
                        signal.signal(number, signal.SIG_IGN)
    except InputError as error:
        outcome, status = {"error": str(error)}, 2
    except (RunError, OSError) as error:
        outcome, status = {"error": "\n".join([str(error), *getattr(error, "__notes__", [])])}, 1
    except KeyboardInterrupt as interrupt:
        outcome = {"error": " ".join(["interrupted.", *getattr(interrupt, "__notes__", [])])}
        status = 128 + (interrupt.args[0] if isinstance(interrupt, Terminated) else signal.SIGINT)
    if status:
        print(f"boltzgrid: {outcome['error']}", file=sys.stderr)
    if as_json:
        # JSON has no NaN or infinity, which a run that diverged may give.
        print(json.dumps(json.loads(json.dumps(outcome), parse_constant=lambda _: None), indent=2))
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="boltzgrid", description="Distributed economic dispatch over delayed, lossy MQTT."
    )
    parser.add_argument("--version", action="version", version=f"boltzgrid {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in dict.fromkeys([*_MAIN_COMMANDS, *names]):
        module = import_module(f"{commands.__name__}.{name}")
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(subparser)
        subparser.set_defaults(execute=module.execute)
    return parser


def _terminate(number: int, frame: FrameType | None) -> None:
    """A repeated signal must not break off the clearing up that the first began."""
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    if error is None:
        raise Terminated(number)


def _hang_up(number: int, frame: FrameType | None) -> None:
    """The terminal is gone, so writing to it would fail. Both it and the shell send the signal."""
    signal.signal(number, signal.SIG_IGN)
    for stream in (1, 2):
        if stat.S_ISCHR(os.fstat(stream).st_mode):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    _terminate(number, frame)
