"""What the orchestrator and the other DGs see of a testbed's node, whether its DG is its own or external."""

import asyncio
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import NamedTuple

from boltzgrid_node.config import NodeConfig
from boltzgrid_node.pacing import RunEveryTick
from boltzgrid_node.testbed import protocol
from boltzgrid_node.testbed.inbox import Inbox, Message
from boltzgrid_node.wire.client import MqttClient
from boltzgrid_node.wire.codec import PROBE, Codec
from boltzgrid_node.wire.topics import edge_topics

READ_BYTES = 16_384


class Decision(NamedTuple):
    """What a DG has made of one tick."""

    setpoint: float
    #: By edge.
    payloads: dict[int, bytes]
    withheld: list[int]
    flows: list[float] | None
    price: float | None = None


class Peer(ABC):
    """It plays each reading at its time, and reports. It ends when the orchestrator closes the channel."""

    def __init__(self, config: NodeConfig, codec: Codec) -> None:
        self.config, self.pacing = config, RunEveryTick(config.tuning.tick_s)
        self._inbox = Inbox(config.neighbours, codec)
        reads, writes = edge_topics(config.grid, config.name, config.neighbours)
        self.client = MqttClient(config.broker, reads, writes, self._inbox.put)
        #: All that it keeps connected.
        self.clients = [self.client]
        #: Lines for the orchestrator, which wait to go together.
        self.unsent: list[bytes] = []

    @abstractmethod
    async def sleep_until(self, due: float) -> None: ...

    @abstractmethod
    async def decide(self, reading: protocol.Reading, messages: list[Message]) -> Decision: ...

    async def listen(self) -> bytes:
        return await asyncio.get_running_loop().sock_recv(self.channel, READ_BYTES)

    def probe(self) -> protocol.Readiness:
        self.client.publish((edge, PROBE) for edge in range(len(self.config.neighbours)))
        fault = next(filter(None, (client.fault for client in self.clients)), None)
        return protocol.Readiness(broker_fault=fault, unheard=self._inbox.unheard)

    async def serve(self) -> None:
        self.channel, splitter = protocol.connect(self.config.testbed), protocol.LineSplitter()
        self.channel.setblocking(False)
        async with asyncio.TaskGroup() as tasks:
            connections = [tasks.create_task(client.maintain()) for client in self.clients]
            with suppress(ConnectionError):
                while received := await self.listen():
                    for line in splitter.feed(received):
                        if await self._obey(protocol.read_command(line)):
                            await asyncio.get_running_loop().sock_sendall(self.channel, b"".join(self.unsent))
                            self.unsent.clear()
            for connection in connections:
                connection.cancel()

    async def _obey(self, command: protocol.ToNode) -> bool:
        """Returns whether the orchestrator is waiting for an answer."""
        if isinstance(command, protocol.Reading):
            await self.sleep_until(self.pacing.due(tick := command.tick))
            missed = self.pacing.is_missed(tick, time.monotonic())
            delivered, messages = self._inbox.admit(command), self._inbox.release(tick)
            setpoint, payloads, withheld, flows, price = await self.decide(command, messages)
            self.client.publish([message for message in payloads.items() if message[0] not in command.mute])
            # Only ticks that every node has reported are recorded, so a kill cannot spoil a replay.
            used = [(edge, sent) for edge, sent, _ in messages]
            self.unsent.append(
                protocol.Report(tick, setpoint, missed, used, delivered, flows, withheld, price).encode()
            )
            return command.urgent
        if isinstance(command, protocol.Start):
            self.pacing.epoch = command.monotonic_epoch()
            return False
        self.unsent.append(self.probe().encode())
        return True
