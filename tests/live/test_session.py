"""The live session's state machines on a fake clock: no process, no socket and no waiting."""

import asyncio

import numpy as np
import pytest

from boltzgrid import RunError
from boltzgrid.live.clock import Clock, Pause
from boltzgrid.live.peers import Life
from boltzgrid.provision import BROKER
from boltzgrid.virtual.transit import Transit
from boltzgrid.world import world
from boltzgrid.world.links import DROPPED, LOST, UNSENT
from boltzgrid.world.stretch import CRASHED, NONE
from boltzgrid_node.testbed.external import Answer
from fake_testbed import Bench, Channel, FakeTime
from toys import Store, three_units

A, B, C = range(3)
#: With a plant readings lead by two ticks. Without one they go out a stretch at a time.
both_leads = pytest.mark.parametrize("plant", [None, {}], ids=["ideal", "plant"])


def crash(at_s, until_s, node="B"):
    return {"at_s": at_s, "until_s": until_s, "kind": "crash", "node": node}


def crashed_ticks(bench, dg):
    return np.flatnonzero(bench.recorded("steps")[:, dg] == CRASHED).tolist()


@both_leads
def test_messages_fare_as_in_virtual_time(plant):
    network = {"latency_ms": 60, "jitter_ms": 50, "loss": 0.3, "duplicate": 0.3}
    bench = Bench(three_units(plant=plant, network=network))
    summary, virtual = bench.play(), world.World(bench.layout).plan(100)
    transit = Transit(bench.layout)
    transit.open(virtual)
    transit.post(virtual, slice(0, 100))
    transit.collect(virtual, slice(0, 100))
    assert summary["valid"] and summary["messages"]["late"] == summary["missed_ticks"] == 0
    assert np.array_equal(bench.recorded("fate"), virtual.fate)
    assert np.array_equal(bench.recorded("used"), virtual.used)


@pytest.mark.parametrize(("plant", "age"), [(None, 2), ({"sensor_delay_ms": 100}, 5)])
def test_a_reading_has_a_state_of_the_same_age_as_in_virtual_time(monkeypatch, plant, age):
    monkeypatch.setattr(world, "devices_of", lambda _: Store(B, energy=100))
    bench = Bench(three_units(plant=plant))
    bench.play()
    virtual, told = world.World(bench.layout), []
    stretch = virtual.plan(100)
    for row in range(100):
        fleet, load, *_ = virtual.sense(stretch, row)
        told.append(fleet.p_max[B])
        virtual.act(stretch, row, fleet.clip(load))
    assert [reading.p_max for reading in bench.readings[B].values()] == told
    assert told == [10] * age + bench.recorded("p_max")[:-age, B].tolist() and told[-1] < 1


@both_leads
def test_a_node_is_killed_after_its_last_report_and_is_crashed_until_its_successor_calls(plant):
    bench = Bench(three_units(plant=plant, duration_s=3, events=[crash(0.5, 1)]))
    summary, down = bench.play(), crashed_ticks(bench, B)
    (kill, launch), back = bench.orders, down[-1] + 1
    assert kill == ("kill", B, 25) and launch[:2] == ("launch", B) and 35 <= launch[2] < 50
    assert down == list(range(25, back)) and 65 <= back <= 70  # A launch takes 15 ticks.
    assert list(bench.readings[B]) == [*range(25), *range(back, 150)]
    assert (bench.recorded("setpoint")[:, B] == 3).all()
    assert (bench.recorded("fate")[down, bench.layout.end(0, "B", "A")] == UNSENT).all()
    assert summary["valid"] and summary["messages"]["late"] == 0


@both_leads
@pytest.mark.parametrize(
    "events",
    [
        [crash(0.5, 0.52)],
        [crash(0.5, 0.6), crash(0.7, 0.8)],
        [crash(0, 0.5)],
        [crash(0.5, 1, node) for node in "ABC"],
    ],
    ids=["shorter than the lead", "during a restart", "from the start", "of all"],
)
def test_awkward_crashes_end_with_every_node_back_and_on_time(plant, events):
    bench = Bench(three_units(plant=plant, duration_s=3, events=events))
    assert bench.play()["valid"]
    orders = [kind for kind, process, _ in bench.orders if process == B]
    assert orders and orders == ["kill", "launch"] * (len(orders) // 2)
    assert set(bench.session.peers.life.values()) == {Life.UP}
    assert sorted([*bench.readings[B], *crashed_ticks(bench, B)]) == list(range(150))
    assert bench.times[B][149] + bench.loop.wall_offset == pytest.approx(bench.epoch + 149 * 0.02)


@both_leads
def test_an_outage_stops_the_broker_on_time_and_excuses_losses_for_a_second(plant):
    bench = Bench(
        three_units(plant=plant, duration_s=5, events=[{"at_s": 1, "until_s": 2, "kind": "outage"}])
    )
    bench.transit_s = {(A, B, 149): None, (A, B, 150): None}
    assert bench.play()["messages"]["late"] == 1
    assert bench.orders == [("kill", BROKER, 50), ("launch", BROKER, 100)]
    fate = bench.recorded("fate")[:, bench.layout.end(0, "A", "B")]
    assert np.flatnonzero(fate == DROPPED).tolist() == [*range(50, 100), 149] and fate[150] == LOST


@both_leads
def test_late_and_lost_messages_are_put_down_to_the_machine(plant):
    bench = Bench(three_units(plant=plant, duration_s=3))
    bench.transit_s = {
        (A, B, 10): 0.05,
        (A, B, 11): None,
        (A, B, 12): None,
        (A, B, 30): 0.09,
        (A, B, 40): 1.5,
    }
    summary, end = bench.play(), bench.layout.end(0, "A", "B")
    fate, used = bench.recorded("fate")[:, end], bench.recorded("used")[:, end]
    assert fate[[10, 11, 30, 40]].tolist() == [3, LOST, 5, LOST]
    assert np.flatnonzero(bench.recorded("late")[:, end]).tolist() == [10, 11, 12, 30, 40]
    assert used[11:15].tolist() == [NONE, NONE, 10, 13] and 30 not in used  # That one was overtaken.
    assert summary["messages"]["late"] == 5 and summary["valid"]


def test_a_run_that_loses_over_a_hundredth_of_its_messages_is_not_valid():
    bench = Bench(three_units())
    bench.transit_s = {(A, B, tick): None for tick in range(7)}
    assert not bench.play()["valid"]


@both_leads
@pytest.mark.parametrize(
    ("mishap", "words", "after_s"),
    [
        (lambda bench: bench.tasks[B].cancel(), "the node 'B' hangs", 10),
        (lambda bench: [bench.tasks[dg].cancel() for dg in (A, B, C)], "all nodes hang", 10),
        (lambda bench: bench.die(B), "the node 'B' died unexpectedly: it was killed by SIGKILL", 0),
        (lambda bench: bench.die(BROKER, 3), "the broker stopped with exit status 3", 0),
        (lambda bench: bench.supervisor.close(), "the supervisor of the broker died", 0),
    ],
)
def test_a_failure_is_named_and_the_whole_stretches_before_it_are_kept(plant, mishap, words, after_s):
    bench = Bench(three_units(plant=plant))
    bench.at[52] = lambda: mishap(bench)
    with pytest.raises(RunError, match=words):
        bench.play()
    assert bench.loop.now - bench.times[A][52] == pytest.approx(after_s, abs=0.1)
    assert bench.observer.ticks == 50 and bench.observer.disturbance.startswith(words)
    assert all(channel.closed for channel in bench.channels.values())


@both_leads
def test_a_pause_is_no_hang_and_the_run_goes_on_from_where_it_stood(plant):
    bench = Bench(three_units(plant=plant))
    bench.at[30] = lambda: setattr(bench.loop, "now", bench.loop.now + 60)
    summary = bench.play()
    assert summary["ticks"] == 100 and not summary["valid"]
    assert summary["disturbance"].startswith("the run was paused for 60 s")
    assert bench.times[A][99] - bench.times[A][0] == pytest.approx(60 + 99 * 0.02, abs=0.2)
    assert not bench.recorded("missed")[50:].any()


@both_leads
@pytest.mark.parametrize("tick", [31, 33])
def test_a_stop_waits_for_the_end_of_the_stretch(plant, tick):
    bench = Bench(three_units(plant=plant, network={"latency_ms": 200}))
    bench.at[tick] = lambda: setattr(bench.session, "stop_requested", True)
    summary = bench.play()
    assert summary["ticks"] == bench.session.ticks_done == 35
    assert summary["valid"] and (bench.recorded("fate") == 10).all()


def test_an_external_dgs_answers_count_only_as_far_as_the_record_goes():
    bench = Bench(three_units().with_values({"generators.B.external": True}))

    def answer_and_stop():
        for tick in range(30, 40):
            bench.channels[B].say(Answer(tick=tick, lag=None, unsent=[], ignored={}))
        bench.session.stop_requested = True

    bench.at[31] = answer_and_stop
    assert bench.play()["external"][0]["unanswered"] == 5
    assert bench.recorded("steps")[28:, B].tolist() == [1, 1, 0, 0, 0, 0, 0]


def test_a_stranger_is_turned_away_with_no_effect():
    bench, strangers = Bench(three_units()), []
    bench.at[10] = lambda: strangers.append(Channel(bench.session.peers, "no token"))
    bench.at[11] = lambda: strangers.append(strangers[0].closed)
    assert bench.play()["valid"] and strangers[1]


@pytest.mark.parametrize(("stopped_s", "jump_s"), [(30, 0), (0, 30), (0, -30)])
def test_the_clock_leaves_out_a_pause_and_a_wait_gets_its_full_time(stopped_s, jump_s):
    loop, pauses = FakeTime(), []

    def pause():
        loop.now, loop.wall_offset = loop.now + stopped_s, loop.wall_offset + jump_s

    async def wait():
        clock = Clock()
        clock.on_pause = pauses.append
        timekeeper = asyncio.create_task(clock.keep_time())
        loop.call_later(1.01, pause)
        with pytest.raises(TimeoutError):
            await clock.within(5, asyncio.Event().wait)
        timekeeper.cancel()
        assert clock.now() == pytest.approx(5) and clock.unix_time(6) == pytest.approx(
            loop.wall() + 1, abs=1e-6
        )

    loop.run(wait)
    assert loop.now == pytest.approx(5 + stopped_s, abs=0.02)
    assert pauses == [pytest.approx(Pause(stopped_s, jump_s), abs=0.02)]
