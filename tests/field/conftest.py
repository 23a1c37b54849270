import ssl
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import paho.mqtt.client as mqtt
import pytest

from boltzgrid_broker.launch import find_mosquitto
from support import wait_until


class Client:
    """One connection, which is not made again once it is lost."""

    def __init__(self, login, stack):
        self.answer, self.dropped, self.heard, self._subscribed = None, False, [], 0
        self.paho = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, login.client_id, reconnect_on_failure=False)
        self.paho.on_connect = lambda _, __, ___, code, ____: setattr(self, "answer", code)
        self.paho.on_disconnect = lambda *_: setattr(self, "dropped", True)
        self.paho.on_subscribe = lambda *_: setattr(self, "_subscribed", self._subscribed + 1)
        self.paho.on_message = lambda _, __, message: self.heard.append(message.payload)
        if login.tls:
            self.paho.tls_set_context(ssl.create_default_context(cafile=login.ca_file))
        self.paho.username_pw_set(login.username, login.password)
        wait_until(lambda: self._connects(login))
        self.paho.loop_start()
        stack.callback(self.paho.disconnect)
        wait_until(lambda: self.answer is not None)
        self.accepted = not self.answer.is_failure

    def _connects(self, login):
        try:
            return self.paho.connect(login.host, login.port) == 0
        except ConnectionRefusedError:
            return False

    def subscribe(self, topic):
        before = self._subscribed
        self.paho.subscribe(topic)
        wait_until(lambda: self._subscribed > before)
        return self


class Bench:
    """Ends the processes and clients that it has started."""

    def __init__(self, stack):
        self._stack = stack

    def start(self, *command, **options):
        process = self._stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
        self._stack.callback(process.kill)
        return process

    def mosquitto(self, config, **options):
        return self.start(find_mosquitto(), "-c", config.name, cwd=config.parent, **options)

    def public_folder(self):
        """Other users cannot enter those that pytest makes."""
        (folder := Path(self._stack.enter_context(TemporaryDirectory()))).chmod(0o755)
        return folder

    def client(self, login):
        return Client(login, self._stack)


@pytest.fixture
def bench():
    with ExitStack() as stack:
        yield Bench(stack)
