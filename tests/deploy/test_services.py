"""The compose file's own commands and configuration, as processes against Mosquitto."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml

from boltzgrid import Result, replay
from boltzgrid_broker.launch import find_mosquitto, free_port
from support import (
    COMMAND,
    PAPER_EQUILIBRIUM,
    ROOT,
    THREE_UNITS,
    by_tick,
    needs_mosquitto,
    setpoints,
    summary_of,
    wait_until,
)

pytestmark = needs_mosquitto
FAULTS = """
[[events]]
at_s = 0.5
until_s = 1.5
kind = "crash"
node = "B"

[[events]]
at_s = 2
until_s = 3
kind = "outage"
"""


class Stack:
    """Stands in for a container engine: mounts become folders, and all hosts become loopback."""

    def __init__(self, project, scratch):
        self.project, self.scratch, self.processes = project, scratch, {}
        self.services = yaml.safe_load((project / "docker-compose.yml").read_text())["services"]
        self.ports = {port: free_port() for port in ("1883", "7883", "8050")}

    def mounts(self, name):
        places = {"/": self.scratch, "/tmp/running": Path("running"), "/volumes": self.scratch / "volumes"}
        for mount in self.services[name]["volumes"]:
            source, target = mount.split(":")[:2]
            on_host = {".": self.project, "./runs": self.scratch / "runs"}
            places[target] = on_host.get(source, self.scratch / "volumes" / source)
            places[target].mkdir(parents=True, exist_ok=True)
        return places

    def start(self, name, command=None):
        service, places = self.services[name], self.mounts(name)
        program, *arguments = command or service["command"]
        paths = "|".join(sorted(set(places) - {"/"}, reverse=True))
        for pattern, replacement in (
            (r"0\.0\.0\.0|(mosquitto|orchestrator)(?=:)", "127.0.0.1"),
            (f"(?<=:)({'|'.join(self.ports)})", lambda port: str(self.ports[port[0]])),
            (paths, lambda path: str(places[path[0]])),
        ):
            arguments = [re.sub(pattern, replacement, argument) for argument in arguments]
        return subprocess.Popen(
            [*{"python": [sys.executable], "boltzgrid": COMMAND}.get(program, [program]), *arguments],
            cwd=places[service["working_dir"]],
            env=os.environ | {"PATH": f"{os.environ['PATH']}:{Path(find_mosquitto()).parent}"},
        )

    def up(self):
        assert self.start("provision").wait() == 0
        for name in list(self.services)[1:]:
            if name not in self.processes or self.processes[name].poll() is not None:
                self.processes[name] = self.start(name)

    def healthy(self, name):
        return self.start(name, self.services[name]["healthcheck"]["test"][1:]).wait() == 0

    def run_folder(self):
        return self.scratch / "runs" / (self.scratch / "volumes/orchestrator/run-name").read_text()

    def reach(self, seconds):
        summary = self.run_folder() / "summary.json"
        wait_until(lambda: summary.exists() and json.loads(summary.read_text())["ticks"] >= 50 * seconds)

    def end(self):
        assert {process.wait(60) for process in self.processes.values()} == {0}
        return Result.load(self.run_folder())

    def secrets(self):
        return (self.scratch / "volumes/dg1/node.toml").read_text()


@pytest.fixture
def stack_of(tmp_path):
    stacks = []
    yield lambda project: stacks.append(Stack(project, tmp_path)) or stacks[-1]
    for process in (process for stack in stacks for process in stack.processes.values()):
        process.terminate()
        process.wait()


def test_the_committed_file_runs_the_paper(stack_of):
    stack = stack_of(ROOT)
    stack.up()
    stack.reach(0.1)
    assert all(map(stack.healthy, ["mosquitto", "dg7", "orchestrator"]))
    stack.reach(4)
    stack.processes["orchestrator"].terminate()
    result = stack.end()
    assert result.finished and not stack.healthy("orchestrator")
    assert setpoints(result) == pytest.approx(PAPER_EQUILIBRIUM, abs=2e-3)


def test_faults_work_and_so_does_starting_again(stack_of, tmp_path):
    (tmp_path / "three.toml").write_text(THREE_UNITS + FAULTS)
    summary_of(
        "deploy", tmp_path / "three.toml", "--set", "duration_s=10", "--out", project := tmp_path / "out"
    )
    if os.geteuid() == 0:
        os.chown(project, 1234, 1234)
    stack = stack_of(project)
    stack.up()
    secrets = stack.secrets()
    for name in ("dg2", "mosquitto"):
        supervisor = psutil.Process(stack.processes[name].pid)
        (child,) = wait_until(supervisor.children)
        wait_until(lambda name=name: stack.healthy(name))
        wait_until(lambda name=name: not stack.healthy(name))
        assert not child.is_running()
        wait_until(lambda name=name: stack.healthy(name))
    stack.up()
    assert stack.secrets() == secrets, "a second `up` must leave a running testbed alone"
    first = stack.end()
    assert (by_tick(first.trace, "steps") == -1).any(axis=0).tolist() == [False, True, False]
    assert setpoints(first) == pytest.approx([3, 6, 3], abs=0.01)
    assert replay(first).max_difference < 1e-9
    assert first.folder.stat().st_uid == first.folder.parent.stat().st_uid == project.stat().st_uid

    edited = first.scenario.with_values({"duration_s": 0.2})
    (project / "scenario.toml").write_text(edited.to_toml())
    stack.up()
    second = stack.end()
    assert stack.secrets() != secrets
    assert (second.ticks, Result.load(first.folder).ticks) == (10, first.ticks)


def test_the_services_folders_run_without_compose_and_carry_a_plugin(tmp_path):
    (tmp_path / "three.toml").write_text(THREE_UNITS + '[controller]\nalgorithm = "mine"')
    (tmp_path / "mine.py").write_text(
        "from boltzgrid_node.algorithms.bbdrd import Bbdrd\nclass Mine(Bbdrd):\n    name = 'mine'\n"
    )
    broker, channel = (f"127.0.0.1:{free_port()}" for _ in range(2))
    site = ["--broker", broker, "--orchestrator", channel]
    summary_of("deploy", "three.toml", "--plugin", "mine.py", *site, "--out", "out", cwd=tmp_path)
    services = tmp_path / "out" / "services"
    supervisors = [
        subprocess.Popen(
            [sys.executable, "-m", "boltzgrid_node.testbed.supervisor", config.name],
            cwd=config.parent,
            env=os.environ | {"PATH": str(Path(find_mosquitto()).parent)},
        )
        for config in services.glob("*/supervisor.toml")
    ]
    try:
        summary = summary_of("service", "orchestrator", "--channel", channel, cwd=services / "orchestrator")
        assert [supervisor.wait(10) for supervisor in supervisors] == [0] * 4
    finally:
        for supervisor in supervisors:
            supervisor.terminate()
    assert summary["algorithm"].startswith("mine@")
    assert setpoints(summary) == pytest.approx([3, 6, 3], abs=0.05)
