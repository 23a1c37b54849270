"""The fast lane against a scripted broker, which cuts and joins packets as a real one only sometimes does."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from paho.mqtt import client as paho

from boltzgrid.field.certificates import issue_certificates
from boltzgrid_node.wire.client import FastLane
from support import wait_until

CONNACK, PINGRESP = b"\x20\x02\0\0", b"\xd0\0"
SHORT, LONG = b"\x30\x06\0\x01aone", b"\x30\x83\x01\0\x01b" + 128 * b"0"
MESSAGES = [(0, b"one"), (1, 128 * b"0"), (0, b"one")]


def tls_contexts(folder):
    certificates, chain = issue_certificates("127.0.0.1"), folder / "broker.pem"
    chain.write_text(certificates.broker_key + certificates.broker)
    of_broker = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    of_broker.load_cert_chain(chain)
    return of_broker, ssl.create_default_context(cadata=certificates.authority)


@pytest.fixture(params=["plain", "tls"])
def link(request, tmp_path):
    """The broker's socket, the lane, and what the lane and paho have received."""
    client, received = paho.Client(paho.CallbackAPIVersion.VERSION2), []
    client.on_message = lambda _, __, message: received.append(("ab".index(message.topic), message.payload))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        if request.param == "tls":
            of_broker, of_client = tls_contexts(tmp_path)
            client.tls_set_context(of_client)
        connecting = thread.submit(client.connect, *listener.getsockname())
        broker, _ = listener.accept()
        broker.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if request.param == "tls":
            broker = of_broker.wrap_socket(broker, server_side=True)
        connecting.result()
    with broker, client.socket():
        lane = FastLane(client, ["a", "b"], [], lambda *message: received.append(message))
        broker.sendall(CONNACK)
        wait_until(lambda: lane.drain() or client.is_connected())
        yield broker, lane, received


def test_packets_may_come_joined_or_cut_at_any_byte(link):
    broker, lane, received = link
    stream = SHORT + LONG + PINGRESP + SHORT
    for cut in range(len(stream)):
        broker.sendall(stream[:cut])
        lane.drain()
        broker.sendall(stream[cut:])
        wait_until(lambda: lane.drain() or len(received) >= len(MESSAGES), timeout_s=10)
        assert received == MESSAGES
        received.clear()
