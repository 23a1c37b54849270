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


def price_title(unit: str) -> str:
    return f"price (cost per {unit}h)"


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {"title": {"text": plain(title)}, **settings}


def time_layout(
    y_title: str, end_s: float, events: Sequence[tuple[float, str]], *, log: bool = False
) -> dict[str, Any]:
    """Axes against time, with each event (seconds, what happened) for assets/plots.js to mark."""
    return {
        "xaxis": axis("time (s)", range=[0, end_s]),
        "yaxis": axis(y_title, type="log" if log else "linear"),
        "events": [(number, at_s, what) for number, (at_s, what) in enumerate(events, 1)],
    }
