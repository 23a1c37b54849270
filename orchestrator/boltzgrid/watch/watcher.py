"""One watch: from the broker through the nodes' statuses to the record, the page and the terminal."""

import asyncio
import math
import signal
import socket
from contextlib import ExitStack, closing
from pathlib import Path
from time import monotonic
from typing import Any

from boltzgrid.dashboard.server import serve
from boltzgrid.errors import RunError
from boltzgrid.watch.node_status import NodeStatuses
from boltzgrid.watch.record import WatchRecord
from boltzgrid.watch.view import WatchView
from boltzgrid_node import __version__
from boltzgrid_node.standalone.config import ObserverConfig
from boltzgrid_node.standalone.status import Status
from boltzgrid_node.wire.client import MqttClient
from boltzgrid_node.wire.topics import status_topic

SHOW_S, FLUSH_S, RETRY_S = 0.25, 1.0, 1.0
#: Mosquitto grants a forbidden subscription, so only silence tells of it.
HINT_AFTER_S = 5.0


class Watcher:
    def __init__(self, config: ObserverConfig) -> None:
        self._config, self._broker = config, f"the broker {config.broker.host}:{config.broker.port}"
        self._nodes, self._view = NodeStatuses(config, self), WatchView(config)
        self._topics = status_topic(config.grid, "") + "+"
        self._client = MqttClient(config.broker, [self._topics], on_other=self._receive, retry_s=RETRY_S)
        #: What comes before there is a record to put it in; None once there is one.
        self._early: list[tuple[str, bytes, bool]] | None = []
        self._noted: tuple[bool, bool] | None = None
        self._hint_at_s = math.inf
        self._stopping = False

    def watch(self, folder: Path, browsers: socket.socket, duration_s: float = math.inf) -> dict[str, Any]:
        """Go on until SIGTERM or SIGINT, or for `duration_s`. Returns the summary."""
        return asyncio.run(self._watch(folder, browsers, duration_s))

    async def _watch(self, folder: Path, browsers: socket.socket, duration_s: float) -> dict[str, Any]:
        with ExitStack() as stack:
            stack.callback(asyncio.create_task(self._client.maintain()).cancel)
            await self._client.tried.wait()
            if self._client.refused:
                raise RunError(f"cannot join {self._broker}: {self._client.fault}")
            # A flag, since an exception could land in the middle of a write.
            for number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, self._stop))
            self._record, self._started = stack.enter_context(closing(WatchRecord(folder))), monotonic()
            self._flush(finished=False)
            with serve(browsers, self._view.feed):
                await self._follow(duration_s)
                self._view.feed.end(
                    ["The watch has ended, so this page is no longer live.", f"See {folder}."]
                )
            return self._flush(finished=True)

    def accepted(self, time_s: float, status: Status) -> None:
        self._record.add_status(time_s, status)

    def changed(self, time_s: float, name: str | None, condition: str, detail: str) -> None:
        self._record.add_change(time_s, name, condition, detail)
        if condition != "unknown":  # The broker's line says that for all.
            subject = self._broker if name is None else repr(name)
            self._say(time_s, f"{subject}: {condition.replace('_', ' ')}" + f" ({detail})" * bool(detail))

    def first_ignored(self, time_s: float, name: str | None, reason: str) -> None:
        sender = "a DG that is not in the config" if name is None else repr(name)
        self._say(time_s, f"ignored a status of {sender} ({reason}); any more of these are only counted")

    async def _follow(self, duration_s: float) -> None:
        early, self._early = self._early or [], None
        for message in early:
            self._receive(*message)
        show_at_s = flush_at_s = 0.0
        while not self._stopping and (now := self._now()) < duration_s:
            self._note_connection(now)
            if now >= show_at_s:
                show_at_s = now + SHOW_S
                self._nodes.expire(now)
                self._view.show(now, self._nodes, self._client.connected)
            if now >= flush_at_s:
                flush_at_s = now + FLUSH_S
                self._flush(finished=False)
            await asyncio.sleep(SHOW_S / 2)

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        if self._early is None:
            self._note_connection(now := self._now())
            self._nodes.receive(now, topic, payload, retained)
        else:
            self._early.append((topic, payload, retained))

    def _note_connection(self, time_s: float) -> None:
        connected, fault = self._client.connected, self._client.fault
        if self._noted != (state := (connected, self._client.refused)):
            self._noted, self._hint_at_s = state, time_s + HINT_AFTER_S if connected else math.inf
            self.changed(time_s, None, "connected" if connected else "not_connected", fault or "")
            if not connected:
                self._nodes.forget(time_s)
        if time_s > self._hint_at_s:
            self._hint_at_s = math.inf
            if not self._nodes.ignored and all(
                dg.condition in ("unheard", "unknown") for dg in self._nodes.dgs
            ):
                self._say(
                    time_s,
                    f"no status yet: no DG runs, or the ACL does not let this user read {self._topics}",
                )

    def _say(self, time_s: float, line: str) -> None:
        self._view.add_event(time_s, line)
        print(f"{time_s:8.1f} s  {line}", flush=True)

    def _flush(self, finished: bool) -> dict[str, Any]:
        self._nodes.expire(now := self._now())
        ignored = self._nodes.ignored.items()
        facts = {
            "version": __version__,
            "grid": self._config.grid,
            "unit": self._config.unit,
            "duration_s": round(now, 3),
            "finished": finished,
            "statuses": self._nodes.accepted,
            "ignored": [
                {"node": name, "reason": reason, "count": count} for (name, reason), count in ignored
            ],
            "conditions": {dg.name: dg.condition for dg in self._nodes.dgs},
            "setpoints": {dg.name: dg.reading and dg.reading.setpoint for dg in self._nodes.dgs},
        }
        return self._record.flush(facts)

    def _now(self) -> float:
        return monotonic() - self._started

    def _stop(self, *_: object) -> None:
        self._stopping = True
