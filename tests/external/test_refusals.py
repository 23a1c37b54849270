"""What cannot honestly be done with an external DG, and the accounting for one. Nothing here runs live."""

import pytest

from boltzgrid import InputError, run, simulate
from boltzgrid.analysis.attendance import Attendance
from boltzgrid.live.live_events import Action, LiveEvents
from boltzgrid.live.run import prepare
from boltzgrid.provision import Provision
from boltzgrid.world.layout import Layout
from support import boltzgrid, paper

EXTERNAL = {"generators.DG4.external": True}


@pytest.mark.parametrize(
    "event",
    [
        {"kind": "crash", "node": "DG4"},
        {"kind": "stall", "node": "DG4"},
        {"kind": "skew", "node": "DG4", "rate": 2},
        {"kind": "outage"},
    ],
)
def test_a_fault_that_the_testbed_cannot_enact(event):
    with pytest.raises(InputError, match=rf"events\.1: .*{event['kind']}.*'DG4'"):
        run(paper({"at_s": 1} | event, **EXTERNAL))


def test_the_dashboard_cannot_crash_it_either():
    layout = Layout([paper(**EXTERNAL)])
    provision = Provision(layout, ("127.0.0.1", 0), "the broker", external=[3])
    live_events = LiveEvents(prepare(layout, provision.roster, None, None))
    with pytest.raises(InputError, match="cannot crash 'DG4'"):
        live_events.act(Action(kind="crash", node="DG4"))
    assert "DG3" in live_events.act(Action(kind="crash", node="DG3"))


def test_virtual_time():
    with pytest.raises(InputError, match=r"generators\.DG4\.external: .* virtual time"):
        simulate(paper(**EXTERNAL))


def test_a_deployment(tmp_path):
    done = boltzgrid("deploy", "--set", "generators.DG4.external=true", "--out", tmp_path / "out")
    assert done.returncode == 2 and "generators.DG4.external" in done.stderr
    assert not list(tmp_path.iterdir())


def test_bad_options(tmp_path):
    (tmp_path / "DG4.json").write_text("mine")
    for options, words in [
        ({"broker": "mqtt://127.0.0.1:1"}, "could bypass"),
        ({"out": tmp_path / "run", "credentials": tmp_path / "run/../run/secrets"}, "in the run's folder"),
        ({"credentials": tmp_path}, "DG4.json: exists"),
        ({"credentials": tmp_path / "DG4.json"}, "choose another folder"),
        ({"wait_s": float("nan")}, "--wait"),
    ]:
        with pytest.raises(InputError, match=words):
            run(paper(**EXTERNAL), **options)
    with pytest.raises(InputError, match="no external DG"):
        run(paper(), credentials=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_its_account_shares_no_topic_with_another_dg():
    provision = Provision(Layout([paper()]), ("127.0.0.1", 0), "the broker", external=[3, 4])
    own, relay = provision.outer_accounts[3]
    topics = {*own.reads, *own.writes}
    assert len(topics) == 6 and not any("#" in topic or "+" in topic for topic in topics)
    assert [a for a in provision.all_accounts if topics & {*a.reads, *a.writes}] == [own, relay]


@pytest.mark.parametrize(
    ("silent", "kept_up"),
    [(range(0, 1000, 20), True), (range(0, 1000, 19), False), (range(9, 33), True), (range(9, 34), False)],
)
def test_how_much_silence_a_valid_run_may_have(silent, kept_up):
    attendance = Attendance("DG4", 0.02)
    for tick in range(1000):
        lag = None if tick in silent else 3 * (tick == 501)
        attendance.count(lag, 0, {})
    row = attendance.row()
    assert (row["kept_up"], row["unanswered"], row["silent_from_s"]) == (kept_up, len(silent), None)
    assert (row["late"], row["longest_lag_s"]) == (1, 0.06)
