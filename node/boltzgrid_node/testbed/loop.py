"""A testbed's node that runs its own DG. It sleeps outside the event loop, so it wakes only once a tick."""

import asyncio
import select
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import uvloop

from boltzgrid_node.algorithms.plugin_guard import AlgorithmError
from boltzgrid_node.checkpoint import CheckpointFile
from boltzgrid_node.config import NodeConfig
from boltzgrid_node.node import Node
from boltzgrid_node.testbed.inbox import Message
from boltzgrid_node.testbed.peer import READ_BYTES, Decision, Peer
from boltzgrid_node.testbed.protocol import Reading

#: The event loop, which keeps the connection to the broker alive, gets a turn at least this often.
LONGEST_BLOCK_S = 1.0


class TestbedNode(Peer):
    def __init__(self, config: NodeConfig, checkpoint_path: Path) -> None:
        self._node, self._checkpoint = Node(config, config.limits), CheckpointFile.of(config, checkpoint_path)
        if stored := self._checkpoint.read():
            self._node.dg.restore(stored)
        super().__init__(config, self._node.codec)
        self._next_turn = 0.0

    async def listen(self) -> bytes:
        """In the event loop, each neighbour's message would wake a node that waits for its readings."""
        if self.pacing.epoch and self.client.connected:
            select.select([self.channel], [], [], LONGEST_BLOCK_S)
        try:
            return self.channel.recv(READ_BYTES)
        except BlockingIOError:
            return await super().listen()

    async def sleep_until(self, due: float) -> None:
        """The event loop gets all the time while reconnecting, and otherwise a turn now and then."""
        wait_s = due - time.monotonic()
        if wait_s > LONGEST_BLOCK_S or not self.client.connected:
            await asyncio.sleep(wait_s - 0.002)
        elif due >= self._next_turn:
            self._next_turn = due + LONGEST_BLOCK_S
            await asyncio.sleep(0)
        time.sleep(max(due - time.monotonic(), 0.0))
        self.client.drain()

    async def decide(self, reading: Reading, messages: list[Message]) -> Decision:
        node, dg = self._node, self._node.dg
        for edge, _, numbers in messages:
            dg.receive_on(edge, numbers)
        setpoint, payloads, withheld = 0.0, {}, []
        if reading.steps:
            generator = reading.p_min, reading.p_max, reading.cost or self.config.cost
            setpoint = node.step(
                generator,
                reading.load,
                reading.frequency_error,
                reading.output,
                reading.steps,
                reading.network,
            )
            self._checkpoint.write(dg.checkpoint())
            payloads = node.payloads(reading.tick)
            withheld = np.flatnonzero(~dg.sending).tolist() if dg.may_withhold else []
        shows_flows = reading.report_flows and dg.format.flow_row is not None
        flows = dg.outbox[dg.format.flow_row].tolist() if shows_flows else None
        price = dg.algorithm.local_price
        return Decision(setpoint, payloads, withheld, flows, None if price is None else price.item())


def run_node(config_path: Path, checkpoint_path: Path) -> None:
    np.seterr(all="ignore")  # An algorithm that diverges is a result.
    config = NodeConfig.read(config_path)
    _warm_up(config)
    uvloop.run(TestbedNode(config, checkpoint_path).serve())


def _warm_up(config: NodeConfig) -> None:
    """A forked process copies each page that it first touches. Let a stand-in pay for that before tick 0."""
    node = Node(config)
    # A plugin that fails on these made-up inputs may still be right on real ones.
    with suppress(AlgorithmError, ValueError):
        for tick in range(4):
            node.step((config.p_min, config.p_max, config.cost), config.p_min, None)
            for edge, payload in node.payloads(tick).items():
                node.dg.receive_on(edge, node.codec.decode(payload)[2])
