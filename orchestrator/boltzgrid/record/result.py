"""What a run gives back, and what its folder reads as."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from boltzgrid.analysis.observer import RECORD_FORMAT, Summary
from boltzgrid.analysis.verdict import verdict
from boltzgrid.errors import InputError
from boltzgrid.record import folder as names
from boltzgrid.record.storage import join, read_batches, select
from boltzgrid.scenario.schema import Scenario


class Result:
    """The summary's keys are also attributes and items: `result.converged`, `result["cost"]`."""

    def __init__(
        self,
        scenario: Scenario,
        summary: Summary,
        folder: Path | None,
        batches: Mapping[str, list[pa.RecordBatch]] | None = None,
    ) -> None:
        self.scenario = scenario
        self.summary = summary
        self.folder = folder
        self._batches = batches or {}

    @classmethod
    def load(cls, folder: str | Path) -> "Result":
        """Read a run's folder, also that of a run that was killed."""
        folder = Path(folder)
        try:
            summary = json.loads((folder / names.SUMMARY).read_bytes())
            version = summary["format"]
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{folder}: has no readable {names.SUMMARY}; name a run's folder") from None
        if version not in range(1, RECORD_FORMAT + 1):
            raise InputError(
                f"{folder}: this release reads formats up to {RECORD_FORMAT}, not {version}; upgrade boltzgrid"
            )
        scenario = Scenario.load(folder / names.SCENARIO)
        # The tables are read by position, so other DGs would silently get each other's numbers.
        if scenario.names != list(summary.get("setpoints", ())):
            raise InputError(
                f"{folder}: {names.SCENARIO} has other DGs than {names.SUMMARY}; undo the change to it, "
                "and edit a copy"
            )
        return cls(scenario, summary, folder)

    @cached_property
    def trace(self) -> pa.Table:
        """A row per tick and DG. `.to_pandas()` makes it a data frame."""
        return self.table(names.TRACE)

    @cached_property
    def message_log(self) -> pa.Table:
        """A row per tick and directed edge."""
        return self.table(names.MESSAGES)

    def table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        """Those of `columns` that the recorded table `name` has, up to the summary's last tick."""
        if not (batches := list(self.batches(name, columns))):
            raise InputError(f"{self.folder or self.scenario.name}: this run has no {name}")
        return join(batches)

    def batches(self, name: str, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The rows of `table` a batch at a time, for a run that is too long to hold in memory."""
        rows_per_tick = len(self.scenario.generators) if name == names.TRACE else 2 * len(self.scenario.pairs)
        # A killed run's journal may go on a little further than its summary.
        left = self.summary["ticks"] * rows_per_tick
        batches: Iterator[pa.RecordBatch]
        if self.folder is None:
            batches = (select(batch, columns) for batch in self._batches.get(name, []))
        else:
            batches = read_batches(self.folder / name, columns)
        try:
            for batch in batches:
                yield batch.slice(0, left)
                if (left := left - batch.num_rows) <= 0:
                    return
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(
                f"{self.folder}: {name} is damaged ({error}); copy it again, or rerun {names.SCENARIO}"
            ) from None

    def write_report(self, path: str | Path | None = None) -> Path:
        """Write the report to `path`, by default report.html in the run's folder or the working one."""
        from boltzgrid.report import write_report

        path = Path(path) if path is not None else (self.folder or Path()) / names.REPORT
        write_report([self], path)
        return path

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    def __getattr__(self, key: str) -> Any:
        if key in vars(self).get("summary", ()):
            return self.summary[key]
        raise AttributeError(key)

    def __repr__(self) -> str:
        return f"<Result of {self.scenario.name!r}: {' '.join(verdict(self.summary))}>"

    def _repr_html_(self) -> str:
        from boltzgrid.report import notebook_html

        return notebook_html(self)
