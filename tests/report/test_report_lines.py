"""The electrical network in the report."""

import numpy as np
import pytest
from playwright.sync_api import expect

from boltzgrid import Result, Scenario, simulate
from boltzgrid.cli.display import print_result
from boltzgrid.report.bus_layout import adjacency, buses_around, positions
from boltzgrid.report.diagram import MAX_DRAWN_BUSES, diagram_of
from boltzgrid.report.sections import report_of, write_report
from browser import chromium, tab  # noqa: F401
from support import paper
from triangle import DRAWN, triangle

# ruff: noqa: F811

NAME = "</script><b>A"


@pytest.fixture
def scenario(tmp_path):
    (path := tmp_path / "triangle.toml").write_text(triangle(NAME))
    return Scenario.load(path)


def cells(page, title):
    rows = page.get_by_role("region", name=title).locator("tbody tr").all_inner_texts()
    return [row.split("\t") for row in rows]


def test_the_page_shows_the_full_line_and_the_prices(scenario, tab, tmp_path):
    run = simulate(scenario, out=tmp_path / "run")
    page = tab.open(run.folder / "report.html")
    diagram, (line,) = page.locator(".diagram"), run["lines"]
    drawn = diagram.evaluate(DRAWN)
    assert {"no rating", "under 50 %", "full"} <= drawn.keys() and "overloaded" not in drawn
    assert drawn["lines"][0] == "bus 30 – 40: no rating"
    assert drawn["lines"][1].startswith("bus 20 → 10: 2 ")
    assert f"overloaded for {line['overloaded_s']:g} s" in drawn["lines"][1]
    expect(diagram.locator(".textpoint", has_text=f"10 {NAME}")).to_be_visible()
    diagram.locator(".trace").last.locator(".point").first.hover(force=True)
    expect(diagram.locator(".hovertext")).to_contain_text(f"{NAME}: ")

    ((start, end, _, final, _, peak, excess, _),) = cells(page, "Lines that bind")
    assert (start, end, final, peak) == ("10", "20", "100.0 %", f"{100 * line['peak_loading']:.1f} %")
    assert float(excess.split()[0]) == pytest.approx(2 * (line["peak_loading"] - 1), rel=1e-4)
    for name, *_, own, optimal in cells(page, "Power at the end"):
        assert [float(own), float(optimal)] == pytest.approx([run["prices"][name]] * 2, rel=1e-3)
    for title, ends in (("Local prices", list(run["prices"].values())), ("Highest loading", [100, 100])):
        canvas = page.locator(f"figure:has(h3:text-is('{title}')) .canvas")
        last = "(canvas) => canvas._fullData.map(({ y }) => y.findLast(Number.isFinite))"
        assert canvas.evaluate(last) == pytest.approx(ends, rel=1e-3)


def test_figures_that_a_run_lacks_break_nothing(scenario, tab, tmp_path, capsys):
    cuts = [{"at_s": 1, "kind": "cut", "edge": ["B", other]} for other in (NAME, "C")]
    changes = {
        "split": {"events": cuts},
        "limits": {"generators.0.p_max": 1},
        "priceless": {"controller.algorithm": "ratio-consensus"},
    }
    runs = [simulate(scenario.with_values(values), out=tmp_path / key) for key, values in changes.items()]
    stored = [Result.load(run.folder) for run in runs]
    assert stored[0]["optimal_cost_in_groups"] is None and stored[1]["cause"] == "limits"
    for run in (*runs, *stored):
        print_result(run)
    assert "nan" not in capsys.readouterr().out
    assert b"within the groups" not in report_of(runs[:1]) + report_of(stored[:1])
    assert b"Local price" not in report_of(stored[2:])

    one_bus = simulate(scenario.with_values({"grid.model": "bus"}), out=tmp_path / "bus")
    page = tab.open(write_report([*stored, one_bus], tmp_path / "all.html"))
    assert page.locator(".diagram").count() == 3
    assert "overloaded" in page.locator(".diagram").nth(1).evaluate(DRAWN)
    assert [row[-1] for row in cells(page, "limits: Power at the end")] == ["–"] * 3


def test_a_run_without_lines_says_nothing_of_them():
    page = report_of([simulate(paper(duration_s=1))])
    assert not any(words in page for words in (b"Electrical network", b"Local price", b"Highest loading"))


def test_a_large_network_is_drawn_around_its_fullest_lines(scenario):
    buses = np.arange(1, 10_001).reshape(100, 100)
    start, end = np.append(buses[:, :-1], buses[:-1]).tolist(), np.append(buses[:, 1:], buses[1:]).tolist()
    lines = {"from_bus": start, "to_bus": end, "reactance": [0.1] * len(start), "rating": [9] * len(start)}
    mesh = scenario.with_values({"grid.buses.number": buses.ravel().tolist(), "grid.lines": lines})
    loadings = np.full(len(start), 0.1)
    loadings[[0, 5000, 9000]] = np.nan, -1.5, 1
    diagram = diagram_of(mesh, loadings)
    assert len(diagram.buses) == MAX_DRAWN_BUSES and {5000, 9000} <= set(diagram.lines)
    assert "Of the 10,000 buses, only 400 around the fullest lines" in diagram.caption
    assert [[diagram.buses[bus] for bus in pair] for pair in diagram.ends] == [
        [start[line], end[line]] for line in diagram.lines
    ]
    assert min(diagram_of(mesh).dg_buses) >= 0


@pytest.mark.parametrize(
    ("size", "lines"),
    [
        (1, []),
        (2, []),
        (2, [(0, 1), (1, 0), (1, 1)]),
        (5, [(0, 1), (2, 3)]),
        (9, [(0, leaf) for leaf in range(1, 9)]),
        (300, [(bus, bus + 1) for bus in range(299)]),
    ],
)
def test_no_bus_hides_another(size, lines):
    network = adjacency(size, np.array(lines, int).reshape(-1, 2).T)
    x, y = positions(network)
    assert (np.hypot(x - x[:, None], y - y[:, None]) + np.eye(size)).min() > 0.3
    assert 0 in buses_around(network, np.array([0]), 4)
