import pytest

from boltzgrid_node.pacing import RunEveryTick, SkipMissedTicks
from boltzgrid_node.testbed.protocol import MAX_LINE_BYTES, LineSplitter


def test_a_testbed_node_catches_up_and_counts_the_ticks_that_start_late():
    pacing = RunEveryTick(0.25, epoch=100)
    assert [pacing.due(tick) for tick in (0, 4)] == [100, 101]
    assert [pacing.is_missed(tick, now=100.8) for tick in range(4)] == [True, True, True, False]


def test_a_standalone_node_skips_what_is_past_and_keeps_its_phase():
    pacing, begun = SkipMissedTicks(0.25, due=100), []
    for now in (100.249, 100.6, 101.55, 101.75):  # A timer may fire a little early.
        pacing.begin_tick(now)
        begun.append((pacing.due, pacing.missed))
    assert begun == [(100.25, 0), (100.5, 0), (101.5, 3), (101.75, 3)]
    assert (pacing.wait_s(101.875), pacing.wait_s(200)) == (0.125, 0.001)


def test_lines_may_be_cut_anywhere_but_not_be_endless():
    splitter = LineSplitter()
    assert [splitter.feed(part) for part in (b"a", b"b\nc\n\nd", b"\n")] == [[], [b"ab", b"c", b""], [b"d"]]
    with pytest.raises(ConnectionError, match="too long"):
        splitter.feed(bytes(MAX_LINE_BYTES + 1))
