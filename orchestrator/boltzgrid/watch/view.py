"""Puts the statuses on the dashboard. What is not known at this moment is a gap, never the last value."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from boltzgrid.dashboard.feed import Feed, Grid, State
from boltzgrid.watch.alarms import Alarm
from boltzgrid.watch.balance import Balance, power_text
from boltzgrid.watch.node_status import Dg, NodeStatuses
from boltzgrid_node.standalone.config import ObserverConfig
from boltzgrid_node.standalone.status import Reading

#: An edge's loss is measured over this many of its receiver's statuses.
LOSS_STATUSES = 5
_EVENTS_SHOWN = 100


class WatchView:
    def __init__(self, config: ObserverConfig) -> None:
        self._events: deque[tuple[int, float, str]] = deque(maxlen=_EVENTS_SHOWN)
        self.lay_out(config)

    def lay_out(self, config: ObserverConfig) -> None:
        """Begin a new feed, since a feed's DGs and edges are fixed."""
        number = {name: dg for dg, name in enumerate(config.nodes)}
        pairs = [(number[one], number[other]) for one, other in config.edges]
        self._links = sorted({*pairs, *((other, one) for one, other in pairs)})
        series = ["setpoint", "fitness", "generation", "demand"]
        caption = "Beside each edge, the recent loss of whole messages, as its DGs report it."
        self.feed = Feed(Grid(config.grid, config.unit, config.nodes, self._links, series, caption))
        self._recent: list[deque[Reading]] = [deque(maxlen=LOSS_STATUSES + 1) for _ in config.nodes]

    def add_event(self, time_s: float, what: str) -> None:
        self._events.append((self._events[-1][0] + 1 if self._events else 1, round(time_s, 1), what))

    def show(
        self, time_s: float, nodes: NodeStatuses, connected: bool, balance: Balance, alarms: Sequence[Alarm]
    ) -> None:
        readings = [dg.reading for dg in nodes.dgs]
        for recent, reading in zip(self._recent, readings, strict=True):
            if reading is None or (recent and reading.tick < recent[-1].tick):
                recent.clear()
            if reading is not None and (not recent or reading is not recent[-1]):
                recent.append(reading)
        setpoints, fitness = (
            np.array([getattr(reading, key, None) for reading in readings], float)
            for key in ("setpoint", "fitness")
        )
        totals = {"demand": balance.demand, "generation": balance.generation}
        facts = {"Time": f"{time_s:,.0f} s"}
        for key, total in (totals | {"imbalance": balance.imbalance}).items():
            facts[key.title()] = power_text(total, self.feed.grid.unit)
        if balance.frequency_hz is not None:
            facts["Frequency"] = f"{balance.frequency_hz:.3f} Hz"
        raised = [alarm for alarm in alarms if alarm.raised]
        if nodes.ignored:
            facts["Statuses ignored"] = f"{nodes.ignored.total():,}"
        unknown = [math.nan] * len(self._links)
        state = State(
            time_s,
            *_headline(nodes.dgs, connected, len(raised)),
            facts=facts,
            setpoints=setpoints.tolist(),
            conditions=[
                "" if dg.condition == "running" else dg.condition.replace("_", " ") for dg in nodes.dgs
            ],
            loss=[self._loss(*link) for link in self._links],
            delay_ms=unknown,
            flows=unknown,
            events=list(self._events),
            alarms=[_describe(alarm) for alarm in raised],
            notes=balance.doubts if connected else (),
        )
        series = {"setpoint": setpoints, "fitness": fitness, **totals}
        self.feed.add(np.array([time_s]), {key: np.array([row], float) for key, row in series.items()}, state)

    def _loss(self, sender: int, receiver: int) -> float:
        recent, name = self._recent[receiver], self.feed.grid.names[sender]
        if not recent or (now := recent[-1].edges.get(name)) is None:
            return math.nan
        if now.state in ("silent", "flooded"):
            return 1.0
        before = recent[0].edges.get(name, now)
        lost, received = now.lost - before.lost, now.received - before.received
        return lost / (lost + received) if received > 0 and lost >= 0 else math.nan


def _describe(alarm: Alarm) -> tuple[str, str]:
    words = f"since {alarm.raised_s:,.0f} s: {alarm.detail}."
    return alarm.title[0].upper() + alarm.title[1:], words + " How it stands now is not known." * (
        not alarm.known
    )


def _headline(dgs: list[Dg], connected: bool, alarms: int) -> tuple[str, str]:
    if not connected:
        return "No connection to the broker, so nothing is known.", "bad"
    running = sum(dg.condition == "running" for dg in dgs)
    failing = {
        frozenset((dg.name, neighbour))
        for dg in dgs
        if dg.reading is not None
        for neighbour, health in dg.reading.edges.items()
        if health.state != "up"
    }
    words = f"DGs running: {running} of {len(dgs)}." + f" Edges not up: {len(failing)}." * bool(failing)
    if alarms:
        return f"Alarms: {alarms}. {words}", "bad"
    return words, "bad" if running == 0 else "warning" if running < len(dgs) or failing else "good"
