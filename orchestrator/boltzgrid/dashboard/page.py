"""The dashboard's page, in the report's shell. assets/dashboard.js brings it to life."""

from collections.abc import Collection
from html import escape
from pathlib import Path

from pydantic_core import to_json

from boltzgrid.analysis.reference import TOLERANCE
from boltzgrid.dashboard.feed import HISTORY_S, Grid
from boltzgrid.report.figures import FEW_DGS, PALETTE, price_title
from boltzgrid.report.page import Markup, Plot, Table, render_page

_ASSETS = Path(__file__).with_name("assets")
#: They make one module, in this order.
_SCRIPTS = ("history", "charts", "network", "controls", "dashboard")
_POWER = "setpoint"
_TARGETS = "A target, dashed, is the best that a DG can reach under the present faults."
#: For each plot: the series that it needs, and its title.
_PLOTS = {
    _POWER: "Power",
    "price": "Local prices",
    "max_loading": "Highest loading",
    "frequency": "Frequency",
    "generation": "Generation and demand",
    "imbalance": "Imbalance and distance",
    "fitness": "Fitness",
}


def dashboard_page(grid: Grid, kinds: Collection[str] | None) -> bytes:
    """`kinds` are the events that its controls may cause. With None it has no controls."""
    few = len(grid.names) <= FEW_DGS
    setup = {
        "colours": PALETTE if few else PALETTE[:1],
        "few": few,
        "historySeconds": HISTORY_S,
        "priceTitle": price_title(grid.unit),
        "tolerancePercent": 100 * TOLERANCE,
    }
    hint = "" if few else " Show one DG to see its own."
    targets = (_TARGETS + hint) * ("target" in grid.series)
    captions = {_POWER: targets, "price": "Each DG's own estimate, if the algorithm has one."}
    plots = "".join(
        f'<div data-series="{key}">{Plot(title, {}, captions.get(key, "")).html}</div>'
        for key, title in _PLOTS.items()
        if key in grid.series
    )
    graph = Plot(
        "Who talks to whom",
        {},
        grid.edge_caption + " Click a DG or an edge to choose it." * (kinds is not None),
    )
    diagram = ""
    if grid.diagram is not None:
        diagram = f'<div id="diagram">{Plot("The lines", {}, grid.diagram.caption).html}</div>'
    stop = '<button id="stop" type="button">Stop the run</button>' * (kinds is not None)
    body = f"""
<style>{(_ASSETS / "dashboard.css").read_text("utf-8")}</style>
<div id="top" data-setup="{escape(to_json(vars(grid) | setup).decode())}">
  <div id="status" class="banner warning" role="status"><p>Starting…</p></div>
  <dl id="facts" class="facts"></dl>{stop}
</div>
<ul id="alarms" aria-label="Alarms"></ul>
<ul id="notes" aria-label="What is not known"></ul>
<div id="board">
  <div><div id="graph">{graph.html}</div>{"" if kinds is None else _controls(grid, kinds)}</div>
  <div>{diagram}
    <form id="view">
      <label>Show <select name="dg"><option value="">all DGs</option>{_dg_options(grid)}</select></label>
      <label>over <select name="span">
        <option value="20">20 s</option><option value="60">1 min</option>
        <option value="{HISTORY_S}">{HISTORY_S // 60} min</option></select></label>
      <label><input type="checkbox" name="pause"> Pause, to zoom</label>
    </form>
    <div id="plots">{plots}</div>
    <div id="events" hidden>{Table("Events", ["", "what happened", "at (s)"], [], 2).html}</div>
  </div>
</div>"""
    script = "\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    return render_page(grid.title, [Markup(body)], script)


def _dg_options(grid: Grid) -> str:
    return "".join(f'<option value="{dg}">{escape(name)}</option>' for dg, name in enumerate(grid.names))


def _controls(grid: Grid, kinds: Collection[str]) -> str:
    edges = "".join(
        f'<option value="{a} {b}">{escape(grid.names[a])} – {escape(grid.names[b])}</option>'
        for a, b in sorted(grid.links)
        if a < b
    )

    def number(name: str, value: float, limits: str = "") -> str:
        return f'<input name="{name}" type="number" step="any" value="{value:g}" {limits} required>'

    def fault(kind: str, start: str, end: str) -> str:
        return (
            f'<span><button type="button" data-start="{kind}">{start}</button> '
            f'<button type="button" data-end="{kind}">{end}</button></span>'
        ) * (kind in kinds)

    return f"""
<fieldset id="controls" disabled aria-label="Controls">
  <form name="dg">
    <label>DG <select name="node">{_dg_options(grid)}</select></label>
    <label>load change {number("change", 1)} {escape(grid.unit)}</label><button>Add load</button>
    {fault("crash", "Crash controller", "Restart")}{fault("trip", "Trip generator", "Restore")}
  </form>
  <form name="edge"{" hidden" * (not edges)}>
    <label>Edge <select name="edge">{edges}</select></label>
    {fault("cut", "Cut", "Heal")}{fault("outage", "Broker down", "Broker up")}
  </form>
  <form name="network"{" hidden" * (not edges)}>
    <label>Latency {number("latency", 100, 'min="0"')} ms</label>
    <label>loss {number("loss", 20, 'min="0" max="100"')} %</label>
    <span><button>Set all</button> <button name="one">Set this edge</button></span>
  </form>
  <output id="answer">Each action becomes an event in the run's scenario.toml.</output>
</fieldset>"""
