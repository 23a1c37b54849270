"""A live run from tick 0 on: hands out readings, enacts faults, and records what the nodes report.

Nodes keep time themselves, from a common epoch. The session takes each tick through three stages:

1. Sent. Some ticks before it is due, each running node gets its reading, and its report is then awaited.
2. Done. When all have reported, the world acts on their set-points. A report that never comes is a hang.
3. Recorded. When all messages of its stretch are accounted for, the stretch is judged and written.

Where readings depend on set-points, sending leads by the world's `reading_age`. Otherwise whole stretches
go out at once, which spares most wake-ups.

Since readings lead, a crash has two steps. The node gets no reading from the crash's tick on, and is killed
when that tick is due, which is after its last report: so its checkpoint matches the record. A new process is
launched when the readings reach the crash's end, and the DG counts as crashed until that has connected.
The broker is killed and launched at the very ticks of an outage.

A pause moves the epoch, since catching up would spoil as many ticks as it lasted. A stop waits for the end
of a stretch, so that all that was done is recorded.
"""

import asyncio
import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import pairwise, starmap

import numpy as np

from boltzgrid.analysis.metrics import Scores
from boltzgrid.analysis.observer import Observer
from boltzgrid.errors import RunError
from boltzgrid.live.clock import Pause
from boltzgrid.live.disturbances import Disturbances
from boltzgrid.live.external import Reception
from boltzgrid.live.peers import Life, Peers
from boltzgrid.live.reports import Reports
from boltzgrid.live.startup import bring_up
from boltzgrid.provision import BROKER, Roster
from boltzgrid.record.recorder import Recorder
from boltzgrid.scenario.base import whole_ticks
from boltzgrid.world.links import UNSENT
from boltzgrid.world.stretch import CRASHED, Stretch
from boltzgrid.world.world import World
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.testbed import protocol

#: The record is written in pieces of this length, which is about what a SIGKILL loses.
STRETCH_S = 0.1
SUMMARY_EVERY_S = 0.5
#: Readings that depend on no set-point go out this far ahead.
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
        self._reports, self._disturbances = Reports(layout), Disturbances(observer)
        self.peers = Peers(roster, layout.scenarios[0].names, self._on_report, self._reports.enter_answer)
        self.reception = Reception()
        #: Called with each stretch once it is on record. They run between ticks, so they must be quick.
        self.watchers: list[Callable[[Stretch, Scores], None]] = []
        #: Any thread may set this. The run then ends with the stretch that it is in.
        self.stop_requested = False
        self.ticks_done = 0
        #: Another thread holds this, briefly, to change the timeline.
        self.planning = threading.Lock()
        #: Per end: the newest flow, or NaN. Nodes report them only once a watcher has put an array here.
        self.flows: Floats | None = None
        self._clock = self.peers.clock
        self._lead = self.world.reading_age or max(whole_ticks(LEAD_S, layout.tick_s), 2)
        self._in_batches = self.world.reading_age == 0
        self._ticks_sent = 0
        self._ends_at = list(starmap(slice, pairwise(layout.first_end.tolist())))
        #: The DGs whose present process is getting readings, and for others the tick at which to kill theirs.
        self._running: set[int] = set()
        self._kill_at: dict[int, int] = {}
        self._summary_due = 0.0

    async def run(self, listener: socket.socket) -> None:
        """Play the scenario with the peers that call at `listener`."""
        server = await asyncio.start_server(
            self.peers.serve, sock=listener, limit=protocol.MAX_LINE_BYTES, backlog=4096
        )
        with closing(server):
            await self.play()

    async def play(self) -> None:
        """Start the peers, play the scenario, and let them go."""
        timekeeper, failure = asyncio.create_task(self._clock.keep_time()), None
        try:
            await bring_up(self.peers, self.reception, lambda: self.stop_requested)
            if self._in_batches and self.layout.tick_s < SHORT_TICK_S:
                os.nice(10)  # Of this thread. It works well ahead, so it can give way to the nodes.
            lead_in_s = 0.05 + 0.001 * self.layout.size
            self._epoch = self._clock.now() + lead_in_s
            self._clock.on_pause = self._on_pause
            while self.ticks_done < self.ticks and not (self.stop_requested and self._between_stretches()):
                await self._play_tick(self.ticks_done)
        except RunError as error:
            failure = str(error)
            raise
        finally:
            timekeeper.cancel()
            self.peers.close()
            self._record(run_over=True)
            if failure is not None:
                self._disturbances.note_failure(failure)

    def _on_pause(self, pause: Pause) -> None:
        self._disturbances.note_pause(self.ticks_done, pause)
        for dg in self._running:
            self._tell_epoch(dg)

    def _tell_epoch(self, dg: int) -> None:
        self.peers.tell(dg, protocol.Start(epoch=self._clock.unix_time(self._epoch)))

    def _between_stretches(self) -> bool:
        return self._reports.rows.get(self.ticks_done, (None, 0))[1] == 0

    async def _play_tick(self, tick: int) -> None:
        self._send_readings(up_to=min(tick + self._lead, self.ticks - 1))
        self._record()
        (entry, row), awaited = self._reports.rows[tick], self._reports.awaited[tick]
        wait_s = self._epoch + tick * self.layout.tick_s - self._clock.now()
        broker_down = bool(entry.stretch.conditions.broker_down[0])
        broker_runs = self.peers.life.get(BROKER, Life.UP) is Life.UP
        # Reports set the pace, unless a process is to be killed or launched on time, or no node is running.
        if self._kill_at or broker_down == broker_runs or not awaited:
            await asyncio.sleep(wait_s)
            self._kill_and_launch(tick, broker_down)
        if not await self.peers.wait_for(lambda: not awaited, max(wait_s, 0) + SILENCE_S):
            raise RunError(
                f"all nodes hang: none has reported for {SILENCE_S} s"
                if len(awaited) == self.layout.size > 1
                else f"{self.peers.name(min(awaited))} hangs: it has not reported for {SILENCE_S} s"
            )
        with np.errstate(all="ignore"):
            self.world.act(entry.stretch, row, entry.commanded[row])
        self.ticks_done += 1

    def _kill_and_launch(self, tick: int, broker_down: bool) -> None:
        for dg in [dg for dg, at in self._kill_at.items() if at <= tick]:
            self.peers.kill(dg)
            del self._kill_at[dg]
        if broker_down and self.peers.life[BROKER] is Life.UP:
            self.peers.kill(BROKER)
        elif not broker_down and self.peers.life.get(BROKER) is Life.DOWN:
            self.peers.launch(BROKER)

    def _send_readings(self, up_to: int) -> None:
        readings: defaultdict[int, list[protocol.Reading]] = defaultdict(list)
        while self._ticks_sent <= up_to or (self._in_batches and self._ticks_sent < self.world.planned_ticks):
            for dg, reading in self._readings_of(self._ticks_sent):
                readings[dg].append(reading)
            self._ticks_sent += 1
        for dg, of_dg in readings.items():
            self.peers.tell(dg, *of_dg)

    def _readings_of(self, tick: int) -> Iterator[tuple[int, protocol.Reading]]:
        if tick == self.world.planned_ticks:
            stop = min(tick + whole_ticks(STRETCH_S, self.layout.tick_s), self.ticks)
            with self.planning:
                self._reports.open(self.world.plan(stop))
        entry, row = self._reports.rows[tick]
        stretch, layout, now = entry.stretch, self.layout, entry.stretch.conditions
        if len(self._running) < layout.size or now.crashed.any():
            self._update_running(tick, entry.steps[row])
        self._reports.excuse(tick)
        self._reports.awaited[tick] = set(self._running)

        sensed = self.world.sense(stretch, row)
        fleet, loads, optional = sensed.fleet, sensed.load.tolist(), (sensed.frequency_error, sensed.output)
        errors, outputs = ([None] * layout.size if values is None else values.tolist() for values in optional)
        steps, p_min, p_max = entry.steps[row].tolist(), fleet.p_min.tolist(), fleet.p_max.tolist()
        delays, sends = stretch.fate[row].tolist(), (stretch.fate[row, layout.opposite] != UNSENT).tolist()
        copy_delays = None if stretch.copy_delay is None else stretch.copy_delay[row].tolist()
        report_flows = self.flows is not None and row == 0
        for dg in self._running:
            ends = self._ends_at[dg]
            reading = protocol.Reading(
                tick=tick,
                steps=steps[dg],
                load=loads[dg],
                frequency_error=errors[dg],
                output=outputs[dg],
                p_min=p_min[dg],
                p_max=p_max[dg],
                cost=now.costs.get(dg),
                delays=delays[ends],
                copy_delays=copy_delays and copy_delays[ends],
                mute=[edge for edge, sending in enumerate(sends[ends]) if not sending],
                urgent=not self._in_batches or tick == stretch.stop - 1,
                report_flows=report_flows,
                network=layout.lines.read_by(dg, sensed) if layout.lines else None,
            )
            yield dg, reading

    def _update_running(self, tick: int, steps: np.ndarray) -> None:
        """Decide who runs in a tick. A DG stays `CRASHED` in `steps` until its new process is there."""
        for dg, crashed in enumerate((steps == CRASHED).tolist()):
            life = self.peers.life[dg]
            if crashed:
                self._running.discard(dg)
                if life is Life.UP:
                    self._kill_at.setdefault(dg, tick)
            elif life is Life.UP and dg not in self._kill_at:
                if dg not in self._running:
                    self._tell_epoch(dg)
                    self._running.add(dg)
            else:
                steps[dg] = CRASHED
                if life is Life.DOWN:
                    self.peers.launch(dg)

    def _on_report(self, dg: int, report: protocol.Report) -> None:
        if self.flows is not None and report.flows is not None:
            self.flows[self._ends_at[dg]] = report.flows
        if self._reports.enter(dg, report):
            self.peers.wake()

    def _record(self, run_over: bool = False) -> None:
        for entry in self._reports.close(self.ticks_done, run_over=run_over):
            self._disturbances.inspect(stretch := entry.stretch)
            for dg, answer in entry.answers:
                self.observer.attendance[dg].count(answer.lag, len(answer.unsent), answer.ignored)
            with np.errstate(all="ignore"):
                scores = self.observer.absorb(stretch)
                self.recorder.add(stretch, scores)
                if time.monotonic() >= self._summary_due:
                    self.recorder.write_summary(finished=False)
                    self._summary_due = time.monotonic() + SUMMARY_EVERY_S
            for watcher in self.watchers:
                watcher(stretch, scores)
