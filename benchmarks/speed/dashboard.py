"""The dashboard of a live run, in Chromium.

    python benchmarks/speed/dashboard.py [FOLDER FOR SCREENSHOTS]

Needs `chromium` on PATH, Playwright, psutil, and an idle machine.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

#: Each scenario with its tick in ms.
GRIDS = {"paper": 20, "synthetic:200": 500}
WINDOW_S = 10


def cpu_percent(pid):
    """Of one core, without the process's children."""
    return psutil.Process(pid).cpu_percent(WINDOW_S)


def measure(page, scenario, tick_ms, folder):
    arguments = ["run", scenario, f"--set=tick_ms={tick_ms}", "--loss=0.1", "--dashboard", "--json"]
    with subprocess.Popen(
        [sys.executable, "-m", "boltzgrid", *arguments, "--out", folder],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as run:
        try:
            url = next(line for line in run.stderr if line.startswith("Dashboard:")).split()[1]
            while not (folder / "summary.json").exists() and run.poll() is None:
                time.sleep(0.1)
            alone = cpu_percent(run.pid)
            start = time.perf_counter()
            page.goto(url)
            page.wait_for_selector("body[data-ready]", state="attached")
            first_frame_s = time.perf_counter() - start
            viewed = cpu_percent(run.pid)
            for pictures in sys.argv[1:]:
                page.screenshot(path=Path(pictures, f"{scenario.replace(':', '-')}.png"), full_page=True)
        finally:
            run.terminate()
        summary = json.loads(run.communicate()[0])
    valid = "yes" if summary["valid"] else "no"
    return f"{first_frame_s:.2f} s | {alone:.1f} % | {viewed:.1f} % | {valid}"


print("| scenario | tick | first frame | orchestrator's CPU, no viewer | with one | valid |")
print("|---|--:|--:|--:|--:|---|")
with sync_playwright() as driver, driver.chromium.launch(executable_path=shutil.which("chromium")) as browser:
    for scenario, tick_ms in GRIDS.items():
        with tempfile.TemporaryDirectory() as out, browser.new_page() as page:
            page.set_viewport_size({"width": 1440, "height": 900})
            print(
                f"| `{scenario}` | {tick_ms} ms | {measure(page, scenario, tick_ms, Path(out))} |", flush=True
            )
