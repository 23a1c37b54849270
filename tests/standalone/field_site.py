"""Three standalone nodes and Mosquitto with TLS, as a field deployment configures them."""

import json
import os
import subprocess

import paho.mqtt.client as mqtt
import pytest

from boltzgrid import Scenario
from boltzgrid.field import FieldDeployment, write_field_deployment
from boltzgrid_broker.launch import find_mosquitto, free_port
from boltzgrid_node.standalone.loading import load_node, load_observer
from support import COMMAND, THREE_UNITS, wait_until

OPTIMUM = [3, 6, 3]


class Site:
    def __init__(self, folder):
        self.folder, self.processes, self.clients, self.statuses = folder, [], [], {}
        self.node_command = [*COMMAND, "node"]

    def deploy(self, text=THREE_UNITS):
        (self.folder / "g.toml").write_text(text)
        scenario = Scenario.load(self.folder / "g.toml")
        self.files = write_field_deployment(
            scenario, self.folder / "field", port=free_port(), status_s=0.2, open_loop=True
        )
        return self

    def use(self, field):
        """Take what the command has written."""
        nodes = {path.parent.name: path for path in field.glob("nodes/*/node.toml")}
        self.files = FieldDeployment(field / "broker/mosquitto.conf", nodes, field / "observer/observer.toml")

    def start_broker(self, observe=True):
        """Unless it is to `observe`, the observer's account stays free."""
        command = [find_mosquitto(), "-c", "mosquitto.conf"]
        self.processes.append(broker := subprocess.Popen(command, cwd=self.files.broker.parent))
        if observe:
            observer = self.client(load_observer(self.files.observer).broker)
            observer.on_message = lambda _, __, m: self.statuses.update({m.topic[-1]: json.loads(m.payload)})
            observer.subscribe("boltzgrid/g/status/+")
        return broker

    def client(self, login):
        self.clients.append(client := mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, login.client_id))
        client.tls_set(str(login.ca_file))
        client.username_pw_set(login.username, login.password)
        client.reconnect_delay_set(0.1, 0.1)
        client.connect_async(login.host, login.port)
        client.loop_start()
        wait_until(client.is_connected)
        return client

    def client_of(self, name):
        return self.client(load_node(self.files.nodes[name]).broker)

    def start(self, name, *arguments, program=COMMAND, **variables):
        with (self.folder / f"{name}.log").open("w") as log:
            command, environment = [*program, *map(str, arguments)], os.environ | variables
            self.processes.append(subprocess.Popen(command, stdout=log, stderr=log, env=environment))
        return self.processes[-1]

    def node(self, name, **variables):
        return self.start(name, self.files.nodes[name], program=self.node_command, **variables)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def reading(self, name):
        return wait_until(lambda: self.statuses.get(name, {}).get("reading"))

    def reach(self, setpoints):
        wait_until(lambda: [self.reading(n)["setpoint"] for n in "ABC"] == pytest.approx(setpoints, abs=1e-3))


@pytest.fixture
def site(tmp_path):
    """Call its `deploy` or `use` first."""
    yield (site := Site(tmp_path))
    for client in site.clients:
        client.disconnect()
    for process in site.processes:
        process.kill()
        process.wait()
    for client in site.clients:
        client.loop_stop()
