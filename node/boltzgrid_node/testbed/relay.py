"""Stands in the testbed for an external DG, which may talk to nobody else.

It is a node whose controller is at the other end of a broker. So the faults of the links act as ever: on
what comes in, in its inbox; on what goes out, in the neighbours', by the tick that it stamps on each message.
"""

import asyncio
import math
import secrets
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import uvloop

from boltzgrid_node.algorithms.registry import find_algorithm
from boltzgrid_node.testbed import protocol
from boltzgrid_node.testbed.external import Answer, DeviceReading, Joined, RelayConfig
from boltzgrid_node.testbed.inbox import Inbox
from boltzgrid_node.testbed.outside import Fields, Outside
from boltzgrid_node.wire.bounds import message_bounds
from boltzgrid_node.wire.codec import PROBE, Codec
from boltzgrid_node.wire.transport import Transport

#: The share of a tick that the DG has for its answer. The rest lets its messages reach the neighbours.
ANSWER_SHARE = 0.75
#: A relay that is behind the clock does not wait for a DG that has been silent for this many ticks.
GIVE_UP_TICKS = 5


class Relay:
    def __init__(self, config: RelayConfig) -> None:
        self._config, self._tick_s = config, config.tuning.tick_s
        algorithm = find_algorithm(config.algorithm, config.plugin)
        bounds = message_bounds(algorithm, config.tuning)
        self._least, self._most = np.array(bounds).T
        self._flow_field = algorithm.fields.index("flow") if "flow" in algorithm.fields else None
        self._flows = [math.nan] * len(config.neighbours)
        self._codec = Codec(algorithm, boot=secrets.token_hex(4))
        self._inbox = Inbox(config.neighbours, self._codec)
        self._inside = Transport(config, self._inbox.put)
        self._outside = Outside(config, self._codec, bounds)
        self._epoch = 0.0
        self._silence = 0

    async def serve(self) -> None:
        """Returns only when the orchestrator has closed the channel."""
        lines, self._channel = await asyncio.open_connection(
            sock=protocol.connect(self._config.testbed), limit=protocol.MAX_LINE_BYTES
        )
        async with asyncio.TaskGroup() as tasks:
            sides = [tasks.create_task(side.maintain()) for side in (self._inside, self._outside)]
            with suppress(ConnectionError):
                while line := await lines.readline():
                    command = protocol.read_command(line)
                    if isinstance(command, protocol.Reading):
                        await self._tick(command)
                    elif isinstance(command, protocol.Start):
                        self._epoch = command.monotonic_epoch()
                    else:
                        await self._probe()
            for side in sides:
                side.cancel()

    async def _probe(self) -> None:
        self._inside.publish_all((edge, PROBE) for edge in range(len(self._config.neighbours)))
        await self._outside.probe()
        fault = self._inside.fault or self._outside.fault
        self._say(protocol.Readiness(broker_fault=fault, unheard=self._inbox.unheard))
        if self._outside.joined:
            self._say(Joined())

    async def _tick(self, reading: protocol.Reading) -> None:
        tick, due = reading.tick, self._epoch + reading.tick * self._tick_s
        await asyncio.sleep(max(due - time.monotonic(), 0.001))
        missed = time.monotonic() > due + self._tick_s
        delivered, used = self._inbox.admit(reading), self._inbox.release(tick)
        measured = DeviceReading(
            v=1,
            tick=tick,
            load=reading.load,
            p_min=reading.p_min,
            p_max=reading.p_max,
            frequency_error_hz=reading.frequency_error,
            cost=reading.cost,
        )
        # A DG that answers gets its whole time, even from a relay that is late.
        behind_s = time.monotonic() - due if self._silence >= GIVE_UP_TICKS else 0.0
        command, messages = await self._outside.exchange(
            tick,
            {edge: self._payload(sent, fields) for edge, sent, fields in used},
            measured.model_dump_json().encode(),
            max(ANSWER_SHARE * self._tick_s - behind_s, 0.001),
        )
        self._silence = self._silence + 1 if command is None else 0

        unsent = [edge for edge in range(len(self._flows)) if edge not in messages]
        lag = None if command is None else tick - command.tick
        self._say(Answer(tick=tick, lag=lag, unsent=unsent, ignored=self._outside.ignored))
        self._outside.ignored.clear()
        self._note_flows(messages)
        self._say(
            protocol.Report(
                tick=tick,
                setpoint=0.0 if command is None else command.setpoint,
                missed=missed,
                used=[(edge, sent) for edge, sent, _ in used],
                delivered=delivered,
                flows=self._flows if reading.report_flows else None,
            )
        )
        self._inside.publish_all(
            (edge, self._payload(tick, fields))
            for edge, fields in messages.items()
            if edge not in reading.mute
        )

    def _payload(self, tick: int, fields: Fields) -> bytes:
        """Saturated, as the protocol promises the DG and as the testbed's own nodes do not."""
        return self._codec.encode(tick, np.clip(np.array(fields, float), self._least, self._most).tolist())

    def _note_flows(self, messages: dict[int, Fields]) -> None:
        if self._flow_field is not None:
            for edge, fields in messages.items():
                self._flows[edge] = math.nan if (flow := fields[self._flow_field]) is None else flow

    def _say(self, line: protocol.Line | protocol.Report) -> None:
        self._channel.write(line.encode())


def run_relay(config_path: Path) -> None:
    uvloop.run(Relay(RelayConfig.read(config_path)).serve())
