"""A sweep's Plotly figures. What never settled or diverged is drawn as such, and is never just missing."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from boltzgrid.experiments.axes import is_number
from boltzgrid.experiments.jobs import Row
from boltzgrid.experiments.tables import Metric, shortened
from boltzgrid.report.figures import GUIDE_COLOUR, PALETTE, axis, plain

Figure = dict[str, Any]

#: More cells than this leave no room for their numbers.
_MAX_LABELLED_COLUMNS, _MAX_LABELLED_ROWS = 12, 14
_SYMBOLS = ("circle", "square", "diamond", "cross", "x", "star", "hexagon", "pentagon")


def curves(metric: Metric, key: str, series: Mapping[str, Sequence[Row]], legend: str) -> Figure:
    """`metric` against `key`, with error bars. Infinite values stand on a line of their own at the top."""
    cells = [point[key] for point in next(iter(series.values()))]
    numeric = all(map(is_number, cells))
    estimates = {name: np.array([metric.at(p) for p in points], float) for name, points in series.items()}
    every = np.concatenate(list(estimates.values()))
    top = 1.15 * (float(every[np.isfinite(every)].max(initial=0)) or 1.0)
    data = []
    for number, (name, points) in enumerate(series.items()):
        # Side by side within a category, so that error bars do not hide each other.
        x = np.array(cells) if numeric else np.arange(len(cells)) + 0.08 * (number - (len(series) - 1) / 2)
        value, low, high = estimates[name].T
        drawn, infinite, colour = np.minimum(value, top), value == math.inf, PALETTE[number]
        common = {"name": plain(name), "legendgroup": str(number), "x": x.tolist()}
        data += [
            common
            | {
                "y": np.where(infinite, np.nan, value).tolist(),
                "mode": "lines+markers" if numeric else "markers",
                "line": {"color": colour, "width": 1.75},
                "marker": {"symbol": _SYMBOLS[number], "size": 7},
                "customdata": None if numeric else [shortened(cell) for cell in cells],
                "hovertext": [_hover(metric, point, [key]) for point in points],
                "hoverinfo": "text+name",
                "showlegend": len(series) > 1,
            },
            common
            | {
                "y": drawn.tolist(),
                "mode": "markers",
                "marker": {
                    "symbol": "triangle-up-open",
                    "color": colour,
                    "size": (infinite * (9 + 2 * number)).tolist(),
                },
                "error_y": {
                    "array": np.nan_to_num(np.minimum(high, top) - drawn).tolist(),
                    "arrayminus": np.nan_to_num(drawn - np.minimum(low, top)).tolist(),
                    "color": colour,
                    "thickness": 1.2,
                    "width": 3,
                },
                "hoverinfo": "skip",
                "showlegend": False,
            },
        ]
    layout: dict[str, Any] = {
        "xaxis": _numeric_axis(key, cells) if numeric else _category_axis(key, cells),
        "yaxis": axis(metric.label, rangemode="tozero"),
        "legend": {"title": {"text": plain(legend), "side": "top"}},
    }
    if np.isinf(every).any():
        rule = {"color": GUIDE_COLOUR, "width": 1, "dash": "dot"}
        layout["shapes"] = [
            {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": top, "y1": top, "line": rule}
        ]
        layout["annotations"] = [
            {"text": metric.infinite, "xref": "paper", "x": 0, "y": top, "yshift": 14, "showarrow": False}
        ]
        if np.isfinite(every).any():
            layout["yaxis"] |= {"tickvals": _round_ticks(top / 1.08)}
        else:
            layout["yaxis"] |= {"showticklabels": False}
    return {"data": data, "layout": layout}


def heat_map(metric: Metric, x: str, y: str, rows: Sequence[Sequence[Row]], scale: Sequence[Row]) -> Figure:
    """`metric` with a row per value of `y`. The colours span the points `scale`, so that maps compare."""
    values = np.array([[metric.at(point).value for point in row] for row in rows], float)
    finite = [v for point in scale if (v := metric.at(point).value) is not None and v < math.inf] or [0.0]
    roomy = len(rows) <= _MAX_LABELLED_ROWS and len(rows[0]) <= _MAX_LABELLED_COLUMNS

    def layer(shown: np.ndarray, z: np.ndarray) -> dict[str, Any]:
        labels = [
            [metric.number(v) if s else "" for v, s in zip(*row, strict=True)]
            for row in zip(values.tolist(), shown, strict=True)
        ]
        return {
            "type": "heatmap",
            "z": np.where(shown, z, np.nan).tolist(),
            "text": labels,
            "texttemplate": "%{text}" * roomy,
            "textfont": {"size": 11},
            "hovertext": [[_hover(metric, point, [x, y]) for point in row] for row in rows],
            "hoverinfo": "text",
            "hoverongaps": False,
            "xgap": int(roomy),
            "ygap": int(roomy),
        }

    measured = layer(np.isfinite(values), values) | {
        # From zero, so that a small difference looks small.
        "zmin": 0,
        "zmax": 100 if metric.more_is_better else max(finite) or 1,
        "colorscale": "Viridis",
        "reversescale": not metric.more_is_better,
        "colorbar": {"title": {"text": metric.unit}, "thickness": 12},
    }
    infinite = layer(np.isinf(values), np.zeros_like(values)) | {
        "colorscale": [[0, "#c9ced4"], [1, "#c9ced4"]],
        "showscale": False,
    }
    data = [measured] * bool(np.isfinite(values).any()) + [infinite] * bool(np.isinf(values).any())
    across, up = [point[x] for point in rows[0]], [row[0][y] for row in rows]
    return {"data": data, "layout": {"xaxis": _category_axis(x, across), "yaxis": _category_axis(y, up)}}


def settled_by(rows: Iterable[Row]) -> Figure:
    """The share of all valid runs that had settled by each time. It ends below 100% if some never did."""
    counts = Counter(row["settling_s"] for row in rows if row["valid"])
    times = sorted(time for time in counts if time is not None)
    shares = 100 * np.cumsum([0, *(counts[time] for time in times)]) / max(counts.total(), 1)
    curve = {
        "name": "settled",
        "x": [0, *times, 1.1 * max(times, default=0) or 1],
        "y": [*shares.tolist(), shares[-1].item()],
        "mode": "lines",
        "line": {"shape": "hv", "color": PALETTE[0]},
    }
    y_axis = axis("runs settled by then (%)", range=[-2, 102])
    return {"data": [curve], "layout": {"xaxis": axis("settling time (s)"), "yaxis": y_axis}}


def _hover(metric: Metric, point: Row, keys: Sequence[str]) -> str:
    where = (plain(f"{key} = {shortened(point[key])}") for key in keys)
    settled = f"{point['settled']:,} of {point['valid']:,} settled"
    return "<br>".join([*where, f"{metric.label}: {metric.text(point)}", settled])


def _numeric_axis(key: str, cells: Sequence[float]) -> dict[str, Any]:
    if not 0 < 50 * min(cells) <= max(cells):
        return axis(key)
    return axis(key, type="log") | ({"tickvals": cells, "tickformat": "~g"} if len(cells) <= 12 else {})


def _category_axis(key: str, cells: Sequence[object]) -> dict[str, Any]:
    places = list(range(0, len(cells), math.ceil(len(cells) / 16)))
    labels = [plain(shortened(cells[place], 28)) for place in places]
    return axis(key, tickvals=places, ticktext=labels, range=[-0.5, len(cells) - 0.5], showgrid=False)


def _round_ticks(highest: float) -> list[float]:
    """Ticks that stop short of the line for infinite values, which has no number."""
    decade = 10 ** math.floor(math.log10(highest / 6))
    step = next(factor * decade for factor in (1, 2, 5, 10) if highest / (factor * decade) <= 7)
    return [round(n * step, 15) for n in range(int(highest / step) + 1)]
