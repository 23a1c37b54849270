"""Carries a live run from its scenario to its record, wherever its processes are."""

import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import uvloop

from boltzgrid.analysis.attendance import external_dgs
from boltzgrid.analysis.observer import Observer
from boltzgrid.errors import RunError
from boltzgrid.live.external import refuse_external
from boltzgrid.live.session import Session
from boltzgrid.provision import Roster
from boltzgrid.record.interrupts import HeldSignals
from boltzgrid.record.record import Record
from boltzgrid.record.recorder import Progress, Recorder, check_size, sample_limit
from boltzgrid.scenario.checks import MAX_TICKS
from boltzgrid.scenario.schema import Scenario
from boltzgrid.virtual.batch import Batch, last_event_tick
from boltzgrid.world.layout import Layout

#: A live run with no duration gives up this many ticks after its last event.
MAX_SETTLING_TICKS = 3000


def live_ticks(scenario: Scenario) -> int:
    """The scenario's length, or else as long as it takes to settle in virtual time."""
    if scenario.ticks is not None:
        return scenario.ticks
    rehearsal = _rehearsal(scenario)
    rehearsal.bound[0] = last_event_tick(scenario) + MAX_SETTLING_TICKS
    next(rehearsal.run())
    return rehearsal.observer.ticks


def _rehearsal(scenario: Scenario) -> Batch:
    """In virtual time, with the scenario's algorithm in the place of each external DG."""
    if external_dgs(scenario):
        generators = [generator.model_copy(update={"external": False}) for generator in scenario.generators]
        scenario = scenario.model_copy(update={"generators": generators})
    return Batch([scenario])


def prepare(
    layout: Layout, roster: Roster, out: Path | None, progress: Progress | None, until_stopped: bool = False
) -> Session:
    """Claim the run's folder, and make the session that will fill it."""
    scenario, planned = layout.scenarios[0], None
    scenario.check_speed()
    if not roster.external:
        refuse_external(scenario)
    if until_stopped:
        layout.scenarios = [scenario.with_values({"duration_s": None})]
        ticks = min(MAX_TICKS, sample_limit(in_memory=out is None) // layout.size)
    else:
        planned = ticks = live_ticks(scenario)
        check_size(scenario, ticks, in_memory=out is None)
    observer = Observer(layout, "live")
    session = Session(observer, Recorder(observer, out, planned), roster, ticks, until_stopped)
    if progress is not None:
        session.watchers.append(lambda *_: progress(observer, planned))
    return session


#: Plays a prepared session whose peers call at the socket: `play`, or something around it.
Player = Callable[[Session, socket.socket], Record]


def play(
    session: Session,
    listener: socket.socket,
    add_report: Callable[[Record | None], None],
    controls: AbstractContextManager[object] | None = None,
) -> Record:
    """Run the session. Whatever ends it, its `controls` are closed, and its record completed and reported."""
    finished = False
    with HeldSignals() as signals:
        try:
            with controls or nullcontext():
                with signals.allowed():
                    _warm_up(session.layout.scenarios[0])
                _play_in_thread(session, listener, signals)
            finished = session.until_stopped or session.ticks_done == session.ticks
        finally:
            add_report(record := session.recorder.close(finished))
    if record is None:
        raise RunError("the run was stopped before its first tick")
    return record


def _warm_up(scenario: Scenario) -> None:
    """Judge and record one virtual tick, so that no library loads while the nodes wait for their readings."""
    batch = _rehearsal(scenario.as_run(1))
    batch.bound[0] = 1
    next(batch.run(Recorder(batch.observer, None, 1).add))


def _play_in_thread(session: Session, listener: socket.socket, signals: HeldSignals) -> None:
    """Its own thread leaves a notebook's event loop alone, and lets Ctrl-C end the run at a whole tick."""
    with ThreadPoolExecutor(1, "boltzgrid") as pool:
        playing = pool.submit(lambda: uvloop.run(session.run(listener)))
        # A bare lock, because an interrupt within the future's own waiting can leave that locked.
        over = threading.Lock()
        over.acquire()
        playing.add_done_callback(lambda _: over.release())
        try:
            while not playing.done():
                with signals.allowed():
                    # If another thread catches the signal, only a wait that ends lets it in.
                    over.acquire(timeout=0.1)
            playing.result()
        except KeyboardInterrupt:
            session.stop_requested = True
            wait([playing])
            if not (session.until_stopped and session.ticks_done):
                raise
            playing.result()
