"""The paper's report."""

from collections.abc import Sequence
from typing import Any

from boltzgrid.paper.claims import Claim
from boltzgrid.paper.portraits import portrait_plots
from boltzgrid.paper.study import CONSERVING, PRINTED, Study, assumptions, before_and_after, over_time
from boltzgrid.report.figures import GUIDE_COLOUR, PALETTE, line, time_layout
from boltzgrid.report.page import Banner, Block, Facts, Plot, Section, Table, Text, render_page
from boltzgrid.results.result import Result
from boltzgrid_node.control.arrays import Floats

_FORMS = {PRINTED: "Equation 20 as printed", CONSERVING: "The conserving form"}
_ASSUMED = "With the assumed values."


def paper_page(study: Study, claims: Sequence[Claim]) -> bytes:
    source = (
        "Chica-Pedraza, Mojica-Nava and Cadena-Muñoz, “Boltzmann Distributed Replicator Dynamics: Population "
        "Games in a Microgrid Context”, Games, 2021. Numbers in brackets are its equations."
    )
    warning = [
        "These values are assumed, and every result below depends on them.",
        "The paper's text gives only the seven limits, 60 Hz, and a demand of 9 kW that rises by 3 kW at "
        "0.8 s. The cost factors and the droop were chosen to fit claims 1 to 3, so those are no evidence.",
    ]
    verdicts = [
        Banner(
            [f"It {claim.verdict}.", claim.measured, f"Our criterion: {claim.criterion}"],
            "bad" if not claim.holds else "warning" if claim.fitted else "good",
            f"{number}. {claim.claim}",
        )
        for number, claim in enumerate(claims, 1)
    ]
    tally = f"{sum(not claim.holds for claim in claims)} of the {len(claims)} claims do not hold."
    sections: dict[str, Sequence[Block]] = {
        "": [Text(source)],
        "Assumed values": [Banner(warning, "warning"), Facts(assumptions())],
        "Claims": [
            Text(f"{tally} Claims 1 to 4 describe the baseline, the classic centralised replicator (2)."),
            *verdicts,
        ],
        "The classic replicator beside BBDRD": _case_study(study),
        "The printed equation's drift": _drift(study),
        "Learning dynamics": portrait_plots(),
    }
    return render_page("The paper's experiments and claims", [Section(*each) for each in sections.items()])


def _case_study(study: Study) -> list[Block]:
    runs = study.case_study
    frequencies = {name: over_time(run, "frequency_hz")[:, 0] for name, run in runs.items()}
    rows = [
        [name, when, *(f"{power:.3f}" for power in setpoints)]
        for name, run in runs.items()
        for when, setpoints in zip(["before the step", "at the end"], before_and_after(run), strict=True)
    ]
    header = ["run", "when", *study.baseline.scenario.names]
    return [
        Text(
            "The classic replicator runs on the complete graph, and BBDRD, in its conserving form, on the "
            f"ring. Links are perfect, and a tick is {study.baseline['tick_ms']:g} ms."
        ),
        *(_power_plot(name, run) for name, run in runs.items()),
        _plot("Frequency", "frequency (Hz)", study.baseline, frequencies),
        Table("Set-points (kW), with the assumed values", header, rows, text_columns=2),
    ]


def _drift(study: Study) -> list[Block]:
    printed = study.drift[PRINTED]
    demand = over_time(printed, "load").sum(axis=1)
    totals = {_FORMS[form]: over_time(run, "setpoint").sum(axis=1) for form, run in study.drift.items()}
    rows = [
        [_FORMS[form], graph, *(f"{p:.3f}" for p in [*summary["setpoints"].values(), summary["generation"]])]
        for form, endings in study.endings.items()
        for graph, summary in endings.items()
    ]
    return [
        Text(
            "Equation 20 was simplified with Σx = 1 over a neighbourhood, which is true only on the complete "
            "graph. Elsewhere its exploration term makes power. Shares are taken of the first 9 kW, so after "
            "the step it drifts on the complete graph too. These runs have τ = 5 and no frequency control."
        ),
        _plot("Total power on the ring", "power (kW)", printed, totals, demand=demand),
        _power_plot(_FORMS[PRINTED], printed),
        Table(
            f"Set-points at the end (kW), for a demand of {printed['demand']:g}",
            ["form", "graph", *printed.scenario.names, "total"],
            rows,
            text_columns=2,
        ),
    ]


def _power_plot(name: str, run: Result) -> Plot:
    curves = dict(zip(run.scenario.names, over_time(run, "setpoint").T, strict=True))
    return _plot(f"{name}: power", "set-point (kW)", run, curves)


def _plot(title: str, axis: str, run: Result, curves: dict[str, Floats], **guides: Floats) -> Plot:
    times = over_time(run, "time_s")[:, 0]
    data: list[dict[str, Any]] = [
        *(line(name, times, y, colour) for (name, y), colour in zip(curves.items(), PALETTE, strict=False)),
        *(line(name, times, y, GUIDE_COLOUR, "dash") for name, y in guides.items()),
    ]
    events = [(event["at_s"], event["what"]) for event in run["events"]]
    return Plot(title, {"data": data, "layout": time_layout(axis, float(times[-1]), events)}, _ASSUMED)
