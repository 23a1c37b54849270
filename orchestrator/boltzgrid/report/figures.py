"""Parts of Plotly figures, as plain dicts. assets/plots.js gives them their common look."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

#: Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
#: Paul Tol's wine stands in for their yellow, which is too faint on white.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#882255")
GUIDE_COLOUR = "#59636e"
#: With more DGs than this, colours tell nothing apart and targets hide the lines.
FEW_DGS = 16
#: Event labels that are nearer than this share of the run would overlap.
_LABEL_GAP = 0.03


def plain(text: str) -> str:
    """`text` in the form that Plotly shows to the letter."""
    return escape(text, quote=False)


def packed(values: np.ndarray, dtype: str = "f8") -> dict[str, str]:
    """Numbers in Plotly's binary form. Those too large to draw become gaps."""
    drawable = np.where(np.abs(values) < 1e38, values, np.nan)
    return {"dtype": dtype, "bdata": b64encode(drawable.astype(f"<{dtype}").tobytes()).decode()}


def line(name: str, x: np.ndarray, y: np.ndarray, colour: str, dash: str = "solid") -> dict[str, Any]:
    return {
        "name": plain(name),
        "x": packed(x),
        "y": packed(y),
        "mode": "lines" if len(x) > 1 else "markers",
        "line": {"color": colour, "dash": dash, "width": 1.75},
    }


def time_layout(
    y_title: str, end_s: float, events: Sequence[tuple[float, str]], *, log: bool = False
) -> dict[str, Any]:
    """Axes against time, with each event (seconds, what happened) marked and numbered."""
    labels, free_from = [], 0.0
    for number, (at_s, what) in enumerate(events, 1):
        if at_s >= free_from:
            free_from = at_s + _LABEL_GAP * end_s
            label = {"x": at_s, "y": 1, "yref": "paper", "yanchor": "bottom", "showarrow": False}
            if len(events) == 1 and len(what) <= 30:
                labels.append(
                    label | {"text": plain(what), "xanchor": "left" if 2 * at_s < end_s else "right"}
                )
            else:
                labels.append(label | {"text": str(number), "hovertext": plain(what)})
    marks = {
        "type": "path",
        "path": "".join(f"M{at_s:.9f},0L{at_s:.9f},1" for at_s, _ in events),
        "yref": "paper",
        "layer": "below",
        "line": {"color": GUIDE_COLOUR, "width": 1, "dash": "dashdot"},
    }
    return {
        "xaxis": {"title": {"text": "time (s)"}, "range": [0, end_s]},
        "yaxis": {"title": {"text": plain(y_title)}, "type": "log" if log else "linear"},
        "shapes": [marks] if events else [],
        "annotations": labels,
    }
