"""A field deployment in network namespaces: one for each node with its inverter, and one for the broker.

They are joined only to each other, so no packet and no nftables rule reaches the machine's own network.
"""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from boltzgrid import Scenario
from boltzgrid.field import write_field_deployment
from boltzgrid.watch.record import SUMMARY, read_table
from boltzgrid_broker.launch import find_mosquitto
from boltzgrid_node.devices import SunSpecConfig
from boltzgrid_node.standalone.config import WATTS_PER

CAN_ISOLATE = bool(os.geteuid() == 0 and shutil.which("ip") and shutil.which("nft"))
BROKER = "10.77.0.100"
_COMMAND = [sys.executable, "-m", "boltzgrid"]


class IsolatedGrid:
    """DG n has the address 10.77.0.n. `stack` ends its processes, and deletes its namespaces."""

    def __init__(self, scenario: Scenario, folder: Path, stack: ExitStack) -> None:
        self._stack, self._hub, self._record = stack, f"boltzgrid{os.getpid()}", folder / "record"
        self._names, hub, watts = scenario.names, self._hub, WATTS_PER[scenario.unit]
        device = SunSpecConfig(host="127.0.0.1", port=5020, meter_position="load", meter_sign="import")
        devices = dict.fromkeys(scenario.names, device)
        files = write_field_deployment(
            scenario, folder, BROKER, devices=devices, status_s=0.25, open_loop=True
        )
        self._add_namespace(hub)
        _ip(f"-n {hub} link add lan up type bridge")
        _ip(f"-n {hub} address add {BROKER}/24 dev lan")
        for number, (generator, load) in enumerate(zip(scenario.generators, scenario.loads, strict=True), 1):
            self._add_namespace(space := f"{hub}-{number}")
            _ip(f"-n {hub} link add port{number} master lan up type veth peer name eth0 netns {space}")
            _ip(f"-n {space} address add 10.77.0.{number}/24 dev eth0")
            _ip(f"-n {space} link set eth0 up")
            self._start(
                space, *_COMMAND, "emulate", "--rating", watts * generator.p_max, "--load", watts * load
            )
            self._start(space, *_COMMAND, "node", files.nodes[generator.name])
        self._start(hub, find_mosquitto(), "-c", "mosquitto.conf", cwd=files.broker.parent)
        self._start(hub, *_COMMAND, "watch", files.observer, "--out", self._record)

    def lose_packets(self, percent: int) -> None:
        """In each direction between a node and the broker. The watch, beside the broker, loses none."""
        self._drop(f"numgen random mod 100 < {percent}", input="iifname lan", output="oifname lan")

    def cut_off(self, *numbers: int) -> None:
        addresses = ", ".join(f"10.77.0.{number}" for number in numbers)
        self._drop(f"{{ {addresses} }}", input="ip saddr", output="ip daddr")

    def heal(self) -> None:
        self._run(self._hub, "nft", "flush ruleset")

    def set_load(self, number: int, watts: float) -> None:
        self._run(f"{self._hub}-{number}", *_COMMAND, "emulate", "--change", "--load", watts)

    def rows(self, table: str) -> list[dict[str, Any]]:
        """What the watch has recorded so far."""
        return read_table(self._record, table).to_pylist() if (self._record / SUMMARY).exists() else []

    def outputs(self) -> list[float | None]:
        """By each DG's newest status; None for one that is lost, or not yet heard."""
        newest = {row["node"]: row["output"] for row in self.rows("statuses")}
        return [newest.get(name) for name in self._names]

    def _drop(self, match: str, **hooks: str) -> None:
        chains = (
            f"chain {hook} {{ type filter hook {hook} priority 0; {which} {match} drop; }};"
            for hook, which in hooks.items()
        )
        self._run(self._hub, "nft", f"flush ruleset; table ip faults {{ {' '.join(chains)} }}")

    def _add_namespace(self, space: str) -> None:
        _ip(f"netns add {space}")
        self._stack.callback(_ip, f"netns del {space}")
        _ip(f"-n {space} link set lo up")

    def _start(self, space: str, *command: object, cwd: Path | None = None) -> None:
        process = subprocess.Popen(
            ["ip", "netns", "exec", space, *map(str, command)], cwd=cwd, stdout=sys.stderr
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)

    def _run(self, space: str, *command: object) -> None:
        subprocess.run(["ip", "netns", "exec", space, *map(str, command)], check=True)


def _ip(words: str) -> None:
    subprocess.run(["ip", *words.split()], check=True)
