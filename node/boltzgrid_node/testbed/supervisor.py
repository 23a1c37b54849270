"""Launches and kills a testbed's processes at the orchestrator's word.

On one machine a single supervisor forks all nodes, which then share its loaded libraries. In a container it
is the first process, because that one cannot be killed from inside. When the channel closes, as it does even
if the orchestrator is killed, it kills its children and exits. If it is killed, their lifeline ends them.
"""

import fcntl
import gc
import os
import selectors
import shutil
import signal
import socket
import sys
import tempfile
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from boltzgrid_node.algorithms.plugin_guard import AlgorithmError
from boltzgrid_node.config import ChannelLogin, Settings
from boltzgrid_node.testbed import protocol
from boltzgrid_node.testbed.lifeline import Lifeline, lifeline

_LAST_WORDS_BYTES = 4000


class SupervisorConfig(Settings):
    testbed: ChannelLogin
    #: Each is the path of a node's config, or a command.
    children: list[Path | list[str]]
    #: The children whose config is a relay's, which stands in for an external DG.
    relays: list[int] = []
    #: Modules to import once, before forking.
    preload: list[str] = []
    #: How long to wait for the orchestrator, which in another container may start later.
    patience_s: float = 0.0
    #: A folder of secrets to delete at the end.
    remove: Path | None = None
    #: Secrets elsewhere, to delete with it.
    remove_files: list[Path] = []
    #: A file to keep while any child runs, for a container's health check.
    health_file: Path | None = None


class Supervisor:
    def __init__(
        self, config: SupervisorConfig, channel: socket.socket, state_folder: Path, line: Lifeline
    ) -> None:
        self._children, self._health_file = config.children, config.health_file
        self._relays = config.relays
        self._channel, self._state_folder, self._lifeline = channel, state_folder, line
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._channel, selectors.EVENT_READ)
        self._pids: dict[int, int] = {}

    def serve(self) -> None:
        splitter = protocol.LineSplitter()
        try:
            while True:
                for key, _ in self._selector.select():
                    if key.data is not None:
                        self._listen(key.fd, *key.data)
                        continue
                    if not (received := self._channel.recv(65536)):
                        return
                    for line in splitter.feed(received):
                        self._obey(protocol.Order.model_validate_json(line))
        finally:
            for pid in self._pids.values():
                os.kill(pid, signal.SIGKILL)
            for pid in self._pids.values():
                os.waitpid(pid, 0)

    def _obey(self, order: protocol.Order) -> None:
        if order.kind == "kill":
            if order.child in self._pids:
                os.kill(self._pids[order.child], signal.SIGKILL)
            return
        output, childs_output = os.pipe()
        if (pid := os.fork()) == 0:
            self._become(order.child, childs_output)
        os.close(childs_output)
        self._pids[order.child] = pid
        self._selector.register(output, selectors.EVENT_READ, (order.child, bytearray()))
        if self._health_file is not None:
            self._health_file.touch()

    def _become(self, number: int, output: int) -> NoReturn:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.setpgid(0, self._lifeline.group)
            self._lifeline.pipe.close()
            os.closerange(3, max(output, *(key.fd for key in self._selector.get_map().values())) + 1)
            child = self._children[number]
            if isinstance(child, list):
                os.execvp(child[0], child)
            if number in self._relays:
                from boltzgrid_node.testbed.relay import run_relay

                run_relay(child)
            else:
                from boltzgrid_node.testbed.loop import run_node

                run_node(child, self._state_folder / f"{number}.checkpoint")
        except BaseException as error:
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            # An error of the system, such as a program that is not there, has no line worth showing.
            frames = 0 if isinstance(error, OSError | AlgorithmError) else -3
            traceback.print_exception(error, limit=frames, chain=False)
            os._exit(1)
        os._exit(0)

    def _listen(self, output: int, number: int, last_words: bytearray) -> None:
        """Keep the end of a child's output. Its end of the pipe closes when it exits."""
        if said := os.read(output, 65536):
            last_words[:] = (last_words + said)[-_LAST_WORDS_BYTES:]
            return
        self._selector.unregister(output)
        os.close(output)
        status = os.waitstatus_to_exitcode(os.waitpid(self._pids.pop(number), 0)[1])
        if self._health_file is not None and not self._pids:
            self._health_file.unlink(missing_ok=True)
        words = last_words.decode(errors="replace").strip()
        self._channel.sendall(protocol.Exited(child=number, status=status, last_words=words).encode())


def mark_in_use(folder: Path) -> None:
    """For as long as this process lives, so that nobody replaces the secrets in `folder`."""
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)


def main(config_path: Path) -> None:
    mark_in_use(config_path.parent)
    config = SupervisorConfig.read(config_path)

    def leave(status: int) -> NoReturn:
        for path in config.remove_files:
            with suppress(OSError):
                path.unlink()
        if config.remove is not None:
            shutil.rmtree(config.remove, ignore_errors=True)
        os._exit(status)

    signal.signal(signal.SIGTERM, lambda *_: leave(0))
    for module in config.preload:
        import_module(module)
    gc.freeze()  # A collection in a child would copy every page that it shares with the others.
    try:
        channel = protocol.connect(config.testbed, config.patience_s)
    except OSError as error:
        print(f"supervisor: cannot reach the orchestrator: {error}", file=sys.stderr, flush=True)
        leave(1)

    def hang_up(*_: object) -> None:
        with suppress(OSError):
            channel.shutdown(socket.SHUT_RDWR)

    signal.signal(signal.SIGTERM, hang_up)
    with (
        tempfile.TemporaryDirectory(prefix="boltzgrid-state-") as state,
        lifeline() as line,
        suppress(ConnectionError),
    ):
        Supervisor(config, channel, Path(state), line).serve()
    leave(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
