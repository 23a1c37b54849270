"""Turns actions during a live run into events of its scenario, so that the run can be repeated."""

import threading
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, StrictBool

from boltzgrid.errors import InputError
from boltzgrid.live.external import check_event
from boltzgrid.live.session import Session
from boltzgrid.provision import BROKER
from boltzgrid.scenario.base import whole_ticks
from boltzgrid.scenario.events import AnyEvent, Cut, Fault, describe
from boltzgrid.scenario.schema import Scenario

#: Each action checks the whole scenario again, and all of them stay in memory.
MAX_ADDED_EVENTS = 1000


class Action(BaseModel):
    """An event without its times, whose values the scenario checks.

    It has no `cost`, which would change the constants that the DGs got at launch, and no key for a file.
    """

    model_config = ConfigDict(extra="forbid")

    kind: Literal["load", "network", "cut", "crash", "trip", "outage"]
    #: End that fault instead of starting it.
    end: StrictBool = False
    node: str | None = None
    #: For `network`, the only edge that changes.
    edge: tuple[str, str] | None = None
    change: Any = None
    latency_ms: Any = None
    loss: Any = None

    def as_event(self, at_s: float) -> dict[str, Any]:
        keys = self.model_dump(exclude={"kind", "end"}, exclude_none=True)
        if self.kind == "network" and self.edge is not None:
            keys = {"links": [keys]}
        return {"at_s": at_s, "kind": self.kind, **keys}

    def concerns(self, event: AnyEvent) -> bool:
        if isinstance(event, Cut):
            return self.kind == "cut" and set(event.edge) == set(self.edge or ())
        return event.kind == self.kind and getattr(event, "node", None) == self.node


class LiveEvents:
    """Any thread may call it. All the slow work happens in that thread, for a tick a little way ahead."""

    def __init__(self, session: Session) -> None:
        self._session = session
        #: The very objects that the timeline holds, in the order of the scenario's events.
        self._scheduled = list(session.layout.scenarios[0].events)
        self._room = MAX_ADDED_EVENTS
        self._earliest = 0
        self._one_at_a_time = threading.Lock()
        self._closed = False

    def act(self, action: Action) -> str:
        """Say what will happen and when, or raise InputError."""
        session = self._session
        if action.kind == "outage" and BROKER not in session.peers.life:
            raise InputError("an outage cannot stop a broker at a URL; run with --broker auto")
        with self._one_at_a_time:
            if self._closed:
                raise InputError("the run is over")
            lead = whole_ticks(0.02, session.layout.tick_s)
            try:
                while (
                    outcome := self._try(action, max(session.world.planned_ticks + lead, self._earliest))
                ) is None:
                    lead *= 2
            except InputError:
                session.recorder.write_scenario(session.layout.scenarios[0])  # Undoes an earlier try.
                raise
            return outcome

    def close(self) -> None:
        """Wait for an action in progress, and refuse all later ones."""
        with self._one_at_a_time:
            self._closed = True

    def _try(self, action: Action, tick: int) -> str | None:
        """None if the run got to `tick` first."""
        session, tick_s = self._session, self._session.layout.tick_s
        scenario, at_s = session.layout.scenarios[0], round(tick * tick_s, 9)
        tick = whole_ticks(at_s, tick_s)  # As a rerun will read it.
        if tick >= session.ticks:
            raise InputError("the run is over")
        active: dict[int, AnyEvent] = {
            number: event
            for number, event in enumerate(scenario.events)
            if isinstance(event, Fault)
            and action.concerns(event)
            and event.first_tick(tick_s) < tick < (event.end_tick(tick_s) or tick + 1)
        }
        amended = self._ending(action, active, at_s) if action.end else self._starting(action, active, at_s)
        # The file goes first, so that even a killed run has recorded nothing that its scenario lacks.
        session.recorder.write_scenario(amended)
        with session.planning:
            if tick < session.world.planned_ticks:
                return None
            if action.end:
                for fault in (self._scheduled[number] for number in active):
                    assert isinstance(fault, Fault)
                    session.world.timeline.end(0, fault, tick)
            else:
                self._scheduled.append(amended.events[-1])
                session.world.timeline.add(0, amended.events[-1])
                self._room -= 1
            session.layout.scenarios = [amended]
        self._earliest = tick + 1
        what = f"end of {describe(active[min(active)])}" if action.end else describe(amended.events[-1])
        return f"at {at_s:g} s: {what}"

    def _starting(self, action: Action, active: dict[int, AnyEvent], at_s: float) -> Scenario:
        for fault in active.values():
            if not (isinstance(fault, Cut) and fault.one_way):
                raise InputError(f"{describe(fault)}: is already in effect")
        if self._room == 0:
            raise InputError(f"a run takes {MAX_ADDED_EVENTS:,} added events; stop it and start a new one")
        scenario = self._session.layout.scenarios[0]
        amended = scenario.with_values({f"events.{len(scenario.events)}": action.as_event(at_s)})
        check_event(amended, amended.events[-1], action.kind)
        return amended

    def _ending(self, action: Action, active: dict[int, AnyEvent], at_s: float) -> Scenario:
        if not active:
            raise InputError(f"there is no such {action.kind} to end")
        return self._session.layout.scenarios[0].with_values({f"events.{n}.until_s": at_s for n in active})
