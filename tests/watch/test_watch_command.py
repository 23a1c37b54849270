"""`boltzgrid watch` on real standalone nodes, and its page in real Chromium."""

import itertools
import json
import os
import pty
import re
import signal
import subprocess
import sys
import threading
import tomllib
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest
import tomli_w
from prometheus_client.parser import text_string_to_metric_families

from boltzgrid.field.certificates import issue_certificates
from boltzgrid.watch.record import read_table
from boltzgrid_node.standalone.loading import load_observer
from browser import chromium, tab  # noqa: F401
from standalone.field_site import OPTIMUM, site  # noqa: F401
from support import COMMAND, boltzgrid, needs_mosquitto, wait_until
from watch.statuses import TIE, status

pytestmark = needs_mosquitto
LAST_SETPOINTS = """[...document.querySelector('[data-series=setpoint] .canvas').data]
    .map((line) => line.y.at(-2))"""


def watch(site, name, *options):  # noqa: F811
    process = site.start(name, "watch", site.files.observer, "--out", site.folder / name, *options)
    return process, wait_until(lambda: re.search(r"Dashboard: (\S+)\n", site.log(name)))[1]


def summary(folder):
    return json.loads((folder / "watch.json").read_text())


def test_page_terminal_and_record_follow_nodes_that_come_and_go(site, tab):  # noqa: F811
    def see(place, words):
        page.locator(place, has_text=words).first.wait_for(state="attached")

    broker, out = site.deploy().start_broker(observe=False), site.folder / "w"
    process, url = watch(site, "w")
    page = tab.open(url)
    see("#status", "DGs running: 0 of 3.")
    see("#graph .textpoint", "A?unheard")
    assert page.locator("#controls, #stop").count() == 0
    assert page.request.post(url + "stop", data={}).status == 404

    a, b, c = map(site.node, "ABC")
    see("#status.good", "DGs running: 3 of 3.")
    see("#facts", "Generation12 MW")
    page.wait_for_function(
        f"() => {LAST_SETPOINTS}.every((power, dg) => Math.abs(power - {OPTIMUM}[dg]) < 1e-3)"
    )

    c.send_signal(signal.SIGSTOP)  # It hangs, and its connection stays open.
    see("#graph .textpoint", re.compile(r"C\?(silent|lost)"))
    see("#facts", "Generationnot known")
    page.wait_for_function(f"() => Number.isNaN({LAST_SETPOINTS}[2])")
    c.send_signal(signal.SIGCONT)
    a.terminate()
    b.kill()
    for words in ("A?stopped", "B?lost", re.compile(r"^C[\d.]+ MW$")):
        see("#graph .textpoint", words)
    see("#events td", "'B': lost")

    broker.kill()
    see("#status.bad", "No connection to the broker")
    see("#graph .textpoint", "C?unknown")
    broker.wait()
    site.start_broker(observe=False)
    wait_until(lambda: summary(out)["conditions"]["C"] == "running")
    process.terminate()
    assert process.wait(60) == 0
    see("#status", "no longer live")

    for line in ("'A': running", "'A': stopped", "'B': lost", "not connected", "Recorded"):
        assert line in site.log("w")
    tables = {"statuses.parquet", "edges.parquet", "changes.parquet", "alarms.parquet"}
    assert {path.name for path in out.iterdir()} == {"watch.json", *tables}
    rows = pq.read_table(out / "statuses.parquet").to_pylist()
    assert (len(rows), summary(out)["finished"]) == (summary(out)["statuses"], True)
    assert {row["node"]: row["state"] for row in rows} == {"A": "stopped", "B": "lost", "C": "running"}
    assert {row["node"]: row["load"] for row in rows if row["tick"]} == {"A": 9, "B": 3, "C": 0}
    assert any(row["node"] == "B" and row["setpoint"] == pytest.approx(6, abs=1e-3) for row in rows)
    edges = read_table(out, "edges").to_pylist()
    assert len({(row["sender"], row["receiver"]) for row in edges if row["received"]}) == 6
    password = load_observer(site.files.observer).broker.password
    assert not any(password.encode() in path.read_bytes() for path in (*out.iterdir(), site.folder / "w.log"))


def test_a_kept_status_is_not_live_bad_ones_are_counted_and_a_killed_watch_keeps_its_record(site):  # noqa: F811
    site.deploy().start_broker()
    a, out = site.node("A"), site.folder / "w"
    site.reading("A")
    kept = site.statuses["A"] | {"name": "B"}
    site.clients[0].disconnect()
    b = site.client_of("B")
    b.publish("boltzgrid/g/status/B", json.dumps(kept), qos=1, retain=True).wait_for_publish(60)
    process, _ = watch(site, "w")
    wait_until(lambda: "'B': unconfirmed" in site.log("w"))
    for payload in (b"\xff\x1b[2J", b"{}", json.dumps(kept | {"name": "C"})):
        b.publish("boltzgrid/g/status/B", payload)
    wait_until(lambda: len(summary(out)["ignored"]) == 2 and summary(out)["statuses"] > 3)
    process.kill()
    process.wait()

    last = summary(out)
    assert {entry["reason"]: entry["count"] for entry in last["ignored"]} == {"malformed": 2, "misnamed": 1}
    assert last["conditions"] == {"A": "running", "B": "unconfirmed", "C": "unheard"}
    assert (last["finished"], last["setpoints"]["B"], a.poll()) == (False, None, None)
    nodes = read_table(out, "statuses")["node"].to_pylist()
    assert (set(nodes), len(nodes) >= last["statuses"]) == ({"A"}, True)
    files = {path: path.read_bytes() for path in out.iterdir()}
    done = boltzgrid("watch", site.files.observer, "--out", out)
    assert (done.returncode, "never overwritten" in done.stderr) == (2, True)
    assert {path: path.read_bytes() for path in out.iterdir()} == files


@contextmanager
def publishing(site, keys):  # noqa: F811
    """Stand in for the nodes. `keys` has those of each one's status, and may be changed meanwhile."""
    clients, done = {name: site.client_of(name) for name in keys}, threading.Event()

    def publish():
        for tick in itertools.count():
            for name, client in clients.items():
                message = status(name, tick, unit="MW", **keys[name])
                client.publish(f"boltzgrid/g/status/{name}", json.dumps(message))
            if done.wait(0.1):
                return

    (thread := threading.Thread(target=publish)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_alarms_reach_the_terminal_page_metrics_and_record_and_sighup_adds_a_dg(site, tab):  # noqa: F811
    def see(place, words):
        page.locator(place, has_text=words).first.wait_for()

    def scrape(name):
        families = text_string_to_metric_families(page.request.get(url + "metrics").text())
        return [sample for family in families if family.name == name for sample in family.samples]

    def reload(text, answer):
        site.files.observer.write_text(text)
        process.send_signal(signal.SIGHUP)
        wait_until(lambda: answer in site.log("w"))

    site.deploy().start_broker(observe=False)
    whole = site.files.observer.read_text()
    without_b = tomllib.loads(whole) | {"nodes": ["A", "C"], "edges": [["A", "C"]]}
    site.files.observer.write_text(tomli_w.dumps(without_b))
    keys = {"A": {"derated": True}, "B": {"meter_fault": "<b>reversed</b>"}, "C": TIE | {"output": 9}}
    with publishing(site, keys):
        process, url = watch(site, "w", "--alarm-after", 0.6, "--json")
        page = tab.open(url)
        see("#status.bad", "Alarms: 3.")
        see("#alarms li", "the units make 5 MW too little")
        see("#facts", "Demand13 MW")
        assert [sample.value for sample in scrape("boltzgrid_site_imbalance_watts")] == [5e6]
        assert page.request.get(url + "metrics", headers={"Host": "elsewhere.test"}).status == 403

        reload("nodes = [", "the config is not reloaded")
        reload(whole, "reloaded the config: 3 DGs")
        see("#alarms li", "<b>reversed</b>")
        page.locator("#graph .textpoint", has_text="B4.00 MW").wait_for(state="attached")
        keys["C"] = {"state": "lost"}
        see("#alarms li", "How it stands now is not known.")
        see("#alarms li", "nothing corrects the site")
        see("#notes li", "The imbalance is not known, since 'C' is lost.")
        keys.update(A={}, C=TIE)
        see("#status.bad", "Alarms: 1.")
        raised = [sample.labels for sample in scrape("boltzgrid_alarm_raised") if sample.value]
        assert raised == [{"grid": "g", "alarm": "meter_fault", "dg": "B"}]
        process.terminate()
        assert process.wait(60) == 0

    log = site.log("w")
    assert "ALARM raised, limit exceeded at 'C': its import of 9 MW is above its limit of 8 MW" in log
    assert "alarm cleared, imbalance of the site" in log
    alarms = json.loads(log[log.index("\n{\n") :])["alarms"]
    assert (len(alarms), [alarm["kind"] for alarm in alarms if alarm["raised"]]) == (5, ["meter_fault"])
    rows = read_table(site.folder / "w", "alarms").to_pylist()
    events = [row["event"] for row in rows if row["alarm"] == "imbalance"]
    assert events == ["raised", "unknown", "known", "cleared"]
    assert any(read_table(site.folder / "w", "statuses")["derated"].to_pylist())


def test_sighup_reloads_in_a_terminal_and_ends_the_watch_when_that_closes(site):  # noqa: F811
    site.deploy().start_broker(observe=False)
    window, terminal = pty.openpty()
    login = "import os, signal as s, sys; s.signal(s.SIGHUP, s.SIG_DFL); os.login_tty(0); "
    command = [*COMMAND, "watch", site.files.observer, "--out", site.folder / "w"]
    starter = [sys.executable, "-c", login + "os.execvp(sys.argv[1], sys.argv[1:])"]
    site.processes.append(process := subprocess.Popen([*starter, *command], stdin=terminal))
    os.close(terminal)
    with os.fdopen(window) as lines:
        assert any("Dashboard" in line for line in lines)
        process.send_signal(signal.SIGHUP)
        assert any("reloaded the config" in line for line in lines)
    assert process.wait(60) == 129
    assert (site.folder / "w/changes.parquet").exists()


@pytest.mark.parametrize("option", ["--alarm-after", "--tolerance"])
def test_an_impossible_threshold_is_refused(option):
    done = boltzgrid("watch", "observer.toml", option, "nan")
    assert (done.returncode, f"{option}: give" in done.stderr) == (2, True)


def test_a_wrong_config_password_or_certificate_is_named_and_leaves_no_folder(site):  # noqa: F811
    def refusal(config):
        done = boltzgrid("watch", config, "--duration", 30, cwd=site.folder)
        assert list(site.folder.glob("runs/*")) == []
        return done.returncode, done.stderr

    site.deploy().start_broker()
    code, message = refusal(site.files.nodes["A"])
    assert (code, "is a DG's config" in message) == (2, True)
    for file, text, words in (
        ("password", "hunter2", "or the password"),
        ("ca.pem", issue_certificates("localhost").authority, "certificate is not trusted"),
    ):
        site.files.observer.with_name(file).write_text(text)
        code, message = refusal(site.files.observer)
        assert (code, words in message, "hunter2" in message) == (1, True, False)
