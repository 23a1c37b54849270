"""Each folder here is a run as a release stored it. Every later release must open it whole."""

import json
from pathlib import Path

import pytest
from scipy.special import wrightomega

from boltzgrid import Result, replay, simulate
from boltzgrid_node.control.fleet import Fleet

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/summary.json"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_it_opens_replays_and_reports(folder, tmp_path):
    result = Result.load(folder)
    assert result.summary == json.loads((folder / "summary.json").read_text())
    assert len(result.trace) == result.ticks * len(result.setpoints)
    assert replay(result).max_difference < 1e-9
    assert result.name in result.write_report(tmp_path / "report.html").read_text()


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_its_scenario_reruns_to_the_same_end(folder):
    assert simulate(folder / "scenario.toml").setpoints == pytest.approx(
        Result.load(folder).setpoints, abs=1e-9
    )


def test_format_1_replays_with_the_omega_that_made_it(monkeypatch):
    with monkeypatch.context() as release:
        release.setattr(Fleet, "omega", staticmethod(wrightomega))
        result = simulate("paper")
    assert replay(result).max_difference > 0
    result.summary["format"] = 1
    assert replay(result).max_difference == 0
