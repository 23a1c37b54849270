"""A watch's folder. docs/watch.md describes the columns."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from boltzgrid.errors import InputError
from boltzgrid.record.folder import SCENARIO, claim, write_whole
from boltzgrid.record.storage import StreamFile, file_of, read_batches
from boltzgrid.watch.alarms import Alarm
from boltzgrid_node.standalone.status import Status

#: Not a run's summary.json, so that no command takes this for a run.
SUMMARY = "watch.json"
FORMAT = 1


def _schema(texts: str, counts: str = "", numbers: str = "", flags: str = "") -> pa.Schema:
    kinds = (
        ("time_s", pa.float64()),
        (texts, pa.string()),
        (counts, pa.int64()),
        (numbers, pa.float64()),
        (flags, pa.bool_()),
    )
    return pa.schema([(name, kind) for names, kind in kinds for name in names.split()])


SCHEMAS = {
    "statuses": _schema(
        "node boot state device_fault meter_fault",
        "tick missed_ticks",
        "uptime_s setpoint load output fitness p_min p_max tau frequency_hz secondary",
        "derated islanded",
    ),
    "edges": _schema(
        "sender receiver state", "tick received used lost ignored", "silence_s longest_silence_s"
    ),
    "changes": _schema("node condition detail"),
    "alarms": _schema("alarm node event detail"),
}


def read_table(folder: str | Path, table: str) -> pa.Table:
    """Also of a watch that was killed, or that still goes on. What an older record lacks is null."""
    if table not in SCHEMAS or not (Path(folder) / SUMMARY).exists():
        raise InputError(f"{folder}: has no {table!r}; name a watch's folder, and one of {list(SCHEMAS)}")
    path = file_of(Path(folder) / f"{table}.parquet")
    batches = list(read_batches(path)) if path.exists() else []
    stored = [pa.Table.from_batches(batches)] if batches else []
    return pa.concat_tables([SCHEMAS[table].empty_table(), *stored], promote_options="default")


class WatchRecord:
    """Rows wait in memory until the next `flush` only."""

    def __init__(self, folder: Path) -> None:
        claim(folder)
        (folder / SCENARIO).replace(folder / SUMMARY)  # The claim's mark. A watch has no scenario.
        self._folder, self._started = folder, datetime.now(UTC)
        self._sinks = {table: StreamFile(folder / f"{table}.parquet") for table in SCHEMAS}
        self._rows: dict[str, list[dict[str, Any]]] = {table: [] for table in SCHEMAS}
        self._setups: dict[str, object] = {}
        for table in SCHEMAS:
            self._write(table)  # So that even an empty table has its columns.

    def add_status(self, time_s: float, status: Status) -> None:
        row = {"time_s": time_s, "node": status.name, "boot": status.boot, "state": status.state}
        if status.setup is not None:
            self._setups[status.name] = status.setup.model_dump(exclude_none=True)
        if (reading := status.reading) is not None:
            row |= vars(reading)
            for sender, health in reading.edges.items():
                link = {"time_s": time_s, "sender": sender, "receiver": status.name, "tick": reading.tick}
                self._rows["edges"].append(link | vars(health) | {"ignored": sum(health.ignored.values())})
        self._rows["statuses"].append(row)

    def add_change(self, time_s: float, name: str | None, condition: str, detail: str) -> None:
        self._rows["changes"].append(
            {"time_s": time_s, "node": name, "condition": condition, "detail": detail}
        )

    def add_alarm(self, time_s: float, alarm: Alarm, event: str) -> None:
        row = {"time_s": time_s, "alarm": alarm.kind, "node": alarm.node}
        self._rows["alarms"].append(row | {"event": event, "detail": alarm.detail})

    def flush(self, facts: dict[str, Any]) -> dict[str, Any]:
        """Returns the summary, of which `facts` are a part."""
        for table, rows in self._rows.items():
            if rows:
                self._write(table)
        started = self._started.isoformat()
        summary = {"format": FORMAT, "started": started, **facts, "setups": self._setups}
        write_whole(self._folder / SUMMARY, to_json(summary, indent=2) + b"\n")
        return summary

    def close(self) -> None:
        for sink in self._sinks.values():
            sink.complete()
            sink.remove()

    def _write(self, table: str) -> None:
        self._sinks[table].write([pa.RecordBatch.from_pylist(self._rows[table], SCHEMAS[table])])
        self._rows[table].clear()
