"""A local worker: a process that answers each job on a pipe with its rows.

The process is loky's, since multiprocessing's own would import the caller's script again. loky's executor
will not do: it waits for ever for the rest of an answer whose sender was killed, and its semaphores outlive
a killed sweep. A pipe just closes, whichever side dies.
"""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import Connection
from queue import SimpleQueue

from loky.backend import resource_tracker as lokys_tracker
from loky.backend.process import LokyProcess
from loky.backend.utils import kill_process_tree

from boltzgrid.experiments.jobs import Job, run_job

#: A terminal or a job manager sends these to the workers too, but it is for the sweep to end them.
_SWEEPS_SIGNALS = (signal.SIGINT, signal.SIGTERM)
#: A file in the working directory must not stand in for a library.
_SAFE_PATH = "PYTHONSAFEPATH"
_starting = threading.Lock()


@contextmanager
def start_worker() -> Iterator[Connection]:
    """Its first answer, with no rows, says that it is ready. Call this in a thread of its own."""
    if hasattr(signal, "pthread_sigmask"):
        # The worker inherits this thread's mask, which shields it while Python starts.
        _start_trackers()
        signal.pthread_sigmask(signal.SIG_BLOCK, _SWEEPS_SIGNALS)
    ours, theirs = Pipe()
    process = LokyProcess(target=_work, args=[theirs], env={_SAFE_PATH: "1", "OPENBLAS_NUM_THREADS": "1"})
    with ours:
        with theirs:
            process.start()
        try:
            yield ours
        finally:
            if process.is_alive():
                kill_process_tree(process)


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


def _work(sweep: Connection) -> None:
    for number in _SWEEPS_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    # A plugin's print must not get into the JSON, and a job that fails is run again where its error shows.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    jobs: SimpleQueue[Job] = SimpleQueue()

    def listen() -> None:
        """In a thread, so that the worker ends with the sweep even in the middle of a job."""
        try:
            while True:
                jobs.put(sweep.recv())
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        sweep.send([])
        while True:
            sweep.send(run_job(jobs.get()))
    finally:
        os._exit(1)  # A thread that a plugin began must not keep the pipe open.
