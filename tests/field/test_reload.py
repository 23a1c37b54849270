"""What real Mosquitto does with a changed folder, and what the systemd units' commands do."""

import os
import re
import shlex
import shutil
import signal
import subprocess

import pytest

from boltzgrid import Scenario
from boltzgrid.field import add_dg, remove_dg, replace_password, write_field_deployment
from boltzgrid_broker.launch import free_port
from boltzgrid_node.standalone.loading import load_node, load_observer
from boltzgrid_node.wire.topics import edge_login, edge_topic, status_topic
from support import COMMAND, needs_mosquitto, wait_until

pytestmark = needs_mosquitto


def line(names, grid="g"):
    units = [{"name": name, "p_max": 10, "load": 2, "cost": {"c2": 1}} for name in names]
    return Scenario(name=grid, unit="kW", generators=units, graph={"kind": "line"}, plant={})


def login_of(folder, name, towards=None):
    login = load_node(folder / "nodes" / name / "node.toml").broker
    return login.model_copy(update={"username": edge_login(name, towards)}) if towards else login


def passes(sender, receiver, topic, payload):
    sender.paho.publish(topic, payload)
    wait_until(lambda: payload in receiver.heard)


def test_a_reload_drops_only_the_connections_whose_password_was_replaced(bench, tmp_path):
    files = write_field_deployment(line("ABC"), tmp_path, port=free_port())
    broker = bench.mosquitto(files.broker)
    old = [login_of(tmp_path, "A"), login_of(tmp_path, "A", "B"), load_observer(files.observer).broker]
    replaced = [bench.client(login) for login in old]
    b, c = bench.client(login_of(tmp_path, "B", "C")), bench.client(login_of(tmp_path, "C", "B"))
    c.subscribe(edge_topic("g", "B", "C"))
    assert all(client.accepted for client in replaced)

    replace_password(tmp_path, "A")
    replace_password(tmp_path, None)
    broker.send_signal(signal.SIGHUP)
    wait_until(lambda: all(client.dropped for client in replaced))
    assert not any(bench.client(login).accepted for login in old)
    new = [login_of(tmp_path, "A"), login_of(tmp_path, "A", "B"), load_observer(files.observer).broker]
    assert all(bench.client(login).accepted for login in new)
    passes(b, c, edge_topic("g", "B", "C"), b"still connected")


def test_a_reload_changes_the_rights_of_clients_that_stay_connected(bench, tmp_path):
    files = write_field_deployment(line("ABC"), tmp_path, port=free_port())
    broker = bench.mosquitto(files.broker)
    observer = bench.client(load_observer(files.observer).broker).subscribe("boltzgrid/g/#")
    b, c = bench.client(login_of(tmp_path, "B")), bench.client(login_of(tmp_path, "C"))

    remove_dg(tmp_path, "C")
    for name in "DE":
        add_dg(tmp_path, name, line(["B", name]))
    broker.send_signal(signal.SIGHUP)
    wait_until(lambda: c.dropped)
    assert not bench.client(load_node(tmp_path / "removed/C/node.toml").broker).accepted
    b.paho.publish(edge_topic("g", "B", "C"), b"no longer allowed")
    passes(b, observer, edge_topic("g", "B", "D"), b"now allowed")
    assert observer.heard == [b"now allowed"]
    d = bench.client(login_of(tmp_path, "D", "B")).subscribe(edge_topic("g", "B", "D"))
    passes(bench.client(login_of(tmp_path, "B", "D")), d, edge_topic("g", "B", "D"), b"on its own account")


def test_the_broker_restarts_only_for_a_status_that_could_outgrow_its_limit(bench, tmp_path):
    files = write_field_deployment(line("AB"), tmp_path, port=free_port())
    limit = int(re.search(r"max_packet_size (\d+)", files.broker.read_text())[1])
    steps = [step for name in "CDEFGH" for step in add_dg(tmp_path, name, line(["B", name])).steps]
    actions = [step.action for step in steps if step.role == "broker" and step.action != "copy"]
    assert actions == [*["reload"] * 5, "restart"]
    bench.mosquitto(files.broker)
    b = bench.client(login_of(tmp_path, "B")).subscribe(status_topic("g", "B"))
    passes(b, b, status_topic("g", "B"), b"x" * (limit + 100))


def test_two_sites_with_the_same_names_share_a_broker(bench, tmp_path):
    port, log = free_port(), tmp_path / "log"
    (tmp_path / "shared.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    with log.open("w") as file:
        bench.mosquitto(tmp_path / "shared.conf", stderr=file)
    observers = []
    for grid in "north", "south":
        files = write_field_deployment(line(["DG1", "DG2"], grid), tmp_path / grid, "127.0.0.1", port)
        for path in files.observer, *files.nodes.values():
            path.write_text(path.read_text().replace('ca_file = "ca.pem"', "tls = false"))
        observers.append(bench.client(load_observer(files.observer).broker))
        observers[-1].subscribe(edge_topic(grid, "DG1", "DG2"))
        bench.start(*COMMAND, "node", files.nodes["DG1"])
    wait_until(lambda: all(len(observer.heard) > 10 for observer in observers))
    ids = re.findall(r"New client connected from \S+ as (\S+)", log.read_text())
    ends = "DG1", "DG1%%DG2", "watch:observer"
    assert sorted(ids) == [f"{grid}:{end}" for grid in ("north", "south") for end in ends]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to another user")
def test_the_brokers_unit_gives_it_new_files_that_no_other_user_can_read(bench):
    """Its commands are run as systemd would, with /etc and /run moved, and a number for the dynamic user."""
    root, service = bench.public_folder(), {"user": 61234, "group": 61234, "extra_groups": []}
    folder = root / "field"
    files = write_field_deployment(line("AB"), folder, port=free_port())
    (root / "run/boltzgrid-broker").mkdir(parents=True)
    shutil.chown(root / "run/boltzgrid-broker", service["user"], service["group"])
    unit = files.broker.with_name("boltzgrid-broker.service").read_text()
    unit = unit.replace("/run/", f"{root}/run/").replace("/etc/boltzgrid/", f"{folder}/")
    environment = {"PATH": re.search("PATH=(.*)", unit)[1]}

    def run(key, main_pid=""):
        for as_root, command in re.findall(rf"(?m)^{key}=(\+?)(.*)", unit.replace("$MAINPID", str(main_pid))):
            process = bench.start(*shlex.split(command), env=environment, **({} if as_root else service))
            assert key == "ExecStart" or process.wait() == 0
        return process

    run("ExecStartPre")
    broker, a = run("ExecStart"), bench.client(login_of(folder, "A"))
    assert a.accepted
    replace_password(folder, "A")
    run("ExecReload", broker.pid)
    wait_until(lambda: a.dropped)
    assert bench.client(login_of(folder, "A")).accepted
    key = root / "run/boltzgrid-broker.files/broker.key"
    readers = [subprocess.run(["test", "-r", key], **service | {"user": user}) for user in (61234, 61235)]
    assert [done.returncode for done in readers] == [0, 1]
    run("ExecStopPost")
    assert not key.parent.exists()
