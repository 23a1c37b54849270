"""Joins a live session to the dashboard: its stretches go to the feed, and actions to its timeline."""

import socket
from collections import deque
from collections.abc import Collection
from contextlib import closing
from itertools import compress

import numpy as np
from pydantic import ValidationError

from boltzgrid.analysis.metrics import Scores
from boltzgrid.analysis.observer import machine_kept_up
from boltzgrid.analysis.reference import TOLERANCE
from boltzgrid.analysis.verdict import verdict
from boltzgrid.dashboard.feed import Feed, Grid, State
from boltzgrid.dashboard.server import serve
from boltzgrid.errors import InputError
from boltzgrid.live.live_events import Action, LiveEvents
from boltzgrid.live.run import play
from boltzgrid.live.session import STRETCH_S, Session
from boltzgrid.provision import BROKER
from boltzgrid.record.record import Record
from boltzgrid.report.diagram import diagram_of
from boltzgrid.report.sections import add_report
from boltzgrid.world.links import UNSENT
from boltzgrid.world.stretch import CRASHED, Stretch
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.explain import first_finding

#: An edge's loss and delay are measured over about this long, and over enough ticks that equal edges
#: look alike.
HEALTH_S, HEALTH_TICKS = 5, 50
_EVENTS_SHOWN = 100


def play_in_view(browsers: socket.socket, session: Session, listener: socket.socket) -> Record:
    view, live_events = SessionView(session), LiveEvents(session)
    with serve(browsers, view.feed, SessionControls(session, live_events)):
        record = play(session, listener, add_report, closing(live_events))
        where = [f"The record and its report are in {record.folder}."] if record.folder else []
        view.feed.end(["The run has ended.", *verdict(record.summary), *where])
    return record


class SessionControls:
    def __init__(self, session: Session, live_events: LiveEvents) -> None:
        self._session, self._live_events = session, live_events
        outage = ["outage"] * (BROKER in session.peers.life)
        self.kinds: Collection[str] = ["load", "network", "cut", "crash", "trip", *outage]

    def act(self, action: bytes) -> str:
        try:
            return self._live_events.act(Action.model_validate_json(action))
        except ValidationError as error:
            raise InputError(first_finding(error, "action")) from None

    def stop(self) -> None:
        self._session.stop_requested = True


class SessionView:
    """It shows what is on record, so the page agrees with the report. Only the flows are a little newer."""

    def __init__(self, session: Session) -> None:
        self._session, layout = session, session.layout
        scenario = layout.scenarios[0]
        self._unit, self._plant, self._capacity = scenario.unit, scenario.plant, scenario.capacity
        series = ["setpoint", "target", "fitness", "generation", "demand", "imbalance", "distance"]
        links = list(zip(layout.neighbour.tolist(), layout.owner.tolist(), strict=True))
        series += ["frequency"] * bool(self._plant)
        series += ["price", "max_loading"] * scenario.has_lines
        diagram = diagram_of(scenario) if scenario.has_lines else None
        self.feed = Feed(Grid(scenario.name, scenario.unit, scenario.names, links, series, diagram=diagram))
        self._events: deque[tuple[int, float, str]] = deque(maxlen=_EVENTS_SHOWN)
        health_s = max(HEALTH_S, HEALTH_TICKS * layout.tick_s)
        #: For each recent stretch, per end: messages sent, messages delivered, and the sum of their delays.
        self._recent: deque[Floats] = deque(maxlen=round(health_s / max(STRETCH_S, layout.tick_s)))
        self._flows = session.flows = np.full(len(links), np.nan)
        session.watchers.append(self._show)

    def _show(self, stretch: Stretch, scores: Scores) -> None:
        times_s, now = stretch.ticks.astype(np.float64) * self._session.layout.tick_s, stretch.conditions
        if happened := stretch.changes.get(0):
            number = self._events[-1][0] + 1 if self._events else 1
            self._events.append((number, float(times_s[0]), "; ".join(happened)))
        demand = now.load.sum()
        with np.errstate(all="ignore"):
            series = {
                "setpoint": stretch.setpoint,
                "target": np.broadcast_to(scores.targets.equilibrium, stretch.setpoint.shape),
                "fitness": now.fleet.fitness(stretch.setpoint),
                "generation": scores.generation,
                "demand": np.full(len(times_s), demand),
                "imbalance": 100 * scores.imbalance,
                "distance": 100 * scores.distance.sum(axis=1) / max(abs(demand), TOLERANCE * self._capacity),
            }
            if self._plant is not None:
                series["frequency"] = self._plant.frequency_hz + stretch.error_hz
            if stretch.loading is not None and stretch.price is not None:
                series |= {"price": stretch.price, "max_loading": 100 * _highest(stretch.loading)}
            self.feed.add(times_s, series, self._state(stretch, scores, float(times_s[-1])))

    def _state(self, stretch: Stretch, scores: Scores, time_s: float) -> State:
        layout, now = self._session.layout, stretch.conditions
        assert stretch.steps is not None
        crashed = stretch.steps[-1] == CRASHED
        faults = {"crashed": crashed, "tripped": now.tripped, "stalled": now.clock_rate == 0}
        faults["not following"] = now.kept
        conditions = [", ".join(compress(faults, flags)) for flags in zip(*faults.values(), strict=True)]
        self._flows[crashed[layout.owner]] = np.nan

        # A cut shows at once, and leaves no trace in the loss once it is healed.
        silent = now.blocked | crashed[layout.neighbour]
        fate = np.where(silent, UNSENT, stretch.fate)
        self._recent.append(np.array([fate != UNSENT, fate > 0, np.maximum(fate, 0)]).sum(axis=1))
        sent, delivered, delays = np.sum(self._recent, axis=0)
        return State(
            time_s,
            *self._headline(stretch, scores),
            facts=self._facts(stretch, scores, time_s),
            setpoints=stretch.setpoint[-1].tolist(),
            conditions=conditions,
            loss=np.where(silent, 1.0, 1 - delivered / sent).tolist(),
            delay_ms=np.where(silent, np.nan, 1000 * layout.tick_s * delays / delivered).tolist(),
            flows=self._flows.tolist(),
            events=list(self._events),
            loadings=self._loadings(stretch),
            prices=() if stretch.price is None else stretch.price[-1].tolist(),
        )

    def _loadings(self, stretch: Stretch) -> list[float]:
        lines, diagram = self._session.layout.lines, self.feed.grid.diagram
        if lines is None or diagram is None or stretch.loading is None:
            return []
        rated = dict(zip(lines.watched.tolist(), stretch.loading[-1].tolist(), strict=True))
        return [rated.get(line, np.nan) for line in diagram.lines]

    def _headline(self, stretch: Stretch, scores: Scores) -> tuple[str, str]:
        observer, settled = self._session.observer, bool(scores.settled[-1, 0])
        words = "Settled" if settled else "Not settled"
        if stretch.conditions.broker_down[0]:
            words += "; the broker is down"
        elif (groups := observer.metrics.reference.groups[0]) > 1:
            words += f", in {groups} groups that cannot talk"
        if observer.disturbance is not None:
            return f"{words}. Not valid: {observer.disturbance}", "bad"
        traffic, samples = observer.traffic, observer.ticks * observer.layout.size
        if not machine_kept_up(traffic.messages(0), traffic.missed_ticks, samples):
            return f"{words}. Not valid so far: this machine is too busy for the tick.", "bad"
        return f"{words}.", "good" if settled else "warning"

    def _facts(self, stretch: Stretch, scores: Scores, time_s: float) -> dict[str, str]:
        facts = {
            "Time": f"{time_s:,.1f} s",
            "Demand": self._power(stretch.conditions.load.sum()),
            "Generation": self._power(scores.generation[-1, 0]),
        }
        if (tie := self._session.layout.scenarios[0].tie) is not None:
            facts["Import"] = self._power(stretch.power[-1, tie])
        if self._plant is not None:
            facts["Frequency"] = f"{self._plant.frequency_hz + stretch.error_hz[-1, 0]:.3f} Hz"
        if stretch.loading is not None:
            facts["Fullest line"] = f"{100 * _highest(stretch.loading)[-1]:,.1f} %"
        return facts

    def _power(self, value: float) -> str:
        return f"{value:{',.0f' if 1e4 <= abs(value) < 1e9 else ',.5g'}} {self._unit}"


def _highest(loading: Floats) -> Floats:
    highest: Floats = np.abs(loading).max(axis=1, initial=0.0)
    return highest
