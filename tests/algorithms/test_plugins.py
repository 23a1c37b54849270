"""Users' own algorithms: the tutorial, and each mistake that loading or running must explain."""

import hashlib
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from boltzgrid import (
    Algorithm,
    InputError,
    Replay,
    RunError,
    load_plugin,
    margin,
    replay,
    run,
    simulate,
    sweep,
)
from boltzgrid.field.deployment import write_field_deployment
from boltzgrid.plugins.loading import tried_algorithm
from boltzgrid.virtual.batch import summarise
from boltzgrid_node.algorithms.registry import ALGORITHMS, BUILT_IN, PLUGINS
from support import PAPER_OPTIMUM, ROOT, boltzgrid, paper, setpoints, summary_of, undisturbed

TUTORIAL = ROOT / "examples" / "price_flows.py"
CHOSEN = ["--set", "controller.algorithm=price-flows"]
STEP = "        their_price, their_flow = now.heard"
START = "        self.price = now.fleet.fitness(now.load)"
RETURN = "return power, [edges.own(self.price), self.flow]"


@pytest.fixture(autouse=True)
def only_built_in_algorithms_afterwards():
    yield
    PLUGINS.clear()
    for name in ALGORITHMS.keys() - BUILT_IN.keys():
        del ALGORITHMS[name]


def variant(folder, changes):
    code = TUTORIAL.read_text()
    for old, new in changes.items():
        assert old in code
        code = code.replace(old, new)
    (folder / "mine.py").write_text(code)
    return folder / "mine.py"


def before(line, added):
    return {line: f"        {added}\n{line}"}


def test_the_manual_shows_the_tutorial_file():
    assert TUTORIAL.read_text() in (ROOT / "docs" / "plugins.md").read_text()


def test_the_tutorial_settles_in_sim_and_live_and_replays_only_with_its_own_file(tmp_path):
    options = ["--plugin", TUTORIAL, *CHOSEN, "--set", "duration_s=3", "--set", "plant=none"]
    virtual = summary_of("sim", *options, cwd=tmp_path)
    live = undisturbed(
        lambda attempt: summary_of("run", *options, "--out", tmp_path / str(attempt)) | {"attempt": attempt},
        accept=lambda summary: summary["valid"] or summary["converged"],
    )
    for summary in (virtual, live):
        assert summary["converged"] and setpoints(summary) == pytest.approx(PAPER_OPTIMUM, abs=0.005)
        assert summary["algorithm"] == f"price-flows@{hashlib.sha256(TUTORIAL.read_bytes()).hexdigest()[:16]}"

    folder = tmp_path / str(live["attempt"])
    assert summary_of("replay", folder, "--plugin", TUTORIAL)["max_difference"] < 1e-9
    missing = boltzgrid("replay", folder)
    assert missing.returncode == 2 and live["algorithm"] in missing.stderr and "--plugin" in missing.stderr
    edited = boltzgrid("replay", folder, "--plugin", variant(tmp_path, {"halfway": "half way"}))
    assert edited.returncode == 2 and f"used {live['algorithm']}, but price-flows@" in edited.stderr


def test_a_node_loads_a_plugin_with_no_heavy_import():
    code = (
        "import sys, pathlib; from boltzgrid_node.algorithms.registry import find_algorithm;"
        f"find_algorithm('price-flows', pathlib.Path({str(TUTORIAL)!r})); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert {name for name in modules if name.startswith("boltzgrid.")} == {"boltzgrid.errors"}
    assert not {"pyarrow", "scipy", "plotly"} & set(modules)


def install(folder, changes):
    variant(folder, changes)
    (metadata := folder / "mine-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[boltzgrid.algorithms]\nprice-flows = mine:PriceFlows\nbroken = absent:Thing\n"
    )


def test_an_entry_point_needs_no_option(tmp_path):
    install(tmp_path, {})
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = boltzgrid("run", *CHOSEN, "--set", "duration_s=0.2", "--json", cwd=tmp_path, env=env)
    assert done.returncode == 0 and "price-flows@" in done.stdout
    broken = boltzgrid("sim", "--set", "controller.algorithm=broken", cwd=tmp_path, env=env)
    assert broken.returncode == 2 and "No module named 'absent'" in broken.stderr


def test_a_class_runs_in_virtual_time_and_says_why_not_live():
    class OwnLoad(Algorithm):
        name, fields = "own-load", ("nothing",)

        def start(self, now):
            pass

        def step(self, now):
            return now.load, [np.zeros(len(self.edges))]

    assert load_plugin(OwnLoad) == ["own-load"]
    scenario = paper(controller__algorithm="own-load", plant=None, duration_s=1)
    result = simulate(scenario)
    assert result.algorithm == "own-load@unsaved" and result.setpoints["DG1"] == pytest.approx(3 + 9 / 7)
    with pytest.raises(RunError, match="save its class as FILE"):
        run(scenario)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"def start(self, now):": "def start(self, now)"}, r'(?s)mine.py", line 14.*SyntaxError'),
        ({"import numpy as np": "import nunpy as np"}, r"(?s)line 3.*import nunpy.*No module"),
        ({"(Algorithm)": ""}, "defines no algorithm"),
        ({'    name = "price-flows"\n': ""}, "needs a name"),
        ({'"price-flows"': '"admm"'}, "that of a built-in"),
        ({"def step(": "def stepp("}, "has no method step"),
        ({'fields = ("price", "flow")': 'fields = ("price")'}, "needs a comma"),
        *(({'("price", "flow")': f'("{name}", "flow")'}, "reserved") for name in ("v", "boot", "seq")),
        ({'{"gain":': '{"alpha":'}, "already a key"),
        ({'("flow", "price")': '("flows",)'}, "checkpoints 'flows'"),
        ({RETURN: "return power"}, r"return setpoints, \[price, flow\]"),
        ({RETURN: "return power, [self.price, self.flow]"}, "the field 'price' .* per edge end"),
        ({"return power,": "return 1.0,"}, "the set-points as 1.0"),
        ({"np.where(now.fresh, proposal, self.flow)": "proposal"}, "NaN until then"),
        (before(START, "self.table = np.ones(3)"), r"self.table in the shape \(3,\)"),
        ({"(power - wanted)": "(power - wanted).mean()"}, "on its own"),
        ({"self.constants.stiffness": "self.constants.stiffness[0] + 0 * now.load"}, "on its own"),
        ({"(power - wanted)": "(power - wanted) * np.random.uniform(0.9, 1)"}, "random numbers"),
        (before(START, "self.ticks = 0") | before(STEP, "self.ticks += 1"), "changes self.ticks"),
        (before(START, "self.past = []") | before(STEP, "self.past.append(now.load)"), "changes self.past"),
        (
            before(START, "self.box = {'flow': self.flow + 0}") | before(STEP, "self.box['flow'] += 1"),
            "changes self.box",
        ),
        (
            before(START, "self.count = np.ones(len(now.load)).cumsum")
            | before(STEP, "self.count.__self__[:] += 1; self.gain = 0.2 / self.count.__self__"),
            "stalls or restarts",
        ),
    ],
)
def test_a_mistake_is_refused_on_loading(changes, message, tmp_path):
    with pytest.raises(InputError, match=message) as refusal:
        load_plugin(variant(tmp_path, changes))
    assert "mine.py" in str(refusal.value) and "boltzgrid_node" not in str(refusal.value)
    assert ALGORITHMS == BUILT_IN


def test_a_missing_file_and_two_files_of_one_name_are_bad_input(tmp_path):
    assert "No such file" in (done := boltzgrid("sim", "--plugin", tmp_path / "no.py")).stderr
    twice = boltzgrid("sim", "--plugin", TUTORIAL, "--plugin", variant(tmp_path, {}))
    assert done.returncode == twice.returncode == 2 and "also defines 'price-flows'" in twice.stderr


def shows_only_the_users_line(text):
    frames = re.findall(r'File "(.*)", line (\d+), in (\w+)', text)
    return frames == [("mine.py", "21", "step")] and "np.ones(2).reshape(3)" in text and "ValueError" in text


@pytest.mark.parametrize(("command", "tick"), [("sim", 0), ("sim", 30), ("run", 30)])
def test_an_exception_shows_the_users_line(command, tick, tmp_path):
    path = variant(tmp_path, before(STEP, f"if (now.age == {tick}).any(): np.ones(2).reshape(3)"))
    done = boltzgrid(command, "--plugin", path, *CHOSEN, cwd=tmp_path)
    assert done.returncode == 1 and shows_only_the_users_line(done.stderr), done.stderr


def test_an_exception_in_a_batch_shows_the_line_that_ran(tmp_path):
    path = variant(tmp_path, before(STEP, "if (now.age == 30).any(): np.ones(2).reshape(3)"))
    load_plugin(path)
    path.unlink()
    with pytest.raises(RunError) as failure:
        summarise([paper(controller__algorithm="price-flows")])
    assert shows_only_the_users_line(str(failure.value))


def test_a_plugin_that_turns_to_nan_diverges_live_as_in_virtual_time(tmp_path):
    load_plugin(variant(tmp_path, before(STEP, "self.price = np.where(now.age > 9, np.nan, self.price)")))
    scenario = paper(controller__algorithm="price-flows", duration_s=1.5)
    live = run(scenario)
    assert "lost" not in live.message_log["fate"].to_pylist()  # As a message with a null in it would be.
    assert live.diverged and simulate(scenario).diverged and replay(live).max_difference == 0


def test_every_public_name_is_there():
    package = sys.modules["boltzgrid"]
    assert {"Algorithm", "load_plugin", "margin", "sweep"} <= set(package.__all__)
    assert all(callable(getattr(package, name)) for name in package.__all__ if name != "__version__")


def noisy(noise, start="pass", module=""):
    """The tutorial, with `noise` added to each set-point that it returns."""
    return {
        '{"gain":': '{"noise": "its size", "gain":',
        "\n\nclass PriceFlows": f"import random\n{module}\n\nclass PriceFlows",
        **before(
            START, f"self.noise, self.count = self.constants.parameter('noise', 0), 0 * now.age; {start}"
        ),
        RETURN: f"self.count = self.count + 1; {RETURN.replace('power', f'power + ({noise})')}",
    }


FRESH = "np.random.default_rng().normal(size=len(power))"


@pytest.mark.parametrize(
    ("changes", "values", "message"),
    [
        (noisy(f"self.noise * {FRESH}"), {"controller__noise": 0.1}, "trial is repeated"),
        (noisy(f"self.noise * {FRESH}"), {"controller__noise": 1e-13}, "trial is repeated"),
        (noisy(f"self.noise * (now.age > 50_000) * {FRESH}"), {"controller__noise": 1}, "trial is repeated"),
        (noisy(f"self.noise * (self.count > 400) * {FRESH}"), {"controller__noise": 1}, "trial is repeated"),
        (noisy(f"{FRESH} if now.tau is None else 0"), {"controller__tau": None}, "trial is repeated"),
        (
            noisy(f"np.isnan(self.constants.alpha) * {FRESH}"),
            {"controller__alpha": None},
            "trial is repeated",
        ),
        (noisy(f"(now.tau > 99) * {FRESH}"), {"controller__tau": [[0, 5], [60, 100]]}, "trial is repeated"),
        (noisy("(self.count > 9999) * random.random()"), {}, "draws random numbers"),
        (noisy("(self.count > 9999) * np.random.rand()", start="np.random.seed(1)"), {}, "draws random"),
        (noisy("(self.count > 9999) * RNG.random()", module="RNG = np.random.default_rng(1)"), {}, "draws"),
        (noisy("0", start="self.rng = np.random.default_rng(1)"), {}, "generator .* in self.rng"),
        (noisy("self.noise * power.mean()"), {"controller__noise": 0.1}, "on its own"),
    ],
)
def test_what_the_defaults_hide_is_refused_for_a_run(changes, values, message, tmp_path):
    load_plugin(variant(tmp_path, changes))
    with pytest.raises(InputError, match=message):
        simulate(paper(controller__algorithm="price-flows", **values))


@pytest.mark.parametrize(
    "command",
    [
        ["sim", "--set", "controller.noise=2"],
        ["run", "--set", "controller.noise=2"],
        ["margin", "--within", "1", "--set", "controller.noise=2"],
        ["deploy", "--out", "site", "--set", "controller.noise=2"],
        ["sweep", "--vary", "controller.noise=0.5,1,2"],
    ],
    ids=lambda command: command[0],
)
def test_every_command_tries_the_runs_own_parameters(command, tmp_path):
    path = variant(tmp_path, noisy(f"(self.noise > 1) * {FRESH}"))
    done = boltzgrid(*command, "--plugin", path, *CHOSEN, cwd=tmp_path)
    assert done.returncode == 2 and "a seed would not decide its runs" in done.stderr, done.stderr
    assert command[0] != "sweep" or "(at controller.noise=2)" in done.stderr


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder whose packages count as installed."""
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("mine", None)


@pytest.mark.parametrize(
    "start",
    [
        lambda scenario, _: simulate(scenario),
        lambda scenario, _: run(scenario),
        lambda scenario, _: sweep(scenario),
        lambda scenario, _: margin(scenario, within_s=1),
        write_field_deployment,
    ],
    ids=["simulate", "run", "sweep", "margin", "field"],
)
def test_every_function_finds_an_entry_point_and_tries_the_runs_own_parameters(start, site):
    install(site, noisy(f"(self.noise > 1) * {FRESH}"))
    with pytest.raises(InputError, match="a seed would not decide its runs"):
        start(paper(controller__algorithm="price-flows", controller__noise=2), site / "out")


def test_an_entry_point_that_fails_its_first_trial_is_refused_every_time(site):
    install(site, noisy("power.mean()"))
    for _ in range(2):
        with pytest.raises(InputError, match=r"mine\.py: .*on its own"):
            simulate(paper(controller__algorithm="price-flows"))


def test_a_replay_finds_an_entry_point(site):
    install(site, {})
    result = simulate(paper(controller__algorithm="price-flows", duration_s=0.2))
    del ALGORITHMS["price-flows"], PLUGINS["price-flows"]
    assert Replay(result).compare().max_difference == 0


@pytest.mark.parametrize("gain", [1e-300, 0.4, 50, 1e9, 1e308])
def test_an_honest_plugin_passes_with_any_gain(gain):
    load_plugin(TUTORIAL)
    result = simulate(paper(controller__algorithm="price-flows", controller__gain=gain, duration_s=0.2))
    assert result.ticks == 10


def test_a_table_drawn_once_and_made_for_short_runs_passes(tmp_path):
    module = "RNG = np.random.default_rng(1); TABLE = RNG.normal(size=20_000) / 1e9"
    load_plugin(variant(tmp_path, noisy("TABLE[now.age]", module=module)))
    assert simulate(paper(controller__algorithm="price-flows", duration_s=3, plant=None)).converged


def test_a_further_value_gets_a_short_trial_and_a_known_one_none(tmp_path):
    load_plugin(variant(tmp_path, noisy("STEPS.append(1) or 0", module="STEPS = []")))
    steps = sys.modules[ALGORITHMS["price-flows"].__base__.__module__].STEPS
    counts = []
    for gain in (0.1, 0.2, 0.2, 0.1):
        steps.clear()
        tried_algorithm(paper(controller__algorithm="price-flows", controller__gain=gain))
        counts.append(len(steps))
    assert counts[0] > 1000 and 0 < counts[1] < 60 and counts[2:] == [0, 0]
