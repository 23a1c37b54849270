"""Progress on standard error: a bar in a terminal, and in a log a plain line each second."""

import sys
import threading
import time

from boltzgrid.analysis.observer import Observer


class ProgressBar:
    """Its methods `of_run` and `of_sweep` are what the API takes as `progress`."""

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
