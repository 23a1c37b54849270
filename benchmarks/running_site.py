"""A deployment of `examples/site.toml` as processes: Mosquitto, the emulated site, and a node for each DG.

All is measured over Modbus with pysunspec2, so no figure is the nodes' own account.
"""

import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from random import SystemRandom
from typing import Any, NamedTuple

from sunspec2.modbus.client import SunSpecModbusClientDeviceTCP

from boltzgrid import Scenario, simulate
from boltzgrid.field import SiteChange, write_field_deployment
from boltzgrid_broker.launch import find_mosquitto, free_port

SITE = Path(__file__).parent.parent / "examples/site.toml"
HOST, COMMAND = "127.0.0.1", [sys.executable, "-m", "boltzgrid"]
#: What the droop of seven 5 kW units gives.
KW_PER_HZ = 35 / (0.05 * 60)


class Sample(NamedTuple):
    time_s: float
    #: By DG, in kW.
    outputs: dict[str, float]
    #: How far the units' total is from where it belongs, as a share of demand. In an island, without droop.
    error: float


class RunningSite:
    """`stack` ends its processes. `edit` may alter the text of each config, and of the emulator's file."""

    def __init__(
        self,
        folder: Path,
        stack: ExitStack,
        tie: bool,
        values: Mapping[str, Any] = {},
        edit: Callable[[str, str], str] = lambda name, text: text,
    ) -> None:
        self.folder, self._stack, self.tied = folder, stack, tie
        removed = {} if tie else {"generators.utility": None}
        self.scenario = Scenario.load(SITE, {"events": [], **removed, **values})
        self.demand = float(self.scenario.loads.sum())
        self._ports = dict(zip(self.scenario.names, _free_ports(len(self.scenario.names)), strict=True))
        emulator = HOST, self._ports["DG1"]
        self.files = write_field_deployment(self.scenario, folder, port=free_port(), emulator=emulator)
        for name, path in (self.files.nodes | {"emulator": self.files.emulator}).items():
            path.write_text(edit(name, path.read_text()))
        self._start("emulator", *COMMAND, "emulate", "--site", self.files.emulator)
        self.broker = self._start("broker", find_mosquitto(), "-c", "mosquitto.conf", cwd=folder / "broker")
        while "listening" not in self.log("emulator"):
            time.sleep(0.05)
        self._inverters = {name: _inverter(port) for name, port in self._ports.items() if name != "utility"}
        self.nodes: dict[str, subprocess.Popen[bytes]] = {}
        for name in self.scenario.names:
            self.start(name)

    def start(self, name: str) -> None:
        self.nodes[name] = self._start(name, *COMMAND, "node", self.files.nodes[name])

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()

    def change(self, name: str, *options: object) -> None:
        address = "--host", HOST, "--port", self._ports[name]
        subprocess.run([*COMMAND, "emulate", "--change", *map(str, address + options)], check=True)

    def carry_out(self, change: SiteChange) -> list[Sample]:
        """The steps of `boltzgrid site`, but for stopping, which must be done before the folder moves."""
        samples = []
        for step in change.steps:
            if step.action == "reload" and step.role != "observer":
                (self.broker if step.role == "broker" else self.nodes[step.dg]).send_signal(signal.SIGHUP)
                samples += self.watch(seconds=0.5)
            elif step.action == "start":
                self.start(step.dg)
        return samples

    def stop(self, name: str) -> list[Sample]:
        self.nodes[name].terminate()
        return self.watch(until=lambda _: self.nodes[name].poll() is not None)

    def watch(
        self, seconds: float = 120, until: Callable[[list[Sample]], bool] | None = None
    ) -> list[Sample]:
        start, samples = time.monotonic(), list[Sample]()
        while (elapsed := time.monotonic() - start) < seconds:
            samples.append(self._sample(elapsed))
            if until is not None and until(samples):
                return samples
            time.sleep(0.1)
        if until is not None:
            raise TimeoutError(f"after {seconds} s the site is at {samples[-1]}")
        return samples

    def predicted(self, *events: dict[str, Any]) -> dict[str, float]:
        """Where `sim` ends if these events, with no time, happen after 30 s."""
        result = simulate(self.scenario.with_values({"events": [{"at_s": 30} | e for e in events]}))
        assert result.converged
        return {name: result.setpoints[name] for name in self._inverters}

    def off(self, sample: Sample, predicted: Mapping[str, float]) -> float:
        """Summed over the units, as a share of demand."""
        return sum(abs(sample.outputs[name] - power) for name, power in predicted.items()) / self.demand

    def _sample(self, time_s: float) -> Sample:
        for inverter in self._inverters.values():
            inverter.read()
        outputs = {name: inverter.W.cvalue / 1000 for name, inverter in self._inverters.items()}
        if self.tied:  # The tie is cheap, so it belongs at its import limit.
            shortfall = self.demand - sum(outputs.values()) - self.scenario.generators[-1].p_max
        else:
            shortfall = (60 - self._inverters["DG1"].Hz.cvalue) * KW_PER_HZ
        return Sample(time_s, outputs, abs(shortfall) / self.demand)

    def _start(self, name: str, *command: object, cwd: Path | None = None) -> subprocess.Popen[bytes]:
        with (self.folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, cwd=cwd)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


def _inverter(port: int) -> Any:
    client = SunSpecModbusClientDeviceTCP(1, HOST, port, timeout=10)
    client.scan()
    client.connect()
    return client.DERMeasureAC[0]


def _free_ports(count: int) -> range:
    """Below those that the system hands out by itself."""
    while True:
        ports = range(first := SystemRandom().randrange(10_000, 30_000), first + count)
        try:
            for port in ports:
                socket.create_server((HOST, port)).close()
        except OSError:
            continue
        return ports
