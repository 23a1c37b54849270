"""What a run gives back, and what its folder reads as."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from boltzgrid.analysis.observer import Summary
from boltzgrid.analysis.verdict import verdict
from boltzgrid.errors import InputError
from boltzgrid.record import folder as names
from boltzgrid.record.checksums import damaged
from boltzgrid.record.reader import Reader, Tables, rows_per_tick
from boltzgrid.record.storage import join, select
from boltzgrid.scenario.schema import Scenario


class Result:
    """The summary's keys are also attributes and items: `result.converged`, `result["cost"]`."""

    def __init__(
        self,
        scenario: Scenario,
        summary: Summary,
        folder: Path | None,
        batches: Mapping[str, list[pa.RecordBatch]] | None = None,
        tables: Tables | None = None,
    ) -> None:
        self.scenario = scenario
        self.summary = summary
        self.folder = folder
        self._batches = batches or {}
        self._tables = tables or (None if folder is None else Tables(folder))

    @classmethod
    def load(cls, folder: str | Path) -> "Result":
        """Read a run's folder, also that of a run that was killed. A damaged one is refused."""
        reader = Reader(Path(folder))
        if reader.damage is not None:
            raise reader.damage
        return cls(reader.scenario, reader.summary, reader.folder, tables=reader.tables)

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
        # A killed run's table may go on a little further than its summary.
        left, batch = self.summary["ticks"] * rows_per_tick(self.scenario, name), None
        batches: Iterator[pa.RecordBatch]
        if self._tables is None:
            batches = (select(batch, columns) for batch in self._batches.get(name, []))
        else:
            batches = self._tables.batches(name, columns)
        for batch in batches:
            yield batch.slice(0, left)
            if (left := left - batch.num_rows) <= 0:
                return
        if batch is not None:
            raise damaged(self.folder, name, f"ends before the summary's {self.summary['ticks']:,} ticks")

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
