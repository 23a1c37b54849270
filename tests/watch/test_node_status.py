"""What a watch believes, at times that the test chooses."""

import copy
import json
import random

import pytest

from boltzgrid.field import write_field_deployment
from boltzgrid.watch.alarms import Alarms
from boltzgrid.watch.balance import balance_of
from boltzgrid.watch.findings import Checks
from boltzgrid.watch.metrics import Metrics
from boltzgrid.watch.node_status import NodeStatuses
from boltzgrid.watch.record import WatchRecord
from boltzgrid.watch.view import WatchView
from boltzgrid_node.devices import device_for
from boltzgrid_node.standalone.loading import load_node, load_observer
from boltzgrid_node.standalone.station import Station
from support import paper

TOPIC = "boltzgrid/paper/status/DG1"


class Bench:
    def __init__(self, folder):
        files = write_field_deployment(paper(), folder, open_loop=True)
        node, observer = load_node(files.nodes["DG1"]), load_observer(files.observer)
        (station := Station(node, device_for(node.device), folder / "checkpoint")).tick()
        self.genuine = json.loads(station.status(0, 0).encode())
        self.roll, self.view, self.record = (
            NodeStatuses(observer, self),
            WatchView(observer),
            WatchRecord(folder / "w"),
        )
        self.dg, self.changes, self.accepted = self.roll.dgs[0], [], self.record.add_status
        self.config, self.alarms = observer, Alarms(1, self.record.add_alarm)

    def changed(self, time_s, name, condition, detail):
        self.changes.append(condition)

    def first_ignored(self, time_s, name, reason):
        self.changes.append(reason)

    def status(self, uptime_s, **reading):
        status = copy.deepcopy(self.genuine)
        status["reading"] |= {"uptime_s": uptime_s, "tick": round(50 * uptime_s)} | reading
        return status

    def send(self, time_s, status, retained=False, topic=TOPIC):
        self.roll.receive(time_s, topic, json.dumps(status).encode(), retained)

    def shown(self, time_s):
        self.roll.expire(time_s)
        balance = balance_of(self.roll.dgs)
        self.alarms.update(time_s, Checks("kW", 0.02).findings(self.roll.dgs, balance))
        self.view.show(time_s, self.roll, True, balance, self.alarms.armed)
        self.metrics = Metrics(self.config, True, self.roll, balance, self.alarms.armed)
        return json.loads(self.view.feed.state.partition(b"data: ")[2])


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_only_a_recent_status_is_live(bench):
    bench.send(0, bench.status(100, setpoint=2.0), retained=True)
    assert bench.shown(0)["setpoints"][0] is None
    bench.send(1, bench.status(101, setpoint=2.0))
    assert [bench.shown(time_s)["setpoints"][0] for time_s in (5.9, 6.1)] == [2, None]
    bench.send(30, bench.status(102))  # Held up for 28 s.
    assert bench.shown(30)["setpoints"][0] is None
    bench.send(30, bench.status(130))
    bench.send(31, bench.status(1) | {"boot": "another"})
    bench.roll.forget(32)
    assert bench.shown(32)["setpoints"][0] is None
    assert bench.changes == ["unconfirmed", "running", "silent", "running", "running", "unknown"]


def test_a_slow_clock_or_one_absurd_status_does_not_hide_a_dg(bench):
    for second in range(3000):
        if second == 10:
            bench.send(second, bench.status(1e12))
        bench.send(second, bench.status(0.995 * second))
        bench.roll.expire(second + 1)
    assert bench.changes == ["running"]


def test_loss_is_that_of_the_recent_statuses_in_its_own_direction(bench):
    for second in range(10):
        status = bench.status(second)
        counts = {"lost": 1000 + 10 * second, "received": 40 * second} if second else {}
        status["reading"]["edges"]["DG2"] |= {"state": "up", **counts}
        bench.send(second, status)
        loss = dict(zip(bench.view.feed.grid.links, bench.shown(second)["loss"], strict=True))
    assert (loss[1, 0], loss[0, 1]) == (0.2, None)


def test_bad_statuses_are_counted_and_keep_no_dg_alive(bench):
    bench.send(0, bench.status(0))
    good = bench.status(4)
    for bad in (
        [],
        good | {"reading": None},
        bench.status(4, setpoint=float("nan")),
        bench.status(4, setpoint="3"),
        bench.status(4, tick=2**70),
        good | {"setup": good["setup"] | {"status_s": 1e9}},
        good | {"setup": good["setup"] | {"nominal_frequency_hz": 0}},
        good | {"setup": good["setup"] | {"unit": "MW"}},
        good | {"name": "DG2"},
        good | {"padding": "x" * 2**20},
        bench.status(0),
    ):
        bench.send(4, bad)
    bench.send(4, good, topic=TOPIC + "0")
    once = dict.fromkeys(["other_unit", "misnamed", "oversized", "repeated", "unlisted"], 1)
    counts = {reason: count for (_, reason), count in bench.roll.ignored.items()}
    assert counts == {"malformed": 4, "out_of_range": 3, **once}
    assert (bench.roll.accepted, bench.shown(6)["conditions"][0]) == (1, "silent")


def test_no_mangled_status_breaks_the_page_or_the_record(bench):
    chance = random.Random(1)
    values = [None, -1, 0, 2**53 - 1, 2**63, 1e308, -1e15, 1e-320, True, "", "\ud800", "lost", [], {}]
    for second in range(1500):
        table = status = bench.status(second)
        while isinstance(table[key := chance.choice(list(table))], dict) and table[key]:
            table = table[key]
        table[key] = chance.choice(values)
        bench.send(second, status)
        bench.shown(second)
        if second % 10 == 0:
            bench.metrics.text()
    bench.record.flush({})
    bench.record.close()
    assert min(bench.roll.accepted, bench.roll.ignored.total()) > 100
    assert bench.roll.accepted + bench.roll.ignored.total() == 1500
