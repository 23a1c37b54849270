"""Intervals against SciPy's, and what becomes of runs that never settle or are not valid."""

import math

import numpy as np
import pytest
from scipy import stats

from boltzgrid.experiments.statistics import MEANS, mean, median, share, statistics_of
from boltzgrid.experiments.tables import SETTLED


def run(settling_s, imbalance=0.1, valid=True, diverged=False):
    row = {"settling_s": settling_s, "valid": valid, "diverged": diverged, "mean_delay_ms": None}
    return row | dict.fromkeys(MEANS, imbalance)


@pytest.mark.parametrize("count", [6, 9, 10, 25, 400])
def test_intervals_are_scipys(count):
    values = np.random.default_rng(count).lognormal(3, 0.3, count)
    assert mean(values)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert median(values)[1:] == tuple(stats.quantile_test(values).confidence_interval())
    for hits in (0, 2, count):
        assert share(hits, count)[1:] == pytest.approx(
            stats.binomtest(hits, count).proportion_ci(method="wilson")
        )


def test_runs_that_never_settle_stay_in_the_median():
    assert statistics_of(map(run, [1, 2, None, None, None]))["median_settling_s"] == math.inf
    point = statistics_of(map(run, [1, 2, 3, None, None]))
    assert (point["median_settling_s"], point["median_settling_s_high"], point["settled"]) == (3, math.inf, 3)


def test_the_interval_of_a_share_of_time_ends_at_1():
    assert statistics_of([run(1, 0.7), run(1, 0.99)])["mean_settled_fraction_high"] == 1


def test_one_failure_in_thousands_is_not_shown_as_100_percent():
    assert SETTLED.text(statistics_of(map(run, [None] + [1] * 2999))) == ">99.9 [99.8, >99.9]"


def test_one_diverged_run_leaves_no_mean():
    point = statistics_of([run(1), run(1), run(None, None, diverged=True)])
    assert (point["mean_peak_imbalance"], point["diverged"]) == (math.inf, 1)


def test_runs_that_are_not_valid_count_for_nothing():
    good, bad = [run(1, 0.1), run(2, 0.3)], run(9, 7.0, valid=False)
    assert statistics_of([*good, bad]) == statistics_of(good) | {"runs": 3}
    point = statistics_of([bad])
    assert (point["valid"], point["settled"], point["settled_share"], point["median_settling_s"]) == (
        0,
        0,
        None,
        None,
    )
