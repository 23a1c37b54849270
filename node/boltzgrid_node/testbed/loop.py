"""A testbed node's tick loop. It ends when the orchestrator closes the channel, or dies."""

import asyncio
import select
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import uvloop

from boltzgrid_node.algorithms.plugin_guard import AlgorithmError
from boltzgrid_node.config import NodeConfig
from boltzgrid_node.node import Node
from boltzgrid_node.testbed import protocol
from boltzgrid_node.testbed.inbox import Inbox
from boltzgrid_node.wire.codec import PROBE
from boltzgrid_node.wire.transport import Transport

#: The event loop, which keeps the connection to the broker alive, gets a turn at least this often.
LONGEST_BLOCK_S = 1.0
_READ_BYTES = 16_384


class TestbedNode:
    """It runs every tick, in order. One that starts after the next was due counts as missed."""

    def __init__(self, config: NodeConfig, checkpoint_path: Path) -> None:
        self._config = config
        self._node = Node(config, checkpoint_path)
        self._inbox = Inbox(config.neighbours, self._node.codec)
        self._transport = Transport(config, self._inbox.put)
        self._reports: list[bytes] = []
        self._tick_s = config.tuning.tick_s
        self._epoch = self._next_turn = 0.0

    async def serve(self) -> None:
        self._loop, self._channel = asyncio.get_running_loop(), protocol.connect(self._config.testbed)
        self._channel.setblocking(False)
        async with asyncio.TaskGroup() as tasks:
            connection, unread = tasks.create_task(self._transport.maintain()), b""
            with suppress(ConnectionError):
                while received := await self._listen():
                    *lines, unread = (unread + received).split(b"\n")
                    for line in lines:
                        await self._obey(protocol.read_command(line))
            connection.cancel()

    async def _listen(self) -> bytes:
        """In the event loop, each neighbour's message would wake a node that waits for its readings."""
        if self._epoch and self._transport.connected:
            select.select([self._channel], [], [], LONGEST_BLOCK_S)
        try:
            return self._channel.recv(_READ_BYTES)
        except BlockingIOError:
            return await self._loop.sock_recv(self._channel, _READ_BYTES)

    async def _obey(self, command: protocol.ToNode) -> None:
        match command:
            case protocol.Reading():
                due = self._epoch + command.tick * self._tick_s
                await self._sleep_until(due)
                report = self._tick(command, missed=time.monotonic() > due + self._tick_s)
                if command.steps:
                    self._publish(command)
                # Only ticks that every node has reported are recorded, so a kill cannot spoil a replay.
                self._reports.append(report.encode())
                if command.urgent:
                    await self._loop.sock_sendall(self._channel, b"".join(self._reports))
                    self._reports.clear()
            case protocol.Start():
                self._epoch = command.monotonic_epoch()
            case protocol.Probe():
                self._transport.publish_all((edge, PROBE) for edge in range(len(self._config.neighbours)))
                readiness = protocol.Readiness(
                    broker_fault=self._transport.fault, unheard=self._inbox.unheard
                )
                await self._loop.sock_sendall(self._channel, readiness.encode())

    async def _sleep_until(self, due: float) -> None:
        """A plain sleep wakes the process once a tick and on time; the event loop would do neither.

        The loop gets all the time while reconnecting, and otherwise a turn now and then to keep alive.
        """
        wait_s = due - time.monotonic()
        if wait_s > LONGEST_BLOCK_S or not self._transport.connected:
            await asyncio.sleep(wait_s - 0.002)
        elif due >= self._next_turn:
            self._next_turn = due + LONGEST_BLOCK_S
            await asyncio.sleep(0)
        time.sleep(max(due - time.monotonic(), 0.0))
        self._transport.drain()

    def _tick(self, reading: protocol.Reading, missed: bool) -> protocol.Report:
        node = self._node
        delivered = self._inbox.admit(reading)
        used = self._inbox.release(reading.tick)
        for edge, _, values in used:
            node.receive(edge, values)
        node.set_generator(reading.p_min, reading.p_max, reading.cost or self._config.cost)
        setpoint = 0.0
        for _ in range(reading.steps):
            setpoint = node.step(reading.load, reading.frequency_error)

        return protocol.Report(
            tick=reading.tick,
            setpoint=setpoint,
            missed=missed,
            used=[(edge, sent) for edge, sent, _ in used],
            delivered=delivered,
            flows=self._flows() if reading.report_flows else None,
        )

    def _publish(self, reading: protocol.Reading) -> None:
        payloads = enumerate(self._node.payloads(reading.tick))
        self._transport.publish_all((edge, payload) for edge, payload in payloads if edge not in reading.mute)

    def _flows(self) -> list[float] | None:
        controller = self._node.controller
        fields = controller.algorithm.fields
        return controller.message[fields.index("flow")].tolist() if "flow" in fields else None


def run_node(config_path: Path, checkpoint_path: Path) -> None:
    np.seterr(all="ignore")  # An algorithm that diverges is a result.
    config = NodeConfig.read(config_path)
    _warm_up(config, checkpoint_path.with_suffix(".rehearsal"))
    uvloop.run(TestbedNode(config, checkpoint_path).serve())


def _warm_up(config: NodeConfig, checkpoint_path: Path) -> None:
    """A forked process copies each page that it first touches. Let a stand-in pay for that before tick 0."""
    node = Node(config, checkpoint_path)
    checkpoint_path.unlink()
    # A plugin that fails on these made-up inputs may still be right on real ones.
    with suppress(AlgorithmError, ValueError):
        for tick in range(4):
            node.step(config.p_min, None)
            for edge, payload in enumerate(node.payloads(tick)):
                node.receive(edge, node.codec.decode(payload)[2])
