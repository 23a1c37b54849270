"""A record that is not as it was written never passes as sound."""

import json
import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from boltzgrid import InputError, Result, replay, simulate
from boltzgrid.analysis.observer import Observer
from boltzgrid.record import tables
from boltzgrid.record.recorder import Recorder
from boltzgrid.virtual.batch import Batch
from support import ROOT, paper

SCENARIO = paper({"at_s": 0.2, "kind": "outage", "until_s": 0.3}, duration_s=0.6, network__loss=0.2)


def cut_short(folder, mode):
    """As a kill leaves it: the recorder is never closed."""
    batch = Batch([SCENARIO])
    observer = Observer(batch.layout, mode)
    recorder = Recorder(observer, folder, SCENARIO.ticks)

    def watch(stretch, scores):
        if mode == "live":
            stretch.late, stretch.missed = stretch.fate < -9, stretch.setpoint < -9
        recorder.add(stretch, observer.absorb(stretch))

    list(batch.run(watch))
    recorder.expect()
    if mode == "live":
        recorder.write_summary(finished=False)
    recorder.close(finished=False)


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    simulate(SCENARIO, out=folder / "whole")
    (folder / "whole/report.html").unlink()
    with pytest.MonkeyPatch.context() as patch:
        # A summary for every group, however fast the machine: rows beyond the last are no part of a record.
        patch.setattr("boltzgrid.record.recorder._SUMMARY_SHARE", float("inf"))
        for mode in ("live", "sim"):
            cut_short(folder / mode, mode)
    shutil.copytree(ROOT / "tests/formats/1", folder / "format 1")
    for record in folder.iterdir():
        assert replay(record).max_difference < 1e-9
    return folder


@pytest.fixture
def copy(records, tmp_path):
    return lambda name: shutil.copytree(records / name, tmp_path / name)


def edit_summary(folder, edit):
    summary = json.loads((folder / "summary.json").read_text())
    edit(summary)
    (folder / "summary.json").write_text(json.dumps(summary))


FILES = [
    *(("whole", name) for name in ("trace.parquet", "messages.parquet", "summary.json", "scenario.toml")),
    *(("live", name) for name in ("trace.arrows", "messages.arrows")),
    ("sim", "trace.groups"),
]


@pytest.mark.parametrize(("record", "name"), FILES)
def test_a_flipped_bit_a_lost_end_or_a_lost_file_is_found(copy, record, name):
    folder, draw = copy(record), random.Random(name)
    whole = (folder / name).read_bytes()
    # The ends of a Parquet file are where its own checksums would not look.
    places = [0, len(whole) - 1, len(whole) - 6, *draw.sample(range(len(whole)), 15)]
    flipped = [whole[:n] + bytes([whole[n] ^ 1 << draw.randrange(8)]) + whole[n + 1 :] for n in places]
    for content in [*flipped, whole[: len(whole) // 2], whole[:-1], b"", None]:
        (folder / name).unlink()
        if content is not None:
            (folder / name).write_bytes(content)
        with pytest.raises(InputError):
            Result.load(folder)
        with pytest.raises(InputError):
            if replay(folder).max_difference >= 1e-9:
                raise InputError("a difference will do as well")


def test_a_record_without_its_checksums_is_refused(copy):
    (folder := copy("whole")).joinpath("checksums.json").unlink()
    with pytest.raises(InputError, match=r"checksums\.json is missing"):
        Result.load(folder)


@pytest.mark.parametrize(
    ("edit", "place", "size"),
    [
        (lambda s: s.update(cost=s["cost"] + 2), "cost", 2),
        (lambda s: s.update(diverged=True), "diverged", 1),
        (lambda s: s.update(valid=False), "valid", 1),
        (lambda s: s["messages"].update(dropped=s["messages"]["dropped"] - 3), "messages.dropped", 3),
        (lambda s: s["edges"][2].update(loss=s["edges"][2]["loss"] + 0.5), "edges.2.loss", 0.5),
        (lambda s: s["events"].pop(), "events", 1),
        (lambda s: s.update(invented=0), "invented", 1),
    ],
)
def test_replay_says_where_a_summary_was_edited(copy, edit, place, size):
    edit_summary(folder := copy("whole"), edit)
    found = replay(folder)
    assert (found.column, found.max_difference) == (f"summary.{place}", pytest.approx(size))


@pytest.mark.parametrize("change", [{"finished": True}, {"notes": ["sound"]}, {"format": 1}])
def test_replay_refuses_an_edit_that_it_cannot_recompute(copy, change):
    edit_summary(folder := copy("live"), lambda summary: summary.update(change))
    with pytest.raises(InputError, match=r"summary\.json is damaged, or has been edited"):
        replay(folder)


def test_format_1_is_compared_in_all_but_its_verdicts(copy):
    edit_summary(folder := copy("format 1"), lambda s: s.update(optimal_cost=1.0, settled_fraction=0.5))
    assert replay(folder).max_difference < 1e-9
    edit_summary(folder, lambda s: s.update(cost=1.0))
    assert replay(folder).column == "summary.cost"


@pytest.mark.parametrize("name", ["trace", "messages"])
def test_a_short_table_or_stream_of_format_1_is_refused(copy, name):
    path = copy("format 1") / f"{name}.parquet"
    table, stream = pq.read_table(path), path.with_suffix(".arrows")
    pq.write_table(table.slice(0, table.num_rows - 1), path)
    with pytest.raises(InputError, match=f"{name}.parquet ends before"):
        Result.load(path.parent)

    path.unlink()
    with pa.OSFile(str(stream), "wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table, 10)
    assert Result.load(path.parent).table(path.name).equals(table)
    stream.write_bytes(stream.read_bytes()[: stream.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name}.arrows ends before"):
        Result.load(path.parent)


def test_a_key_that_is_missing_or_of_a_wrong_type_is_named(copy):
    path = copy("format 1") / "summary.json"
    whole = json.loads(path.read_text())
    for key in whole.keys() - {"format"}:
        lacking = [{other: whole[other] for other in whole if other != key}] * (key != "edges")
        for summary in [*lacking, whole | {key: [[]]}, whole | {key: 1 if type(whole[key]) is str else "1"}]:
            path.write_text(json.dumps(summary))
            with pytest.raises(InputError, match=f"summary.json (lacks the key|has a wrong) {key}"):
                Result.load(path.parent)


@pytest.mark.parametrize("name", ["trace.parquet", "messages.parquet"])
def test_a_column_that_is_missing_or_of_a_wrong_type_is_named(copy, name):
    path = copy("format 1") / name
    table = pq.read_table(path)
    for number, column in enumerate(table.column_names):
        lists = table.set_column(number, column, pa.array([[1]] * table.num_rows))
        for changed in (table.drop_columns([column]), lists):
            pq.write_table(changed, path)
            with pytest.raises(InputError, match=f"{name} .* the column {column}"):
                Result.load(path.parent)


def test_a_new_optional_column_is_kept_and_replayed_and_not_asked_of_old_records(
    records, tmp_path, monkeypatch
):
    def add_columns(level):
        def optional(scenario, stretch):
            return present(scenario, stretch) | {
                "charge": stretch.setpoint / 2,
                "full": stretch.setpoint > level,
            }

        monkeypatch.setattr(tables, "_optional", optional)

    present = tables._optional
    add_columns(1)
    simulate(SCENARIO, out=tmp_path)
    trace = Result.load(tmp_path).trace
    assert trace["charge"].to_pylist() == [setpoint / 2 for setpoint in trace["setpoint"].to_pylist()]
    assert all(replay(folder).max_difference < 1e-9 for folder in (tmp_path, *records.iterdir()))
    add_columns(2)
    assert replay(tmp_path).column == "full"
