"""What the terminal shows: progress, tables and a run's result."""

import sys
import threading
import time
from collections.abc import Sequence

from boltzgrid.analysis.observer import Observer, Summary
from boltzgrid.analysis.verdict import verdict
from boltzgrid.record.folder import REPORT
from boltzgrid.record.record import Record

MAX_ROWS = 40


class ProgressBar:
    """Progress on standard error: a bar in a terminal, and in a log a plain line each second.

    Its methods `of_run` and `of_sweep` are what the API takes as `progress`.
    """

    def __enter__(self) -> "ProgressBar":
        self._bar, self._interval_s = None, 1.0
        if sys.stderr.isatty():
            from tqdm import tqdm  # It would add a twentieth to a short run in a script.

            tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a kill would leak.
            self._bar, self._interval_s = tqdm(bar_format="{desc}", leave=False, dynamic_ncols=True), 0.2
        self._due = time.monotonic() + self._interval_s
        self._first: tuple[float, int] | None = None
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def of_run(self, observer: Observer, ticks: int | None) -> None:
        if time.monotonic() < self._due:
            return
        metrics, tick_s, unit = observer.metrics, observer.layout.tick_s, observer.layout.scenarios[0].unit
        scores, demand = metrics.scores, metrics.stretch.conditions.load.sum()
        clock = f"{observer.ticks * tick_s:6.1f} s{f' of {ticks * tick_s:g}' if ticks else ''}"
        state = "settled" if scores.settled[-1, 0] else f"{scores.distance[-1].sum():.3g} off target"
        line = f"{clock}: {scores.generation[-1, 0]:.6g} of {demand:.6g} {unit}, {state}"
        self._show(line, observer.ticks, ticks)

    def of_sweep(self, done: int, total: int) -> None:
        now = time.monotonic()
        if self._first is not None and now < self._due and done < total:
            return
        began, found = self._first = self._first or (now, done)
        line = f"{done:,} of {total:,} runs"
        if found < done < total:
            line += f", about {(now - began) * (total - done) / (done - found):,.0f} s to go"
        self._show(line, done, total)

    def _show(self, line: str, done: int, total: int | None) -> None:
        self._due = time.monotonic() + self._interval_s
        if self._bar is None:
            print(line, file=sys.stderr, flush=True)
        else:
            self._bar.n, self._bar.total = done, total
            self._bar.bar_format = "|{bar:16}| {desc}" if total else "{desc}"
            self._bar.set_description_str(line)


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
