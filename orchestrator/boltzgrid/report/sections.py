"""What a report says, and in which order."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

from boltzgrid.analysis.verdict import verdict
from boltzgrid.errors import InputError, RunError
from boltzgrid.record.folder import REPORT, SCENARIO, cannot_write, write_whole
from boltzgrid.record.record import Record
from boltzgrid.report import tables
from boltzgrid.report.curves import curves_of
from boltzgrid.report.figures import PALETTE
from boltzgrid.report.page import (
    Banner,
    Block,
    Code,
    Download,
    Facts,
    PlotControls,
    Section,
    Text,
    render_page,
)
from boltzgrid.report.plots import Run, graph_plot, marked_events, network_plot, time_plots
from boltzgrid.report.trace import write_csv

#: What a page holds for download: rows of the trace, and characters of the scenario.
MAX_TRACE_ROWS, MAX_SCENARIO_LENGTH = 10_000, 300_000
_FORMAT_1 = (
    "Note: a record of format 1 has no optimum of the whole grid for times when controllers cannot talk. "
    "Its targets and extra costs are then those of each group."
)


def write_report(results: Sequence[Record], path: Path) -> Path:
    write_whole(path, report_of(results))
    return path


def add_report(record: Record | None) -> None:
    """Write the report of a run that has just ended, if it has left a record in a folder."""
    if record is not None and record.folder is not None:
        try:
            write_report([record], record.folder / REPORT)
        except OSError as error:
            raise RunError(
                f"{cannot_write(record.folder / REPORT, error)}. All {record['ticks']:,} ticks are "
                "kept, and `boltzgrid report` writes the report from them"
            ) from None


def report_of(results: Sequence[Record]) -> bytes:
    """The page of one run, or of several overlaid."""
    if not 1 <= len(results) <= len(PALETTE):
        raise InputError(
            f"a report overlays 1 to {len(PALETTE)} runs, not {len(results)}; compare more with a sweep"
        )
    if len(units := {result["unit"] for result in results}) > 1:
        raise InputError(f"runs in {' and '.join(sorted(units))} cannot share an axis; report them apart")
    runs = [
        Run(result, curves_of(result, len(results)), label, colour)
        for result, label, colour in zip(results, _labels(results), PALETTE, strict=False)
    ]
    sections: dict[str, Sequence[Block]] = {
        "": _outcome(runs),
        "Over time": _over_time(runs),
        "Events": [tables.events_table(runs)] if marked_events(runs) else [],
        "Dispatch": [tables.dispatch_table(run) for run in runs],
        "Electrical network": [block for run in runs for block in _electrical_network(run)],
        "Network": [block for run in runs for block in _network(run)],
        "Run it again": _rerun(runs),
        "The data": _data(runs),
    }
    title = results[0].scenario.name if len(results) == 1 else f"{len(results)} runs compared"
    return render_page(title, [Section(heading, blocks) for heading, blocks in sections.items() if blocks])


def _labels(results: Sequence[Record]) -> list[str]:
    """The ends of the folders' paths, as far as they tell the runs apart."""
    if len(results) == 1:
        return [""]
    folders = [result.folder.resolve() for result in results if result.folder is not None]
    if len(set(folders)) < len(results):
        return [f"{result.scenario.name} ({n})" for n, result in enumerate(results, 1)]
    if len({folder.name for folder in folders}) == len(folders):
        return [folder.name for folder in folders]
    common = os.path.commonpath([folder.parent for folder in folders])
    return [str(folder.relative_to(common)) for folder in folders]


def _outcome(runs: Sequence[Run]) -> list[Block]:
    blocks: list[Block] = []
    for run in runs:
        summary = run.result.summary
        bad = not summary["valid"] or summary["diverged"]
        good = summary["finished"] and summary["converged"] and not summary["limit_violation"]
        blocks.append(Banner(verdict(summary), "bad" if bad else "good" if good else "warning", run.label))
    if len(runs) == 1:
        blocks.append(Facts(tables.headline(runs[0].result)))
    else:
        blocks.append(tables.side_by_side(runs))
    if any(run.result["format"] == 1 and run.result["events"] for run in runs):
        blocks.append(Text(_FORMAT_1, quiet=True))
    for note in dict.fromkeys(note for run in runs for note in run.result["notes"]):
        having = [run.label for run in runs if note in run.result["notes"]]
        whose = f" on {', '.join(having)}" if len(having) < len(runs) else ""
        blocks.append(Text(f"Note{whose}: {note}", quiet=True))
    return blocks


def _over_time(runs: Sequence[Run]) -> list[Block]:
    names = list(dict.fromkeys(name for run in runs for name in run.result.scenario.names))
    hints = ["Drag across a plot to zoom them all; double-click to go back."]
    if marked_events(runs):
        hints.append("Upright lines mark the events.")
    for run in runs:
        if run.result["follows_profiles"]:
            minutes = run.result.scenario.speed / 60
            hints.append(run.named(f"Each second stands for {minutes:.4g} min of the profiles."))
    if any(run.result["diverged"] for run in runs):
        hints.append("A line ends where its numbers grow too large to draw.")
    dg, grid = max(run.curves.dg_bucket for run in runs), max(run.curves.grid_bucket for run in runs)
    if max(dg, grid) > 2:
        others = f", and the other lines of every {grid:,}" if grid > 2 else ""
        hints.append(
            f"The data is reduced: a DG's line keeps the lowest and the highest sample of every {dg:,} "
            f"ticks{others}. Peaks keep their true height and time, but zooming in shows no more detail."
        )
    return [Text(" ".join(hints), quiet=True), PlotControls(names), *time_plots(runs)]


def _electrical_network(run: Run) -> list[Block]:
    if "lines" not in run.result.summary:
        return []
    none = Text(run.named("No line holds the dispatch back, and none was overloaded."))
    return [network_plot(run), tables.lines_table(run) if run.result["lines"] else none]


def _network(run: Run) -> list[Block]:
    return [graph_plot(run), tables.links_table(run)] if run.result.summary.get("edges") else []


def _rerun(runs: Sequence[Run]) -> list[Block]:
    blocks: list[Block] = []
    for run in runs:
        result = run.result
        if not run.label:
            blocks.append(Facts(tables.conditions(result)))
        # Only a plugin's algorithm has a hash.
        plugin = " --plugin FILE.py" * ("@" in result["algorithm"])
        if result["mode"] == "live":
            commands = [
                f"boltzgrid run {SCENARIO}{plugin}  # live again",
                f"boltzgrid sim {SCENARIO}{plugin}  # in virtual time",
                f"boltzgrid replay .{plugin}           # recompute this very run",
            ]
        else:
            commands = [
                f"boltzgrid sim {SCENARIO}{plugin}  # the same numbers",
                f"boltzgrid run {SCENARIO}{plugin}  # live",
            ]
        saved = f"After saving result.scenario.to_toml() as {SCENARIO}:"
        blocks += [
            Text(run.named("In the run's folder:" if result.folder else saved)),
            Code("\n".join(commands)),
        ]
        text = (result.folder / SCENARIO).read_text("utf-8") if result.folder else result.scenario.to_toml()
        if len(text) * len(runs) <= MAX_SCENARIO_LENGTH:
            blocks.append(Download(run.named(f"Save {SCENARIO}"), SCENARIO, text))
    return blocks


def _data(runs: Sequence[Run]) -> list[Block]:
    rows = sum(run.result["ticks"] * len(run.result.scenario.names) for run in runs)
    if rows > MAX_TRACE_ROWS:
        return [
            Text(
                f"This page does not hold the whole trace, of {rows:,} rows: each plot's CSV button saves "
                "only the points that it draws. For every row, in a run's folder:"
            ),
            Code("boltzgrid report . --csv trace.csv"),
        ]
    blocks: list[Block] = [Text("The whole trace has a row per tick and DG.")]
    for run in runs:
        write_csv(run.result, buffer := io.BytesIO())
        blocks.append(Download(run.named("Save trace.csv"), "trace.csv", buffer.getvalue().decode()))
    return blocks
