"""Live runs with a scripted program in the place of a DG."""

import json
import signal
import socket
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import paho.mqtt.client as mqtt
import pytest

from boltzgrid import InputError, RunError, Scenario, replay, run, simulate
from boltzgrid.analysis.verdict import verdict
from boltzgrid_node.wire.topics import edge_topic, reading_topic, setpoint_topic
from support import BROKERS, COMMAND, THREE_UNITS, by_tick, undisturbed, wait_until

FIELDS = {"v": 1, "boot": "b", "x": 0.3, "f": -4.0, "flow": 0.0, "deaf": 0, "clock": 0, "echo": None}


def three_units(**values):
    values = {"generators.B.external": True, "tick_ms": 50, "duration_s": 1.5} | values
    return Scenario(**tomllib.loads(THREE_UNITS)).with_values(values)


class Program:
    """DG B, whose `script` answers each reading. It notes what it hears, with the tick."""

    def __init__(self, file, script):
        wait_until(file.exists)
        self.told, self.script = json.loads(file.read_text()), script
        self.grid, login = self.told["grid"], self.told["broker"]
        self.readings, self.heard = [], set()
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, login["client_id"])
        self.client.username_pw_set(login["username"], login["password"])
        self.client.on_connect, self.client.on_message = self.subscribe, self.hear
        self.client.reconnect_delay_set(0.05, 0.05)
        self.client.connect_async(login["host"], login["port"])
        self.client.loop_start()

    @property
    def inner_grid(self):
        return self.grid.split("-")[0]

    def subscribe(self, client, *_):
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for grid in (self.inner_grid, self.grid):  # The first is for the broker to deny.
            for other in "AC":
                client.subscribe(edge_topic(grid, other, "B"))
        client.subscribe(reading_topic(self.grid, "B"))

    def hear(self, client, _, message):
        content = json.loads(message.payload)
        if message.topic != reading_topic(self.grid, "B"):
            self.heard.add((len(self.readings), message.topic, content.get("seq")))
        elif "probe" in content:
            client.publish(setpoint_topic(self.grid, "B"), message.payload)
        else:
            self.readings.append(content)
            self.script(self, content["tick"])

    def send(self, other, seq, grid=None, **fields):
        self.client.publish(
            edge_topic(grid or self.grid, "B", other), json.dumps(FIELDS | {"seq": seq} | fields)
        )

    def command(self, tick, setpoint):
        payload = json.dumps({"v": 1, "tick": tick, "setpoint": setpoint})
        self.client.publish(setpoint_topic(self.grid, "B"), payload)

    def answer(self, tick, setpoint=3.0):
        for other in "AC":
            self.send(other, 1000 + tick)
        self.command(tick, setpoint)


def play(scenario, script, folder, broker="embedded", accept=lambda result: result["valid"]):
    """The result of a run that the machine left alone, and the program that took part in it."""
    played = []

    def attempt(_):
        with ThreadPoolExecutor() as pool:
            joining = pool.submit(Program, folder / "B.json", script)
            try:
                played[:] = run(scenario, broker=broker, credentials=folder), joining.result()
            finally:
                joining.result().client.disconnect()
        return played[0].summary

    undisturbed(attempt, accept)
    return played


def flawless(summary):
    row = summary["external"][0]
    return row["unanswered"] + row["late"] + summary["messages"]["late"] == 0


@pytest.mark.parametrize("broker", BROKERS)
def test_it_meets_the_faults_of_a_built_in_dg_and_cannot_bypass_them(tmp_path, broker):
    def script(program, tick):
        program.answer(tick, setpoint=3 + tick / 100)

    scenario = three_units(
        network={"loss": 0.3, "latency_ms": 100, "jitter_ms": 60},
        events=[
            {"at_s": 0.5, "until_s": 1, "kind": "cut", "edge": ["A", "B"]},
            {"at_s": 1, "kind": "load", "node": "B", "change": 2},
            {"at_s": 1.2, "kind": "cost", "node": "B", "cost": {"c2": 0.3}},
        ],
    )
    result, program = play(scenario, script, tmp_path, broker, flawless)
    virtual = simulate(scenario.with_values({"generators.B.external": False}))
    columns = ["tick", "sender", "receiver", "fate", "delay_ticks", "used_tick"]
    expected = virtual.table("messages.parquet", columns).to_pylist()
    assert result.table("messages.parquet", columns).to_pylist() == expected
    assert program.heard == {
        (row["tick"], edge_topic(program.grid, row["sender"], "B"), row["used_tick"])
        for row in expected
        if row["receiver"] == "B" and row["used_tick"] is not None
    }
    assert len(program.heard) > 10
    assert by_tick(result.trace, "setpoint")[:, 1] == pytest.approx(3 + np.arange(30) / 100)
    assert [reading["load"] for reading in program.readings] == [3] * 20 + [5] * 10
    assert [(reading["cost"] or {}).get("c2") for reading in program.readings] == [None] * 24 + [0.3] * 6
    with pytest.raises(InputError, match="'B' was external"):
        replay(result)


def test_one_that_dies_leaves_a_finished_run_that_is_not_valid(tmp_path):
    def script(program, tick):
        if tick < 10:
            program.answer(tick, setpoint=4.5)
        else:
            program.client.disconnect()

    def calm(summary):
        return summary["external"][0]["unanswered"] == 20 and not summary["missed_ticks"]

    result, _ = play(three_units(), script, tmp_path, accept=calm)
    assert result.finished and not result.valid
    assert verdict(result.summary)[0].startswith(
        "Not valid: the external DG 'B' gave no set-point in 20 of 30"
    )
    assert "silent from 0.5 s on" in verdict(result.summary)[0]
    assert "this machine" not in " ".join(verdict(result.summary))
    assert by_tick(result.trace, "steps")[:, 1].tolist() == [1] * 10 + [0] * 20
    assert (by_tick(result.trace, "setpoint")[:, 1] == 4.5).all()
    assert [edge["sent"] for edge in result.edges if edge["sender"] == "B"] == [10, 10]


def test_nonsense_is_counted_and_a_set_point_is_recorded_as_commanded(tmp_path):
    def script(program, tick):
        program.send(
            "A", tick, **[{"f": 1e12}, {"flow": float("nan")}, {"x": "1"}, {"pad": "." * 3000}][tick % 4]
        )
        program.send("A", tick, grid=program.inner_grid)  # Sound, but past the relay.
        program.send("C", tick)
        program.command(tick + 5, 1.0)
        program.command(tick, float("inf"))
        program.command(tick, 12.0)

    result, _ = play(three_units(duration_s=0.6), script, tmp_path, accept=flawless)
    (row,) = result.summary["external"]
    assert row["ignored"] == {
        "out_of_range": 3,
        "non_finite": 3,
        "malformed": 15,
        "oversized": 3,
        "stale": 12,
    }
    assert {e["receiver"]: e["sent"] for e in result.edges if e["sender"] == "B"} == {"A": 0, "C": 12}
    rows = result.table("messages.parquet", ["sender", "receiver", "used_tick"]).to_pylist()
    assert {r["receiver"] for r in rows if r["sender"] == "B" and r["used_tick"] is not None} == {"C"}
    assert (result.setpoints["B"], result.limit_violation) == (12, 2)
    words = " ".join(verdict(result.summary))
    assert "12 messages to neighbours were missing" in words and "15 malformed" in words


def test_patience_runs_out(tmp_path):
    with pytest.raises(RunError, match=r"'B' did not join within 0\.2 s"):
        run(three_units(), credentials=tmp_path / "secrets", wait_s=0.2, out=tmp_path / "run")
    assert [path.name for path in tmp_path.rglob("*")] == ["secrets"]


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_the_wait_can_be_ended_and_leaves_no_secret(tmp_path, ending, status):
    command = [*COMMAND, "run", "--set", "generators.DG4.external=true", "--credentials", "secrets"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as testbed:
        assert "Waiting up to 120 s for the external DG 'DG4'" in testbed.stderr.readline()
        assert (tmp_path / "secrets/DG4.json").exists()
        testbed.send_signal(ending)
        assert testbed.wait(20) == status
    wait_until(lambda: not list((tmp_path / "secrets").iterdir()))
