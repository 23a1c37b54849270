"""Real processes over Mosquitto: ours with its fault model and its record, and mango-agents."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from rings import ring

import boltzgrid
from boltzgrid_broker.launch import find_mosquitto, free_port

HERE = Path(__file__).parent
#: Tick lengths to try, in ms, down to where neither side keeps up.
LADDER_MS = (5, 4.5, 4, 3.6, 3.2, 2.8, 2.5, 2.25, 2, 1.8, 1.6, 1.4, 1.25, 1.1, 1, 0.9, 0.8, 0.7, 0.6, 0.5)


@dataclass
class Measured:
    launch_s: float
    cpu_per_message_us: float
    pss_per_dg_mb: float
    #: The larger of the shares of late messages and of missed ticks.
    disturbed: float
    converged: bool = False


def steady_state(processes, size, tick_s, seconds):
    """CPU per message over a window in the middle of a run."""

    def cpu_s():
        return (
            sum(
                int(stat.read_text().split()[0])
                for p in processes
                for stat in Path(f"/proc/{p.pid}/task").glob("*/schedstat")
            )
            / 1e9
        )

    before, start = cpu_s(), time.monotonic()
    time.sleep(seconds)
    return 1e6 * (cpu_s() - before) / (2 * size * (time.monotonic() - start) / tick_s)


def memory_mb(processes, size):
    return sum(process.memory_full_info().pss for process in processes) / size / 2**20


def ours(scenario, probe=False):
    """The whole command, so that its launch includes starting Python and the broker."""
    size, tick_s = len(scenario.generators), scenario.tick_s
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "s.toml").write_text(scenario.to_toml())
        plugin = ["--plugin", HERE / "trivial.py"] * (scenario.controller.algorithm == "trivial")
        arguments = ["run", "s.toml", "--broker", "mosquitto", "--out", "run", "--json", *plugin]
        start, cpu, pss = time.monotonic(), 0.0, 0.0
        with subprocess.Popen(
            [sys.executable, "-m", "boltzgrid", *arguments],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as command:
            # The first summary is written a little after the first tick, which only counts against us.
            while not Path(folder, "run", "summary.json").exists() and command.poll() is None:
                time.sleep(0.01)
            launch_s = time.monotonic() - start
            if probe:
                supervisor = max(psutil.Process(command.pid).children(), key=lambda p: len(p.children()))
                cpu = steady_state(supervisor.children(), size, tick_s, scenario.duration_s / 2)
                pss = memory_mb([supervisor, *supervisor.children()], size)
            summary = json.loads(command.communicate()[0])
    messages = summary["messages"]
    disturbed = max(messages["late"] / messages["sent"], summary["missed_ticks"] / (size * summary["ticks"]))
    return Measured(launch_s, cpu, pss, disturbed, summary["converged"])


@contextmanager
def open_mosquitto():
    port = free_port()
    with tempfile.NamedTemporaryFile("w") as config:
        print(
            f"listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true", file=config, flush=True
        )
        with subprocess.Popen([find_mosquitto(), "-c", config.name], stderr=subprocess.DEVNULL) as broker:
            while broker.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
            try:
                yield port
            finally:
                broker.kill()


def mango(size, ticks, tick_ms, probe=False):
    tick_s, cpu, pss = tick_ms / 1000, 0.0, 0.0
    with open_mosquitto() as port:
        start = time.monotonic()
        agents = [
            subprocess.Popen(
                [sys.executable, HERE / "mango_peer.py", json.dumps([port, number, size, tick_s, ticks])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            for number in range(size)
        ]
        assert all(agent.stdout.readline() == "ready\n" for agent in agents)
        launch_s, epoch = time.monotonic() - start, time.time() + 0.1
        for agent in agents:
            print(epoch, file=agent.stdin, flush=True)
        if probe:
            time.sleep(0.2)
            processes = [psutil.Process(agent.pid) for agent in agents]
            cpu, pss = steady_state(processes, size, tick_s, ticks * tick_s / 2), memory_mb(processes, size)
        counts = [json.loads(agent.communicate()[0]) for agent in agents]
    late, missed = (sum(count[key] for count in counts) / (size * ticks) for key in ("late", "missed"))
    return Measured(launch_s, cpu, pss, max(late / 2, missed))


def highest_rate_hz(run):
    """Climbs the ladder until a rung fails twice."""
    best = 0.0
    for tick_ms in LADDER_MS:
        if all(run(round(2000 / tick_ms), tick_ms).disturbed >= 0.01 for _ in range(2)):
            break
        best = 1000 / tick_ms
    return best


def seven_dgs():
    boltzgrid.load_plugin(HERE / "trivial.py")
    peers_cpu = mango(7, 1000, 5, probe=True).cpu_per_message_us
    peers_rate = highest_rate_hz(lambda ticks, tick_ms: mango(7, ticks, tick_ms))
    for algorithm in ("trivial", "bbdrd"):

        def run(ticks, tick_ms, probe=False, algorithm=algorithm):
            return ours(ring(7, ticks, tick_ms, controller={"algorithm": algorithm}), probe)

        cpu = run(1000, 5, probe=True).cpu_per_message_us
        yield f"7 DGs at 200 Hz, {algorithm}: node CPU per message, beside mango-agents", "µs", cpu, peers_cpu
        yield (
            f"7 DGs, {algorithm}: highest tick rate, beside mango-agents",
            "Hz",
            highest_rate_hz(run),
            peers_rate,
        )


def many_dgs():
    our, peers = ours(ring(100, 60, 100), probe=True), mango(100, 60, 100, probe=True)
    yield "100 DGs: launch to first tick, beside mango-agents", "s", our.launch_s, peers.launch_s
    yield "100 DGs: memory (PSS) per DG, beside mango-agents", "MB", our.pss_per_dg_mb, peers.pss_per_dg_mb
    large = ours(boltzgrid.Scenario.load("synthetic:200", {"tick_ms": 100}))
    assert large.converged, "200 DGs did not settle"
    yield "200 DGs at 10 Hz, settled: late or missed, beside the limit", "%", 100 * large.disturbed, 1.0
