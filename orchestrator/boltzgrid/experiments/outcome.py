"""What a finished sweep found: its rows, the statistics of its points, and its verdict."""

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json, to_json

from boltzgrid.experiments.folder import FinishedRuns
from boltzgrid.experiments.jobs import Row
from boltzgrid.experiments.plan import Plan
from boltzgrid.experiments.statistics import statistics_of
from boltzgrid.virtual.batch import MAX_SETTLING_TICKS

if TYPE_CHECKING:
    import pyarrow as pa

_MAX_RUN_NOTES = 10
#: The causes that more time would hardly mend.
_CAUSES: dict[str | None, str] = {
    "overload": "the demand is above what the generators can make",
    "underload": "the demand is below what the generators can make",
    "groups": "the controllers end in groups that cannot talk",
    "no_messages": "the links lose every message",
    "stuck": "the set-points have stopped short of the target",
    "no_progress": "the set-points keep moving, but come no nearer",
}


class Outcome:
    """Iterating gives the rows of results.csv, one at a time; `points` are those of points.csv."""

    def __init__(self, plan: Plan, runs: FinishedRuns, folder: Path | None, mode: str, resumed: int) -> None:
        self.scenario, self.seeds, self.folder, self.mode = plan.scenario, plan.seeds, folder, mode
        #: Each varied key's values, as they stand in the rows.
        self.vary = plan.vary
        #: How many runs were found finished in the folder.
        self.resumed = resumed
        self.has_plugin = plan.has_plugin
        self._runs, self._durations_s = runs, plan.durations_s
        self._run_notes: Counter[str] = Counter()
        self._causes: Counter[str | None] = Counter()
        self._formats: set[object] = set()
        rows = map(self._noting, runs.rows())
        self.points = [each | statistics_of(itertools.islice(rows, len(self.seeds))) for each in plan.labels]
        self.notes = plan.notes + [
            f"In {count:,} of {len(self):,} runs: {note}"
            for note, count in self._run_notes.most_common(_MAX_RUN_NOTES)
        ]
        if 1 in self._formats:
            self.notes.append(
                "These runs are of format 1, which judged groups that cannot talk each on its own. "
                "Sweep into a new folder to judge them against the whole grid."
            )
        if self.scenario.profiles:
            self.notes.append("Profiles keep changing, so “settled” speaks only of a run's last step.")
        if len(self.seeds) > 1 and mode == "sim" and all(map(_is_constant, self.points)):
            self.notes.append(
                "The seed made no difference: it decides only losses, random delays and noise. "
                "More seeds add no evidence here."
            )

    def __len__(self) -> int:
        return len(self.points) * len(self.seeds)

    def __iter__(self) -> Iterator[Row]:
        return self._runs.rows()

    @property
    def table(self) -> "pa.Table":
        """All rows. `.to_pandas()` makes it a data frame. A key of mixed types is a column of text."""
        import pyarrow as pa

        mixed = [key for key, cells in self.vary.items() if len({isinstance(c, str) for c in cells}) > 1]
        return pa.Table.from_pylist([row | {key: str(row[key]) for key in mixed} for row in self])

    def count(self, what: str) -> int:
        """How many runs were `valid` and, of those, how many `settled` or `diverged`."""
        return sum(point[what] for point in self.points)

    @property
    def verdict(self) -> list[str]:
        """Sentences, the weightiest first."""
        valid, settled, diverged = map(self.count, ("valid", "settled", "diverged"))
        sentences = []
        if valid < len(self):
            sentences.append(
                f"Not valid: {len(self) - valid:,} of {len(self):,} runs, which this machine, not the "
                "scenario, shaped. They are in results.csv with valid = false, and in no statistic."
            )
        if valid:
            sentences.append(f"{settled:,} of {valid:,} {'valid ' * (valid < len(self))}runs settled.")
        if diverged:
            sentences.append(f"{diverged:,} diverged.")
        if (slow := valid - settled - diverged) > 0:
            sentences.append(f"{slow:,} had not settled when the run ended, and count as never settling.")
            sentences += [
                f"In {count:,}, {_CAUSES[cause]}."
                for cause, count in self._causes.most_common()
                if cause in _CAUSES
            ]
            needs_time = any(self._causes[cause] for cause in ("moving", "too_brief"))
            if needs_time and len(self._durations_s) == 1 and (seconds := next(iter(self._durations_s))):
                sentences.append(
                    f"Runs lasted {seconds:g} s; --set duration_s=none lets each go on until it settles, "
                    f"for up to {MAX_SETTLING_TICKS:,} ticks after its last event."
                )
        return sentences

    @property
    def summary(self) -> dict[str, Any]:
        """What --json prints. An estimate that is infinite is null."""
        return {
            "folder": None if self.folder is None else str(self.folder),
            "mode": self.mode,
            "vary": self.vary,
            "seeds": len(self.seeds),
            "runs": len(self),
            "resumed": self.resumed,
            **{what: self.count(what) for what in ("valid", "settled", "diverged")},
            "notes": self.notes,
            "points": from_json(to_json(self.points, inf_nan_mode="null")),
        }

    def __repr__(self) -> str:
        return f"<Sweep of {self.scenario.name!r}: {' '.join([*self.verdict, *self.notes])}>"

    def _noting(self, row: Row) -> Row:
        self._formats.add(row.get("summary.format", row["format"]))
        self._causes[row.get("cause") if row["valid"] else None] += 1
        if row["notes"]:
            self._run_notes[row["notes"]] += 1
        return row


def _is_constant(point: Row) -> bool:
    mean, high = point["mean_imbalance_integral"], point["mean_imbalance_integral_high"]
    same_settling = point["median_settling_s_low"] == point["median_settling_s_high"]
    return high is not None and high - mean <= 1e-12 * mean and same_settling
