"""Long runs in a small page: what survives, and what it takes."""

import itertools
import json
import re
import tracemalloc
from base64 import b64decode

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from boltzgrid import Result, Scenario, simulate
from boltzgrid.report.curves import PER_DG, curves_of
from boltzgrid.report.envelope import Envelope, bucket_starts
from boltzgrid.report.thinning import thin
from support import paper


class MadeUp(Result):
    """A short run's summary over a long trace. `setpoints` gives the rows of a range of ticks."""

    def __init__(self, short, ticks, setpoints):
        super().__init__(short.scenario, short.summary | {"ticks": ticks}, None, {})
        self.make = setpoints

    def batches(self, name, columns=None):
        for start in range(0, self["ticks"], 100):
            values = self.make(slice(start, start + 100)).ravel()
            yield pa.record_batch(dict.fromkeys(PER_DG, values) | {"load": values, "distance": values})


@pytest.mark.parametrize("seed", range(20))
def test_an_envelope_holds_each_buckets_extremes_however_the_trace_is_cut(seed):
    random = np.random.default_rng(seed)
    ticks = int(random.integers(2, 400))
    values = random.normal(size=(ticks, 3))
    starts = bucket_starts(ticks, int(random.integers(4, 60)), [int(random.integers(ticks))])
    envelope = Envelope(starts, 3)
    cuts = sorted({0, ticks, *random.integers(ticks, size=6).tolist()})
    for start, stop in itertools.pairwise(cuts):
        envelope.add(start, values[start:stop])

    for series, at, kept in zip(values.T, *envelope.samples(), strict=True):
        buckets = zip(starts, np.split(series, starts[1:]), strict=True)
        assert at.tolist() == sorted(
            start + pick(part) for start, part in buckets for pick in (np.argmin, np.argmax)
        )
        assert np.array_equal(kept, series[at])


@pytest.mark.parametrize("allowance", [300, 1000, 3000])
def test_thinned_lines_miss_by_no_more_than_they_say(allowance):
    random = np.random.default_rng(allowance)
    values = random.normal(size=(20, 500)).cumsum(axis=1) * random.uniform(0.01, 1, (20, 1))
    ticks = random.integers(1, 9, values.shape).cumsum(axis=1)
    kept, miss = thin(ticks, values, allowance)
    assert 0.7 * allowance < kept.sum() <= allowance
    assert miss < 0.25
    for x, y, drawn in zip(ticks, values, kept, strict=True):
        assert np.abs(y - np.interp(x, x[drawn], y[drawn])).max() <= miss * np.ptp(values) * (1 + 1e-9)
        assert drawn[[0, -1, y.argmin(), y.argmax()]].all()


def test_a_line_that_overflows_keeps_its_last_number():
    values = np.sin(np.arange(2000.0)).reshape(2, -1)
    values[0, 400:700], values[0, 700:] = 1e300, np.nan
    kept, miss = thin(np.tile(np.arange(1000), (2, 1)), values, 100)
    assert kept[0, [399, 400]].all()
    assert np.isfinite(miss)


def test_a_thousand_noisy_dgs_over_ten_thousand_ticks_fit_and_keep_every_spike(tmp_path):
    short = simulate(Scenario.load("synthetic:1000", {"tick_ms": 20, "duration_s": 0.1}))
    random = np.random.default_rng(1)
    values = random.uniform(50, 60, 1000) + random.uniform(-0.5, 0.5, (10_000, 1000))
    # Five spikes of one tick in each DG, up and down, and as little as 60 ticks apart.
    at = random.integers(1, 9000, 1000) + random.integers(60, 200, (5, 1000)).cumsum(axis=0)
    values[at, np.arange(1000)] += random.choice([-1, 1], at.shape) * random.uniform(10, 40, at.shape)

    page = MadeUp(short, 10_000, values.__getitem__).write_report(tmp_path / "report.html")
    assert page.stat().st_size < 10_000_000
    text = page.read_text("utf-8")
    assert "Lines are simplified, by at most" in text
    lines = json.loads(re.search(r'<script type="application/json">(.*?)</script>', text)[1])["fleet"][0]
    x, y = (np.frombuffer(b64decode(lines[axis]["bdata"]), "<f4") for axis in "xy")
    ticks, dgs = np.rint(x / 0.02).astype(int), np.repeat(np.arange(1000), lines["counts"])
    assert np.array_equal(y, values[ticks, dgs].astype("f4"))
    drawn = np.zeros(values.shape, bool)
    drawn[ticks, dgs] = True
    assert drawn[at, np.arange(1000)].all()


def test_memory_does_not_grow_with_the_length_of_a_run(tmp_path):
    short = simulate(paper(duration_s=100), out=tmp_path)
    block, peaks = short.trace, []
    for repeats in (10, 40):
        with pq.ParquetWriter(tmp_path / "trace.parquet", block.schema, use_dictionary=["node"]) as writer:
            for _ in range(repeats):
                writer.write_table(block)
        long = Result(
            short.scenario, short.summary | {"ticks": repeats * short.ticks}, tmp_path, short.source
        )
        peaks.append(_peak_bytes(long))
    assert peaks[1] < 1.2 * peaks[0]


def _peak_bytes(result):
    """NumPy's peak, and the most that Arrow holds between batches."""
    batches, held, before = result.batches, [], pa.total_allocated_bytes()
    result.batches = lambda *given: (held.append(pa.total_allocated_bytes()) or b for b in batches(*given))
    tracemalloc.start()
    try:
        curves_of(result)
        return tracemalloc.get_traced_memory()[1] + max(held) - before
    finally:
        tracemalloc.stop()
