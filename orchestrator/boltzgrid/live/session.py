"""A live run from tick 0 on: hands out readings, enacts faults, and records what the nodes report."""

import asyncio
import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from boltzgrid.analysis.metrics import Scores
from boltzgrid.analysis.observer import Observer
from boltzgrid.errors import RunError
from boltzgrid.live.clock import Pause
from boltzgrid.live.disturbances import Disturbances
from boltzgrid.live.peers import Life, Peers
from boltzgrid.live.reports import Reports
from boltzgrid.live.startup import Invitations, await_external, bring_up
from boltzgrid.provision import BROKER, Roster
from boltzgrid.record.recorder import Recorder
from boltzgrid.scenario.base import whole_ticks
from boltzgrid.world.links import UNSENT
from boltzgrid.world.stretch import CRASHED, Stretch
from boltzgrid.world.world import World
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.testbed import protocol
from boltzgrid_node.testbed.external import Answer

#: The record is written in pieces of this length, which is about what a SIGKILL loses.
STRETCH_S = 0.1
SUMMARY_EVERY_S = 0.5
#: Without a plant no reading depends on the set-points, and they go out this far ahead.
LEAD_S = 0.2
#: A node that is this far behind has hung.
SILENCE_S = 10
#: Handling a stretch can take longer than a tick that is shorter than this.
SHORT_TICK_S = 0.005


class Session:
    def __init__(
        self, observer: Observer, recorder: Recorder, roster: Roster, ticks: int, until_stopped: bool = False
    ) -> None:
        self.observer, self.recorder, self.ticks = observer, recorder, ticks
        #: Whether being stopped is its proper end. `ticks` is then only a limit.
        self.until_stopped = until_stopped
        self.layout = layout = observer.layout
        self.world = World(layout)
        self.peers = Peers(roster, layout.scenarios[0].names, self._on_report, self._on_answer)
        self.invitations = Invitations({}, 0.0)
        #: Called with each stretch once it is on record. They run between ticks, so they must be quick.
        self.watchers: list[Callable[[Stretch, Scores], None]] = []
        #: Any thread may set this. The run then ends with the stretch that it is in.
        self.stop_requested = False
        self.ticks_done = 0
        #: Another thread holds this, briefly, to change the timeline.
        self.planning = threading.Lock()
        #: Per end: the newest flow, or NaN. Nodes report them only once a watcher has put an array here.
        self.flows: Floats | None = None
        self._reports, self._disturbances = Reports(layout), Disturbances(observer)
        self._clock = self.peers.clock
        sensor_delay = layout.scenarios[0].sensor_delay_ticks
        self._lead = sensor_delay or max(whole_ticks(LEAD_S, layout.tick_s), 2)
        #: Without a plant, readings and reports travel a stretch at a time, which spares most wake-ups.
        self._in_batches = sensor_delay == 0
        self._ticks_issued = 0
        #: The DGs whose present process is getting readings, and for others the tick at which to kill theirs.
        self._taking_part: set[int] = set()
        self._doomed: dict[int, int] = {}
        self._summary_due = 0.0

    async def run(self, listener: socket.socket) -> None:
        """Start the peers that call at `listener`, play the scenario, and let them go."""
        server = await asyncio.start_server(
            self.peers.serve, sock=listener, limit=protocol.MAX_LINE_BYTES, backlog=4096
        )
        timekeeper, failure = asyncio.create_task(self._clock.keep_time()), None
        try:
            await bring_up(self.peers, self.layout.size, lambda: self.stop_requested)
            await await_external(
                self.peers, self.layout.scenarios[0].names, self.invitations, lambda: self.stop_requested
            )
            if self._in_batches and self.layout.tick_s < SHORT_TICK_S:
                os.nice(10)  # Of this thread. It works well ahead, so it can give way to the nodes.
            lead_in_s = 0.05 + 0.001 * self.layout.size
            self._epoch = self._clock.now() + lead_in_s
            self._clock.on_pause = self._on_pause
            while self.ticks_done < self.ticks and not (self.stop_requested and self._between_stretches()):
                await self._play(self.ticks_done)
        except RunError as error:
            failure = str(error)
            raise
        finally:
            timekeeper.cancel()
            self.peers.close()
            server.close()
            self._record(run_over=True)
            if failure is not None:
                self._disturbances.note_failure(failure)

    def _on_pause(self, pause: Pause) -> None:
        """The run goes on from where it stood. Catching up would spoil as many ticks as the pause lasted."""
        self._disturbances.note_pause(self.ticks_done, pause)
        for dg in self._taking_part:
            self._tell_epoch(dg)

    def _tell_epoch(self, dg: int) -> None:
        self.peers.tell(dg, protocol.Start(epoch=self._clock.unix_time(self._epoch)))

    def _between_stretches(self) -> bool:
        return self._reports.rows.get(self.ticks_done, (None, 0))[1] == 0

    async def _play(self, tick: int) -> None:
        self._send_readings(up_to=min(tick + self._lead, self.ticks - 1))
        self._record()
        (entry, row), awaited = self._reports.rows[tick], self._reports.awaited[tick]
        wait_s = self._epoch + tick * self.layout.tick_s - self._clock.now()
        broker_down = bool(entry.stretch.conditions.broker_down[0])
        if (
            self._doomed
            or not awaited
            or broker_down != (self.peers.life.get(BROKER, Life.UP) is not Life.UP)
        ):
            await asyncio.sleep(wait_s)
            self._enact(tick, broker_down)
        if not await self.peers.wait_for(lambda: not awaited, max(wait_s, 0) + SILENCE_S):
            raise RunError(
                f"all nodes hang: none has reported for {SILENCE_S} s"
                if len(awaited) == self.layout.size > 1
                else f"{self.peers.name(min(awaited))} hangs: it has not reported for {SILENCE_S} s"
            )
        with np.errstate(all="ignore"):
            self.world.act(entry.stretch, row, entry.commanded[row])
        self.ticks_done += 1

    def _enact(self, tick: int, broker_down: bool) -> None:
        """A node is killed after it has reported its last tick, so its checkpoint matches the record."""
        for dg in [dg for dg, at in self._doomed.items() if at <= tick]:
            self.peers.kill(dg)
            del self._doomed[dg]
        if broker_down and self.peers.life[BROKER] is Life.UP:
            self.peers.kill(BROKER)
        elif not broker_down and self.peers.life.get(BROKER) is Life.DOWN:
            self.peers.launch(BROKER)

    def _send_readings(self, up_to: int) -> None:
        readings: defaultdict[int, list[protocol.Reading]] = defaultdict(list)
        while self._ticks_issued <= up_to or (
            self._in_batches and self._ticks_issued < self.world.planned_ticks
        ):
            for dg, reading in self._issue(self._ticks_issued):
                readings[dg].append(reading)
            self._ticks_issued += 1
        for dg, of_dg in readings.items():
            self.peers.tell(dg, *of_dg)

    def _issue(self, tick: int) -> Iterator[tuple[int, protocol.Reading]]:
        if tick == self.world.planned_ticks:
            stop = min(tick + whole_ticks(STRETCH_S, self.layout.tick_s), self.ticks)
            with self.planning:
                self._reports.open(self.world.plan(stop))
        entry, row = self._reports.rows[tick]
        stretch, layout, now = entry.stretch, self.layout, entry.stretch.conditions
        if len(self._taking_part) < layout.size or now.crashed.any():
            self._muster(tick, entry.steps[row])
        self._reports.excuse(tick)
        self._reports.awaited[tick] = set(self._taking_part)

        load, error_hz = self.world.sense(stretch, row)
        loads, errors = load.tolist(), [None] * layout.size if error_hz is None else error_hz.tolist()
        steps, p_min, p_max = entry.steps[row].tolist(), now.fleet.p_min.tolist(), now.fleet.p_max.tolist()
        delays, sends = stretch.fate[row].tolist(), (stretch.fate[row, layout.opposite] != UNSENT).tolist()
        copy_delays = None if stretch.copy_delay is None else stretch.copy_delay[row].tolist()
        report_flows = self.flows is not None and row == 0
        for dg in self._taking_part:
            ends = layout.ends_at(dg)
            reading = protocol.Reading(
                tick=tick,
                steps=steps[dg],
                load=loads[dg],
                frequency_error=errors[dg],
                p_min=p_min[dg],
                p_max=p_max[dg],
                cost=now.costs.get(dg),
                delays=delays[ends],
                copy_delays=copy_delays and copy_delays[ends],
                mute=[edge for edge, sending in enumerate(sends[ends]) if not sending],
                urgent=not self._in_batches or tick == stretch.stop - 1,
                report_flows=report_flows,
            )
            yield dg, reading

    def _muster(self, tick: int, steps: np.ndarray) -> None:
        """Decide who takes part in a tick. A DG stays `CRASHED` in `steps` until its new process is there."""
        for dg, crashed in enumerate((steps == CRASHED).tolist()):
            life = self.peers.life[dg]
            if crashed:
                self._taking_part.discard(dg)
                if life is Life.UP:
                    self._doomed.setdefault(dg, tick)
            elif life is Life.UP and dg not in self._doomed:
                if dg not in self._taking_part:
                    self._tell_epoch(dg)
                    self._taking_part.add(dg)
            else:
                steps[dg] = CRASHED
                if life is Life.DOWN:
                    self.peers.launch(dg)

    def _on_report(self, dg: int, report: protocol.Report) -> None:
        if self.flows is not None and report.flows is not None:
            self.flows[self.layout.ends_at(dg)] = report.flows
        if self._reports.enter(dg, report):
            self.peers.wake()

    def _on_answer(self, dg: int, answer: Answer) -> None:
        self._reports.enter_answer(dg, answer)
        self.observer.attendance[dg].expect(answer)

    def _record(self, run_over: bool = False) -> None:
        for stretch in self._reports.close(self.ticks_done, run_over=run_over):
            self._disturbances.inspect(stretch)
            with np.errstate(all="ignore"):
                scores = self.observer.absorb(stretch)
                self.recorder.add(stretch, scores)
                if time.monotonic() >= self._summary_due:
                    self.recorder.write_summary(finished=False)
                    self._summary_due = time.monotonic() + SUMMARY_EVERY_S
            for watcher in self.watchers:
                watcher(stretch, scores)
