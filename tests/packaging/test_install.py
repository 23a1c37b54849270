"""The package as users get it: installed away from the checkout, with only what it declares."""

import json
import os
import signal
import subprocess
import sys
import tomllib

import pytest

from boltzgrid import simulate
from standalone.field_site import OPTIMUM, site  # noqa: F401
from support import COMMAND, ROOT, THREE_UNITS, needs_mosquitto, setpoints, summary_of, wait_until


def call(*command, cwd):
    clean = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd, env=clean)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    call(sys.executable, "-m", "venv", folder, cwd=folder)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_live(environment, tmp_path, source):
    if source == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this copy is not a git checkout")
    call(environment / "pip", "uninstall", "--yes", "boltzgrid", cwd=tmp_path)
    call(
        environment / "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", package, cwd=tmp_path
    )

    run = ("run", "ieee30", "--broker", "embedded", "--set", "duration_s=2", "--out", "run", "--json")
    assert json.loads(call(environment / "boltzgrid", *run, cwd=tmp_path))["cost"] == pytest.approx(
        767.6, abs=0.1
    )
    assert "Plotly" in (tmp_path / "run" / "report.html").read_text()
    assert "--checkpoint" in call(environment / "boltzgrid-node", "--help", cwd=tmp_path)


@pytest.fixture(scope="module")
def node_alone(tmp_path_factory):
    """An environment with nothing else in it, not even pip."""
    folder = tmp_path_factory.mktemp("node")
    call(sys.executable, "-m", "venv", "--without-pip", folder, cwd=folder)
    pip = sys.executable, "-m", "pip", "--python", folder / "bin/python"
    call(*pip, "install", "-c", ROOT / "constraints.txt", ROOT / "node", cwd=folder)
    return folder


def test_the_node_asks_for_the_versions_that_the_whole_does():
    whole, node = (
        tomllib.loads((at / "pyproject.toml").read_text())["project"] for at in (ROOT, ROOT / "node")
    )
    assert set(node["dependencies"]) < set(whole["dependencies"])
    assert node["optional-dependencies"]["sunspec"] == whole["optional-dependencies"]["sunspec"]
    assert node["scripts"].items() < whole["scripts"].items()


@needs_mosquitto
def test_the_node_alone_is_under_100_mb_and_runs_with_a_finite_tau(node_alone, site):  # noqa: F811
    site.node_command = [node_alone / "bin/boltzgrid-node"]
    site.deploy(THREE_UNITS + "[controller]\ntau = 1").start_broker()
    nodes = [site.node(name, PYTHONPATH="") for name in "ABC"]
    equilibrium = setpoints(simulate(site.folder / "g.toml"))
    assert abs(equilibrium - OPTIMUM).max() > 0.1
    site.reach(equilibrium)
    nodes[2].send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded" in site.log("C"))
    for node, ending in zip(nodes, (signal.SIGTERM, signal.SIGINT, signal.SIGTERM), strict=True):
        node.send_signal(ending)
    assert [node.wait() for node in nodes] == [0, 0, 0]
    assert sum(path.lstat().st_size for path in node_alone.rglob("*") if not path.is_dir()) < 100e6


def test_the_node_alone_loads_a_plugin_and_exits_as_boltzgrid_node_does(node_alone, tmp_path):
    plugin = "--plugin", ROOT / "examples/price_flows.py", "--set", "controller.algorithm=price-flows"
    summary_of("deploy", *plugin, "--field", "localhost", "--open-loop", "--out", tmp_path)
    config = tmp_path / "field/nodes/DG1/node.toml"
    for status, words, arguments in [
        (0, "is a valid config for 'DG1'", [config, "--check"]),
        (1, "choose another with --checkpoint", [config, "--checkpoint", tmp_path / "no/folder"]),
        (2, "cannot be read", [tmp_path / "absent.toml"]),
    ]:
        for command, variables in (
            ([node_alone / "bin/boltzgrid-node"], {"PYTHONPATH": ""}),
            ([*COMMAND, "node"], {}),
        ):
            done = subprocess.run(
                [*command, *arguments], capture_output=True, text=True, env=os.environ | variables
            )
            assert (done.returncode, words in done.stdout + done.stderr) == (status, True), done.stderr
