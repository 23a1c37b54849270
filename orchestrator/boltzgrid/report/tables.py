"""A summary's numbers as tables. A number that a run does not have, or that is not finite, is a dash."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeGuard

from boltzgrid.record.record import Record
from boltzgrid.report.figures import price_title
from boltzgrid.report.page import Table
from boltzgrid.report.plots import Run, marked_events

MAX_ROWS = 300
_LOADING = ",.1f"


def number(value: float | None, form: str = ",.6g", unit: str = "") -> str:
    return f"{value:{form}} {unit}".rstrip() if _is_known(value) else "–"


def percent(share: float | None, form: str = ".3g") -> str:
    return number(None if share is None else 100 * share, form, "%")


def headline(result: Record) -> dict[str, str]:
    summary, unit = result.summary, result["unit"]
    facts = {
        "Settling time": _settling(summary),
        "Peak imbalance": percent(summary["peak_imbalance"]),
        "Final demand": number(summary["demand"], unit=unit),
        "Final generation": number(summary["generation"], unit=unit),
        "Final cost": number(summary["cost"], ",.7g"),
        "Optimal cost": number(summary["optimal_cost"], ",.7g"),
    }
    groups = summary["islands"] - summary.get("dead_controllers", 0)
    if groups > 1 and _is_known(summary.get("optimal_cost_in_groups")):
        facts["Best cost within the groups"] = number(summary["optimal_cost_in_groups"], ",.7g")
    if "lines" in summary:
        facts["Fullest line"] = percent(summary["max_loading"], _LOADING)
    if tie := summary.get("tie"):
        # It is the difference of two sums, so an idle tie is left with their rounding error.
        idle = tie["power"] is not None and abs(tie["power"]) < 1e-9 * abs(summary["demand"])
        facts["Final import"] = number(0.0 if idle else tie["power"], unit=unit)
        facts["Tie beyond its limits"] = number(tie["excess_s"], unit="s")
    if result.scenario.plant is not None:
        low, high = (number(summary[f"frequency_{end}_hz"], "#.5g", "Hz") for end in ("min", "max"))
        facts |= {"Lowest frequency": low, "Highest frequency": high}
    if summary["follows_profiles"]:
        del facts["Settling time"]
        facts = {"Time settled": percent(summary["settled_fraction"])} | facts
        sums, energy = summary["totals"], f"{unit}h"
        facts |= {
            "Profile time": number(sums["hours"], unit="h"),
            "Energy demanded": number(sums["demand"], unit=energy),
            "Energy made": number(sums["generation"], unit=energy),
            "Energy unserved": number(sums["unserved"], ",.4g", energy),
            "Energy curtailed": number(sums["curtailed"], ",.4g", energy),
            "Total cost": number(sums["cost"], ",.7g"),
            "Total optimal cost": number(sums["optimal_cost"], ",.7g"),
        }
    return facts


def conditions(result: Record) -> dict[str, str]:
    summary, messages = result.summary, result["messages"]
    schedule = result.scenario.controller.schedule
    return {
        "Mode": summary["mode"],
        "Algorithm": summary["algorithm"],
        "τ": "scheduled" if len(schedule) > 1 else f"{schedule[0][1]:g}" if schedule else "none",
        "DGs": f"{len(result.scenario.names):,}",
        "Ticks": f"{summary['ticks']:,} of {summary['tick_ms']:g} ms",
        "Seed": str(result.scenario.seed),
        "Messages sent": f"{messages['sent']:,}",
        "Dropped on purpose": f"{messages['dropped']:,}",
        "Late": f"{messages['late']:,}",
        "Missed ticks": f"{summary['missed_ticks']:,}",
        "Mean delay": number(summary["mean_delay_ms"], ".4g", "ms"),
        "Run by": f"boltzgrid {summary['version']}",
    }


def side_by_side(runs: Sequence[Run]) -> Table:
    columns = [headline(run.result) | conditions(run.result) for run in runs]
    keys = dict.fromkeys(key for column in columns for key in column)
    rows = [[key, *(column.get(key, "–") for column in columns)] for key in keys]
    return Table("Side by side", ["", *(run.label for run in runs)], rows)


def events_table(runs: Sequence[Run]) -> Table:
    numbers = {event: n for n, event in enumerate(marked_events(runs), 1)}
    events = [(numbers[e["at_s"], e["what"]], run, e) for run in runs for e in run.result["events"]]
    header = ["#", "Event", "At", "Settled in", "Peak imbalance", "Its integral", "Frequency dip"]
    costs = {"extra_cost": "Extra cost"}
    if any(_is_known(cost := e.get("extra_cost_in_groups")) and cost != e["extra_cost"] for *_, e in events):
        costs["extra_cost_in_groups"] = "Extra cost within the groups"
    rows = [
        [
            str(n),
            run.named(event["what"]),
            number(event["at_s"], unit="s"),
            _settling(event),
            percent(event["peak_imbalance"]),
            number(event["imbalance_integral"], ".3g", "s"),
            number(event["frequency_dip_hz"], ".3g", "Hz"),
            *(number(event.get(key), ".3g") for key in costs),
        ]
        for n, run, event in sorted(events, key=lambda entry: entry[0])[:MAX_ROWS]
    ]
    title = "From each event to the next" + _cut(len(events), "first")
    return Table(title, [*header, *costs.values()], rows, text_columns=2)


def dispatch_table(run: Run) -> Table:
    titles = {"setpoints": "Set-point", "equilibrium": "Equilibrium", "optimum": "Optimum"}
    if not run.explores:
        del titles["equilibrium"]
    columns = [run.result[key] for key in titles]

    def off_target(name: str) -> float:
        setpoint, target = columns[0][name], columns[1][name]
        return math.inf if setpoint is None or target is None else abs(setpoint - target)

    names, unit = run.result.scenario.names, run.result["unit"]
    header, what = ["DG", *titles.values()], f"Power at the end, in {unit}"
    if "prices" in run.result.summary:
        what += f", and {price_title(unit)}"
        if run.has_prices:
            header.append("Local price")
            columns.append(dict(zip(names, run.curves.per_dg["price"].final.tolist(), strict=True)))
        header.append("Price at the optimum")
        columns.append(run.result["prices"])
    rows = [
        [name, *(number(column[name], "#,.6g") for column in columns)] for name in _worst(names, off_target)
    ]
    return Table(run.named(what + _cut(len(names), "farthest off target")), header, rows)


def lines_table(run: Run) -> Table:
    lines, unit = run.result["lines"], run.result["unit"]

    def excess(line: dict[str, Any]) -> float | None:
        peak = line["peak_loading"]
        return (peak - 1) * line["rating"] if line["overloaded_s"] and peak is not None else None

    rows = [
        [
            str(line["from_bus"]),
            str(line["to_bus"]),
            number(line["rating"], unit=unit),
            *(percent(line[key], _LOADING) for key in ("loading", "target_loading", "peak_loading")),
            number(excess(line), ",.5g", unit),
            number(line["overloaded_s"] or None, unit="s"),
        ]
        for line in lines[:MAX_ROWS]
    ]
    header = ["From bus", "To bus", "Rating", "At the end", "At the target", "Peak"]
    title = f"Lines that bind or were overloaded{_cut(len(lines), 'fullest at the end')}"
    return Table(run.named(title), [*header, "Largest excess", "Overloaded for"], rows, text_columns=2)


def links_table(run: Run) -> Table:
    edges = run.result.summary.get("edges", [])
    rows = [
        [
            edge["sender"],
            edge["receiver"],
            f"{edge['sent']:,}",
            f"{edge['late']:,}",
            percent(edge["loss"]),
            number(edge["burst"], ".3g"),
            number(edge["delay_ms"], ".4g", "ms"),
            number(None if edge["delay_ms"] is None else edge["max_delay_ms"], ".4g", "ms"),
            number(edge["age_ms"], ",.5g", "ms"),
        ]
        for edge in _worst(edges, lambda edge: 1 if edge["loss"] is None else edge["loss"])
    ]
    header = ["From", "To", "Sent", "Late", "Loss", "Mean burst", "Mean delay", "Longest delay", "Mean age"]
    return Table(run.named(f"Each direction{_cut(len(edges), 'lossiest')}"), header, rows, text_columns=2)


def _is_known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def _settling(metrics: dict[str, Any]) -> str:
    return "not settled" if metrics["settling_s"] is None else number(metrics["settling_s"], unit="s")


def _worst(items: Sequence[Any], badness: Callable[[Any], float]) -> Sequence[Any]:
    return items if len(items) <= MAX_ROWS else sorted(items, key=badness, reverse=True)[:MAX_ROWS]


def _cut(rows: int, which: str) -> str:
    return f" (the {MAX_ROWS} {which}; summary.json has all {rows:,})" if rows > MAX_ROWS else ""
