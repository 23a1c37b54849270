"""The shell of every page, and the blocks that fill it. Blocks take plain text and escape it."""

import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Protocol

from pydantic_core import to_json

from boltzgrid_node import __version__

_ASSETS = Path(__file__).with_name("assets")
#: Whatever a page holds, the browser lets it reach no other site.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; "
    "img-src data: blob:; connect-src 'self'"
)


class Block(Protocol):
    def html(self) -> str: ...


@dataclass
class Markup:
    """The one block that is not escaped."""

    markup: str

    def html(self) -> str:
        return self.markup


@dataclass
class Text:
    text: str
    quiet: bool = False

    def html(self) -> str:
        return f'<p class="{"quiet" if self.quiet else ""}">{escape(self.text)}</p>'


@dataclass
class Banner:
    """Sentences that must be read, the first in bold."""

    sentences: Sequence[str]
    tone: Literal["good", "warning", "bad"]
    label: str = ""

    def html(self) -> str:
        label = f"<h3>{escape(self.label)}</h3>" if self.label else ""
        role = "alert" if self.tone == "bad" else "note"
        text = "".join(Text(sentence).html() for sentence in self.sentences)
        return f'<div class="banner {self.tone}" role="{role}">{label}{text}</div>'


@dataclass
class Facts:
    values: dict[str, str]

    def html(self) -> str:
        items = (f"<div><dt>{escape(k)}</dt><dd>{escape(v)}</dd></div>" for k, v in self.values.items())
        return f'<dl class="facts">{"".join(items)}</dl>'


@dataclass
class Table:
    """The first `text_columns` are set to the left, and the others, numbers, to the right."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1

    def html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(
                f"<{tag}{' class=text' * (n < self.text_columns)}>{escape(cell)}</{tag}>"
                for n, cell in enumerate(cells)
            )

        return (
            f'<h3>{escape(self.title)}</h3><div class="table" tabindex="0" role="region" '
            f'aria-label="{escape(self.title)}"><table><thead>{line("th", self.header)}'
            f"<tbody>{''.join(line('td', row) for row in self.rows)}</table></div>"
        )


@dataclass
class Plot:
    """A Plotly figure, as a dict of `data` and `layout`, with buttons that export it.

    Plotly reads markup in a figure's strings, so pass users' text through `figures.plain`.
    The key `fleet` adds a line per DG (assets/fleet.js), and `graph` draws a graph (assets/graph.js).
    """

    title: str
    figure: dict[str, Any]
    caption: str = ""
    #: Whether its x axis zooms together with the page's other linked plots.
    linked: bool = False

    def html(self) -> str:
        return (
            f'<figure class="plot"{" data-linked" * self.linked}><header><h3>{escape(self.title)}</h3>'
            f'</header><div class="canvas"></div><figcaption>{escape(self.caption)}</figcaption>'
            f"{_data(self.figure)}</figure>"
        )


@dataclass
class PlotControls:
    """Zooms the linked plots and singles out one of the DGs `names`, from the keyboard too."""

    names: Sequence[str] = ()

    def html(self) -> str:
        options = "".join(f'<option value="{escape(name)}">{escape(name)}</option>' for name in self.names)
        picker = f'<label>DG <select name="dg"><option value="">all</option>{options}</select></label>'
        return (
            f'<form class="controls">{picker * bool(self.names)}'
            '<label>From <input name="from" type="number" step="any"></label>'
            '<label>to <input name="to" type="number" step="any"> s</label>'
            '<button type="button" name="whole">Whole run</button></form>'
        )


@dataclass
class Code:
    text: str

    def html(self) -> str:
        return f'<pre tabindex="0">{escape(self.text)}</pre>'


@dataclass
class Download:
    """A button that saves a text which the page holds."""

    label: str
    filename: str
    text: str

    def html(self) -> str:
        return (
            f'<span class="download"><button type="button" value="{escape(self.filename)}">'
            f"{escape(self.label)}</button>{_data(self.text)}</span>"
        )


@dataclass
class Section:
    title: str
    blocks: Sequence[Block]

    def html(self) -> str:
        heading = f"<h2>{escape(self.title)}</h2>" if self.title else ""
        return f"<section>{heading}{''.join(block.html() for block in self.blocks)}</section>"


def render_page(title: str, blocks: Sequence[Block], script: str = 'import "boltzgrid/page";') -> bytes:
    """A whole page. `script` is its module, which may import each assets/NAME.js as "boltzgrid/NAME"."""
    modules = {
        f"boltzgrid/{path.stem}": "data:text/javascript;base64," + b64encode(path.read_bytes()).decode()
        for path in sorted(_ASSETS.glob("*.js"))
    }
    start = (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"<title>{escape(title)} · boltzgrid</title>"
        f"<style>{(_ASSETS / 'page.css').read_text('utf-8')}</style></head>"
        f"<body><main><h1>{escape(title)}</h1>{''.join(block.html() for block in blocks)}"
        f"<footer>boltzgrid {__version__}</footer></main><script>"
    )
    end = (
        f'</script><script type="importmap">{json.dumps({"imports": modules})}</script>'
        f'<script type="module">{script}</script></body></html>'
    )
    return b"".join([start.encode(), _plotly_js(), end.encode()])


def _plotly_js() -> bytes:
    # Importing plotly would take longer than the whole report.
    package = find_spec("plotly")
    assert package is not None and package.origin is not None
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_bytes()


def _data(value: object) -> str:
    # With no "<" in it, nothing can end the element early.
    text = to_json(value, inf_nan_mode="null").decode().replace("<", "\\u003c")
    return f'<script type="application/json">{text}</script>'
