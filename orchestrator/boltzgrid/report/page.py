"""The shell of every page, and the blocks that fill it. Blocks take plain text and escape it."""

import json
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from pydantic_core import to_json

from boltzgrid_node import __version__

_ASSETS = Path(__file__).with_name("assets")
#: Whatever a page holds, the browser lets it reach no other site.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; "
    "img-src data: blob:; connect-src 'self'"
)


class Block:
    html: str


class Markup(Block):
    """The one block that is not escaped."""

    def __init__(self, markup: str) -> None:
        self.html = markup


class Text(Block):
    def __init__(self, text: str, quiet: bool = False) -> None:
        self.html = f'<p class="{"quiet" if quiet else ""}">{escape(text)}</p>'


class Banner(Block):
    """Sentences that must be read, the first in bold."""

    def __init__(
        self, sentences: Sequence[str], tone: Literal["good", "warning", "bad"], label: str = ""
    ) -> None:
        heading = f"<h3>{escape(label)}</h3>" if label else ""
        role = "alert" if tone == "bad" else "note"
        text = "".join(Text(sentence).html for sentence in sentences)
        self.html = f'<div class="banner {tone}" role="{role}">{heading}{text}</div>'


class Facts(Block):
    def __init__(self, values: dict[str, str]) -> None:
        items = (f"<div><dt>{escape(k)}</dt><dd>{escape(v)}</dd></div>" for k, v in values.items())
        self.html = f'<dl class="facts">{"".join(items)}</dl>'


class Table(Block):
    """The first `text_columns` are set to the left, and the others, numbers, to the right."""

    def __init__(
        self, title: str, header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1
    ) -> None:
        def line(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(
                f"<{tag}{' class=text' * (n < text_columns)}>{escape(cell)}</{tag}>"
                for n, cell in enumerate(cells)
            )

        self.html = (
            f'<h3>{escape(title)}</h3><div class="table" tabindex="0" role="region" '
            f'aria-label="{escape(title)}"><table><thead>{line("th", header)}'
            f"<tbody>{''.join(line('td', row) for row in rows)}</table></div>"
        )


class Plot(Block):
    """A Plotly figure, as a dict of `data` and `layout`, with buttons that export it.

    Plotly reads markup in a figure's strings, so pass users' text through `figures.plain`.
    The key `fleet` adds a line per DG (assets/fleet.js), `graph` draws a graph (assets/graph.js), and
    `network` an electrical network (assets/diagram.js). The x axes of a page's `linked` plots zoom together.
    """

    def __init__(self, title: str, figure: dict[str, Any], caption: str = "", linked: bool = False) -> None:
        self.html = (
            f'<figure class="plot"{" data-linked" * linked}><header><h3>{escape(title)}</h3>'
            f'</header><div class="canvas"></div><figcaption>{escape(caption)}</figcaption>'
            f"{_data(figure)}</figure>"
        )


class PlotControls(Block):
    """Zooms the linked plots and singles out one of the DGs `names`, from the keyboard too."""

    def __init__(self, names: Sequence[str]) -> None:
        options = "".join(f'<option value="{escape(name)}">{escape(name)}</option>' for name in names)
        self.html = (
            '<form class="controls">'
            f'<label>DG <select name="dg"><option value="">all</option>{options}</select></label>'
            '<label>From <input name="from" type="number" step="any"></label>'
            '<label>to <input name="to" type="number" step="any"> s</label>'
            '<button type="button" name="whole">Whole run</button></form>'
        )


class Code(Block):
    def __init__(self, text: str) -> None:
        self.html = f'<pre tabindex="0">{escape(text)}</pre>'


class Download(Block):
    """A button that saves a text which the page holds."""

    def __init__(self, label: str, filename: str, text: str) -> None:
        self.html = (
            f'<span class="download"><button type="button" value="{escape(filename)}">'
            f"{escape(label)}</button>{_data(text)}</span>"
        )


class Section(Block):
    def __init__(self, title: str, blocks: Sequence[Block]) -> None:
        heading = f"<h2>{escape(title)}</h2>" if title else ""
        self.html = f"<section>{heading}{''.join(block.html for block in blocks)}</section>"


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
        f"<body><main><h1>{escape(title)}</h1>{''.join(block.html for block in blocks)}"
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
