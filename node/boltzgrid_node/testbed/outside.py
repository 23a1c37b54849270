"""A relay's side towards its external DG: a connection of its own, on which nothing is trusted."""

import asyncio
from collections import Counter
from contextlib import suppress

import aiomqtt
from pydantic import ValidationError

from boltzgrid_node.testbed.external import RelayConfig, Setpoint, outer_topics
from boltzgrid_node.wire.bounds import Bounds
from boltzgrid_node.wire.codec import PROBE, Codec
from boltzgrid_node.wire.login import new_client
from boltzgrid_node.wire.message_filter import MAX_PAYLOAD_BYTES, MessageFilter, Reason
from boltzgrid_node.wire.transport import RETRY_S

#: How many ticks' messages may arrive at once, from a DG that catches up.
BACKLOG_TICKS = 500

Fields = list[float | None]


class Outside:
    """Edges are numbered as the config's neighbours, and the DG's device has the next number."""

    def __init__(self, config: RelayConfig, codec: Codec, bounds: Bounds) -> None:
        self._login = config.outer_broker
        self._to_dg, from_dg = outer_topics(config.outer_grid, config.name, config.neighbours)
        self._number_of = {topic: number for number, topic in enumerate(from_dg)}
        self._client: aiomqtt.Client | None = None
        self._gates = [MessageFilter(codec, bounds, BACKLOG_TICKS) for _ in config.neighbours]
        self._device = len(self._gates)
        self._asked = self._answered = -1
        self._up_to_date = asyncio.Event()
        self._setpoint: Setpoint | None = None
        self._messages: dict[int, Fields] = {}
        #: Why there is no connection; None while there is one.
        self.fault: str | None = "no answer yet"
        #: Whether the DG has sent a probe back.
        self.joined = False
        self.ignored: Counter[str] = Counter()

    async def maintain(self) -> None:
        while True:
            try:
                async with new_client(self._login, tls=None) as client:
                    for topic in self._number_of:
                        await client.subscribe(topic)
                    self._client, self.fault = client, None
                    async for message in client.messages:
                        if not message.retain:
                            self._receive(self._number_of[message.topic.value], message.payload)
            except aiomqtt.MqttError as error:
                self._client, self.fault = None, str(error)
            await asyncio.sleep(RETRY_S)

    async def probe(self) -> None:
        await self._publish(self._device, PROBE)

    async def exchange(
        self, tick: int, messages: dict[int, bytes], reading: bytes, patience_s: float
    ) -> tuple[Setpoint | None, dict[int, Fields]]:
        """Play one tick to the DG. Returns its newest set-point and messages, if it has commanded anew."""
        self._asked = tick
        self._up_to_date.clear()
        for gate in self._gates:
            gate.tick()
        with suppress(TimeoutError):
            async with asyncio.timeout(patience_s):
                for edge, payload in messages.items():
                    await self._publish(edge, payload)
                await self._publish(self._device, reading)
                await self._up_to_date.wait()
        if self._setpoint is None:
            return None, {}
        answer = self._setpoint, self._messages
        self._setpoint, self._messages = None, {}
        return answer

    async def _publish(self, number: int, payload: bytes) -> None:
        if self._client is not None:
            with suppress(aiomqtt.MqttError):
                await self._client.publish(self._to_dg[number], payload)

    def _receive(self, number: int, payload: bytes) -> None:
        if payload == PROBE:
            self.joined |= number == self._device
        elif reason := self._command(payload) if number == self._device else self._admit(number, payload):
            self.ignored[reason] += 1

    def _admit(self, edge: int, payload: bytes) -> Reason | None:
        gate = self._gates[edge]
        if (reason := gate.admit(payload)) is None and gate.values is not None:
            self._messages[edge] = gate.values
        return reason

    def _command(self, payload: bytes) -> Reason | None:
        if len(payload) > MAX_PAYLOAD_BYTES:
            return "oversized"
        try:
            command = Setpoint.model_validate_json(payload)
        except ValidationError:
            return "malformed"
        if not self._answered <= command.tick <= self._asked:
            return "stale"
        self._setpoint, self._answered = command, command.tick
        if command.tick == self._asked:
            self._up_to_date.set()
        return None
