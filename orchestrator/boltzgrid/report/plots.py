"""The plots of one run, or of several overlaid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzgrid.analysis.reference import TOLERANCE
from boltzgrid.record.record import Record
from boltzgrid.report.curves import Curves
from boltzgrid.report.diagram import diagram_of
from boltzgrid.report.figures import (
    FEW_DGS,
    GUIDE_COLOUR,
    PALETTE,
    line,
    packed,
    plain,
    price_title,
    time_layout,
)
from boltzgrid.report.page import Plot

#: In percent. A log scale has no zero, and below this there is only rounding.
LOG_FLOOR = 1e-10
#: More lines than this fill the circle, and stall a browser.
MAX_DRAWN_EDGES = 10_000
_ON_LOG_SCALE = ("imbalance", "to_target", "to_optimum")
_TERMS = {
    "exploitation": "xᵢ Σⱼ xⱼ (fᵢ − fⱼ) over a DG's neighbours: the replicator's pull towards higher "
    "fitness. The share x is the set-point above p_min, over the base power. Whatever the algorithm, this "
    "and the next terms are computed from the true set-points, not from what a DG has heard.",
    "exploration": "xᵢ Σⱼ xⱼ ln(xⱼ/xᵢ)/τ, the pull towards equal shares; for bbdrd-printed, the second term "
    "of equation 20 over τ. BBDRD follows dx/dt = ατ (exploitation + exploration).",
    "entropy": "−xᵢ ln xᵢ, each DG's own term of the entropy of the shares.",
}


@dataclass
class Run:
    result: Record
    curves: Curves
    #: Empty when the run has the page to itself.
    label: str
    colour: str

    @property
    def explores(self) -> bool:
        """Whether its equilibrium is ever another than the optimum."""
        grid = self.curves.whole_grid
        to_optimum = grid["to_optimum"]
        return not np.array_equal(grid.get("to_equilibrium", to_optimum)[1], to_optimum[1], equal_nan=True)

    @property
    def has_prices(self) -> bool:
        """Whether its DGs have local prices of their own."""
        return "price" in self.curves.per_dg and bool(np.isfinite(self.curves.per_dg["price"].values).any())

    def named(self, what: str) -> str:
        return ": ".join(filter(None, [self.label, what]))


def marked_events(runs: Sequence[Run]) -> list[tuple[float, str]]:
    """Each event of any run once, in the order that numbers them."""
    return sorted({(event["at_s"], event["what"]) for run in runs for event in run.result["events"]})


def time_plots(runs: Sequence[Run]) -> list[Plot]:
    unit, events = runs[0].result["unit"], marked_events(runs)
    end_s = max(run.result["ticks"] * run.result["tick_ms"] for run in runs) / 1000
    plots = []

    def add(title: str, axis: str, caption: str, log: bool = False, **figure: list[dict[str, Any]]) -> None:
        if any(figure.values()):
            layout = time_layout(axis, end_s, events, log=log)
            if miss := max((lines["miss"] for lines in figure.get("fleet", [])), default=0):
                caption += f" Lines are simplified, by at most {max(100 * miss, 0.01):.2g}% of the range."
            plots.append(Plot(title, {"data": [], **figure, "layout": layout}, caption, linked=True))

    def grid(key: str, name: str = "", dash: str = "solid") -> list[dict[str, Any]]:
        lines = []
        for run in runs:
            if key in run.curves.whole_grid:
                x, y = run.curves.whole_grid[key]
                y = np.maximum(y, LOG_FLOOR) if key in _ON_LOG_SCALE else y
                colour = run.colour if run.label or dash == "solid" else PALETTE[3]
                lines.append(line(run.named(name) or key, x, y, colour, dash))
        return lines

    def fleet(key: str, dash: str = "solid", among: Sequence[Run] = runs) -> list[dict[str, Any]]:
        return [_fleet(run, key, dash) for run in among if key in run.curves.per_dg]

    def guide(name: str, level: float) -> dict[str, Any]:
        style = {"line": {"color": GUIDE_COLOUR, "width": 1, "dash": "longdash"}, "hoverinfo": "skip"}
        return line(name, np.array([0, end_s]), np.full(2, level), GUIDE_COLOUR) | style

    exploring = [run for run in runs if run.explores]
    limit = guide(f"{TOLERANCE:.1%} of demand", 100 * TOLERANCE)
    floor = "Anything under 10⁻¹⁰ %, zero too, is drawn there."
    add(
        "Power",
        f"set-point ({unit})",
        "Each DG's set-point against its targets, which a central solver gives. "
        "Choose a DG, or click its line, to see it alone with its targets.",
        fleet=fleet("setpoint") + fleet("equilibrium", "dash", exploring) + fleet("optimum", "dot"),
    )
    add(
        "Fitness",
        "fitness f",
        "At the optimum, all DGs that are not at a limit have the same fitness."
        + " Full lines keep them apart." * any(run.result.summary.get("lines") for run in runs)
        + " With a finite τ they stay apart." * bool(exploring),
        fleet=fleet("fitness"),
    )
    add(
        "Local prices",
        price_title(unit),
        "Each DG's own estimate of the price of power at its bus. A full line drives the prices apart.",
        fleet=fleet("price", among=[run for run in runs if run.has_prices]),
    )
    if loading := grid("max_loading", "fullest line"):
        add(
            "Highest loading",
            "loading (% of rating)",
            "The flow on whichever line is fullest at the time.",
            data=[*loading, guide("rating", 100)],
        )
    add(
        "Imbalance",
        "imbalance (% of demand)",
        f"|generation − demand|, on a log scale. {floor}",
        log=True,
        data=[*grid("imbalance"), limit],
    )
    add(
        "Distance",
        "distance (% of demand)",
        "Summed over DGs. The verdict goes by the distance to the target: the equilibrium with a finite τ, "
        f"and otherwise the nearest dispatch of least cost. {floor}",
        log=True,
        data=[*grid("to_target", "to target"), *grid("to_optimum", "to optimum", "dot"), limit],
    )
    add(
        "Generation and demand",
        f"power ({unit})",
        "The sum of the set-points, and of the loads.",
        data=grid("generation", "generation") + grid("demand", "demand", "dash"),
    )
    add(
        "The tie",
        f"import ({unit})",
        "It carries whatever the other DGs leave over. Its set-point keeps to its limits.",
        data=grid("tie", "carried") + grid("tie_setpoint", "set-point", "dash"),
    )
    add("Frequency", "frequency (Hz)", "The frequency of the bus.", data=grid("frequency"))
    for key, caption in _TERMS.items():
        # For an algorithm that ignores τ, exploration is zero throughout.
        if any(run.curves.per_dg[key].values.any() for run in runs if key in run.curves.per_dg):
            add(key.capitalize(), key, caption, fleet=fleet(key))
    return plots


def graph_plot(run: Run) -> Plot:
    scenario = run.result.scenario
    links = [
        [scenario.index[edge["sender"]], scenario.index[edge["receiver"]], edge["loss"], edge["delay_ms"]]
        for edge in run.result.summary.get("edges", [])
    ]
    caption = (
        "Loss and one-way delay as measured, in the worse direction. Point at an edge's middle for both."
    )
    if (edges := len(links) // 2) > MAX_DRAWN_EDGES:
        links = _lossiest(links)
        caption += f" Of the {edges:,} edges, only the {MAX_DRAWN_EDGES:,} lossiest are drawn."
    # A run's colour would be taken for that of a loss.
    colours = [GUIDE_COLOUR] if run.label else _colours(run)
    return Plot(
        run.named("Who talks to whom"),
        {"graph": {"names": scenario.names, "colours": colours, "links": links}},
        caption,
    )


def network_plot(run: Run) -> Plot:
    summary, scenario = run.result.summary, run.result.scenario
    # As floats, a stored run's nulls are NaN too.
    loadings = np.array(summary["loadings"], float)
    diagram = diagram_of(scenario, loadings)
    # A summary's row does not give its line's number. The loading tells parallel lines apart.
    overloads = {
        (row["from_bus"], row["to_bus"], row["loading"]): (row["peak_loading"], row["overloaded_s"])
        for row in summary["lines"]
        if row["overloaded_s"]
    }
    drawn = loadings[diagram.lines].tolist()
    network = {
        "diagram": diagram,
        "loadings": drawn,
        "overloads": [
            overloads.get((diagram.buses[a], diagram.buses[b], abs(loading)))
            for (a, b), loading in zip(diagram.ends, drawn, strict=True)
        ],
        "names": scenario.names,
        "colours": _colours(run),
        "unit": summary["unit"],
        "setpoints": [summary["setpoints"][name] for name in scenario.names],
        "prices": run.curves.per_dg["price"].final.tolist(),
    }
    return Plot(run.named("The lines at the end"), {"network": network}, diagram.caption)


def _lossiest(links: list[list[Any]]) -> list[list[Any]]:
    """Both directions of each edge that is drawn. One that sent nothing counts as all lost."""
    drawn: set[frozenset[int]] = set()
    for link in sorted(links, key=lambda link: 1 if link[2] is None else link[2], reverse=True):
        drawn.add(frozenset(link[:2]))
        if len(drawn) == MAX_DRAWN_EDGES:
            break
    return [link for link in links if frozenset(link[:2]) in drawn]


def _colours(run: Run) -> Sequence[str]:
    return PALETTE if not run.label and len(run.result.scenario.names) <= FEW_DGS else [run.colour]


def _fleet(run: Run, key: str, dash: str) -> dict[str, Any]:
    """The lines of all DGs end to end, as assets/fleet.js takes them."""
    lines, names = run.curves.per_dg[key], run.result.scenario.names
    target = dash != "solid"
    return {
        "label": plain(run.named(key if target else "")),
        "names": names,
        "counts": lines.counts.tolist(),
        "x": packed(lines.seconds, "f4"),
        "y": packed(lines.values, "f4"),
        "miss": lines.miss,
        "colours": _colours(run),
        "dash": dash,
        "onlyChosen": target and (bool(run.label) or len(names) > FEW_DGS),
    }
