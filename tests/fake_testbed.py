"""A live session whose supervisor, nodes and broker are tasks on a clock that jumps to the next timer."""

import asyncio
import selectors
from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import Mock, patch

import numpy as np

from boltzgrid.analysis.observer import Observer
from boltzgrid.live import clock
from boltzgrid.live.session import Session
from boltzgrid.provision import BROKER, Roster
from boltzgrid.world.layout import Layout
from boltzgrid_node.algorithms.bbdrd import Bbdrd
from boltzgrid_node.testbed import protocol
from boltzgrid_node.testbed.inbox import Inbox
from boltzgrid_node.wire.codec import Codec

CODEC = Codec(Bbdrd.message_format(), None, boot="fake")
LAUNCH_S = 0.3


def new_inbox(neighbours):
    return Inbox(neighbours, CODEC)


def payload(tick):
    return CODEC.encode(tick, [0.0] * len(Bbdrd.fields))


class FakeTime(asyncio.SelectorEventLoop):
    """Add to `now` for a stopped process, and to `wall_offset` for a sleeping machine."""

    def __init__(self):
        self.now, self.wall_offset = 0.0, 1e6
        selector = selectors.DefaultSelector()
        selector.select = self._skip
        super().__init__(selector)

    def _skip(self, timeout):
        assert timeout is not None and self.now < 1000, "it would wait for ever"
        self.now += timeout
        return []

    def time(self):
        return self.now

    def wall(self):
        return self.now + self.wall_offset

    def run(self, main):
        fake = SimpleNamespace(monotonic=self.time, time=self.wall)
        with patch.object(clock, "time", fake), asyncio.Runner(loop_factory=lambda: self) as runner:
            return runner.run(main())


class Channel:
    """A peer's connection. To the session it is the writer."""

    def __init__(self, peers, token):
        self.to_session, self.to_peer, self.closed = asyncio.StreamReader(), asyncio.StreamReader(), False
        self.transport = SimpleNamespace(abort=self.close)
        self.to_session.feed_data(token.encode() + b"\n")
        self.serving = asyncio.create_task(peers.serve(self.to_session, self))

    def say(self, line):
        if not self.closed:
            self.to_session.feed_data(line.encode())

    def write(self, data):
        self.to_peer.feed_data(data)

    def is_closing(self):
        return self.closed

    def close(self):
        self.closed = True
        self.to_session.feed_eof()
        self.to_peer.feed_eof()


class Bench:
    """Each node keeps time and has a real inbox. It commands its load, within the limit that it is told."""

    def __init__(self, scenario):
        self.layout, self.loop = Layout([scenario]), FakeTime()
        self.children = [BROKER, *range(self.layout.size)]
        #: By tick: what happens when the first node gets to it.
        self.at = {}
        #: By (sender, receiver, tick): how long the broker takes, or None to lose the message.
        self.transit_s = {}
        #: (order, process, the tick that was due), and by DG each reading that it acted on, and when.
        self.orders, self.readings, self.times = [], defaultdict(dict), defaultdict(dict)
        self.stretches, self.tasks, self.channels, self.inboxes = [], {}, {}, {}
        self.epoch, self.broker_up = None, False

    def play(self):
        self.loop.run(self._play)
        return self.observer.summary(0)

    def recorded(self, name):
        return np.concatenate([getattr(stretch, name) for stretch in self.stretches])

    def die(self, process, status=-9):
        if process == BROKER:
            self.broker_up = False
        else:
            self.tasks[process].cancel()
            self.channels[process].close()
        self.supervisor.say(protocol.Exited(child=self.children.index(process), status=status, last_words=""))

    async def _play(self):
        scenario, self.observer = self.layout.scenarios[0], Observer(self.layout, "live")
        roster = Roster(nodes=scenario.names, supervisors={"boss": self.children}, broker_name="the broker")
        self.session = Session(self.observer, Mock(), roster, scenario.ticks)
        self.session.watchers.append(lambda stretch, _: self.stretches.append(stretch))
        self.tasks["boss"] = asyncio.create_task(self._supervise())
        await self.session.play()

    async def _supervise(self):
        self.supervisor = Channel(self.session.peers, "boss")
        async for line in self.supervisor.to_peer:
            order = protocol.Order.model_validate_json(line)
            process = self.children[order.child]
            if self.epoch is not None:
                tick = round((self.loop.wall() - self.epoch) / self.layout.tick_s)
                self.orders.append((order.kind, process, tick))
            if order.kind == "kill":
                self.die(process)
            elif process == BROKER:
                self.broker_up = True
            else:
                self.tasks[process] = asyncio.create_task(self._node(process))

    async def _node(self, dg):
        await asyncio.sleep(LAUNCH_S)
        names, reports = self.layout.scenarios[0].names, []
        self.inboxes[dg] = new_inbox([names[other] for other in self._neighbours(dg)])
        self.channels[dg] = channel = Channel(self.session.peers, names[dg])
        async for line in channel.to_peer:
            match command := protocol.read_command(line):
                case protocol.Probe():
                    channel.say(protocol.Readiness(broker_fault=None, unheard=[]))
                case protocol.Start():
                    self.epoch = epoch = command.epoch
                case protocol.Reading():
                    due = epoch + command.tick * self.layout.tick_s
                    await asyncio.sleep(due - self.loop.wall())
                    reports.append(self._tick(dg, command, self.loop.wall() > due + self.layout.tick_s))
                    while command.urgent and reports:
                        channel.say(reports.pop(0))

    def _tick(self, dg, reading, missed):
        tick, inbox = reading.tick, self.inboxes[dg]
        self.readings[dg][tick], self.times[dg][tick] = reading, self.loop.now
        if happening := self.at.pop(tick, None):
            self.loop.call_later(0.001, happening)
        delivered = inbox.admit(reading)
        used = [(edge, sent) for edge, sent, _ in inbox.release(tick)]
        for other in self._neighbours(dg):
            if (transit_s := self.transit_s.get((dg, other, tick), 0.002)) is not None:
                self.loop.call_later(transit_s, self._deliver, dg, other, tick)
        setpoint = min(reading.load, reading.p_max)
        return protocol.Report(tick, setpoint, missed, used, delivered, None)

    def _deliver(self, sender, receiver, tick):
        if self.broker_up:
            self.inboxes[receiver].put(self._neighbours(receiver).index(sender), payload(tick))

    def _neighbours(self, dg):
        return self.layout.neighbour[self.layout.ends_at(dg)].tolist()
