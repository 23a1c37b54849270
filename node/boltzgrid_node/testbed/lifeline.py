"""A process group that is killed when its maker ends, even by SIGKILL."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

# Linux's parent-death signal would not do: AppArmor clears it, a wrapper script does not pass it on, and
# macOS has none. The watcher goes to the background, so that its maker has no child but those it asked for.
_WATCHER = "trap '' HUP; exec 3<&0; (read _ <&3; kill -s KILL 0) &"


class Lifeline(NamedTuple):
    group: int
    #: The group is killed once every copy of this is closed, so a forked member must close its own.
    pipe: IO[bytes]


@contextmanager
def lifeline() -> Iterator[Lifeline]:
    with subprocess.Popen(
        _WATCHER,
        shell=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as shell:
        shell.wait()
        assert shell.stdin is not None
        yield Lifeline(shell.pid, shell.stdin)
