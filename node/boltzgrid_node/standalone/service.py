"""A standalone node's process: its schedule, its connections, and its end."""

import asyncio
import errno
import fcntl
import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import uvloop

from boltzgrid_node.algorithms.plugin_guard import AlgorithmError
from boltzgrid_node.devices import Device, device_for
from boltzgrid_node.pacing import SkipMissedTicks
from boltzgrid_node.standalone.config import StandaloneConfig
from boltzgrid_node.standalone.connections import Connections
from boltzgrid_node.standalone.state_log import StateLog
from boltzgrid_node.standalone.station import SHUT_OUT_S, DivergedError, Station
from boltzgrid_node.standalone.status import Status

#: How long the first tick waits for the broker's answer, and the end for its receipt.
BROKER_PATIENCE_S = 2.0
#: How often states are looked at, which bounds the log of one that flaps.
REVIEW_S = 0.25

log = logging.getLogger(__name__)


class NodeError(RuntimeError):
    """The node cannot go on. The message is fit to show an operator."""


class Service:
    def __init__(self, config: StandaloneConfig, device: Device, checkpoint_path: Path) -> None:
        self._config, self._device = config, device
        self._station = Station(config, device, checkpoint_path)
        self._connections = Connections(config, self._on_message, will=self._station.will().encode())
        self._state_log = StateLog(config, self._station, self._connections)
        self._shut_out: dict[int, asyncio.Task[None]] = {}
        self._stopping = asyncio.Event()
        self._started = monotonic()
        self._pacing = SkipMissedTicks(config.tuning.tick_s, self._started)

    async def serve(self) -> None:
        """Run until SIGTERM or SIGINT."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        asyncio.get_running_loop().set_exception_handler(_report)
        # The device comes first, so that an unfit one is refused before any neighbour counts on it.
        async with self._device, asyncio.TaskGroup() as tasks:
            connection = tasks.create_task(self._connections.maintain())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._connections.tried(), BROKER_PATIENCE_S)
            if self._connections.refused:
                login = self._config.broker
                raise NodeError(
                    f"cannot join the broker {login.host}:{login.port}: {self._connections.fault}"
                )
            ticking = tasks.create_task(self._keep_time())
            await self._stopping.wait()
            ticking.cancel()
            stopped = self._status().model_copy(update={"state": "stopped"})
            await self._connections.main.sign_off(stopped.encode(), BROKER_PATIENCE_S)
            connection.cancel()
        log.info("stopped")

    async def _keep_time(self) -> None:
        tick_s = self._config.tuning.tick_s
        self._pacing.due = review_due = status_due = monotonic()
        while True:
            for edge, payload in self._station.tick().items():
                self._connections.publish(edge, payload)
            now, changed = monotonic(), False
            if now >= review_due:
                review_due, changed = now + REVIEW_S, self._state_log.update(now - self._started)
            if changed or self._pacing.due + tick_s / 2 > status_due:
                status_due = self._pacing.due + self._config.status_s
                self._connections.main.publish_status(self._status().encode())
            await asyncio.sleep(self._pacing.wait_s(monotonic()))
            self._pacing.begin_tick(monotonic())

    def _status(self) -> Status:
        return self._station.status(monotonic() - self._started, self._pacing.missed)

    def _on_message(self, edge: int, payload: bytes) -> None:
        reason = self._station.receive(edge, payload)
        if reason is not None and self._station.filters[edge].ignored[reason] == 1:
            self._state_log.note_ignored(edge, reason)
        if reason == "flood" and (edge not in self._shut_out or self._shut_out[edge].done()):
            self._shut_out[edge] = asyncio.create_task(self._connections.shut_out(edge, SHUT_OUT_S))


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # aiomqtt may ask to write to a socket that has just closed. The transport reports the loss itself.
    if getattr(context.get("exception"), "errno", None) != errno.EBADF:
        loop.default_exception_handler(context)


def run_standalone(config: StandaloneConfig, checkpoint_path: Path, device: Device | None = None) -> None:
    """Run until SIGTERM or SIGINT. A `device` takes the place of the config's.

    Raises ValueError for a device that cannot be driven as configured, and otherwise NodeError.
    """
    kind = config.device.kind if device is None else type(device).__name__
    device = device or device_for(config.device)
    # Of the arithmetic only the set-point counts, and each is checked.
    with _exclusive(checkpoint_path), np.errstate(all="ignore"):
        log.info("starting %r of the grid %r, with a %s device", config.name, config.grid, kind)
        try:
            uvloop.run(Service(config, device, checkpoint_path).serve())
        except (ExceptionGroup, AlgorithmError) as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            if isinstance(cause, DivergedError):
                checkpoint_path.unlink()  # Or else every restart would resume from it.
            if isinstance(cause, DivergedError | AlgorithmError):
                raise NodeError(str(cause)) from None
            raise cause from None


@contextmanager
def _exclusive(checkpoint_path: Path) -> Iterator[None]:
    """Two nodes on one checkpoint are most likely one DG, started twice."""
    with ExitStack() as stack:
        try:
            checkpoint_path.touch(mode=0o600)
            fcntl.flock(stack.enter_context(checkpoint_path.open("r+b")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NodeError(f"another node is running with {checkpoint_path}; stop it first") from None
        except OSError as error:
            raise NodeError(
                f"{checkpoint_path}: {error.strerror}; choose another with --checkpoint"
            ) from None
        yield
