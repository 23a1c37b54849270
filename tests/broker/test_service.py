"""Both brokers as a supervisor and as ordinary, slow or broken clients see them."""

import socket
import stat
import subprocess
from contextlib import suppress

import aiomqtt
import pytest

from boltzgrid_broker.access import MAX_PACKET_BYTES
from boltzgrid_node.wire.topics import edge_topic, status_topic

A_TO_B, C_TO_B, A_TO_D = (edge_topic("grid", *ends) for ends in ["ab", "cb", "ad"])
STATUS_A = status_topic("grid", "a")
embedded_only = pytest.mark.parametrize("kind", ["embedded"])


def packet(first_byte, body):
    assert len(body) < 128
    return bytes([first_byte, len(body)]) + body


def strings(*texts):
    return b"".join(len(text).to_bytes(2) + text.encode() for text in texts)


def log_in(broker, name, keep_alive=0):
    """A bare socket that has logged in, with a will on its status topic."""
    fields = strings(name, status_topic("grid", name), "gone", name, broker.accounts[name].password)
    link = broker.socket()
    link.sendall(packet(0x10, strings("MQTT") + bytes([4, 0b1100_0110, 0, keep_alive]) + fields))
    assert link.recv(4, socket.MSG_WAITALL) == b"\x20\x02\x00\x00"
    return link


def wait_until_closed(link):
    with link, suppress(ConnectionResetError):
        while link.recv(4096):
            pass


async def assert_carries(broker, payload=b"hello"):
    async with broker.client("a") as a, broker.client("b") as b:
        await b.subscribe(A_TO_B)
        await a.publish(A_TO_B, payload)
        assert await broker.received(b) == [(A_TO_B, payload)]


def test_the_files_are_private_and_hold_no_password(make_broker):
    broker = make_broker()
    files = list(broker.folder.iterdir())
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    text = "".join(file.read_text() for file in files)
    assert not any(account.password in text for account in broker.accounts.values())


async def test_it_starts_again_on_its_port_after_a_kill(broker):
    with log_in(broker, "a"):
        assert broker.kill() == ""
        broker.start()
    await assert_carries(broker)


def test_it_says_that_its_port_is_taken(make_broker):
    broker = make_broker()
    with socket.create_server(("127.0.0.1", broker.port)):
        result = subprocess.run(broker.argv, capture_output=True, text=True, timeout=20)
    assert result.returncode != 0
    assert "address already in use" in result.stderr.splitlines()[-1].lower()
    assert "Traceback" not in result.stderr


async def test_messages_arrive_once_and_in_order_at_any_qos(broker):
    async with broker.client("a") as a, broker.client("b") as b:
        await b.subscribe(A_TO_B)
        for number in range(300):
            await a.publish(A_TO_B, str(number), qos=number // 149)
        assert await broker.received(b, 300) == [(A_TO_B, b"%d" % number) for number in range(300)]


async def test_unsubscribing_and_clearing_a_retained_message(broker):
    async with broker.client("a") as a, broker.client("b") as b, broker.client("c") as c:
        await a.publish(A_TO_B, b"cleared", qos=1, retain=True)
        await a.publish(A_TO_B, b"", qos=1, retain=True)
        await b.subscribe([(A_TO_B, 0), (C_TO_B, 0)])
        await b.unsubscribe(A_TO_B)
        await a.publish(A_TO_B, b"unwanted", qos=1)
        await c.publish(C_TO_B, b"wanted")
        assert await broker.received(b) == [(C_TO_B, b"wanted")]


async def test_a_restarted_dg_takes_over_and_the_old_will_comes_first(broker):
    async with broker.client("observer") as observer:
        await observer.subscribe(STATUS_A)
        old = log_in(broker, "a")
        async with broker.client("a") as a:
            await a.publish(STATUS_A, b"up")
            assert await broker.received(observer, 2) == [(STATUS_A, b"gone"), (STATUS_A, b"up")]
            wait_until_closed(old)


async def test_a_clean_goodbye_cancels_the_will(broker):
    async with broker.client("observer") as observer:
        await observer.subscribe(STATUS_A)
        link = log_in(broker, "a")
        link.sendall(packet(0xC0, b""))
        assert link.recv(2, socket.MSG_WAITALL) == packet(0xD0, b"")  # A ping is answered.
        link.sendall(packet(0xE0, b""))
        wait_until_closed(link)
        async with broker.client("a") as a:
            await a.publish(STATUS_A, b"up")
            assert await broker.received(observer) == [(STATUS_A, b"up")]


@embedded_only  # Mosquitto looks for silent clients only every few seconds.
async def test_a_silent_client_is_dropped_and_its_will_sent(broker):
    async with broker.client("observer") as observer:
        await observer.subscribe(STATUS_A)
        with log_in(broker, "a", keep_alive=1):
            assert await broker.received(observer) == [(STATUS_A, b"gone")]


async def test_an_oversized_packet_is_refused_at_its_header(broker):
    link = log_in(broker, "a")
    link.sendall(bytes([0x30, 0x80, MAX_PACKET_BYTES // 128]))
    wait_until_closed(link)
    await assert_carries(broker, b"x" * (MAX_PACKET_BYTES - 100))


async def test_the_largest_packet_can_be_raised(make_broker):
    (broker := make_broker(max_packet_bytes=12_800)).start()
    link = log_in(broker, "a")
    link.sendall(bytes([0x30, 0x80, 12_800 // 128]))
    wait_until_closed(link)
    await assert_carries(broker, b"x" * 12_700)


async def test_a_malformed_packet_ends_only_its_own_connection(broker):
    malformed = [
        packet(0x00, b""),
        packet(0xF0, b""),
        packet(0x30, b"\x00\x09short"),
        packet(0x30, strings("boltzgrid/#")),
        packet(0x36, strings(A_TO_B) + b"\x00\x01"),
        packet(0x82, b"\x00"),
        b"\x30\xff\xff\xff\xff\xff",
    ]
    for data in malformed:
        for link in [broker.socket(), log_in(broker, "a")]:
            link.sendall(data)
            wait_until_closed(link)
    await assert_carries(broker)


async def test_a_stalled_reader_holds_nobody_up(broker):
    with log_in(broker, "d") as stalled:
        stalled.sendall(packet(0x82, b"\x00\x01" + strings(A_TO_D) + b"\x00"))
        assert stalled.recv(5, socket.MSG_WAITALL) == packet(0x90, b"\x00\x01\x00")
        async with broker.client("a") as a, broker.client("b") as b:
            await b.subscribe(A_TO_B)
            for _ in range(1200):  # More than the kernel's buffers take.
                await a.publish(A_TO_D, b"x" * 8000)
            await a.publish(A_TO_B, b"hello")
            assert await broker.received(b) == [(A_TO_B, b"hello")]


@embedded_only
async def test_subscriptions_are_limited(broker):
    async with broker.client("b") as b:
        codes = await b.subscribe([(f"spare/{number}", 0) for number in range(103)])
    assert [code.is_failure for code in codes] == [False] * 102 + [True]


@embedded_only
async def test_an_mqtt_5_client_is_told_to_use_another_version(broker):
    with pytest.raises(aiomqtt.MqttCodeError, match="Unsupported protocol version"):
        async with broker.client("a", protocol=aiomqtt.ProtocolVersion.V5):
            pass
    await assert_carries(broker)
