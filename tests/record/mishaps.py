"""A program that runs the command many times, each with a mishap, and prints how each ended.

Its argument is a list of trials as JSON. Each is forked from loaded libraries, and has these keys:
`arguments`; `out`; `kind`, which is a signal's name, "full" or "limit"; and `at`, the number of the change
to a file in `out` at which it strikes, or the limit in bytes. A signal comes `delay_s` later, `times` times.
"""

import errno
import itertools
import json
import os
import resource
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from boltzgrid.cli import main


def arm(trial, tell):
    out, kind, changes = trial["out"], trial["kind"], itertools.count()

    def note_what_is_recorded():
        with suppress(FileNotFoundError):
            os.write(tell, b"%d\n" % json.loads(Path(out, "summary.json").read_bytes())["ticks"])

    def send():
        note_what_is_recorded()
        for _ in range(trial.get("times", 1)):
            os.kill(os.getpid(), signal.Signals[kind])
            time.sleep(0.002)

    def strike(event, details):
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if not (writes or event in ("os.rename", "os.remove")) or not str(details[0]).startswith(out):
            return
        number = next(changes)
        if kind == "limit":
            note_what_is_recorded()
        elif kind == "full":
            if number >= trial["at"] and writes:
                note_what_is_recorded()
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(details[0]))
        elif number == trial["at"] and "delay_s" in trial:
            timer = threading.Timer(trial["delay_s"], send)
            timer.daemon = True
            timer.start()
        elif number == trial["at"]:
            send()

    if kind == "limit":
        resource.setrlimit(resource.RLIMIT_FSIZE, (trial["at"], trial["at"]))
    sys.addaudithook(strike)


def attempt(trial):
    (errors, errors_in), (told, tell) = os.pipe(), os.pipe()
    if (pid := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(errors_in, 2)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        sys.argv[1:] = [*trial["arguments"], "--out", trial["out"]]
        arm(trial, tell)
        sys.exit(main())
    os.close(errors_in)
    os.close(tell)
    with os.fdopen(errors) as messages, os.fdopen(told) as ticks:
        return {
            "errors": messages.read(),
            "recorded": max(map(int, ticks), default=0),
            "status": os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]),
        }


if __name__ == "__main__":
    for module in ("api", "report", "experiments.sweep", "experiments.report"):
        import_module(f"boltzgrid.{module}")
    print(json.dumps([attempt(trial) for trial in json.loads(sys.argv[1])]))
