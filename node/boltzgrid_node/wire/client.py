"""The one MQTT client, and the only file that uses private parts of aiomqtt and paho.

aiomqtt connects, subscribes and keeps alive, and `MqttClient` reconnects. Each tick's messages go beneath
both, since paho spends more on a packet than a DG does on a whole step. A PUBLISH at QoS 0 is only a
header, a length, a topic and a payload (MQTT 3.1.1, section 3.3), so `FastLane` frames those itself.
"""

import asyncio
import select
import socket
import ssl
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import aiomqtt
from paho.mqtt import client as paho

from boltzgrid_node.config import BrokerLogin
from boltzgrid_node.wire.login import SubscriptionDeniedError, new_client, refusal, tls_context

#: After a refusal, which only a person can mend.
REFUSED_RETRY_S = 2.0
#: MQTT's first code that denies a subscription.
_DENIED = 128
#: The header of a PUBLISH at QoS 0 that is not retained.
_PUBLISH = 0x30
_READ_BYTES = 16_384


class MqttClient:
    """Topics are known by their number in `reads` and `writes`. Their traffic is QoS 0, and never retained.

    All else that arrives, such as by a wildcard or retained, goes to `on_other`. With a `will`, the client
    also has a retained status on that topic, which the broker replaces by the will if it vanishes.
    """

    def __init__(
        self,
        login: BrokerLogin,
        reads: Sequence[str],
        writes: Sequence[str] = (),
        on_message: Callable[[int, bytes], None] = lambda number, payload: None,
        *,
        on_other: Callable[[str, bytes, bool], None] = lambda topic, payload, retained: None,
        will: tuple[str, bytes] | None = None,
        retry_s: float = 0.1,
    ) -> None:
        self._login, self._tls, self._retry_s = login, tls_context(login), retry_s
        self._reads, self._writes, self._on_message, self._on_other = reads, writes, on_message, on_other
        self._number_of = {topic: number for number, topic in enumerate(reads)}
        self._will = will and aiomqtt.Will(*will, qos=1, retain=True)
        self._client: aiomqtt.Client | None = None
        self._paho: paho.Client | None = None
        self._lane: FastLane | None = None
        self._closing = False
        #: Why there is no connection; None while there is one.
        self.fault: str | None = "no answer yet"
        #: Whether that is a refusal by either side, which trying again will not mend.
        self.refused = False
        #: Set once the first attempt has ended, one way or the other.
        self.tried = asyncio.Event()
        #: Whether the broker has sent a status back. Most drop a forbidden one without a word.
        self.status_confirmed = False

    @property
    def connected(self) -> bool:
        """Unlike `fault`, it shows a loss before the event loop has had its turn."""
        return self._paho is not None and self._paho.socket() is not None

    def publish(self, messages: Iterable[tuple[int, bytes]]) -> None:
        """Never waits. What cannot go now is dropped, since the next message will be newer."""
        if self._lane is not None and self._can_send():
            self._lane.send(messages)

    def publish_status(self, payload: bytes) -> None:
        if self._will and self._paho is not None and self._can_send():
            self._paho.publish(self._will.topic, payload, retain=True)

    def drain(self) -> None:
        """Hand over the messages that have reached the socket while the event loop was held up."""
        if self._lane is not None:
            self._lane.drain()

    async def shut_out(self, number: int, seconds: float) -> None:
        """Have the broker drop a topic's messages for a while, so that no others queue behind them."""
        if (client := self._client) is not None:
            with suppress(aiomqtt.MqttError):
                await client.unsubscribe(self._reads[number])
            await asyncio.sleep(seconds)
            with suppress(aiomqtt.MqttError):  # If the connection is lost, the next one subscribes anyway.
                await client.subscribe(self._reads[number])

    async def sign_off(self, status: bytes, timeout_s: float) -> None:
        """Leave a last status, and connect no more. Cancel `maintain` next."""
        self._closing, self._paho, self._lane = True, None, None
        if self._will and self._client is not None:
            self._client._client.on_publish = self._client._on_publish
            with suppress(aiomqtt.MqttError):
                await self._client.publish(self._will.topic, status, qos=1, retain=True, timeout=timeout_s)

    async def maintain(self) -> None:
        # A disconnect that times out replaces the cancellation by its own error, hence the flag.
        while not self._closing:
            try:
                await self._serve()
            except* aiomqtt.MqttError as errors:
                cause = refusal(errors.exceptions[0], self._login)
                self.fault, self.refused = cause or str(errors.exceptions[0]), cause is not None
                self._client = self._paho = self._lane = None
            self.tried.set()
            await asyncio.sleep(REFUSED_RETRY_S if self.refused else self._retry_s)

    def _can_send(self) -> bool:
        """Whether all that was sent before has left."""
        if (client := self._paho) is None or client.socket() is None:
            return False
        if client.want_write():
            client.loop_write()
        return not client.want_write()

    async def _serve(self) -> None:
        client = new_client(self._login, self._tls, self._will)
        # Passed on at once: in aiomqtt's queue, messages could pile up, or miss their tick.
        client._client.on_message = self._receive
        async with client:
            for topic in self._reads:
                (code,) = await client.subscribe(topic)
                if getattr(code, "value", code) >= _DENIED:
                    raise SubscriptionDeniedError(topic)
            if self._will is not None:
                await client.subscribe(self._will.topic)
            self.fault, self.refused = None, False
            self._take_over(client)
            self.tried.set()
            with suppress(aiomqtt.MqttError):
                async for _ in client.messages:  # Yields nothing, and raises once the connection is lost.
                    pass
            raise aiomqtt.MqttError("the connection was lost, or another client took over this login")

    def _take_over(self, client: aiomqtt.Client) -> None:
        self._client, self._paho = client, client._client
        # With nobody to tell of pending writes, paho writes at once.
        self._paho.on_socket_register_write = None
        # aiomqtt did not send these messages, so it need not hear of them.
        self._paho.on_publish = None
        self._paho.disable_logger()
        self._lane = FastLane(self._paho, self._reads, self._writes, self._on_message)

    def _receive(self, client: paho.Client, userdata: object, message: paho.MQTTMessage) -> None:
        if not message.retain and (number := self._number_of.get(message.topic)) is not None:
            self._on_message(number, bytes(message.payload))
        elif self._will and message.topic == self._will.topic:
            self.status_confirmed |= not message.retain
        else:
            self._on_other(message.topic, bytes(message.payload), message.retain)


class FastLane:
    """Writes and reads a tick's messages all at once, on a connection that paho keeps."""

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
