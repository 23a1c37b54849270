"""Runs every combination of some values, with several seeds each."""

import shlex
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from boltzgrid.errors import InputError, RunError
from boltzgrid.experiments.folder import FORMAT_1, POINTS, RESULTS, FinishedRuns, open_sweep
from boltzgrid.experiments.jobs import Row
from boltzgrid.experiments.outcome import Outcome
from boltzgrid.experiments.plan import Plan
from boltzgrid.experiments.report import page_of
from boltzgrid.experiments.runners import Progress, Runner, run_live, virtual_runner
from boltzgrid.experiments.spreadsheet import append_csv, write_csv
from boltzgrid.record.folder import REPORT, report_path, write_whole
from boltzgrid.scenario.schema import Scenario


class SweepResult(Outcome):
    def write_report(self, path: str | Path | None = None) -> Path:
        """Write the report to `path`, by default report.html in the sweep's folder or the working one."""
        write_whole(path := report_path(path, self.folder), page_of(self))
        return path


def sweep(
    scenario: Scenario | str | Path = "paper",
    vary: Mapping[str, Iterable[Any]] | None = None,
    seeds: int | Iterable[int] = 1,
    *,
    values: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    live: bool = False,
    broker: str = "auto",
    progress: Progress | None = None,
) -> SweepResult:
    """Run each combination of `vary`, such as {"network.loss": [0, 0.1]}, with `values` set in all.

    `seeds` is a list, or a number of them counted from the scenario's own. With a folder `out`, the same
    call resumes an interrupted sweep. It runs on `workers` cores (by default all), on the Dask cluster
    at the address `scheduler`, or `live`.
    """
    folder = None if out is None else Path(out)
    if live and (workers is not None or scheduler is not None):
        raise InputError(
            "--live: runs one point at a time on this machine; leave out --workers and --scheduler"
        )
    if not live and broker != "auto":
        raise InputError("--broker: virtual time needs no broker; add --live, or leave it out")
    broker_name, check = _live_limits(broker) if live else (None, lambda scenario: None)
    try:
        plan = Plan(scenario, vary or {}, seeds, values or {}, check)
    except OSError as error:
        raise RunError(
            f"a temporary file cannot be written ({error.strerror}); make room, raise any limit on file "
            "size, or set TMPDIR to another place"
        ) from None
    mode = "live" if live else "sim"
    definition = {"mode": mode, "broker": broker_name, "vary": plan.vary, "seeds": plan.seeds}
    live_runner = partial(run_live, folder, broker if "://" in broker else str(broker_name))
    with (
        nullcontext(live_runner) if live else virtual_runner(workers, scheduler) as runner,
        open_sweep(folder, definition | plan.fingerprints, plan.scenario, len(plan)) as stored,
    ):
        resumed = len(stored)
        try:
            _run_the_rest(plan, runner, stored, folder, progress or (lambda done, total: None))
            result = SweepResult(plan, stored, folder, mode, resumed)
            if folder is not None:
                if (folder / FORMAT_1).exists():
                    result.notes.append(
                        "This sweep was begun in format 1, whose verdicts mean something else, so it was "
                        f"run again whole. The earlier rows are in {FORMAT_1}/{RESULTS}."
                    )
                _publish(result, stored, folder)
        except (KeyboardInterrupt, RunError, OSError, sqlite3.Error) as stop:
            if folder is not None and (kept := len(stored)):
                stop.add_note(
                    f"{kept:,} of {len(plan):,} runs are kept; "
                    f"the same command with --out {shlex.quote(str(folder))} resumes."
                )
            raise
    return result


def _live_limits(broker: str) -> tuple[str, Callable[[Scenario], None]]:
    """The broker's name, without any password, and the check that a scenario can run live on it."""
    from boltzgrid.live.broker_choice import choose_broker
    from boltzgrid.live.local import check_runs_locally

    chosen = choose_broker(broker)
    name = chosen if isinstance(chosen, str) else f"{chosen.host}:{chosen.port}"
    return name, lambda scenario: check_runs_locally(scenario, chosen)


def _run_the_rest(
    plan: Plan, runner: Runner, stored: FinishedRuns, folder: Path | None, progress: Progress
) -> None:
    done = stored.done(len(plan))
    finished = int(done.sum())
    progress(finished, len(plan))
    if done.all():
        return
    if folder is not None and finished:
        # A kill may have come between the database and the table.
        write_csv(folder / RESULTS, stored.rows())

    def keep(runs: list[int], rows: list[Row]) -> None:
        nonlocal finished
        added = stored.add(runs, map(partial(_labelled, plan), runs, rows))
        finished += len(runs)
        # After the last batch the whole table is written again, in order.
        if folder is not None and finished < len(plan):
            append_csv(folder / RESULTS, list(added))
        progress(finished, len(plan))

    runner(plan, done, keep)


def _labelled(plan: Plan, run: int, row: Row) -> Row:
    """A varied `demand` is that at the start, so the summary's key of the same name gets a prefix."""
    point, seed = divmod(run, len(plan.seeds))
    varied = plan.labels[point]
    if not varied.keys().isdisjoint(row):
        row = {f"summary.{key}" if key in varied else key: value for key, value in row.items()}
    return {**varied, "seed": plan.seeds[seed], **row}


def _publish(result: SweepResult, stored: FinishedRuns, folder: Path) -> None:
    """Put the rows in order, and write the rest. Once that is done, only a missing file is written again."""
    writers: dict[str, Callable[[Path], object]] = {
        RESULTS: lambda path: write_csv(path, result),
        POINTS: lambda path: write_csv(path, result.points),
        REPORT: result.write_report,
    }
    for name, write in writers.items():
        if not (stored.published and (folder / name).exists()):
            write(folder / name)
    if not stored.published:
        stored.mark_published()
