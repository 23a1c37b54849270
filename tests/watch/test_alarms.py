"""The alarms of a site of two 10 kW units and a third DG, at times that the test chooses."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from boltzgrid.watch.alarms import Alarms
from boltzgrid.watch.balance import balance_of
from boltzgrid.watch.findings import Checks
from boltzgrid.watch.metrics import Metrics
from boltzgrid.watch.node_status import NodeStatuses
from boltzgrid_node.standalone.config import ObserverConfig
from boltzgrid_node.wire.topics import status_topic
from watch.statuses import TIE, status

ISLAND = {"nominal_frequency_hz": 50, "droop": 0.04, "frequency_hz": 50}
LOST = {"state": "lost"}


class Site:
    def __init__(self, **usual):
        """Each keyword names a DG, and gives the keys of its usual status."""
        self.config = ObserverConfig(grid="g", unit="kW", nodes=list(usual), edges=[], broker={"host": "h"})
        self.nodes, self.alarms = NodeStatuses(self.config, self), Alarms(45, self.tell)
        self.usual, self.time_s, self.events = usual, 0, []

    def accepted(self, *_):
        pass

    changed = accepted

    def first_ignored(self, *why):
        raise AssertionError(why)

    def tell(self, time_s, alarm, event):
        self.events.append((alarm.kind, alarm.node, event))
        self.detail = alarm.detail

    def run(self, seconds, **changes):
        """Returns the events of that time. A DG whose change is None says nothing."""
        self.events = []
        for _ in range(seconds):
            self.time_s += 1
            for name, usual in self.usual.items():
                if (change := changes.get(name, {})) is not None:
                    payload = json.dumps(status(name, self.time_s, **usual | change)).encode()
                    self.nodes.receive(self.time_s, status_topic("g", name), payload, False)
            self.nodes.expire(self.time_s)
            self.balance = balance_of(self.nodes.dgs)
            self.alarms.update(self.time_s, Checks("kW", 0.02).findings(self.nodes.dgs, self.balance))
        return self.events

    def metrics(self):
        text = Metrics(self.config, True, self.nodes, self.balance, self.alarms.armed).text().decode()
        return {
            (sample.name.removeprefix("boltzgrid_"), *sorted(sample.labels.values())): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }


def imbalance(event):
    return ("imbalance", None, event)


@pytest.fixture
def tied():
    (site := Site(A={}, B={}, T=TIE)).run(1)
    return site


def test_steps_that_are_corrected_raise_nothing(tied):
    for _ in range(5):
        assert tied.run(30, T={"output": 12}) + tied.run(30) == []


def test_an_imbalance_must_last_and_clears_without_flapping(tied):
    assert tied.run(45, T={"output": 4.5}) == []
    assert tied.run(1, T={"output": 4.5}) == [imbalance("raised")]
    assert (tied.detail, tied.balance.demand) == ("the units make 0.5 kW too little", 12.5)
    for _ in range(5):
        assert tied.run(60, T={"output": 4.3}) + tied.run(10) == []
    assert tied.run(6) == [imbalance("cleared")]
    assert tied.run(30, T={"output": 4.5}) == []


def test_an_oscillation_through_zero_is_an_imbalance(tied):
    swing = [event for output in (6, 6, 4, 2, 2, 4) * 20 for event in tied.run(3, T={"output": output})]
    assert swing == [imbalance("raised")]


@pytest.mark.parametrize(
    ("power", "words"), [(9, "above its limit of 8 kW"), (-6, "below its limit of -5 kW")]
)
def test_a_tie_beyond_a_limit(tied, power, words):
    assert tied.run(50, T={"output": power, "setpoint": power}) == [("limit_exceeded", "T", "raised")]
    assert words in tied.detail


@pytest.mark.parametrize("end", [LOST, None, {"state": "device_fault", "device_fault": "no answer"}])
def test_a_dead_tie_clears_nothing_and_is_an_alarm(tied, end):
    held = [imbalance, lambda event: ("limit_exceeded", "T", event)]
    assert tied.run(50, T={"output": 12}) == [alarm("raised") for alarm in held]
    uncontrolled = ("no_tie_control", "T", "raised")
    assert tied.run(100, T=end) == [*(alarm("unknown") for alarm in held), uncontrolled]
    assert "nothing corrects the site" in tied.detail
    assert (tied.balance.demand, tied.balance.imbalance) == (None, None)
    assert "'T'" in tied.balance.doubts[0]
    assert [event for *_, event in tied.run(20)] == ["known"] * 2 + ["cleared"] * 3


def test_a_lost_connection_holds_the_alarms_and_raises_none(tied):
    tied.run(50, T={"output": 6})
    tied.nodes.forget(tied.time_s)
    assert tied.run(100, A=None, B=None, T=None) == [imbalance("unknown")]


def test_a_dead_unit_hides_the_demand_but_not_the_imbalance(tied):
    assert tied.run(50, A=LOST, T={"output": 8}) == [imbalance("raised")]
    assert (tied.balance.demand, tied.balance.imbalance) == (None, 4)


def test_an_island_shows_its_imbalance_in_the_frequency_also_with_a_dead_node():
    site, low = Site(A=ISLAND, B=ISLAND, C=ISLAND), {"frequency_hz": 49.8, "output": 5}
    assert site.run(50, A={"frequency_hz": 45}) == []  # One bad sensor.
    assert site.balance.demand == 12
    assert site.run(50, A=LOST, B=low, C=low) == [imbalance("raised")]
    assert site.balance.imbalance == pytest.approx(0.2 / (0.04 * 50) * 30)


def test_an_island_at_night_is_judged_by_its_frequency_and_sized_by_what_is_available():
    dark = {"p_max": 0, "setpoint": 0, "output": 0, "frequency_hz": 49.94}
    site = Site(A=ISLAND | {"frequency_hz": 49.94}, B=ISLAND | dark, C=ISLAND | dark)
    assert (site.run(50), site.balance.imbalance) == ([imbalance("raised")], pytest.approx(0.3))


def test_a_tripped_tie_leaves_it_to_the_frequency_which_a_dead_tie_cannot_vouch_for():
    site = Site(A=ISLAND | {"islanded": True}, T=TIE | {"islanded": True, "output": 0})
    assert site.run(50) == []
    assert site.run(50, A={"frequency_hz": 50.5}) == [imbalance("raised")]
    assert site.run(50, T=LOST) == [imbalance("unknown"), ("no_tie_control", "T", "raised")]


def test_an_open_loop_needs_every_load_and_output():
    site = Site(A={"load": 9}, B={"load": 1})
    assert (site.run(50), site.balance.demand, site.balance.imbalance) == ([imbalance("raised")], 10, 2)
    assert (site.run(50, B={"load": None}), site.balance.demand) == ([imbalance("unknown")], None)
    assert site.balance.doubts == ["The imbalance is not known, since 'B' has no load meter."]


def test_a_dg_that_the_config_lacks_makes_the_totals_unknown(tied):
    edge = dict.fromkeys(["silence_s", "longest_silence_s", "received", "used", "lost"], 0) | {"ignored": {}}
    for state, demand in (("up", None), ("silent", 12)):
        tied.run(1, A={"edges": {"new": edge | {"state": state}}})
        assert (tied.balance.demand, tied.balance.imbalance) == (demand, 0)


def test_a_unit_that_does_not_follow_by_its_own_word_or_by_its_output(tied):
    assert tied.run(1, A={"derated": True}) == [("not_following", "A", "raised")]
    assert tied.run(10) + tied.run(1, A={"derated": True}) == []
    assert tied.run(50, B={"output": 0}) == [
        ("not_following", "A", "cleared"),
        ("not_following", "B", "raised"),
    ]
    assert tied.run(50, B=LOST) == [("not_following", "B", "unknown")]


def test_a_unit_that_is_off_or_unmeasured_raises_nothing(tied):
    off = {"rated_p_min": 3, "p_max": 0, "setpoint": 0, "output": 0}
    assert tied.run(50, A=off, B={"output": None}) == []


def test_a_meter_fault_by_a_nodes_word_or_by_a_negative_load(tied):
    reversed_tie = {"rated_p_min": -20, "output": -10, "setpoint": -10}
    assert tied.run(50, T=reversed_tie) == [("meter_fault", None, "raised")]
    assert ("meter_fault", "A", "raised") in tied.run(1, A={"meter_fault": "reversed\x1b[2J"})
    assert (tied.detail, tied.balance.demand) == ("'reversed\\x1b[2J'", None)


def test_a_unit_in_maintenance_is_live_and_has_no_alarm_of_its_own(tied):
    broken = {"derated": True, "output": 12}
    assert tied.run(1, A=broken) == [("not_following", "A", "raised")]
    serviced = broken | {"state": "maintenance"}
    assert tied.run(50, A=serviced, B={"state": "leaving"}) == [("not_following", "A", "withdrawn")]
    assert tied.balance.demand == 20
    assert tied.run(50, A=serviced | {"meter_fault": "unplugged"}) == []


def test_metrics_are_in_watts_keep_names_as_text_and_leave_out_what_is_stale():
    name = 'roof "é" \\ {x}'
    site = Site(**{name: {}, "T": TIE})
    site.run(50, T={"output": 6})
    metrics = site.metrics()
    assert (metrics["dg_output_watts", "g", name], metrics["site_imbalance_watts", "g"]) == (4000, 2000)
    assert ("dg_load_watts", "g", name) not in metrics
    site.run(10, T=None)
    metrics = site.metrics()
    assert {key[0] for key in metrics if "T" in key} == {
        "dg_live",
        "dg_condition",
        "alarm_raised",
        "alarm_known",
    }
    assert not any(key[0].startswith("site_") for key in metrics)
    assert [metrics[f"alarm_{what}", "g", "imbalance"] for what in ("raised", "known")] == [1, 0]
