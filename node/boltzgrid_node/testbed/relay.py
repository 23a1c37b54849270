"""Stands in the testbed for an external DG, which may talk to nobody else.

It is a node whose DG is at the other end of a broker. So the faults of the links act as ever: on what comes
in, in its inbox; on what goes out, in the neighbours', by the tick that it stamps on each message.
"""

import asyncio
import math
import secrets
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import uvloop
from pydantic import ValidationError

from boltzgrid_node.algorithms.registry import find_algorithm
from boltzgrid_node.control.message import LEAST_SIZE_LIMIT
from boltzgrid_node.testbed.external import Answer, DeviceReading, RelayConfig, Setpoint, outer_topics
from boltzgrid_node.testbed.inbox import Message
from boltzgrid_node.testbed.peer import Decision, Peer
from boltzgrid_node.testbed.protocol import Readiness, Reading
from boltzgrid_node.wire.client import MqttClient
from boltzgrid_node.wire.codec import PROBE, Codec, Numbers, Reason
from boltzgrid_node.wire.message_filter import MessageFilter

#: The share of a tick that the DG has for its answer. The rest lets its messages reach the neighbours.
ANSWER_SHARE = 0.75
#: A relay that is behind the clock does not wait for a DG that has been silent for this many ticks.
GIVE_UP_TICKS = 5
#: How many ticks' messages may arrive at once, from a DG that catches up.
BACKLOG_TICKS = 500


class Relay(Peer):
    """Towards the DG it has a connection of its own, on which nothing is trusted.

    There the topics are numbered as the edges, and that of the DG's device has the next number.
    """

    def __init__(self, config: RelayConfig) -> None:
        form = find_algorithm(config.algorithm, config.plugin).message_format()
        self._codec = Codec(form, config.tuning, boot=secrets.token_hex(4))
        super().__init__(config, self._codec)
        to_dg, from_dg = outer_topics(config.outer_grid, config.name, config.neighbours)
        self._outside = MqttClient(config.outer_broker, from_dg, to_dg, self._hear_dg)
        self.clients.append(self._outside)
        self._filters = [MessageFilter(self._codec, BACKLOG_TICKS) for _ in config.neighbours]
        self._device = len(self._filters)
        self._flows = [math.nan] * len(self._filters)
        self._joined, self._silence = False, 0
        #: The ticks of the last reading that the DG got, and of the last that it answered.
        self._asked = self._answered = -1
        self._up_to_date = asyncio.Event()
        #: What the DG has sent since its last answer was passed on.
        self._setpoint: Setpoint | None = None
        self._messages: dict[int, Numbers] = {}
        self._ignored: Counter[str] = Counter()

    def probe(self) -> Readiness:
        self._outside.publish([(self._device, PROBE)])
        return super().probe().model_copy(update={"joined": self._joined})

    async def sleep_until(self, due: float) -> None:
        await asyncio.sleep(max(due - time.monotonic(), 0.001))

    async def decide(self, reading: Reading, messages: list[Message]) -> Decision:
        await self._ask(reading, messages)
        command, sent = self._setpoint, {}
        if command is not None:
            self._setpoint, sent, self._messages = None, self._messages, {}
        self._silence = self._silence + 1 if command is None else 0
        unsent = [edge for edge in range(self._device) if edge not in sent]
        lag = None if command is None else reading.tick - command.tick
        self.unsent.append(Answer(tick=reading.tick, lag=lag, unsent=unsent, ignored=self._ignored).encode())
        self._ignored.clear()
        if isinstance(row := self._codec.format.flow_row, int):
            for edge, numbers in sent.items():
                self._flows[edge] = math.nan if (flow := numbers[row]) is None else flow
        payloads = {edge: self._codec.encode(reading.tick, numbers) for edge, numbers in sent.items()}
        flows = self._flows if reading.report_flows else None
        return Decision(0.0 if command is None else command.setpoint, payloads, [], flows)

    async def _ask(self, reading: Reading, messages: list[Message]) -> None:
        """Play one tick to the DG, and wait for its answer."""
        self._asked = reading.tick
        self._up_to_date.clear()
        for message_filter in self._filters:
            message_filter.tick()
        measured = DeviceReading(v=1, frequency_error_hz=reading.frequency_error, **reading._asdict())
        payloads = [(edge, self._codec.encode(sent, numbers)) for edge, sent, numbers in messages]
        self._outside.publish([*payloads, (self._device, measured.model_dump_json().encode())])
        # A DG that answers gets its whole time, even from a relay that is late.
        behind_s = time.monotonic() - self.pacing.due(reading.tick) if self._silence >= GIVE_UP_TICKS else 0.0
        with suppress(TimeoutError):
            async with asyncio.timeout(max(ANSWER_SHARE * self.pacing.tick_s - behind_s, 0.001)):
                await self._up_to_date.wait()

    def _hear_dg(self, number: int, payload: bytes) -> None:
        if payload == PROBE:
            self._joined |= number == self._device
        elif number == self._device:
            if reason := self._take_setpoint(payload):
                self._ignored[reason] += 1
        elif reason := self._filters[number].admit(payload):
            self._ignored[reason] += 1
        elif (numbers := self._filters[number].values) is not None:
            self._messages[number] = numbers

    def _take_setpoint(self, payload: bytes) -> Reason | None:
        if len(payload) > LEAST_SIZE_LIMIT:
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


def run_relay(config_path: Path) -> None:
    uvloop.run(Relay(RelayConfig.read(config_path)).serve())
