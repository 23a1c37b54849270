"""Vector fields, bounds and messages that are held back, in virtual time, live and on standalone nodes."""

import json

import numpy as np
import pytest

from boltzgrid import Algorithm, Field, InputError, Scenario, load_plugin, replay, run, simulate
from boltzgrid.scenario.tuning import tuning_of
from boltzgrid_node.algorithms.registry import ALGORITHMS, BUILT_IN, PLUGINS
from boltzgrid_node.control.constants import Constants
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.message import MessageFormat
from boltzgrid_node.dg import DG
from boltzgrid_node.wire.codec import Codec, RefusedError
from standalone.field_site import OPTIMUM, site  # noqa: F401
from support import PAPER_OPTIMUM, ROOT, THREE_UNITS, by_tick, needs_mosquitto, paper, setpoints, undisturbed

TUTORIAL = (ROOT / "examples" / "price_flows.py").read_text()
#: The tutorial, with its price spread over a vector. It settles only if all numbers arrive in their order.
VECTOR = """

SIZE = 96
OFFSETS, WEIGHTS = np.arange(SIZE)[:, None] / 7, np.arange(1.0, SIZE + 1)[:, None]


class Plan(PriceFlows):
    name = "plan"
    fields = (Field("plan", SIZE), "flow")
    checkpointed = ("flow", "price", "plan")

    def start(self, now):
        super().start(now)
        self.plan = OFFSETS + self.price

    def step(self, now):
        their_plan, their_flow = now.heard
        their_price = np.add.accumulate(WEIGHTS * (their_plan - OFFSETS))[-1] / WEIGHTS.sum()
        power, (_, flow) = super().step(replace(now, heard=[their_price, their_flow]))
        before, self.plan = self.plan, OFFSETS + self.price
        return power, [self.edges.own(0.9 * self.plan + 0.1 * before), flow]


class Thrifty(PriceFlows):
    name = "thrifty"

    def should_send(self, now):
        return self.edges.own(now.age) % 3 != 1
"""


@pytest.fixture(autouse=True)
def plugin(tmp_path):
    def load(size=96):
        code = f"{TUTORIAL}\nfrom dataclasses import replace\nfrom boltzgrid import Field{VECTOR}"
        (tmp_path / "mine.py").write_text(code.replace("SIZE = 96", f"SIZE = {size}"))
        load_plugin(tmp_path / "mine.py")

    yield load
    PLUGINS.clear()
    for name in ALGORITHMS.keys() - BUILT_IN.keys():
        del ALGORITHMS[name]


def test_a_vector_survives_loss_a_stall_and_a_crash_in_virtual_time(plugin):
    plugin()
    faults = [
        {"at_s": 1, "until_s": 1.3, "kind": kind, "node": n}
        for kind, n in (("crash", "DG2"), ("stall", "DG5"))
    ]
    result = simulate(
        paper(*faults, controller__algorithm="plan", plant=None, network__loss=0.1, duration_s=9)
    )
    assert result.converged
    assert setpoints(result) == pytest.approx(PAPER_OPTIMUM, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "size", "broker"),
    [
        ("plan", 96, "embedded"),
        ("thrifty", 96, "embedded"),
        pytest.param("plan", 900, "mosquitto", marks=needs_mosquitto),
    ],
)
def test_live_equals_virtual_time(plugin, name, size, broker):
    plugin(size)
    network = {"latency_ms": 100, "jitter_ms": 100, "loss": 0.1, "duplicate": 0.2}
    scenario = paper(controller__algorithm=name, plant=None, tick_ms=50, duration_s=2, network=network)
    live = undisturbed(
        lambda _: run(scenario, broker=broker), accept=lambda result: not result.messages["late"]
    )
    virtual = simulate(scenario)
    assert by_tick(live.trace, "setpoint") == pytest.approx(by_tick(virtual.trace, "setpoint"), abs=1e-9)
    assert (live.messages, live.message_log) == (virtual.messages, virtual.message_log)
    assert replay(live).max_difference < 1e-9


@needs_mosquitto
@pytest.mark.parametrize(("name", "size"), [("plan", 96), ("plan", 900), ("thrifty", 96)])
def test_standalone_nodes_settle(plugin, site, name, size):  # noqa: F811
    plugin(size)
    site.deploy(f'{THREE_UNITS}\n[controller]\nalgorithm = "{name}"').start_broker()
    for dg in "ABC":
        site.node(dg)
    site.reach(OPTIMUM)
    assert [edge["ignored"] for edge in site.reading("A")["edges"].values()] == [{}, {}]


def test_a_message_that_is_held_back_is_neither_sent_nor_lost_and_overtakes_nothing(plugin):
    plugin()
    network = {"latency_ms": 60, "jitter_ms": 60}
    result = simulate(paper(controller__algorithm="thrifty", network=network, duration_s=3))
    assert result.messages["sent"] == 14 * 100
    assert result.message_log["fate"].to_pylist().count("unsent") == 14 * 50
    assert {edge["loss"] for edge in result.edges} == {0}
    log = result.message_log.slice(0).to_pydict()
    delays, used = (np.array(log[key], float).reshape(150, 14) for key in ("delay_ticks", "used_tick"))
    for end in range(14):
        newest = -1
        for tick in range(150):
            due = max(np.flatnonzero(np.arange(150) + delays[:, end] == tick), default=-1)
            assert used[tick, end] == due if due > newest else np.isnan(used[tick, end])
            newest = max(newest, due)
    assert replay(result).max_difference == 0


def echo(field):
    class Echo(Algorithm):
        name, fields = "echo", (field,)

        def start(self, now):
            pass

        def step(self, now):
            heard = self.edges.sum(np.nan_to_num(now.heard[0]))
            return heard, [np.full(len(self.edges), 1e20)]

    return Echo


@pytest.mark.parametrize(
    ("field", "most"),
    [
        ("x", 1e15),
        (Field("x", role="flag"), 1),
        (Field("x", bounds=lambda tuning: (0, tuning.fleet_size)), 7),
    ],
)
def test_virtual_time_saturates_at_the_bounds_that_a_node_enforces(field, most):
    load_plugin(echo(field))
    scenario = paper(controller__algorithm="echo", plant=None, duration_s=0.1)
    assert set(simulate(scenario).setpoints.values()) == {2 * most}
    codec = Codec(MessageFormat([field]), tuning_of(scenario), "boot")
    assert codec.decode(codec.encode(0, [most])) == ("boot", 0, [most])
    with pytest.raises(RefusedError, match="out_of_range"):
        codec.decode(codec.encode(0, [most * 1.001]))


@pytest.mark.parametrize(
    ("field", "words"),
    [
        (Field("x", 0), "a size above 0"),
        (Field("x", 10_001), "to 10,000 numbers"),
        (Field("x", role="price"), "unknown role"),
        (Field("x", bounds=(1, 0)), "the least first"),
        (Field("x", 3), r"the field 'x' .* shape \(3, 30\)"),
    ],
)
def test_a_wrong_field_is_refused_on_loading(field, words):
    with pytest.raises(InputError, match=words):
        load_plugin(echo(field))


def test_the_codec_its_size_limit_and_its_schema_follow_from_the_format():
    form = MessageFormat([Field("plan", 200, nullable=True), "flow"])
    codec, longest = Codec(form, None, "b" * 64), [-1.2345678901234567e-300] * 201
    assert codec.decode(codec.encode(2**53 - 1, longest))[2] == longest
    assert codec.decode(codec.encode(0, [float("nan")] * 200 + [1]))[2] == [None] * 200 + [1]
    plan = codec.adapter.json_schema()["properties"]["plan"]
    assert (plan["minItems"], plan["maxItems"]) == (200, 200)
    sound = json.loads(codec.encode(0, longest))
    for reason, change in {
        "malformed": {"plan": longest},
        "non_finite": {"plan": [float("inf")] * 200},
        "out_of_range": {"plan": [1e16] * 200},
        "oversized": {"more": "x" * form.max_bytes},
    }.items():
        with pytest.raises(RefusedError, match=reason):
            codec.decode(json.dumps(sound | change).encode())


def test_huge_units_may_trade_far_more_than_the_demand():
    small = [{"name": f"G{n}", "p_max": 100, "load": 50, "cost": {"c2": 0.01, "c1": 10}} for n in range(3)]
    ties = [
        {"name": f"T{c1}", "p_min": -1e5, "p_max": 1e5, "cost": {"c2": 1e-5, "c1": c1}} for c1 in (10, 11)
    ]
    result = simulate(Scenario(generators=small + ties))
    assert result.converged
    assert result.setpoints["T10"] > 20_000


def test_the_grid_recovers_from_an_overload_that_saturates_its_messages():
    step = {"at_s": 2, "kind": "load", "node": "DG4", "change": 1000}
    assert simulate(paper(step, step | {"at_s": 6, "change": -1000}, plant=None, duration_s=12)).converged


@pytest.mark.parametrize("ends", [3, 3000])
def test_messages_land_in_the_same_array_in_virtual_time_as_on_a_node(ends):
    """An algorithm that keeps a view of what it heard would otherwise run in two ways."""
    constants = Constants([tuning_of(paper())], [1])
    virtual, node = (DG(echo("x"), Edges(np.zeros(ends, int), 1), constants) for _ in range(2))
    views, messages, arrived = [virtual.heard[0], node.heard[0]], np.arange(ends)[None], np.arange(ends) != 1
    virtual.receive(1.0 * messages, arrived)
    for end in np.flatnonzero(arrived):
        node.receive_on(end, messages[:, end])
    np.testing.assert_array_equal(*views)
    assert views[0][2] == 2 and np.isnan(views[0][1])
