"""A tick's edge messages, written and read all at once on a connection that paho keeps.

paho spends more on each packet than a controller does on a whole step. A PUBLISH at QoS 0 is only a
header, a length, a topic and a payload (MQTT 3.1.1, section 3.3), so those are framed here.
"""

import select
import socket
import ssl
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from paho.mqtt import client as paho

#: The header of a PUBLISH at QoS 0 that is not retained.
_PUBLISH = 0x30
_READ_BYTES = 16_384


class FastLane:
    """Edges are numbered as the topics."""

    def __init__(
        self,
        client: paho.Client,
        in_topics: Sequence[str],
        out_topics: Sequence[str],
        on_message: Callable[[int, bytes], None],
    ) -> None:
        self._client, self._on_message = client, on_message
        self._edge_of = {topic.encode(): edge for edge, topic in enumerate(in_topics)}
        self._out_topics = [len(topic).to_bytes(2) + topic.encode() for topic in out_topics]
        self._readable = select.poll()
        if (connection := client.socket()) is not None:
            self._readable.register(connection, select.POLLIN)

    def send(self, messages: Iterable[tuple[int, bytes]]) -> None:
        """In one TCP segment, so that the broker wakes once."""
        packets = bytearray()
        for edge, payload in messages:
            topic = self._out_topics[edge]
            packets.append(_PUBLISH)
            length = len(topic) + len(payload)
            while length > 0x7F:
                packets.append(length & 0x7F | 0x80)
                length >>= 7
            packets.append(length)
            packets += topic + payload
        if packets:
            # Through paho's queue, which deals with TLS, partial writes and errors.
            self._client._packet_queue(0, packets, 0, 0)

    def drain(self) -> None:
        """Hand over what has reached the socket. All but plain edge messages goes through paho."""
        client = self._client
        for _ in range(64 * len(self._edge_of)):
            connection = client.socket()
            # A TLS record may hold several packets, and the rest of one that is open shows in no poll.
            decrypted = isinstance(connection, ssl.SSLSocket) and connection.pending()
            if connection is None or not (decrypted or self._readable.poll(0)):
                return
            # TLS cannot peek, and paho may be in the middle of a packet.
            if type(connection) is socket.socket and not client._in_packet["command"]:
                with suppress(OSError):
                    if taken := self._take(connection.recv(_READ_BYTES, socket.MSG_PEEK)):
                        connection.recv(taken)
                        continue
            if client.loop_read():
                return

    def _take(self, waiting: bytes) -> int:
        """Hand over the whole edge messages with which `waiting` starts, and return their length."""
        taken = 0
        # The third byte is under 0x80 unless the length takes more than two, which is left to paho.
        while taken + 4 < len(waiting) and waiting[taken] == _PUBLISH and waiting[taken + 2] < 0x80:
            start, length = taken + 2, waiting[taken + 1]
            if length > 0x7F:
                start, length = start + 1, length & 0x7F | waiting[start] << 7
            payload_start, end = start + 2 + int.from_bytes(waiting[start : start + 2]), start + length
            edge = self._edge_of.get(waiting[start + 2 : payload_start])
            if edge is None or end > len(waiting):
                break
            self._on_message(edge, waiting[payload_start:end])
            taken = end
        return taken
