"""Margins, checked by single runs on both sides."""

import pytest

from boltzgrid import InputError, load_plugin, simulate
from boltzgrid.experiments.margin import margin
from support import ROOT, paper, summary_of


def in_time(found, value, **values):
    values |= {found.key: value, "duration_s": found.duration_s}
    times = [simulate(paper(seed=seed, **values)).settling_s for seed in range(1, found.seeds + 1)]
    return sum(time is not None and time <= found.within_s for time in times)


def test_the_delay_margin_is_one_tick_short_of_failing():
    found = margin(paper(network__loss=0.1), "delay", within_s=2.5, seeds=3)
    assert (found.margin, found.first_failure) == (20 * found.margin_ticks, found.margin + 20)
    assert in_time(found, found.margin, network__loss=0.1) == 3
    assert in_time(found, found.first_failure, network__loss=0.1) < 3


def test_the_loss_margin_allows_for_a_share_of_seeds():
    found = margin("paper", "loss", within_s=2, seeds=4, share=0.5)
    assert found.first_failure == pytest.approx(found.margin + 0.01)
    assert in_time(found, found.margin) >= 2 > in_time(found, found.first_failure)
    assert "at least 2 of 4 seeds" in found.verdict[0]


def test_a_search_that_finds_no_failure_gives_a_lower_bound():
    found = summary_of("margin", "--within", 20, "--up-to", 70, "--seeds", 1)
    assert (found["margin"], found["first_failure"], found["duration_s"]) == (60, None, 40.8)
    assert found["verdict"][0].startswith("The margin is at least a delay of 60 ms (3 ticks)")


def test_bursts_bound_the_loss_that_is_tried():
    assert margin(paper(network__burst=1.5), "loss", within_s=3, seeds=1).trials[-1].value == 0.6


def test_it_tells_perfect_links_from_the_other_settings():
    hopeless = margin("paper", within_s=0.1, seeds=1)
    assert hopeless.margin is None
    assert "fails even on perfect links" in hopeless.verdict[0]
    slow = margin(paper(network__latency_ms=1000), "loss", within_s=2, seeds=1)
    assert slow.margin is None
    assert "passes on perfect links" in slow.verdict[1]


def test_a_network_event_is_no_part_of_perfect_links():
    scenario = paper().with_values({"events.1": {"at_s": 0.1, "kind": "network", "loss": 0.97}})
    found = margin(scenario, within_s=2, seeds=1, up_to=20)
    assert found.margin is None
    assert "passes on perfect links" in found.verdict[1]


def test_a_pass_above_a_failure_is_not_the_margin(tmp_path):
    plugin = tmp_path / "allergic.py"
    plugin.write_text(
        (ROOT / "examples" / "price_flows.py").read_text()
        + """
class Allergic(PriceFlows):
    name = "allergic"

    def start(self, now):
        super().start(now)
        self.waited = np.zeros(len(now.load))

    def step(self, now):
        self.waited = self.waited + (self.edges.sum(now.silence == np.inf) > 0)
        power, message = super().step(now)
        return np.where(self.waited == 3, 0.0, power), message
"""
    )
    load_plugin(plugin)
    found = margin(paper(controller__algorithm="allergic"), within_s=8, seeds=1, up_to=80, exhaustive=True)
    assert [trial.passed for trial in found.trials] == [True, True, False, True]
    assert (found.margin, found.monotone) == (40, False)
    assert "Not monotone" in found.verdict[2]


def test_it_says_when_a_link_keeps_its_own_value():
    scenario = paper(network__links=[{"edge": ["DG1", "DG2"], "latency_ms": 1}])
    assert "keeps that" in margin(scenario, within_s=2, seeds=1, up_to=40).verdict[-1]


@pytest.mark.parametrize(
    "arguments", [{"within_s": 0}, {"of": "jitter"}, {"share": 90}, {"of": "loss", "up_to": 50}, {"seeds": 0}]
)
def test_bad_input_is_refused(arguments):
    with pytest.raises(InputError):
        margin("paper", **{"within_s": 1} | arguments)
