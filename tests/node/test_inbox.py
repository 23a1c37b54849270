"""One edge of a testbed node's inbox, tick by tick."""

import pytest

from boltzgrid_node.testbed.protocol import Reading
from boltzgrid_node.wire.codec import PROBE
from fake_testbed import new_inbox, payload


def play(arrivals, delay, copy_delay=0, first_tick=0):
    """`arrivals` has the ticks of sending, by tick. Returns (tick, sent) of those used, and the reports."""
    inbox, used, delivered = new_inbox(["A"]), [], []
    for tick in range(first_tick, 12):
        for sent in arrivals.get(tick, []):
            inbox.put(0, payload(sent) if isinstance(sent, int) else sent)
        links = {"delays": [delay], "copy_delays": [copy_delay]}
        delivered += inbox.admit(Reading(**dict.fromkeys(Reading._fields) | links | {"tick": tick}))
        used += [(tick, sent) for _, sent, _ in inbox.release(tick)]
    return used, [report[1:] for report in delivered]


@pytest.mark.parametrize(
    ("arrivals", "link", "used", "delivered"),
    [
        pytest.param({3: [2]}, (3,), {5: 2}, [(2, 3, False)], id="held until it is due"),
        pytest.param({5: [2]}, (3,), {5: 2}, [(2, 3, False)], id="just in time"),
        pytest.param({6: [2]}, (3,), {6: 2}, [(2, 4, True)], id="late"),
        pytest.param({3: [2]}, (0,), {}, [], id="dropped"),
        pytest.param({0: [2]}, (1,), {3: 2}, [(2, 1, False)], id="from a sender that is ahead"),
        pytest.param({3: [2]}, (5, 2), {4: 2}, [(2, 5, False)], id="its copy comes first, and counts once"),
        pytest.param({4: [3], 5: [2]}, (1,), {4: 3}, [(3, 1, False), (2, 3, True)], id="overtaken"),
        pytest.param({4: [2, 3]}, (1,), {4: 3}, [(2, 2, True), (3, 1, False)], id="two at once"),
        pytest.param({5: [4], 6: [5]}, (1, 0, 5), {6: 5}, [(5, 1, False)], id="from before a restart"),
        pytest.param({1: [b"{", 10**6]}, (1,), {}, [], id="not of this run"),
    ],
)
def test_what_becomes_of_a_message(arrivals, link, used, delivered):
    assert play(arrivals, *link) == (list(used.items()), delivered)


def test_a_probe_shows_that_its_neighbour_is_heard():
    inbox = new_inbox(["A", "B"])
    inbox.put(1, PROBE)
    assert inbox.unheard == ["A"]
