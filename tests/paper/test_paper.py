"""`boltzgrid paper`: its measurements against known answers, and that each verdict follows from them."""

import json
from dataclasses import replace

import pytest

from boltzgrid import simulate
from boltzgrid.cli import main
from boltzgrid.paper import study as experiments
from boltzgrid.paper.claims import claims_of
from boltzgrid.paper.study import CONSERVING, PRINTED, before_and_after, run_study
from support import PAPER_EQUILIBRIUM, PAPER_OPTIMUM


@pytest.fixture(scope="module")
def study():
    return run_study()


def holding(study):
    return {number for number, claim in enumerate(claims_of(study), 1) if claim.holds}


def test_the_runs_end_at_the_known_answers(study):
    low, high = before_and_after(study.baseline)
    assert low == pytest.approx([1.260, 2.040, 2.820, 1.182, 1.065, 0.635, 0], abs=0.01)
    assert high == pytest.approx(PAPER_OPTIMUM, abs=1e-3)
    assert before_and_after(study.bbdrd[5])[1] == pytest.approx(PAPER_EQUILIBRIUM, abs=1e-3)
    exploring = [1.651, 2.014, 2.618, 1.623, 1.585, 1.232, 1.277]
    assert before_and_after(study.bbdrd[0.5])[1] == pytest.approx(exploring, abs=1e-3)
    assert study.drift[PRINTED].generation == pytest.approx(21, abs=0.05)
    for ending in study.endings[CONSERVING].values():
        assert list(ending["setpoints"].values()) == pytest.approx(PAPER_EQUILIBRIUM, abs=2e-3)


def test_the_verdicts(study):
    assert holding(study) == {1, 2, 3, 5, 6}
    assert [claim.fitted for claim in claims_of(study)] == [True] * 3 + [False] * 5


def test_every_verdict_turns_with_other_measurements(study):
    other_fleet = {"generators.DG6.cost.factor": 0.1, "generators.DG7.cost.factor": 0.3, "plant.droop": 0.06}
    on_a_line = study.endings[PRINTED] | {"ring": study.endings[PRINTED]["line"]}
    other = replace(
        study,
        baseline=simulate(study.baseline.scenario.with_values(other_fleet | {"duration_s": 2})),
        without_plant=dict(zip(study.without_plant, reversed(study.without_plant.values()), strict=True)),
        endings=study.endings | {PRINTED: on_a_line},
        drift=study.drift | {PRINTED: study.drift[CONSERVING]},
    )
    assert holding(other) == {4, 7, 8}


def test_the_command_writes_its_report_once(study, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(experiments, "run_study", lambda: study)  # The real one, from the fixture.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["paper", "--json", "--out", str(tmp_path)]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed == json.loads((tmp_path / "claims.json").read_text())
    assert {path.name for path in tmp_path.iterdir()} == {"claims.json", "report.html"}
    assert printed["assumed"]["droop"] == "15 kW/Hz in all"

    page = (tmp_path / "report.html").read_text()
    assert all(claim["measured"].replace("'", "&#x27;") in page for claim in printed["claims"])
    assert "These values are assumed" in page and page.count("It does not hold.") == 3
    assert page.count('<figure class="plot"') == 13
    assert main(["paper", "--out", str(tmp_path)]) == 2
