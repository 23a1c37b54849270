import pyarrow as pa
import pytest

from boltzgrid.record.storage import StreamFile
from boltzgrid.watch.record import SCHEMAS, SUMMARY, read_table


@pytest.mark.parametrize("finished", [True, False])
def test_a_record_from_before_the_alarms_opens_whole(tmp_path, finished):
    later = ("meter_fault", "derated", "islanded")
    schema = pa.schema([field for field in SCHEMAS["statuses"] if field.name not in later])
    row = dict.fromkeys(schema.names) | {"time_s": 1.0, "node": "A", "tick": 3, "secondary": 0.5}
    (tmp_path / SUMMARY).write_text("{}")
    file = StreamFile(tmp_path / "statuses.parquet")
    file.write([pa.RecordBatch.from_pylist(rows, schema) for rows in ([], [row], [row])])
    file.complete() if finished else file.release()

    table = read_table(tmp_path, "statuses")
    assert (table.schema, table.to_pylist()) == (SCHEMAS["statuses"], [row | dict.fromkeys(later)] * 2)
    assert read_table(tmp_path, "alarms").num_rows == 0
