"""Real broker processes, on a ring of four DGs with an observer."""

import asyncio
import re
import socket
import subprocess
import time

import aiomqtt
import pytest

from boltzgrid_broker.access import Account, accounts_for, new_password
from boltzgrid_broker.launch import find_mosquitto, free_port, write_broker

HOST = "127.0.0.1"
PATIENCE_S = 20
RING = {"a": ["b", "d"], "b": ["a", "c"], "c": ["b", "d"], "d": ["c", "a"]}
# Mosquitto prints these even when it is told to log errors only; the last, from 2.1 on.
NOTICES = re.compile(
    r"(Warning: Mosquitto should not be run as root|Client a already connected"
    r"|Info: running mosquitto as user).*\n"
)


class Broker:
    def __init__(self, kind, folder, grid, neighbours, **options):
        self.accounts = accounts_for(grid, neighbours)
        self.accounts["observer"] = Account("observer", new_password(), reads=("boltzgrid/#",), writes=())
        self.folder = folder
        self.port = free_port()
        self.argv = write_broker(kind, folder, self.accounts.values(), HOST, self.port, **options)
        self.process = None

    def start(self):
        self.process = subprocess.Popen(
            self.argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        deadline = time.monotonic() + PATIENCE_S
        while True:
            assert self.process.poll() is None, self.kill()
            try:
                return self.socket().close()
            except ConnectionRefusedError:
                assert time.monotonic() < deadline, "the broker does not listen"
                time.sleep(0.005)

    def kill(self):
        """SIGKILL the broker, and return what it printed."""
        process, self.process = self.process, None
        if process is None:
            return ""
        process.kill()
        return NOTICES.sub("", process.communicate()[0])

    def socket(self):
        return socket.create_connection((HOST, self.port), timeout=PATIENCE_S)

    def client(self, name, **options):
        account = self.accounts[name]
        login = {"username": account.username, "password": account.password, "identifier": account.username}
        return aiomqtt.Client(HOST, self.port, timeout=PATIENCE_S, **login | options)

    async def received(self, client, count=1):
        """The next messages, as (topic, payload). Order shows that nothing else came before them."""
        async with asyncio.timeout(PATIENCE_S):
            messages = [await anext(client.messages) for _ in range(count)]
        return [(message.topic.value, message.payload) for message in messages]


@pytest.fixture(params=["mosquitto", "embedded"])
def kind(request):
    if request.param == "mosquitto" and find_mosquitto() is None:
        pytest.skip("Mosquitto is not installed")
    return request.param


@pytest.fixture
def make_broker(kind, tmp_path):
    brokers = []

    def make(grid="grid", neighbours=RING, **options):
        brokers.append(Broker(kind, tmp_path / f"réseau #{len(brokers)}", grid, neighbours, **options))
        return brokers[-1]

    yield make
    output = "".join(broker.kill() for broker in brokers)
    assert output == "", "a healthy broker prints nothing"


@pytest.fixture
def broker(make_broker):
    broker = make_broker()
    broker.start()
    return broker
