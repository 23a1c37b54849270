"""A sweep's points as text, for the terminal and the report."""

import math
from typing import NamedTuple

from boltzgrid.experiments.axes import text_of
from boltzgrid.experiments.jobs import Row
from boltzgrid.experiments.outcome import Outcome
from boltzgrid.experiments.statistics import Estimate
from boltzgrid.report.tables import number


class Metric(NamedTuple):
    key: str
    title: str
    unit: str
    #: What an infinite value means.
    infinite: str = "diverged"
    more_is_better: bool = False

    @property
    def label(self) -> str:
        return f"{self.title} ({self.unit})"

    def at(self, point: Row) -> Estimate:
        scale = 100 if self.unit == "%" else 1
        values = (point[self.key + end] for end in ("", "_low", "_high"))
        return Estimate(*(None if value is None else scale * value for value in values))

    def number(self, value: float | None) -> str:
        if value is None or value == math.inf:
            return "–" if value is None else self.infinite
        # One failure in thousands of runs must not be rounded away.
        return ">99.9" if self.more_is_better and 99.95 <= value < 100 else f"{value:.3g}"

    def text(self, point: Row) -> str:
        value, low, high = map(self.number, self.at(point))
        return value if low == high else f"{value} [{low}, {high}]"


SETTLING = Metric("median_settling_s", "median settling time", "s", infinite="never")
SETTLED = Metric("settled_share", "runs that settled", "%", more_is_better=True)
TIME_SETTLED = Metric("mean_settled_fraction", "mean time settled", "%", more_is_better=True)
IMBALANCE = Metric("mean_imbalance_integral", "mean imbalance integral", "s")
PEAK = Metric("mean_peak_imbalance", "mean peak imbalance", "%")


def metrics_of(result: Outcome) -> list[Metric]:
    """Profiles never stop changing, so a run that follows them has no one settling time."""
    return (
        [TIME_SETTLED, IMBALANCE, PEAK] if result.scenario.profiles else [SETTLING, SETTLED, IMBALANCE, PEAK]
    )


def shortened(cell: object, length: int = 48) -> str:
    text = text_of(cell)
    return text if len(text) <= length else f"{text[: length - 1]}…"


def points_table(result: Outcome, metrics: list[Metric], most: int) -> tuple[list[str], list[list[str]]]:
    """The header, and the first `most` points."""
    counts = {
        "diverged": [point["diverged"] for point in result.points],
        "not valid": [point["runs"] - point["valid"] for point in result.points],
    }
    flags = {name: column for name, column in counts.items() if any(column)}
    header = [*result.vary, "delay in effect (ms)", "settled", *flags, *(metric.label for metric in metrics)]
    return header, [
        [
            *(shortened(point[key]) for key in result.vary),
            number(point["mean_delay_ms"], ".5g"),
            f"{point['settled']:,} of {point['valid']:,}",
            *(f"{column[place]:,}" for column in flags.values()),
            *(metric.text(point) for metric in metrics),
        ]
        for place, point in enumerate(result.points[:most])
    ]
