"""A sweep's report.html."""

import itertools
import math
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from boltzgrid.experiments import figures
from boltzgrid.experiments.axes import is_number, text_of
from boltzgrid.experiments.jobs import Row
from boltzgrid.experiments.outcome import Outcome
from boltzgrid.experiments.tables import SETTLED, SETTLING, Metric, metrics_of, points_table, shortened
from boltzgrid.record.folder import SCENARIO
from boltzgrid.report.figures import PALETTE
from boltzgrid.report.page import Banner, Block, Code, Facts, Markup, Plot, Section, Table, Text, render_page

#: Of more than these, an even selection is drawn: settings of the other keys, and values along an axis.
MAX_PANELS, MAX_VALUES = 8, 100
MAX_TABLE_ROWS = 500

_METHOD = (
    "Bars and brackets are 95% confidence intervals over seeds: Wilson's for a share, Student's for a mean, "
    "and from order statistics for the median. Settled means that the run ends within 0.1% of demand of the "
    "whole grid's target, and has stayed there. “Never” means not within the run. Such "
    "runs stay in the median, which is “never” unless more than half settled. A point with a diverged run "
    "has no mean imbalance."
)
_STYLE = """
@media (min-width: 1000px) { section:has(> .plot) { grid-template-columns: repeat(2, minmax(0, 1fr)); } }
th { white-space: normal; overflow-wrap: normal; }
"""


def page_of(result: Outcome) -> bytes:
    metrics, grid = metrics_of(result), _Grid(result)
    blocks: list[Block] = [Markup(f"<style>{_STYLE}</style>"), *_opening(result)]
    if len(grid.keys) > 1:
        blocks.append(Section("Heat maps", grid.captioned(list(_heat_maps(grid, metrics)))))
    if grid.keys:
        blocks.append(Section("Curves", grid.captioned(list(_curves(grid, metrics)))))
    elif SETTLING in metrics:
        plot = Plot("Runs settled by each time", figures.settled_by(result))
        blocks.append(Section("Over the seeds", [plot]))
    header, rows = points_table(result, [m for m in metrics if m is not SETTLED], MAX_TABLE_ROWS)
    title = "Every point" if len(rows) == len(result.points) else f"The first {len(rows)} points"
    files = Text("points.csv has every point, and results.csv every run. To repeat a run and record it:")
    table = Table(title, header, rows, len(result.vary))
    blocks.append(Section("Numbers", [table, files, Code(_repeat_command(result))]))
    return render_page(f"Sweep of {result.scenario.name}", blocks)


def _repeat_command(result: Outcome) -> str:
    words = ["boltzgrid", "run" if result.mode == "live" else "sim", SCENARIO]
    words += ["--plugin", "FILE.py"] * result.has_plugin
    words += [word for key in result.vary for word in ("--set", f"{key}=VALUE")]
    return shlex.join([*words, "--seed", "SEED"])


def _opening(result: Outcome) -> Iterator[Block]:
    invalid, unsettled = (result.count(what) < len(result) for what in ("valid", "settled"))
    yield Banner(result.verdict, "bad" if invalid else "warning" if unsettled else "good")
    if result.notes:
        yield Banner(["Before you compare", *result.notes], "warning")
    seeds = len(result.seeds)
    facts = {"Mode": result.mode, "Points": f"{len(result.points):,}", "Seeds per point": f"{seeds:,}"}
    yield Facts(facts | {"Runs": f"{len(result):,}"})
    yield Text(_METHOD, quiet=True)
    if any(0 < point["valid"] < 6 for point in result.points):
        yield Text(
            "With fewer than 6 valid runs at a point, the median's interval is their whole range, and its "
            "confidence is below 95%: 50% for 2 runs, 75% for 3, 88% for 4 and 94% for 5. One run has none.",
            quiet=True,
        )
    yield from (Text(note, quiet=True) for note in result.scenario.notes)


class _Grid:
    """The points by their place along each key that has more than one value."""

    def __init__(self, result: Outcome) -> None:
        self._vary = {key: cells for key, cells in result.vary.items() if len(cells) > 1}
        self._points = np.array(result.points, object).reshape([len(cells) for cells in self._vary.values()])
        self._thinned = False
        #: Numbers before categories, and many values before few: the order in which keys get an axis.
        self.keys = sorted(self._vary, key=lambda key: (not self._is_numeric(key), -len(self._vary[key])))

    def point(self, places: dict[str, int]) -> Row:
        point: Row = self._points[tuple(places[key] for key in self._vary)]
        return point

    def along(self, key: str, most: int) -> list[int]:
        cells = self._vary[key]
        places = range(len(cells))
        return self._some(sorted(places, key=cells.__getitem__) if self._is_numeric(key) else places, most)

    def panels(self, axes: Sequence[str]) -> list[dict[str, int]]:
        """Settings of the keys other than `axes`."""
        others = [key for key in self.keys if key not in axes]
        every = itertools.product(*(self.along(key, MAX_VALUES) for key in others))
        return self._some([dict(zip(others, places, strict=True)) for places in every], MAX_PANELS)

    def name(self, key: str, place: int) -> str:
        """A value in few characters. One that had to be cut is numbered, so that no two names are alike."""
        cell = self._vary[key][place]
        return shortened(cell) + f" (value {place + 1})" * (shortened(cell) != text_of(cell))

    def describe(self, places: dict[str, int]) -> str:
        return ", ".join(f"{key} = {self.name(key, place)}" for key, place in places.items())

    def captioned(self, plots: list[Plot]) -> list[Block]:
        """`plots`, after a warning if values were left out of them."""
        thinned, self._thinned = self._thinned, False
        warning = Text(
            "There are too many values to draw, so these show an even selection. points.csv has all."
        )
        return [warning, *plots] if thinned else [*plots]

    def _is_numeric(self, key: str) -> bool:
        return all(map(is_number, self._vary[key]))

    def _some(self, items: Sequence[Any], most: int) -> list[Any]:
        self._thinned |= len(items) > most
        return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(most, len(items)))]


def _title(metric: Metric, where: str) -> str:
    return metric.title.capitalize() + f" at {where}" * bool(where)


def _heat_maps(grid: _Grid, metrics: Sequence[Metric]) -> Iterator[Plot]:
    x, y = grid.keys[:2]
    columns, rows = grid.along(x, MAX_VALUES), grid.along(y, MAX_VALUES // 2)
    panels = {
        grid.describe(panel): [[grid.point(panel | {x: i, y: j}) for i in columns] for j in rows]
        for panel in grid.panels([x, y])
    }
    scale = [point for panel in panels.values() for row in panel for point in row]
    for metric, (where, panel) in itertools.product(metrics, panels.items()):
        values = [metric.at(point).value for row in panel for point in row]
        caption = "Lighter is better." + f" Grey: {metric.infinite}." * (math.inf in values)
        caption += " Blank: no valid run." * (None in values)
        yield Plot(_title(metric, where), figures.heat_map(metric, x, y, panel, scale), caption)


def _curves(grid: _Grid, metrics: Sequence[Metric]) -> Iterator[Plot]:
    x, places = grid.keys[0], grid.along(grid.keys[0], MAX_VALUES)
    # The last key is the likeliest to be a category, such as the algorithm, so it gets the lines.
    by = grid.keys[1:][-1:]
    lines = {grid.name(key, n): {key: n} for key in by for n in grid.along(key, len(PALETTE))}
    for metric, panel in itertools.product(metrics, grid.panels([x, *by])):
        series = {
            name: [grid.point(panel | line | {x: place}) for place in places]
            for name, line in (lines or {metric.title: {}}).items()
        }
        yield Plot(_title(metric, grid.describe(panel)), figures.curves(metric, x, series, "".join(by)))
