"""A standalone node's process: its schedule, its connections, and its end."""

import asyncio
import errno
import fcntl
import logging
import signal
from collections.abc import Callable, Iterator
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
from boltzgrid_node.standalone.station import RELOADED_IN_PLACE, SHUT_OUT_S, DivergedError, Station
from boltzgrid_node.standalone.status import Status

#: How long the first tick waits for the broker's answer, and the end for its receipt.
BROKER_PATIENCE_S = 2.0
#: How often states are looked at, which bounds the log of one that flaps.
REVIEW_S = 0.25
#: The keys of a config that SIGHUP cannot change.
NEED_A_RESTART = {"grid", "name", "unit", "tie", "algorithm", "plugin", "device", "fallback", "revert_s"}

Reread = Callable[[], StandaloneConfig]

log = logging.getLogger(__name__)


class NodeError(RuntimeError):
    """The node cannot go on. The message is fit to show an operator."""


class Service:
    def __init__(
        self, config: StandaloneConfig, device: Device, checkpoint_path: Path, reread: Reread | None
    ) -> None:
        self._device, self._checkpoint_path, self._reread = device, checkpoint_path, reread
        self._station = Station(config, device, checkpoint_path)
        self._connect()
        self._signals: asyncio.Queue[int] = asyncio.Queue()
        self._started = monotonic()
        self._pacing = SkipMissedTicks(config.tuning.tick_s, self._started)

    async def serve(self) -> None:
        """Run until SIGTERM or SIGINT, and then hand over. A second signal cuts that short."""
        for number in (signal.SIGTERM, signal.SIGINT, *[signal.SIGHUP] * (self._reread is not None)):
            asyncio.get_running_loop().add_signal_handler(number, self._signals.put_nowait, number)
        asyncio.get_running_loop().set_exception_handler(_report)
        # The device comes first, so that an unfit one is refused before any neighbour counts on it.
        async with self._device, asyncio.TaskGroup() as tasks:
            connection = tasks.create_task(self._connections.maintain())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._connections.tried(), BROKER_PATIENCE_S)
            if self._connections.refused:
                login = self._station.config.broker
                raise NodeError(
                    f"cannot join the broker {login.host}:{login.port}: {self._connections.fault}"
                )
            ticking = tasks.create_task(self._keep_time())
            while await self._signals.get() == signal.SIGHUP:
                if (config := self._reloaded()) is not None and self._needs_new_connections(config):
                    await self._sign_off(self._status(), connection)
                    self._reconfigure(config)
                    self._connect()
                    connection = tasks.create_task(self._connections.maintain())
                elif config is not None:
                    self._reconfigure(config)
            await self._hand_over()
            ticking.cancel()
            await self._sign_off(self._status().model_copy(update={"state": "stopped"}), connection)
        log.info("stopped")

    def _connect(self) -> None:
        station = self._station
        self._connections = Connections(station.config, self._on_message, will=station.will().encode())
        self._state_log = StateLog(station, self._connections)
        self._shut_out: dict[int, asyncio.Task[None]] = {}

    async def _sign_off(self, status: Status, connection: asyncio.Task[None]) -> None:
        await self._connections.main.sign_off(status.encode(), BROKER_PATIENCE_S)
        connection.cancel()
        await asyncio.wait([connection])

    def _reloaded(self) -> StandaloneConfig | None:
        """None if the node has to go on as it is."""
        assert self._reread is not None
        try:
            config = self._reread()
            if fixed := _changed(self._station.config, config) & NEED_A_RESTART:
                raise ValueError(f"{min(fixed)}: can change only with a restart")
        except ValueError as error:
            log.error("not reloaded, and going on as before: %s", error)
            return None
        return config

    def _needs_new_connections(self, config: StandaloneConfig) -> bool:
        return bool(_changed(self._station.config, config) - (RELOADED_IN_PLACE - {"broker"}))

    def _reconfigure(self, config: StandaloneConfig) -> None:
        earlier, changed = self._station, _changed(self._station.config, config)
        if changed <= RELOADED_IN_PLACE:
            earlier.reconfigure(config)
        else:
            self._station = Station(config, self._device, self._checkpoint_path)
            self._station.succeed(earlier)
            self._pacing.tick_s = config.tuning.tick_s
        log.info("reloaded; changed: %s", ", ".join(sorted(changed)) or "nothing")

    async def _hand_over(self) -> None:
        self._station.leave()
        if not self._station.has_left:
            log.info("handing its power over; a second signal stops it at once")
        while not self._station.has_left:
            with suppress(TimeoutError):
                if await asyncio.wait_for(self._signals.get(), REVIEW_S) != signal.SIGHUP:
                    return

    async def _keep_time(self) -> None:
        self._pacing.due = review_due = status_due = monotonic()
        while True:
            for edge, payload in self._station.tick().items():
                self._connections.publish(edge, payload)
            now, changed = monotonic(), False
            if now >= review_due:
                review_due, changed = now + REVIEW_S, self._state_log.update(now - self._started)
            if changed or self._pacing.due + self._pacing.tick_s / 2 > status_due:
                status_due = self._pacing.due + self._station.config.status_s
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


def _changed(old: StandaloneConfig, new: StandaloneConfig) -> set[str]:
    return {key for key, value in new if value != getattr(old, key)}


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # aiomqtt may ask to write to a socket that has just closed. The transport reports the loss itself.
    if getattr(context.get("exception"), "errno", None) != errno.EBADF:
        loop.default_exception_handler(context)


def run_standalone(
    config: StandaloneConfig,
    checkpoint_path: Path,
    device: Device | None = None,
    reread: Reread | None = None,
) -> None:
    """Run until SIGTERM or SIGINT. A `device` takes the place of the config's. SIGHUP calls `reread`.

    Raises ValueError for a device that cannot be driven as configured, and otherwise NodeError.
    """
    kind = config.device.kind if device is None else type(device).__name__
    device = device or device_for(config.device_settings)
    # Of the arithmetic only the set-point counts, and each is checked.
    with _exclusive(checkpoint_path), np.errstate(all="ignore"):
        log.info("starting %r of the grid %r, with a %s device", config.name, config.grid, kind)
        if config.secondary is None:
            log.warning(
                "no [secondary]: the loop is open, so nothing makes up for a dead node or a wrong meter"
            )
        try:
            uvloop.run(Service(config, device, checkpoint_path, reread).serve())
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
