"""What signals ask of a watch."""

import os
import signal
from contextlib import ExitStack
from types import FrameType

from boltzgrid.record.interrupts import ENDINGS


class Requests:
    """Flags, since an exception could land in the middle of a write. `stack` restores the handlers."""

    def __init__(self, stack: ExitStack) -> None:
        self.stop = self.reload = False
        self._terminals = [stream for stream in (0, 1, 2) if os.isatty(stream)]
        self._earlier = {number: signal.getsignal(number) for number in ENDINGS}
        for number in ENDINGS:
            handler = self._hang_up if number.name == "SIGHUP" else self._stop
            stack.callback(signal.signal, number, signal.signal(number, handler))

    def _stop(self, *_: object) -> None:
        self.stop = True

    def _hang_up(self, number: int, frame: FrameType | None) -> None:
        """A terminal that closes sends SIGHUP too, and has then ceased to be a terminal."""
        end_command = self._earlier[signal.Signals(number)]
        if callable(end_command) and not all(map(os.isatty, self._terminals)):
            end_command(number, frame)
        else:
            self.reload = True
