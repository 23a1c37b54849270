"""The electrical network on the dashboard."""

from playwright.sync_api import expect

from browser import chromium, tab  # noqa: F401
from triangle import DRAWN, triangle

NAME = "</script><b>A"


def test_the_lines_and_prices_follow_the_run(tab, start, tmp_path):  # noqa: F811
    (tmp_path / "triangle.toml").write_text(triangle(NAME))
    live = start(tmp_path / "triangle.toml")
    page = tab.open(live.url)
    diagram = page.locator("#diagram .canvas")

    page.locator("#diagram .legendtext", has_text="full").wait_for()
    page.locator("#facts", has_text="100.0 %").wait_for()
    assert diagram.evaluate(DRAWN)["lines"][0] == "bus 30 – 40: no rating"
    expect(diagram.locator(".textpoint", has_text=f"10 {NAME}")).to_be_visible()
    page.locator("[data-series=price]").scroll_into_view_if_needed()
    # A, behind the full line, has a higher price than B.
    page.wait_for_function(
        """() => {
            const last = (key) => document.querySelector(`[data-series=${key}] .canvas`).data
                .map(({ y }) => y.findLast(Number.isFinite));
            return last("price")[0] > last("price")[1] + 1 && Math.abs(last("max_loading")[0] - 100) < 0.5;
        }"""
    )

    diagram.locator(".trace").last.locator(".point").last.click(force=True)
    expect(page.locator("[name=node] :checked")).to_have_text("C")
    live.post("act", kind="trip", node=NAME)
    page.locator("#diagram .legendtext", has_text="overloaded").wait_for()
    assert diagram.evaluate(DRAWN)["DGs"][0].endswith("tripped")
    live.post("stop")
    live.end()
