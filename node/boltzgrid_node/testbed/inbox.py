"""Applies link faults at the receiving end: drops, delays and repeats what the broker has delivered."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from boltzgrid_node.testbed.protocol import Reading
from boltzgrid_node.wire.codec import PROBE, Codec, Numbers, RefusedError

#: A message that is this many ticks early or late is not one of this run's.
HORIZON_TICKS = 2000

#: (edge, tick of sending, fields)
Message = tuple[int, int, Numbers]


class Inbox:
    """Edges are numbered as the `neighbours`."""

    def __init__(self, neighbours: Sequence[str], codec: Codec) -> None:
        self._codec = codec
        self._unprobed = dict(enumerate(neighbours))
        self._arrived: list[Message] = []
        self._readings: dict[int, Reading] = {}
        self._held: defaultdict[int, list[Message]] = defaultdict(list)
        self._newest = [-1] * len(neighbours)

    @property
    def unheard(self) -> list[str]:
        """The neighbours whose probe has not come."""
        return list(self._unprobed.values())

    def put(self, edge: int, payload: bytes) -> None:
        if payload == PROBE:
            self._unprobed.pop(edge, None)
            return
        # The orchestrator counts a message that cannot be read as lost.
        with suppress(RefusedError):
            _, sent, values = self._codec.decode(payload)
            self._arrived.append((edge, sent, values))

    def admit(self, now: Reading) -> list[tuple[int, int, int, bool]]:
        """Hold back what has come in until it is due. Returns a `Report`'s `delivered`."""
        self._readings[now.tick] = now
        self._readings.pop(now.tick - HORIZON_TICKS, None)
        arrived, self._arrived, delivered = self._arrived, [], []
        for message in arrived:
            edge, sent, _ = message
            if now.tick <= sent < now.tick + HORIZON_TICKS:
                self._arrived.append(message)  # Its sender is ahead of us.
            elif (then := self._readings.get(sent)) is not None and (delay := then.delays[edge]) > 0:
                copy_delay = then.copy_delays[edge] if then.copy_delays else 0
                waited = now.tick - sent
                for due_after in (delay, copy_delay) if copy_delay else (delay,):
                    self._held[sent + max(due_after, waited)].append(message)
                delivered.append((edge, sent, max(delay, waited), waited > min(delay, copy_delay or delay)))
        return delivered

    def release(self, tick: int) -> list[Message]:
        """For each edge the newest message that is due, unless a newer one has overtaken it."""
        newest = {}
        for message in self._held.pop(tick, ()):
            edge, sent, _ = message
            if sent > self._newest[edge]:
                self._newest[edge], newest[edge] = sent, message
        return list(newest.values())
