"""The curves that a report draws of one run, from a single pass over its trace."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from boltzgrid.analysis.reference import TOLERANCE
from boltzgrid.record.record import Record
from boltzgrid.report.envelope import Envelope, bucket_starts
from boltzgrid.report.thinning import thin
from boltzgrid.report.trace import read_ticks
from boltzgrid_node.control.arrays import Floats, Ints

PER_DG = ("setpoint", "equilibrium", "optimum", "fitness", "exploitation", "exploration", "entropy")
#: Without τ the first is the optimum, and the second is zero.
_ONLY_WITH_TAU = ("equilibrium", "exploration")
#: A page's allowance for all the lines of single DGs. A point takes 11 bytes.
FLEET_POINTS = 280_000
#: How many are held while the trace is read, from which those are chosen. Each takes 16 bytes.
CANDIDATE_POINTS = 5_600_000
#: More than a plot has pixels.
MOST_BUCKETS, FEWEST_BUCKETS = 1_500, 4


@dataclass
class Lines:
    """The lines of all DGs, end to end."""

    seconds: Floats
    values: Floats
    counts: Ints
    #: The most by which a line passes a bucket's extreme, as a share of the range of all values.
    miss: float

    @property
    def final(self) -> Floats:
        """Each DG's value in the last tick."""
        return self.values[np.cumsum(self.counts) - 1]


@dataclass
class Curves:
    #: Each is (seconds, values).
    whole_grid: dict[str, tuple[Floats, Floats]]
    per_dg: dict[str, Lines]
    #: The longest stretch, in ticks, of which only the two extremes are kept.
    grid_bucket: int
    dg_bucket: int


def curves_of(result: Record, runs: int = 1) -> Curves:
    """`runs` is how many share the page."""
    summary, size, capacity = result.summary, len(result.scenario.generators), result.scenario.capacity
    ticks, tick_s = summary["ticks"], summary["tick_ms"] / 1000
    events = [round(event["at_s"] / tick_s) for event in summary["events"]]
    has_tau = bool(result.scenario.controller.schedule)
    columns = [name for name in PER_DG if has_tau or name not in _ONLY_WITH_TAU]
    tie, has_lines = result.scenario.tie, "lines" in summary
    columns += ["price"] * has_lines
    plots = len(PER_DG) + has_lines
    others = [
        "load",
        "distance",
        "frequency_hz",
        *["power"] * (tie is not None),
        *["max_loading"] * has_lines,
    ]
    pieces = read_ticks(result, [*columns, *others])
    first = next(pieces)

    buckets = min(max(CANDIDATE_POINTS // (2 * size * plots), FEWEST_BUCKETS), MOST_BUCKETS)
    grid_starts, dg_starts = bucket_starts(ticks, MOST_BUCKETS, events), bucket_starts(ticks, buckets, events)
    per_dg = {name: Envelope(dg_starts, size) for name in columns if name in first}
    grid_names = list(_whole_grid({name: values[:1] for name, values in first.items()}, capacity, tie))
    whole_grid = Envelope(grid_starts, len(grid_names))

    def lines(envelope: Envelope) -> Lines:
        at, values = envelope.samples()
        kept, miss = thin(at, values, FLEET_POINTS // (plots * runs))
        return Lines(at[kept] * tick_s, values[kept], kept.sum(axis=1), miss)

    def take_in(tick: int, piece: dict[str, Floats]) -> None:
        for name, envelope in per_dg.items():
            envelope.add(tick, piece[name])

    with ThreadPoolExecutor(2) as threads:
        tick, taking_in = 0, threads.submit(lambda: None)
        # The next piece is read while the last one is taken in.
        for piece in itertools.chain([first], pieces):
            whole_grid.add(tick, np.column_stack(list(_whole_grid(piece, capacity, tie).values())))
            taking_in.result()
            taking_in = threads.submit(take_in, tick, piece)
            tick += len(piece["load"])
        taking_in.result()
        at, values = whole_grid.samples()
        return Curves(
            dict(zip(grid_names, zip(np.round(at * tick_s, 9), values, strict=True), strict=True)),
            dict(zip(per_dg, threads.map(lines, per_dg.values()), strict=True)),
            *(int(np.diff(starts, append=ticks).max()) for starts in (grid_starts, dg_starts)),
        )


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def _whole_grid(piece: dict[str, Floats], capacity: float, tie: int | None) -> dict[str, Floats]:
    setpoint = piece["setpoint"]
    demand, generation = piece["load"].sum(axis=1), setpoint.sum(axis=1)
    percent = 100 / np.maximum(np.abs(demand), TOLERANCE * capacity)
    series = {
        "demand": demand,
        "generation": generation,
        "imbalance": percent * np.abs(generation - demand),
        "to_target": percent * piece["distance"].sum(axis=1),
    }
    for target in ("equilibrium", "optimum"):
        if target in piece:
            series[f"to_{target}"] = percent * np.abs(setpoint - piece[target]).sum(axis=1)
    if tie is not None:
        series |= {"tie": piece["power"][:, tie], "tie_setpoint": setpoint[:, tie]}
    if "max_loading" in piece:
        series["max_loading"] = 100 * piece["max_loading"][:, 0]
    return series | ({"frequency": piece["frequency_hz"][:, 0]} if "frequency_hz" in piece else {})
