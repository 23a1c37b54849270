# amqtt declares no types.
# mypy: disable-error-code="import-untyped"
"""One client's conversation in MQTT 3.1.1, from its login to its last packet."""

import asyncio
from contextlib import suppress
from typing import Any

from amqtt import mqtt
from amqtt.adapters import BufferReader
from amqtt.errors import AMQTTError, MQTTError, NoDataError
from amqtt.mqtt.connack import CONNECTION_ACCEPTED, NOT_AUTHORIZED, UNACCEPTABLE_PROTOCOL_VERSION

from boltzgrid_broker.embedded.router import Filters, Message, Router, Session

_PROTOCOL = ("MQTT", 4)  # 3.1.1
_LOGIN_TIMEOUT_S = 10.0
_CLOSE_TIMEOUT_S = 1.0
_KEEP_ALIVE_GRACE = 1.5  # MQTT-3.1.2-24
_GRANTED_QOS_0, _SUBSCRIPTION_REFUSED = 0x00, 0x80


async def serve_connection(
    router: Router, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Serve a client until it leaves, falls silent or breaks the protocol. None of these is logged."""
    try:
        with suppress(OSError, EOFError, AMQTTError, MQTTError, NoDataError):
            await _converse(router, reader, writer)
    finally:
        writer.close()  # This waits for unsent bytes, which a stalled client never takes.
        asyncio.get_running_loop().call_later(_CLOSE_TIMEOUT_S, writer.transport.abort)


async def _converse(router: Router, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    connect = await _read_packet(reader, router.max_packet_bytes, _LOGIN_TIMEOUT_S)
    if not isinstance(connect, mqtt.ConnectPacket):
        raise MQTTError("the first packet is not CONNECT")
    if (connect.proto_name, connect.proto_level) != _PROTOCOL:
        writer.write(_connack(UNACCEPTABLE_PROTOCOL_VERSION))
        return
    session = router.log_in(connect.username or "", connect.password or "", writer.transport, _will(connect))
    if session is None:
        writer.write(_connack(NOT_AUTHORIZED))
        return
    try:
        session.send(_connack(CONNECTION_ACCEPTED))
        patience_s = connect.keep_alive * _KEEP_ALIVE_GRACE or None
        while True:
            packet = await _read_packet(reader, router.max_packet_bytes, patience_s)
            if not router.is_current(session):  # A newer login has taken over.
                return
            if isinstance(packet, mqtt.DisconnectPacket):
                session.will = None
                return
            _answer(router, session, packet)
            await asyncio.sleep(0)  # Reading buffered packets never yields, so a flood would starve the rest.
    finally:
        router.log_out(session)


async def _read_packet(reader: asyncio.StreamReader, max_bytes: int, timeout_s: float | None) -> Any:
    async with asyncio.timeout(timeout_s):
        header = await mqtt.MQTTFixedHeader.from_stream(reader)
        if header is None:
            raise EOFError
        if header.remaining_length >= max_bytes:
            raise MQTTError("the packet is too large")
        body = await reader.readexactly(header.remaining_length)
    return await mqtt.packet_class(header).from_stream(BufferReader(body), header)


def _answer(router: Router, session: Session, packet: Any) -> None:
    match packet:
        case mqtt.PublishPacket(qos=0 | 1 | 2):
            router.publish(session, Message(packet.topic_name, packet.data, packet.retain_flag))
            if packet.qos:
                receipt = mqtt.PubackPacket if packet.qos == 1 else mqtt.PubrecPacket
                session.send(receipt.build(packet.packet_id).to_bytes())
        case mqtt.PubrelPacket():
            session.send(mqtt.PubcompPacket.build(packet.packet_id).to_bytes())
        case mqtt.SubscribePacket():
            asked = [topic_filter for topic_filter, _qos in packet.payload.topics]
            granted = [topic_filter for topic_filter in asked if router.subscribe(session, topic_filter)]
            filters = Filters(granted)
            codes = [_GRANTED_QOS_0 if each in filters.members else _SUBSCRIPTION_REFUSED for each in asked]
            session.send(mqtt.SubackPacket.build(packet.variable_header.packet_id, codes).to_bytes())
            router.send_retained(session, filters)
        case mqtt.UnsubscribePacket():
            for topic_filter in packet.payload.topics:
                session.subscriptions.discard(topic_filter)
            session.send(mqtt.UnsubackPacket.build(packet.variable_header.packet_id).to_bytes())
        case mqtt.PingReqPacket():
            session.send(mqtt.PingRespPacket.build().to_bytes())
        case _:
            raise MQTTError("a client may not send this packet")


def _will(connect: Any) -> Message | None:
    if not connect.will_flag:
        return None
    if not connect.will_topic or {"+", "#"} & set(connect.will_topic):
        raise MQTTError("the will has no plain topic")
    return Message(connect.will_topic, connect.will_message, connect.will_retain_flag)


def _connack(code: int) -> bytes:
    return bytes(mqtt.ConnackPacket.build(session_parent=0, return_code=code).to_bytes())
