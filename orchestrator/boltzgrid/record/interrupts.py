"""Keeps Ctrl-C and its kin from landing in the middle of a record."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

#: The signals that ask a run to end. Windows has no SIGHUP.
ENDINGS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class HeldSignals:
    """Within it, a signal's handler waits for the next `allowed` block, or for the end.

    Once a handler has raised, the run is ending, and later signals are dropped.
    """

    def __init__(self) -> None:
        self._handlers: dict[int, Callable[[int, FrameType | None], Any]] = {}
        self._waiting: list[int] = []
        self._allowed = self._ending = False

    def __enter__(self) -> Self:
        # No other thread is ever interrupted.
        if threading.current_thread() is threading.main_thread():
            for number in ENDINGS:
                if callable(handler := signal.getsignal(number)):
                    self._handlers[number] = handler
                    signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            if signal.getsignal(number) == self._receive:
                signal.signal(number, handler)
        self._deliver()

    @contextmanager
    def allowed(self) -> Iterator[None]:
        self._allowed = True
        try:
            self._deliver()
            yield
            self._ending = False  # Whatever a handler raised was swallowed, so the run goes on.
        finally:
            self._allowed = False

    def _receive(self, number: int, frame: FrameType | None) -> None:
        self._waiting.append(number)
        if self._allowed:
            self._deliver()

    def _deliver(self) -> None:
        while self._waiting and not self._ending:
            self._ending = True
            number = self._waiting.pop(0)
            self._handlers[number](number, None)
            self._ending = False
