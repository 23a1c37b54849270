import io
import itertools
import re
import sys
from types import SimpleNamespace

import pytest

from boltzgrid import simulate
from boltzgrid.cli import display
from support import paper


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(display, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def count_runs(clock):
    with display.ProgressBar() as bar:
        for done in range(10, 21):
            bar.of_sweep(done, 20)
            clock.now += 0.25


def test_a_log_gets_a_plain_line_each_second_and_the_last(clock, capsys):
    count_runs(clock)
    assert capsys.readouterr().err.splitlines() == [
        "10 of 20 runs",
        "14 of 20 runs, about 2 s to go",
        "18 of 20 runs, about 0 s to go",
        "20 of 20 runs",
    ]


def test_a_terminal_gets_one_bar_that_is_wiped_at_the_end(clock, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    count_runs(clock)
    shown = terminal.getvalue()
    assert "|########        | 10 of 20 runs" in shown.replace("█", "#")
    assert "\n" not in shown and re.search(r"20 of 20 runs *\r +\r$", shown)


def test_a_run_says_how_far_it_is(monkeypatch, capsys):
    monkeypatch.setattr(display, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    with display.ProgressBar() as bar:
        simulate(paper(duration_s=20, network__latency_ms=100), progress=bar.of_run)
    first, *_, last = capsys.readouterr().err.splitlines()
    assert re.fullmatch(r"   0\.8 s of 20: [\d.]+ of 9 kW, [\d.]+ off target", first)
    assert last == "  20.0 s of 20: 12 of 12 kW, settled"
