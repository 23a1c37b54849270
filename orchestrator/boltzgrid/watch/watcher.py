"""One watch: from the broker through the nodes' statuses to the record, the page and the terminal."""

import asyncio
import math
import socket
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from time import monotonic
from typing import Any

from boltzgrid.dashboard.server import serve
from boltzgrid.errors import RunError
from boltzgrid.watch.alarms import Alarm, Alarms
from boltzgrid.watch.balance import balance_of
from boltzgrid.watch.findings import Checks
from boltzgrid.watch.metrics import Metrics
from boltzgrid.watch.node_status import NodeStatuses
from boltzgrid.watch.record import WatchRecord
from boltzgrid.watch.signals import Requests
from boltzgrid.watch.view import WatchView
from boltzgrid_node import __version__
from boltzgrid_node.standalone.config import ObserverConfig
from boltzgrid_node.standalone.loading import load_observer
from boltzgrid_node.standalone.status import Status
from boltzgrid_node.wire.client import MqttClient
from boltzgrid_node.wire.topics import status_topic

SHOW_S, FLUSH_S, RETRY_S = 0.25, 1.0, 1.0
#: Mosquitto grants a forbidden subscription, so only silence tells of it.
HINT_AFTER_S = 5.0
_ALARM_LINES = {
    "raised": "ALARM raised, {0.title}: {0.detail}",
    "unknown": "alarm stays raised, {0.title}: how it stands is no longer known",
    "known": "alarm stays raised, {0.title}: how it stands is known again",
    "cleared": "alarm cleared, {0.title}",
    "withdrawn": "alarm withdrawn, {0.title}: it no longer applies to this DG",
}


class Watcher:
    def __init__(self, config: ObserverConfig, path: Path, alarm_after_s: float, tolerance: float) -> None:
        """`path` is the file of the `config`, which SIGHUP reads again."""
        self._path, self._checks = path, Checks(config.unit, tolerance)
        self._alarms = Alarms(alarm_after_s, self._alarm_changed)
        self._config, self._broker = config, f"the broker {config.broker.host}:{config.broker.port}"
        self._nodes, self._view = NodeStatuses(config, self), WatchView(config)
        self._topics = status_topic(config.grid, "") + "+"
        self._client = MqttClient(config.broker, [self._topics], on_other=self._receive, retry_s=RETRY_S)
        #: What comes before there is a record to put it in; None once there is one.
        self._early: list[tuple[str, bytes, bool]] | None = []
        self._noted: tuple[bool, bool] | None = None
        self._hint_at_s = math.inf
        #: Since when each of the present doubts has held; inf once it has been said.
        self._doubts: dict[str, float] = {}

    def watch(self, folder: Path, browsers: socket.socket, duration_s: float = math.inf) -> dict[str, Any]:
        """Go on until SIGTERM or SIGINT, or for `duration_s`. Returns the summary."""
        return asyncio.run(self._watch(folder, browsers, duration_s))

    async def _watch(self, folder: Path, browsers: socket.socket, duration_s: float) -> dict[str, Any]:
        with ExitStack() as stack:
            stack.callback(asyncio.create_task(self._client.maintain()).cancel)
            await self._client.tried.wait()
            if self._client.refused:
                raise RunError(f"cannot join {self._broker}: {self._client.fault}")
            requests = Requests(stack)
            self._record, self._started = stack.enter_context(closing(WatchRecord(folder))), monotonic()
            self._flush(finished=False)
            while True:  # Once for each list of DGs, since a page is made for one.
                feed = self._view.feed
                with browsers.dup() as sharer, serve(sharer, feed, metrics=lambda: self._metrics.text()):
                    await self._follow(duration_s, requests)
                    if feed is self._view.feed:
                        feed.end(["The watch has ended, so this page is no longer live.", f"See {folder}."])
                        break
                    feed.give_way()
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

    def _alarm_changed(self, time_s: float, alarm: Alarm, event: str) -> None:
        self._record.add_alarm(time_s, alarm, event)
        self._say(time_s, _ALARM_LINES[event].format(alarm))

    async def _follow(self, duration_s: float, requests: Requests) -> None:
        """Until the end, or until the DGs or edges change."""
        early, self._early = self._early or [], None
        for message in early:
            self._receive(*message)
        show_at_s = flush_at_s = 0.0
        while not requests.stop and (now := self._now()) < duration_s:
            self._note_connection(now)
            if requests.reload:
                requests.reload = False
                if self._reload(now):
                    return
            if now >= show_at_s:
                show_at_s = now + SHOW_S
                self._assess(now)
            if now >= flush_at_s:
                flush_at_s = now + FLUSH_S
                self._flush(finished=False)
            await asyncio.sleep(SHOW_S / 2)

    def _assess(self, time_s: float) -> None:
        self._nodes.expire(time_s)
        self._balance = balance = balance_of(self._nodes.dgs)
        self._alarms.update(time_s, self._checks.findings(self._nodes.dgs, balance))
        connected, alarms = self._client.connected, self._alarms.armed
        self._say_doubts(time_s, balance.doubts if connected else ())
        self._view.show(time_s, self._nodes, connected, balance, alarms)
        self._metrics = Metrics(self._config, connected, self._nodes, balance, alarms)

    def _say_doubts(self, time_s: float, doubts: Sequence[str]) -> None:
        """So that a quiet terminal is not taken for a balanced site. Those of a start soon pass."""
        self._doubts = {doubt: self._doubts.get(doubt, time_s) for doubt in doubts}
        for doubt, since_s in self._doubts.items():
            if time_s > since_s + HINT_AFTER_S:
                self._doubts[doubt] = math.inf
                self._say(time_s, doubt)

    def _reload(self, time_s: float) -> bool:
        """Returns whether the DGs or edges have changed."""
        before = self._config
        try:
            config = load_observer(self._path)
            if (config.grid, config.unit, config.broker) != (before.grid, before.unit, before.broker):
                raise ValueError("its grid, unit or login has changed; start the watch again")
        except ValueError as error:
            self._say(time_s, f"the config is not reloaded: {error}")
            return False
        self._say(time_s, f"reloaded the config: {len(config.nodes)} DGs, {len(config.edges)} edges")
        if config == before:
            return False
        self._config = config
        self._nodes.follow(config.nodes)
        self._view.lay_out(config)
        self._assess(time_s)
        return True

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
        self._assess(now := self._now())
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
            "demand": self._balance.demand,
            "imbalance": self._balance.imbalance,
            "not_known": self._balance.doubts,
            "alarms": [asdict(alarm) for alarm in self._alarms.ever_raised],
        }
        return self._record.flush(facts)

    def _now(self) -> float:
        return monotonic() - self._started
