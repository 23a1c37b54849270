"""A sweep's report in a real browser."""

import html

import pytest

from boltzgrid.experiments.sweep import sweep
from browser import chromium, tab  # noqa: F401


def plot(page, title, section):
    return page.locator(f"section:has(> h2:text-is('{section}')) figure:has(h3:text-is('{title}'))")


def test_maps_and_curves_show_the_points_and_what_never_settled(tmp_path, tab):  # noqa: F811
    vary = {"network.latency_ms": [2000, 5, 20], "name": ["=1+1", "<img src=x onerror=alert(1)>"]}
    result = sweep("paper", vary, 6, values={"network.loss": 0.3, "duration_s": 4}, out=tmp_path)
    page = tab.open(tmp_path / "report.html")
    assert "24 of 36 runs settled." in page.inner_text("main")
    assert "5 and 20 come to the same delay" in page.inner_text("main")
    quick = result.points[2]

    heat_map = plot(page, "Median settling time", "Heat maps")
    labels = heat_map.locator(".heatmap-label").all_text_contents()
    assert sorted(filter(None, labels)) == [f"{quick['median_settling_s']:.3g}"] * 4 + ["never"] * 2
    assert heat_map.locator(".ytick text").all_text_contents() == vary["name"]
    assert heat_map.locator("button").all_text_contents() == ["SVG", "PNG"]

    curves = plot(page, "Median settling time", "Curves")
    line, bars, *_ = curves.locator(".canvas").evaluate("canvas => canvas.data")
    assert (line["x"], line["y"]) == ([5, 20, 2000], [quick["median_settling_s"]] * 2 + [None])
    assert bars["y"][0] + bars["error_y"]["array"][0] == pytest.approx(quick["median_settling_s_high"])
    assert [size > 0 for size in bars["marker"]["size"]] == [False, False, True]
    assert curves.locator(".annotation").all_text_contents() == ["never"]


def test_invalid_live_runs_are_flagged_and_claim_nothing(tmp_path, tab, monkeypatch, read_csv):  # noqa: F811
    from boltzgrid import api

    def disturbed(scenario, out, broker):
        result = api.simulate(scenario)
        result.summary["valid"] = scenario.seed != 2
        return result

    monkeypatch.setattr(api, "run", disturbed)
    sweep("paper", seeds=3, live=True, out=tmp_path)
    assert [row["valid"] for row in read_csv(tmp_path / "results.csv")] == ["true", "false", "true"]
    alert = tab.open(tmp_path / "report.html").get_by_role("alert").inner_text()
    assert "Not valid: 1 of 3 runs" in alert
    assert "2 of 2 valid runs settled." in alert


def test_the_command_that_repeats_a_run_is_quoted_and_names_the_plugin(tmp_path, marking):
    values = {"duration_s": 0.1, "controller.algorithm": "marking", "generators.DG2.name": "a;b"}
    report = sweep("paper", {"generators.a;b.p_max": [3, 4]}, values=values).write_report(tmp_path / "r.html")
    command = "boltzgrid sim scenario.toml --plugin FILE.py --set 'generators.a;b.p_max=VALUE' --seed SEED"
    assert html.escape(command) in report.read_text("utf-8")
