"""Standard output and error that outlive their reader."""

import os
from collections.abc import Callable
from typing import Any, TextIO


class Unbreakable:
    """Once a pipe is closed, as by `| head`, the rest is dropped, and the run goes on to its end."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        # A pipe on Windows may have no Greek letters.
        encoding = self._stream.encoding or "utf-8"
        self._attempt(self._stream.write, text.encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            # Python would try again with what is left in the buffer as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if not isinstance(error, BrokenPipeError):
                raise OSError(f"{self._stream.name}: cannot be written ({error.strerror})") from None
