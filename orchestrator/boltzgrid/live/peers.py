"""The orchestrator's end of the testbed channel: who is connected, what they say, and who has died."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto

from boltzgrid.errors import RunError
from boltzgrid.live.clock import Clock
from boltzgrid.provision import BROKER, Roster
from boltzgrid_node.testbed import protocol
from boltzgrid_node.testbed.external import FROM_PEER, Answer, FromPeer

_LOGIN_TIMEOUT_S = 10


class Life(Enum):
    """A process goes round these in order. An exit that no kill preceded fails the run.

    A node is `UP` once it has connected, the broker as soon as it is launched.
    """

    DOWN = auto()
    LAUNCHED = auto()
    UP = auto()
    KILLED = auto()


class Peers:
    """Processes are known by their DG's number, or as `BROKER`."""

    def __init__(
        self,
        roster: Roster,
        names: list[str],
        on_report: Callable[[int, protocol.Report], None],
        on_answer: Callable[[int, Answer], None],
    ) -> None:
        self._roster, self.names, self._on_report = roster, names, on_report
        self._on_answer = on_answer
        self.clock = Clock()
        self._dg_of = {token: dg for dg, token in enumerate(roster.nodes)}
        self._writers: dict[str, asyncio.StreamWriter] = {}
        self._place = {
            process: (token, child)
            for token, processes in roster.supervisors.items()
            for child, process in enumerate(processes)
        }
        self.life = dict.fromkeys(self._place, Life.DOWN)
        self.readiness: dict[int, protocol.Readiness] = {}
        #: Whoever starts the supervisors may know that one is gone before it has ever called.
        self.supervisor_exited: Callable[[], bool] = lambda: False
        self._failure: RunError | None = None
        self._closing = False
        self._news = asyncio.Event()

    def name(self, process: int) -> str:
        if process == BROKER:
            return self._roster.broker_name
        return f"the {'relay of' if process in self._roster.external else 'node'} {self.names[process]!r}"

    def unsupervised(self) -> list[int]:
        return [process for process, (token, _) in self._place.items() if token not in self._writers]

    def launch(self, process: int) -> None:
        self.life[process] = Life.UP if process == BROKER else Life.LAUNCHED
        token, child = self._place[process]
        self._write(token, protocol.Order(kind="launch", child=child))

    def kill(self, process: int) -> None:
        self.life[process] = Life.KILLED
        token, child = self._place[process]
        self._write(token, protocol.Order(kind="kill", child=child))

    def tell(self, dg: int, *lines: protocol.ToNode) -> None:
        self._write(self._roster.nodes[dg], *lines)

    def fail(self, message: str) -> None:
        """Make `wait_for` raise. The first failure is the cause; later ones are its effects."""
        if self._failure is None and not self._closing:
            self._failure = RunError(message)
        self.wake()

    def wake(self) -> None:
        self._news.set()

    async def wait_for(self, condition: Callable[[], bool], timeout_s: float) -> bool:
        """Whether `condition`, tried at each `wake`, came to hold in time. Raises if a process failed."""

        async def wait() -> None:
            while self._failure is None and not condition():
                self._news.clear()
                await self._news.wait()

        if not condition():
            with suppress(TimeoutError):
                await self.clock.within(timeout_s, wait)
        if self._failure is not None:
            raise self._failure
        return condition()

    def close(self) -> None:
        """Every peer ends when its channel closes."""
        self._closing = True
        for writer in self._writers.values():
            writer.transport.abort()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Handle one connection. A stranger's is closed with no effect on the run."""
        token = ""
        with suppress(TimeoutError, ValueError, ConnectionError):
            token = (await self.clock.within(_LOGIN_TIMEOUT_S, reader.readline)).decode().strip()
        dg, processes = self._dg_of.get(token), self._roster.supervisors.get(token, [])
        if not self._closing and (processes or dg is not None):
            self._writers[token] = writer
            if dg is not None and self.life[dg] is Life.LAUNCHED:
                self.life[dg] = Life.UP
            self.wake()
            splitter = protocol.LineSplitter()
            with suppress(ConnectionError):
                while received := await reader.read(protocol.MAX_LINE_BYTES):
                    for line in splitter.feed(received):
                        if dg is not None and (report := protocol.read_report(line)) is not None:
                            self._on_report(dg, report)
                        else:
                            self._hear(FROM_PEER.validate_json(line), dg, processes)
            # A node's death is reported by its supervisor, which knows the cause.
            if processes:
                self.fail(f"the supervisor of {self.name(processes[0])} died")
        writer.close()

    def _hear(self, line: FromPeer, dg: int | None, processes: list[int]) -> None:
        if isinstance(line, protocol.Exited):
            process = processes[line.child]
            if self.life[process] is not Life.KILLED:
                self.fail(f"{self.name(process)} {_manner_of_death(line)}")
            self.life[process] = Life.DOWN
        elif dg is not None and isinstance(line, protocol.Readiness):
            self.readiness[dg] = line
        elif dg is not None and isinstance(line, Answer):
            self._on_answer(dg, line)

    def _write(self, token: str, *lines: protocol.ToNode | protocol.Order) -> None:
        if not (writer := self._writers[token]).is_closing():
            writer.write(b"".join([line.encode() for line in lines]))


def _manner_of_death(exited: protocol.Exited) -> str:
    if exited.status < 0:
        return f"died unexpectedly: it was killed by {signal.Signals(-exited.status).name}"
    return f"stopped with exit status {exited.status}" + (
        f":\n{exited.last_words}" if exited.last_words else ""
    )
