"""`sweep-1` is a sweep's folder of format 1, without its report."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from boltzgrid import InputError, sweep

STORED = Path(__file__).parent / "sweep-1"
SAME = {"vary": {"network.loss": [0, 0.2]}, "seeds": 2, "values": {"duration_s": 1}}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "sweep")


def lose_the_last_row(folder):
    with closing(sqlite3.connect(folder / "runs.sqlite")) as database:
        database.executescript("DELETE FROM runs WHERE run = 3; PRAGMA user_version = 0")


@pytest.mark.parametrize("change", [{}, {"code": ["bbdrd in boltzgrid 0.0.9"], "scenarios": "of other keys"}])
def test_a_finished_one_gives_its_own_rows_under_any_release(folder, change):
    definition = json.loads((folder / "sweep.json").read_text())
    (folder / "sweep.json").write_text(json.dumps(definition | change))
    (folder / "results.csv").unlink()
    result = sweep("paper", **SAME, out=folder)
    assert (result.resumed, [row["format"] for row in result]) == (4, [1] * 4)
    for name in ("results.csv", "points.csv", "runs.sqlite"):
        assert (folder / name).read_bytes() == (STORED / name).read_bytes()
    assert (folder / "report.html").exists()


@pytest.mark.parametrize("change", [{"seeds": 3}, {"values": {"duration_s": 2}}])
def test_another_sweep_is_refused(folder, change):
    lose_the_last_row(folder)
    with pytest.raises(InputError, match="holds a different sweep"):
        sweep("paper", **SAME | change, out=folder)
    assert not (folder / "format-1").exists()


def test_an_unfinished_one_is_put_aside_and_run_again_whole(folder):
    lose_the_last_row(folder)
    for resumed in (0, 4):
        result = sweep("paper", **SAME, out=folder)
        assert (result.resumed, list(result)) == (resumed, list(sweep("paper", **SAME)))
        assert any("format-1/results.csv" in note for note in result.notes)
        earlier = (folder / "format-1/results.csv").read_bytes().splitlines()
        assert earlier == (STORED / "results.csv").read_bytes().splitlines()[:4]
