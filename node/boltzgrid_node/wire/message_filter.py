"""Decides which of one neighbour's payloads the DG may see. Time is in the node's ticks.

Theory of operation. The codec refuses what is wrong in a payload by itself. This adds what takes memory. Two
token buckets, which each tick refills, find a flood: one for all messages, and a smaller one for ignored
ones. Then only the newest message passes, going by the sender's boot id and sequence number.
"""

from collections import Counter, deque

from boltzgrid_node.wire.codec import PROBE, Codec, Numbers, Reason, RefusedError

#: A neighbour sends one message a tick. This many leave room for a fast clock, and for catching up.
MESSAGES_PER_TICK = 4
#: With nothing accepted for this long, messages that count up are believed over the newest so far.
RESYNC_TICKS = 20
#: A burst of ignored messages is no backlog, so it is a flood sooner, before a queue has built up.
IGNORED_BURST = 50
_REMEMBERED_BOOTS = 16


class MessageFilter:
    """`backlog` is how many messages may arrive at once, as they do when TCP gets through again."""

    def __init__(self, codec: Codec, backlog: int) -> None:
        self._codec = codec
        self._backlog = self._allowance = backlog
        self._tolerance = IGNORED_BURST
        self._newest: tuple[str, int] | None = None
        self._last_stale: tuple[str, int] | None = None
        self._boots: deque[str] = deque(maxlen=_REMEMBERED_BOOTS)
        #: The fields of the newest message.
        self.values: Numbers | None = None
        #: The ticks since it came, or since the start; and the most that this has been.
        self.silence = self.longest_silence = 0
        #: Messages accepted, ticks that had a new one, and gaps in the sequence numbers.
        self.received = self.used = self.lost = 0
        self.ignored: Counter[Reason] = Counter()

    def tick(self) -> None:
        self.used += self.silence == 0 and self.values is not None
        self.longest_silence = max(self.longest_silence, self.silence)
        self.silence += 1
        self._allowance = min(self._allowance + MESSAGES_PER_TICK, self._backlog)
        self._tolerance = min(self._tolerance + MESSAGES_PER_TICK, IGNORED_BURST)

    def admit(self, payload: bytes) -> Reason | None:
        """Take a payload into `values`, or else count and return the reason why not."""
        if reason := self._judge(payload):
            self.ignored[reason] += 1
            self._tolerance = max(self._tolerance - 1, 0)
        return reason

    def _judge(self, payload: bytes) -> Reason | None:
        if self._allowance <= 0 or self._tolerance <= 0:
            return "flood"
        self._allowance -= 1
        if payload == PROBE:
            return None
        try:
            boot, seq, values = self._codec.decode(payload)
        except RefusedError as refused:
            return refused.reason
        if not self._is_newest(boot, seq):
            self._last_stale = boot, seq
            return "stale"
        if self._newest is not None and _follows(self._newest, boot, seq):
            # A leap that time cannot explain is no measure of loss.
            skipped = seq - self._newest[1] - 1
            self.lost += skipped if skipped <= MESSAGES_PER_TICK * self.silence + self._backlog else 0
        if boot not in self._boots:
            self._boots.append(boot)
        self._newest, self._last_stale = (boot, seq), None
        self.values, self.silence, self.received = values, 0, self.received + 1
        return None

    def _is_newest(self, boot: str, seq: int) -> bool:
        if boot not in self._boots or _follows(self._newest, boot, seq):
            return True
        # One message with a huge number, or a made-up boot id, must not shut the real sender out for good.
        return self.silence >= RESYNC_TICKS and _follows(self._last_stale, boot, seq)


def _follows(earlier: tuple[str, int] | None, boot: str, seq: int) -> bool:
    return earlier is not None and boot == earlier[0] and seq > earlier[1]
