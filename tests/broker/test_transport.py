"""A node's transport frames its own edge messages. An ordinary client must agree with it at every length."""

import asyncio

import pytest

from boltzgrid_node.config import BrokerLogin
from boltzgrid_node.wire.client import MqttClient
from boltzgrid_node.wire.topics import edge_topic, edge_topics
from support import wait_until

# MQTT's length field grows by a byte at 128, of which the topic takes 25. The long ones overfill one read.
LENGTHS = [0, 1, *range(100, 106), 1000, 8000, 7000, 7, 8000, 8000, 8]
PAYLOADS = [bytes([0x30 + number]) * length for number, length in enumerate(LENGTHS)]


@pytest.fixture
async def node(broker):
    """DG a's transport, and what it has received."""
    account, received = broker.accounts["a"], []
    login = BrokerLogin(
        host="127.0.0.1", port=broker.port, client_id="a", username="a", password=account.password
    )
    transport = MqttClient(
        login, *edge_topics("grid", "a", ["b", "d"]), lambda *message: received.append(message)
    )
    connection = asyncio.create_task(transport.maintain())
    await transport.tried.wait()
    yield transport, received
    connection.cancel()
    await asyncio.wait([connection])


async def test_what_it_sends_arrives_whole(broker, node):
    transport, _ = node
    async with broker.client("d") as neighbour:
        await neighbour.subscribe(topic := edge_topic("grid", "a", "d"))
        transport.publish((edge, payload) for payload in PAYLOADS for edge in (0, 1))
        assert await broker.received(neighbour, len(PAYLOADS)) == [(topic, each) for each in PAYLOADS]


async def test_it_reads_in_order_while_the_event_loop_is_held_up(broker, node):
    transport, received = node
    async with broker.client("d") as neighbour:
        publishing = [neighbour.publish(edge_topic("grid", "d", "a"), payload) for payload in PAYLOADS]
        loop = asyncio.get_running_loop()
        loop.remove_reader(transport._paho.socket())
        await asyncio.gather(*publishing)
        wait_until(lambda: transport.drain() or len(received) == len(PAYLOADS))
    assert received == [(1, payload) for payload in PAYLOADS]


async def test_it_sees_a_lost_broker_without_the_event_loop(broker, node):
    transport, _ = node
    assert transport.connected
    broker.kill()
    wait_until(lambda: transport.drain() or not transport.connected)
    transport.publish([(0, b"dropped")])
