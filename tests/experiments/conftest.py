import csv
import subprocess

import pytest

from boltzgrid import Scenario, load_plugin, simulate
from boltzgrid_node.algorithms.registry import ALGORITHMS, PLUGINS
from support import COMMAND, ROOT

# The example plugin, which also leaves its process id in `marks` at each batch of a sweep, and then waits
# while the file `hold` exists. The trial on loading has too few DGs to count as a batch.
_HOOKS = """
import os, pathlib, time

class Marking(PriceFlows):
    name = "marking"

    def start(self, now):
        super().start(now)
        if len(now.load) > 100:
            (pathlib.Path({marks!r}) / str(os.getpid())).touch()
            while pathlib.Path({hold!r}).exists():
                time.sleep(0.01)
"""


class MarkingPlugin:
    def __init__(self, folder):
        self.marks, self.hold, self.path = folder / "marks", folder / "hold", folder / "marking.py"
        self.marks.mkdir()
        example = (ROOT / "examples" / "price_flows.py").read_text()
        self.path.write_text(example + _HOOKS.format(marks=str(self.marks), hold=str(self.hold)))

    def pids(self):
        return {int(mark.name) for mark in self.marks.iterdir()}


@pytest.fixture(autouse=True)
def forget_plugins():
    before = dict(ALGORITHMS), dict(PLUGINS)
    yield
    for registry, content in zip((ALGORITHMS, PLUGINS), before, strict=True):
        registry.clear()
        registry.update(content)


@pytest.fixture
def marking(tmp_path):
    plugin = MarkingPlugin(tmp_path)
    load_plugin(plugin.path)
    return plugin


@pytest.fixture
def start():
    """Starts processes, by default the command, and ends those that are left."""
    processes = []

    def start(*arguments, program=COMMAND, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([*program, *map(str, arguments)], **pipes | options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def read_csv():
    def read(path):
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture
def assert_equals_sim():
    def check(row, varied, fixed=None, source="paper"):
        values = (fixed or {}) | {key: row[key] for key in [*varied, "seed"]}
        summary = simulate(Scenario.load(source, values)).summary
        scalars = {key: value for key, value in summary.items() if not isinstance(value, dict | list)}
        # Only the order of this sum's terms depends on the batch.
        if (integral := scalars["imbalance_integral"]) is not None:
            scalars["imbalance_integral"] = pytest.approx(integral, rel=1e-12, abs=0)
        assert {key: row[key] for key in scalars} == scalars
        assert row["messages_dropped"] == summary["messages"]["dropped"]

    return check
