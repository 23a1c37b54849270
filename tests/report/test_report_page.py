"""The report in a real browser, checked against the trace."""

import csv
import io
import struct
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect

from boltzgrid import Scenario, simulate
from boltzgrid.report.sections import write_report
from boltzgrid.scenario.tuning import tuning_of
from browser import chromium, tab  # noqa: F401
from support import by_tick, paper

# ruff: noqa: F811

SCRIPT, FORMULA = "</script><script>alert(1)</script>", "=1+1"
NAMES = ["DG1", SCRIPT, FORMULA, "<b>&amp;", "DG5", "DG6", "DG7"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    scenario = paper(name=SCRIPT, network__loss=0.1, network__latency_ms=40, duration_s=8)
    renamed = scenario.with_values({f"generators.{n}.name": name for n, name in enumerate(NAMES)})
    return simulate(renamed, out=tmp_path_factory.mktemp("run"))


def plot(page, title):
    return page.locator(f"figure:has(h3:text-is('{title}'))")


def rows_of(data):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"))))


def saved_points(tab, title):
    """What a plot's CSV button saves: rows of seconds and value, for each series and DG."""
    lines = {}
    for series, node, *point in rows_of(tab.download(plot(tab.page, title).get_by_text("CSV")))[1:]:
        lines.setdefault((series, node), []).append([float(number) for number in point])
    return {key: np.array(points).T for key, points in lines.items()}


def wait_for_range(page, start, end, within=1e-9):
    page.wait_for_function(
        """([start, end, within]) => [...document.querySelectorAll("[data-linked] .canvas")]
            .map((canvas) => canvas._fullLayout.xaxis.range)
            .every(([from, to]) => Math.abs(from - start) <= within && Math.abs(to - end) <= within)""",
        arg=[start, end, within],
    )


def test_plots_and_their_exports_hold_the_trace_and_names_stay_text(run, tab):
    page = tab.open(run.folder / "report.html")
    assert page.inner_text("h1") == SCRIPT
    assert page.inner_text("section >> nth=0").startswith("Settled at the logit equilibrium")
    assert (
        page.locator("[data-linked] .shapelayer path").count() == page.locator("[data-linked]").count() == 9
    )
    assert plot(page, "Fitness").locator(".legendtext").all_text_contents() == NAMES
    assert page.locator("option").all_text_contents() == ["all", *NAMES]
    graph = plot(page, "Who talks to whom")
    assert graph.locator(".textpoint").all_text_contents() == NAMES
    worst = max(edge["loss"] for edge in run.edges)
    assert f"{100 * worst:.3g} % · 40 ms" in graph.locator(".annotation").all_text_contents()

    setpoint, fitness, load = (by_tick(run.trace, key) for key in ("setpoint", "fitness", "load"))
    # The captions' formulas, on the ring.
    x = setpoint / tuning_of(run.scenario).base_power
    sides = [(np.roll(x, step, 1), np.roll(fitness, step, 1)) for step in (1, -1)]
    seconds = np.arange(run.ticks) * 0.02
    for title, series, expected in [
        ("Power", "", setpoint),
        ("Power", "equilibrium", by_tick(run.trace, "equilibrium")),
        ("Power", "optimum", by_tick(run.trace, "optimum")),
        ("Fitness", "", fitness),
        ("Exploitation", "", x * sum(xj * (fitness - fj) for xj, fj in sides)),
        ("Exploration", "", x * sum(xj * np.log(xj / x) for xj, _ in sides) / 5),
        ("Entropy", "", -x * np.log(x)),
    ]:
        lines = saved_points(tab, title)
        for name, values in zip(NAMES, expected.T, strict=True):
            drawn = np.interp(seconds, *lines[series, "'" * (name == FORMULA) + name])
            assert drawn == pytest.approx(values, rel=1e-5, abs=1e-7), title
    percent = 100 / load.sum(axis=1)
    for title, series, expected in [
        ("Imbalance", "imbalance", percent * np.abs((setpoint - load).sum(axis=1))),
        ("Distance", "to target", percent * np.abs(setpoint - by_tick(run.trace, "equilibrium")).sum(axis=1)),
        ("Frequency", "frequency", by_tick(run.trace, "frequency_hz")[:, 0]),
    ]:
        assert saved_points(tab, title)[series, ""][1] == pytest.approx(expected, rel=1e-9, abs=2e-10)

    svg = ElementTree.fromstring(tab.download(page.get_by_label("Save Power as SVG")))
    assert {*NAMES, "set-point (kW)", "load +3 at DG1"} <= set(svg.itertext())
    assert svg.find(".//{*}script") is None
    png = tab.download(page.get_by_label("Save Power as PNG"))
    assert (png[1:4], *struct.unpack(">II", png[16:24])) == (b"PNG", 2160, 1260)
    trace = rows_of(tab.download(page.get_by_text("Save trace.csv")))
    assert [float(row[trace[0].index("setpoint")]) for row in trace[1:]] == setpoint.ravel().tolist()
    assert tab.download(page.get_by_text("Save scenario.toml")) == (run.folder / "scenario.toml").read_bytes()


def test_plots_zoom_together_and_show_one_dg_by_mouse_and_by_keyboard(run, tab):
    page = tab.open(run.folder / "report.html")
    legend = plot(page, "Power").locator(".legendtext")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(legend).to_have_text(["DG1", "equilibrium", "optimum"], timeout=30_000)
    page.keyboard.press("Home")
    expect(legend).to_have_count(9, timeout=30_000)
    for key in ["Tab", *"0.5", "Tab", "2", "Tab"]:
        page.keyboard.press(key)
    wait_for_range(page, 0.5, 2)
    page.keyboard.press("Enter")
    wait_for_range(page, 0, 8)

    box = plot(page, "Power").locator(".nsewdrag").bounding_box()
    low, high = plot(page, "Power").locator(".canvas").evaluate("canvas => canvas._fullLayout.yaxis.range")
    on_line = box["y"] + box["height"] * (high - run.setpoints[FORMULA]) / (high - low)
    left, right = (box["x"] + share * box["width"] for share in (0.5, 0.75))
    page.mouse.move(left, on_line)
    page.mouse.down()
    page.mouse.move(right, on_line, steps=2)
    page.mouse.up()
    wait_for_range(page, 4, 6, within=0.05)
    assert float(page.input_value("[name=from]")) == pytest.approx(4, abs=0.05)

    page.mouse.move(left, on_line)
    expect(plot(page, "Power").locator(".hovertext")).to_contain_text(FORMULA, timeout=30_000)
    # Plotly would take a click this soon after the drag for the second of a double click.
    page.wait_for_function("() => Date.now() - document.querySelector('.canvas')._mouseDownTime > 300")
    page.mouse.click(left, on_line)
    expect(page.locator("select")).to_have_value(FORMULA, timeout=30_000)
    expect(legend).to_have_text([FORMULA, "equilibrium", "optimum"], timeout=30_000)
    ranges = page.locator("[data-linked] .canvas").evaluate_all("all => all.map((c) => c.layout.xaxis.range)")
    assert ranges == [pytest.approx([4, 6], abs=0.05)] * 9
    # Two real clicks can be too far apart on a busy machine.
    plot(page, "Frequency").locator(".canvas").evaluate("canvas => canvas.emit('plotly_doubleclick')")
    wait_for_range(page, 0, 8)


def test_overlaid_runs_keep_their_own_lines_and_verdicts(run, tab, tmp_path):
    other = simulate(paper(duration_s=1), out=tmp_path / "=short")
    write_report([run, other], tmp_path / "both.html")
    page = tab.open(tmp_path / "both.html")
    verdicts = page.locator(".banner p").all_inner_texts()
    assert [text.split()[0] for text in verdicts] == ["Settled", "Not"]
    assert plot(page, "Fitness").locator(".legendtext").all_text_contents() == [run.folder.name, "=short"]
    wait_for_range(page, 0, 8)
    lines = saved_points(tab, "Frequency")
    for label, result in [(run.folder.name, run), ("'=short", other)]:
        assert lines[label, ""][1].tolist() == by_tick(result.trace, "frequency_hz")[:, 0].tolist()


def test_two_hundred_dgs_fit_a_phone_and_one_shows_with_its_target(tab, tmp_path):
    result = simulate(Scenario.load("synthetic:200"), out=tmp_path)
    tab.page.set_viewport_size({"width": 360, "height": 740})
    page = tab.open(tmp_path / "report.html")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert len({round(box.bounding_box()["height"]) for box in page.locator("dd").all()}) == 1
    assert len(saved_points(tab, "Power")) == 200
    page.select_option("select", name := result.scenario.names[-1])
    lines = saved_points(tab, "Power")
    assert list(lines) == [("", name), ("optimum", name)]
    assert lines["optimum", name][1, -1] == pytest.approx(result.optimum[name], rel=1e-6)


def test_the_plots_in_view_are_drawn_first(run, tab):
    tab.page.add_init_script("""
        new MutationObserver(() => {
            window.first ??= [...document.querySelectorAll("figure:has(svg) h3")].map((h) => h.textContent);
        }).observe(document, { subtree: true, attributeFilter: ["data-shown"] });
        document.addEventListener("readystatechange", () => {
            document.querySelector("figure:not([data-linked])").scrollIntoView();
        });
    """)
    assert tab.open(run.folder / "report.html").evaluate("first") == ["Who talks to whom"]


def test_a_result_shows_itself_in_a_notebook(tab, tmp_path):
    result = simulate(paper(name=SCRIPT))
    cell = tmp_path / "cell.html"
    cell.write_text(f'<meta charset="utf-8">{result._repr_html_()}', "utf-8")
    page = tab.open(cell, ready="iframe")
    frame = page.frame_locator("iframe")
    frame.locator("body[data-ready]").wait_for()
    assert page.inner_text("p").startswith("Settled at the logit equilibrium")
    assert frame.locator("h1").inner_text() == SCRIPT
    assert tab.download(frame.get_by_label("Save Power as PNG"))[1:4] == b"PNG"
