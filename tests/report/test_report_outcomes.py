"""However a run went, its report opens and says so first."""

import json
import subprocess

import pytest

from boltzgrid import Result, Scenario, simulate
from boltzgrid.analysis.verdict import verdict as sentences_of
from boltzgrid.cli import main
from boltzgrid.report.tables import headline
from browser import chromium, tab  # noqa: F401
from support import COMMAND, ROOT, paper, wait_until

# ruff: noqa: F811


def opened(tab, folder):
    """The text of the verdict and of the whole page, and the titles of the plots."""
    page = tab.open(folder / "report.html")
    text = page.inner_text("main")
    assert not {"nan", "NaN", "None", "inf", "null", "undefined"} & set(text.split())
    assert page.locator("figure:not(:has(.scatterlayer path))").count() == 0
    return page.inner_text(".banner"), text, page.locator("figure h3").all_inner_texts()


def test_a_live_run_that_was_killed(tab, tmp_path):
    folder = tmp_path / "run"
    arguments = ["run", "--set", "duration_s=600", "--broker", "embedded", "--out", folder]
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL) as process:
        try:
            summary = folder / "summary.json"
            wait_until(lambda: summary.exists() and json.loads(summary.read_bytes())["ticks"] >= 50)
        finally:
            process.kill()
    assert not (folder / "trace.parquet").exists()
    assert main(["report", str(folder), "--csv", str(tmp_path / "trace.csv")]) == 0
    ticks = Result.load(folder).ticks
    assert len((tmp_path / "trace.csv").read_bytes().splitlines()) == 1 + 7 * ticks
    verdict, text, titles = opened(tab, folder)
    assert f"Stopped early, after {ticks * 0.02:g} s." in verdict
    assert "boltzgrid replay ." in text
    assert {"Frequency", "Who talks to whom"} <= set(titles)


def test_a_run_that_diverged(tab, tmp_path):
    simulate(paper(controller__algorithm="bbdrd-euler", controller__alpha=5000), out=tmp_path)
    verdict, text, _ = opened(tab, tmp_path)
    assert verdict.startswith("Diverged")
    assert tab.page.get_by_role("alert").count() == 1
    assert "too large to draw" in text


def test_an_interrupted_run_that_is_not_valid(tab, tmp_path):
    def interrupt(observer, ticks):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(paper(duration_s=600), out=tmp_path, progress=interrupt)
    result = Result.load(tmp_path)
    result.summary |= {"valid": False, "missed_ticks": 99}
    result.write_report()
    verdict, _, _ = opened(tab, tmp_path)
    assert verdict.startswith("Not valid")
    assert "Stopped early" in verdict
    assert tab.page.get_by_role("alert").count() == 1


def test_one_dg_for_one_tick_with_no_plant(tab, tmp_path):
    alone = {"name": "A", "p_max": 5, "load": 2, "cost": {"c2": 1}}
    simulate(Scenario(generators=[alone], duration_s=0.02, tick_ms=20), out=tmp_path)
    _, _, titles = opened(tab, tmp_path)
    assert titles[:5] == ["Power", "Fitness", "Imbalance", "Distance", "Generation and demand"]
    assert not {"Frequency", "Exploration", "Who talks to whom"} & set(titles)


@pytest.mark.parametrize(("fraction", "shown"), [(0.9953, "99.5%"), (0.9999, "99.9%"), (1.0, "100.0%")])
def test_the_time_settled_is_not_rounded_up_to_always(fraction, shown):
    summary = simulate(paper(duration_s=0.1)).summary | {
        "follows_profiles": True,
        "settled_fraction": fraction,
    }
    assert sentences_of(summary)[0].endswith(f" {shown} of the time.")


def test_a_day_of_profiles(tab, tmp_path):
    result = simulate(ROOT / "examples/solar_day.toml", out=tmp_path)
    verdict, text, _ = opened(tab, tmp_path)
    assert verdict.startswith("Over 24 h of profiles")
    assert f"{result.totals['curtailed']:.4g} kWh" in text
    assert f"Each second stands for {24 * 60 / (result.ticks * result.tick_ms / 1000):g} min" in text


def test_an_idle_tie_imports_zero_and_not_a_rounding_error():
    units = [
        {"name": "A", "p_max": 5, "load": 1.5, "cost": {"c1": 0.05}},
        {"name": "T", "tie": True, "p_max": 10, "cost": {"c1": 0.3}},
    ]
    result = simulate(Scenario(unit="kW", duration_s=60, generators=units))
    assert headline(result)["Final import"] == "0 kW"
