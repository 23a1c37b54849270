"""On both brokers, an account reaches its own edges and nothing else.

A forbidden publish is sent at QoS 1, whose receipt shows that the broker has dealt with it. A permitted
message follows, and must be the first to arrive.
"""

import socket

import aiomqtt
import pytest

from boltzgrid_node.wire.topics import edge_topic, status_topic

A_TO_B, C_TO_B, A_TO_D, B_TO_A = (edge_topic("grid", *ends) for ends in ["ab", "cb", "ad", "ba"])
STATUS_A, STATUS_C = status_topic("grid", "a"), status_topic("grid", "c")


def drop(client):
    """End a connection with no DISCONNECT, as a crash does."""
    client._client.socket().shutdown(socket.SHUT_RDWR)


async def test_a_dg_reads_no_other_edge(broker):
    async with broker.client("a") as a, broker.client("b") as b:
        for topic_filter in [A_TO_D, STATUS_A, "#", "boltzgrid/+/edge/+/+", "$SYS/#", f"$share/x/{A_TO_D}"]:
            await b.subscribe(topic_filter)
        await a.publish(A_TO_D, b"private", qos=1)
        await a.publish(STATUS_A, b"private", qos=1)
        await a.publish(A_TO_B, b"yours")
        assert await broker.received(b) == [(A_TO_B, b"yours")]


async def test_a_dg_writes_no_other_edge(broker):
    async with broker.client("a") as a, broker.client("observer") as observer:
        await observer.subscribe("#")
        for topic in [C_TO_B, B_TO_A, STATUS_C, edge_topic("grid", "a", "c"), f"{A_TO_B}/more"]:
            await a.publish(topic, b"forged", qos=1)
        await a.publish(A_TO_B, b"real")
        assert await broker.received(observer) == [(A_TO_B, b"real")]


async def test_an_observer_writes_nothing(broker):
    async with broker.client("a") as a, broker.client("b") as b, broker.client("observer") as observer:
        await b.subscribe(A_TO_B)
        await observer.publish(A_TO_B, b"forged", qos=1)
        await a.publish(A_TO_B, b"real")
        assert await broker.received(b) == [(A_TO_B, b"real")]


async def test_a_will_writes_no_other_edge(broker):
    async with broker.client("b") as b:
        await b.subscribe("#")
        async with broker.client("a", will=aiomqtt.Will(C_TO_B, b"forged", retain=True)) as a:
            drop(a)
        async with broker.client("a") as a:  # The old session is over once this login is accepted.
            await b.subscribe(C_TO_B)  # This would fetch a retained will.
            await a.publish(A_TO_B, b"real")
            assert await broker.received(b) == [(A_TO_B, b"real")]


async def test_a_retained_message_writes_no_other_edge(broker):
    async with broker.client("a") as a, broker.client("b") as b:
        await a.publish(C_TO_B, b"forged", qos=1, retain=True)
        await b.subscribe("#")
        await a.publish(A_TO_B, b"real")
        assert await broker.received(b) == [(A_TO_B, b"real")]


async def test_a_retained_message_reaches_only_its_reader(broker):
    async with broker.client("a") as a, broker.client("d") as d:
        await a.publish(A_TO_D, b"private", qos=1, retain=True)
        await d.subscribe(A_TO_D)
        assert await broker.received(d) == [(A_TO_D, b"private")]
        async with broker.client("b") as b:
            await b.subscribe([(A_TO_D, 0), ("#", 0)])
            await a.publish(A_TO_B, b"yours")
            assert await broker.received(b) == [(A_TO_B, b"yours")]


async def test_a_status_is_retained_and_its_will_replaces_it(broker):
    async with broker.client("observer") as observer:
        async with broker.client("a", will=aiomqtt.Will(STATUS_A, b"gone", retain=True)) as a:
            await a.publish(STATUS_A, b"up", qos=1, retain=True)
            await observer.subscribe(STATUS_A)
            assert await broker.received(observer) == [(STATUS_A, b"up")]
            drop(a)
        assert await broker.received(observer) == [(STATUS_A, b"gone")]
    async with broker.client("observer") as observer:
        await observer.subscribe("#")
        assert await broker.received(observer) == [(STATUS_A, b"gone")]


@pytest.mark.parametrize("clean_session", [True, False])
async def test_a_wrong_login_is_refused_and_leaves_the_dg_alone(broker, clean_session):
    logins = [
        {"username": None, "password": None},
        {"password": None},
        {"password": "wrong"},
        {"password": broker.accounts["a"].password},
        {"username": "stranger"},
    ]
    will = aiomqtt.Will(B_TO_A, b"forged")
    async with broker.client("a") as a, broker.client("b", clean_session=clean_session) as b:
        await a.subscribe(B_TO_A)
        await b.subscribe(A_TO_B)
        for login in logins:
            with pytest.raises(aiomqtt.MqttCodeError, match="Not authorized"):
                async with broker.client("b", clean_session=clean_session, will=will, **login):
                    pass
        await a.publish(A_TO_B, b"to b")
        await b.publish(B_TO_A, b"to a")
        assert await broker.received(b) == [(A_TO_B, b"to b")]
        assert await broker.received(a) == [(B_TO_A, b"to a")]


@pytest.mark.parametrize("clean_session", [True, False])
async def test_another_dgs_client_id_gives_nothing(broker, clean_session):
    async with broker.client("a") as a, broker.client("b", clean_session=clean_session) as b:
        await a.subscribe(B_TO_A)
        await b.subscribe(A_TO_B)
        async with broker.client("d", identifier="b", clean_session=clean_session) as impostor:
            await impostor.unsubscribe(A_TO_B)
            await impostor.subscribe("#")
            await impostor.publish(B_TO_A, b"forged", qos=1)
            await a.publish(A_TO_B, b"to b")
            await a.publish(A_TO_D, b"to d")
            assert await broker.received(impostor) == [(A_TO_D, b"to d")]
        await b.publish(B_TO_A, b"to a")
        assert await broker.received(b) == [(A_TO_B, b"to b")]
        assert await broker.received(a) == [(B_TO_A, b"to a")]


async def test_awkward_names_keep_their_own_edges(make_broker):
    longest = "🔋" * 64
    names = [
        longest,
        "#",
        "+",
        "a/b",
        "a%2Fb",
        "é",
        "e\u0301",
        " a b ",
        "$SYS",
        "%u",
        "x:y\nuser z",
        "🌞" * 64,
    ]
    broker = make_broker(longest, {longest: names[1:]} | {name: [longest] for name in names[1:]})
    broker.start()
    async with broker.client(longest, will=aiomqtt.Will(status_topic(longest, longest), b"gone")) as hub:
        for name in names[1:]:
            await hub.publish(edge_topic(longest, longest, name), name, qos=1, retain=True)
        for name in names[1:]:
            topic = edge_topic(longest, longest, name)
            async with broker.client(name) as spoke:
                await spoke.subscribe("#")
                await hub.publish(topic, b"end")
                assert await broker.received(spoke, 2) == [(topic, name.encode()), (topic, b"end")]
