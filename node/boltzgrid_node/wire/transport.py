"""A node's MQTT connection: its own topics only, and it reconnects by itself.

aiomqtt connects, subscribes and keeps alive. Each tick's messages take a fast lane beneath it.
"""

import asyncio
import ssl
from collections.abc import Callable, Iterable
from contextlib import suppress

import aiomqtt
from aiomqtt.exceptions import MqttConnectError
from paho.mqtt import client as paho

from boltzgrid_node.config import BrokerLogin, DgConfig
from boltzgrid_node.wire.fast_lane import FastLane
from boltzgrid_node.wire.login import (
    BAD_LOGIN,
    certificate_untrusted,
    login_refused,
    new_client,
    reading_denied,
    tls_context,
)
from boltzgrid_node.wire.topics import edge_topic, status_topic

RETRY_S = 0.1
#: After a refusal, which only a person can mend.
REFUSED_RETRY_S = 2.0
#: MQTT's first code that denies a subscription.
_DENIED = 128


class SubscriptionDeniedError(aiomqtt.MqttError):
    """Some brokers say so. Mosquitto grants the subscription, and delivers nothing."""


class Transport:
    """Edges are numbered as the config's neighbours. Their traffic is QoS 0 and never retained.

    With a `will`, the node also has a retained status, which the broker replaces by the will if it vanishes.
    """

    def __init__(
        self, config: DgConfig, on_message: Callable[[int, bytes], None], will: bytes | None = None
    ) -> None:
        self._login = config.broker
        self._tls = tls_context(config.broker)
        self._on_message = on_message
        self._in_topics = [edge_topic(config.grid, other, config.name) for other in config.neighbours]
        self._out_topics = [edge_topic(config.grid, config.name, other) for other in config.neighbours]
        self._edge_of = {topic: edge for edge, topic in enumerate(self._in_topics)}
        self._status_topic = status_topic(config.grid, config.name)
        self._will = None if will is None else aiomqtt.Will(self._status_topic, will, qos=1, retain=True)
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

    def publish(self, edge: int, payload: bytes) -> None:
        self.publish_all([(edge, payload)])

    def publish_all(self, messages: Iterable[tuple[int, bytes]]) -> None:
        """Never waits. What cannot go now is dropped, since the next message will be newer."""
        if self._lane is not None and self._can_send():
            self._lane.send(messages)

    def publish_status(self, payload: bytes) -> None:
        if self._paho is not None and self._can_send():
            self._paho.publish(self._status_topic, payload, retain=True)

    def drain(self) -> None:
        """Hand over the messages that have reached the socket while the event loop was held up."""
        if self._lane is not None:
            self._lane.drain()

    async def shut_out(self, edge: int, seconds: float) -> None:
        """Have the broker drop an edge's messages for a while, so that no others queue behind them."""
        if (client := self._client) is not None:
            with suppress(aiomqtt.MqttError):
                await client.unsubscribe(self._in_topics[edge])
            await asyncio.sleep(seconds)
            with suppress(aiomqtt.MqttError):  # If the connection is lost, the next one subscribes anyway.
                await client.subscribe(self._in_topics[edge])

    async def sign_off(self, status: bytes, timeout_s: float) -> None:
        """Leave a last status, and connect no more. Cancel `maintain` next."""
        self._closing, self._paho, self._lane = True, None, None
        if self._client is not None:
            self._client._client.on_publish = self._client._on_publish
            with suppress(aiomqtt.MqttError):
                await self._client.publish(self._status_topic, status, qos=1, retain=True, timeout=timeout_s)

    async def maintain(self) -> None:
        # A disconnect that times out replaces the cancellation by its own error, hence the flag.
        while not self._closing:
            try:
                await self._serve()
            except* aiomqtt.MqttError as errors:
                refusal = _refusal(errors.exceptions[0], self._login)
                self.fault, self.refused = refusal or str(errors.exceptions[0]), refusal is not None
                self._client = self._paho = self._lane = None
            self.tried.set()
            await asyncio.sleep(REFUSED_RETRY_S if self.refused else RETRY_S)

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
            for topic in self._in_topics:
                (code,) = await client.subscribe(topic)
                if getattr(code, "value", code) >= _DENIED:
                    raise SubscriptionDeniedError(topic)
            if self._will is not None:
                await client.subscribe(self._status_topic)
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
        self._lane = FastLane(self._paho, self._in_topics, self._out_topics, self._on_message)

    def _receive(self, client: paho.Client, userdata: object, message: paho.MQTTMessage) -> None:
        if message.retain:
            return
        if (edge := self._edge_of.get(message.topic)) is not None:
            self._on_message(edge, bytes(message.payload))
        elif message.topic == self._status_topic:
            self.status_confirmed = True


def _refusal(error: BaseException, login: BrokerLogin) -> str | None:
    """The cause and the remedy, if the error is a refusal."""
    if isinstance(error, SubscriptionDeniedError):
        return reading_denied(login, str(error))
    if isinstance(error, MqttConnectError) and getattr(error.rc, "value", None) in BAD_LOGIN:
        return login_refused(login)
    if isinstance(error.__context__, ssl.SSLCertVerificationError):
        return certificate_untrusted(login, error.__context__)
    return None
