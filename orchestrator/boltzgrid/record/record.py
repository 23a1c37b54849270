"""A recorded run: its scenario, its summary, and its tables, which are in a folder or in memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from boltzgrid.analysis.observer import Summary
from boltzgrid.errors import InputError
from boltzgrid.record import storage
from boltzgrid.record.folder import MESSAGES, TRACE, damaged
from boltzgrid.record.tables import MAY_BE_NULL
from boltzgrid.scenario.schema import Scenario


@dataclass(eq=False, repr=False)
class Record:
    scenario: Scenario
    summary: Summary
    folder: Path | None
    #: For each table that the run has, its file or its rows.
    source: Mapping[str, storage.Stored | list[pa.RecordBatch]]

    @cached_property
    def trace(self) -> pa.Table:
        """A row per tick and DG. `.to_pandas()` makes it a data frame."""
        return self.table(TRACE)

    @cached_property
    def message_log(self) -> pa.Table:
        """A row per tick and directed edge."""
        return self.table(MESSAGES)

    def table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        """Those of `columns` that the recorded table `name` has, up to the summary's last tick."""
        if name not in self.source:
            raise InputError(f"{self.folder or self.scenario.name}: this run has no {name}")
        table = pa.Table.from_batches(self.batches(name, columns))
        # Whatever holds the rows, they get the types that they have when read from Parquet.
        plain = [f.with_type(pa.string()) if pa.types.is_dictionary(f.type) else f for f in table.schema]
        return table.cast(pa.schema(plain))

    def batches(self, name: str, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The rows of `table` a batch at a time, for a run that is too long to hold in memory."""
        if name not in self.source:
            return
        # A killed run's table may go on a little further than its summary.
        left = self.row_count(name)
        for batch in self._read(name, columns):
            yield batch.slice(0, left)
            if (left := left - batch.num_rows) <= 0:
                return
        raise self.too_short(name)

    def row_count(self, table: str) -> int:
        per_tick = 2 * len(self.scenario.pairs) if table == MESSAGES else len(self.scenario.generators)
        return int(self["ticks"] * per_tick)

    def too_short(self, file: str) -> InputError:
        return damaged(self.folder, file, f"ends before the summary's {self['ticks']:,} ticks")

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    def __getattr__(self, key: str) -> Any:
        if key in vars(self).get("summary", ()):
            return self.summary[key]
        raise AttributeError(key)

    def _read(self, name: str, columns: list[str] | None) -> Iterator[pa.RecordBatch]:
        if isinstance(source := self.source[name], list):
            yield from (storage.select(batch, columns) for batch in source)
            return
        with source.reading() as path:
            for batch in storage.read_batches(path, columns, source.size):
                for column, values in zip(batch.schema.names, batch.columns, strict=True):
                    if values.null_count and column not in MAY_BE_NULL:
                        raise damaged(self.folder, path.name, f"has nulls in the column {column}")
                yield batch
