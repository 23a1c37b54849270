"""A local worker. It is loky's, since multiprocessing's own would import the caller's script again."""

import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import Connection

from loky import ProcessPoolExecutor
from loky.backend import resource_tracker as lokys_tracker

#: A terminal or a job manager sends these to the workers too, but it is for the sweep to end them.
_SWEEPS_SIGNALS = (signal.SIGINT, signal.SIGTERM)
#: A file in the working directory must not stand in for a library.
_SAFE_PATH = "PYTHONSAFEPATH"
_ENVIRONMENT = {
    _SAFE_PATH: "1",
    "OPENBLAS_NUM_THREADS": "1",
    # loky would take a large batch for a leak, and restart the worker with a warning.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
}
_starting = threading.Lock()


@contextmanager
def worker() -> Iterator[Executor]:
    """Each has a pool of its own, because a death breaks a whole pool. Call it in a thread of its own."""
    if hasattr(signal, "pthread_sigmask"):
        # The worker inherits this thread's mask, which shields it while Python starts.
        _start_trackers()
        signal.pthread_sigmask(signal.SIG_BLOCK, _SWEEPS_SIGNALS)
    theirs, ours = Pipe(duplex=False)
    with ours, theirs:
        pool = ProcessPoolExecutor(1, initializer=_prepare, initargs=[theirs], env=_ENVIRONMENT)
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)


def _start_trackers() -> None:
    """Left to loky, these two helper processes would lift the mask, and import from the working directory."""
    with _starting:
        before = os.environ.get(_SAFE_PATH)
        os.environ[_SAFE_PATH] = before or "1"
        try:
            resource_tracker.ensure_running()
            lokys_tracker.ensure_running()
        finally:
            if before is None:
                del os.environ[_SAFE_PATH]


def _prepare(lifeline: Connection) -> None:
    for number in _SWEEPS_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    # A plugin's print must not get into the JSON, and a job that fails is run again where its error shows.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    threading.Thread(target=_end_with_sweep, args=[lifeline], daemon=True).start()


def _end_with_sweep(lifeline: Connection) -> None:
    """However the sweep ends, SIGKILL included, its end of the pipe closes."""
    try:
        lifeline.recv()
    finally:
        os._exit(0)
