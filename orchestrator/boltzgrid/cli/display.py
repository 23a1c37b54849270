"""A run's result, as the terminal shows it."""

from collections.abc import Sequence

from boltzgrid.analysis.observer import Summary
from boltzgrid.analysis.verdict import verdict
from boltzgrid.record.folder import REPORT
from boltzgrid.record.record import Record

MAX_ROWS = 40


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for first, *others in (header, *rows):
        print(first.ljust(widths[0]), *map(str.rjust, others, widths[1:]), sep="  ")


def number(value: float | None, form: str = ".6g") -> str:
    return "-" if value is None else format(value, form)


def print_result(result: Record) -> None:
    summary = result.summary
    _print_dispatch(summary)
    print(
        f"\ncost {number(summary['cost'], ',.2f')}; at the optimum {number(summary['optimal_cost'], ',.2f')}"
    )
    _print_conditions(summary)
    for note in summary["notes"]:
        print(f"note: {note}")
    print("", *verdict(summary), sep="\n")
    if result.folder is not None:
        print(f"Report: {result.folder / REPORT}")


def _print_dispatch(summary: Summary) -> None:
    columns = [summary[key] for key in ("setpoints", "equilibrium", "optimum")]
    largest = max(map(abs, summary["optimum"].values()))
    form = ".3f" if 0.1 <= largest < 1e6 and not summary["diverged"] else ".4g"
    names = list(summary["setpoints"])
    rows = [[name, *(number(column[name], form) for column in columns)] for name in names[:MAX_ROWS]]
    if len(names) > MAX_ROWS:
        rows.append([f"{len(names) - MAX_ROWS:,} more", "…", "…", "…"])
    totals = (summary["generation"], *(None if None in c.values() else sum(c.values()) for c in columns[1:]))
    rows.append(["total", *(number(total, form) for total in totals)])
    print_table([summary["unit"], "set-point", "equilibrium", "optimum"], rows)


def _print_conditions(summary: Summary) -> None:
    messages = summary["messages"]
    print(
        f"{summary['ticks']:,} ticks of {summary['tick_ms']:g} ms; {messages['sent']:,} messages, "
        f"{messages['dropped']:,} dropped on purpose, {messages['late']:,} late; "
        f"mean delay in effect {number(summary['mean_delay_ms'], '.4g')} ms"
    )
    if summary["frequency_min_hz"] is not None:
        print(
            f"frequency from {summary['frequency_min_hz']:.3f} to {summary['frequency_max_hz']:.3f} Hz, "
            f"{summary['frequency_final_hz']:.3f} Hz at the end"
        )
    for event in summary["events"][:10]:
        settling = "not settled" if event["settling_s"] is None else f"settled in {event['settling_s']:g} s"
        peak = number(event["peak_imbalance"], ".1%")
        print(f"at {event['at_s']:g} s, {event['what']}: {settling}, peak imbalance {peak}")
