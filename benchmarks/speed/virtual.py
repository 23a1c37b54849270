"""Virtual time. Ours runs bbdrd with 10% loss and writes its whole folder, report included."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mango_peer
import numpy as np
import uvloop
from rings import ring
from tvopt import networks

import boltzgrid
from boltzgrid.virtual.batch import Batch

LOSS = 0.1


def per_message_us(seconds, scenario, runs=1):
    return 1e6 * seconds / (2 * len(scenario.pairs) * scenario.ticks * runs)


def sim_us(scenario):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        boltzgrid.simulate(scenario, out=folder)
        return per_message_us(time.perf_counter() - start, scenario)


def sweep_us(scenario, seeds, workers):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        boltzgrid.sweep(scenario, {}, seeds, out=folder, workers=workers)
        return per_message_us(time.perf_counter() - start, scenario, seeds)


def algorithm_us(scenario):
    """The part of a run that is the algorithm's own step: what no change to the rest can get under."""
    batch, seconds = Batch([scenario]), 0.0
    algorithm = batch.driver.dg.algorithm

    def timed_step(now, step=algorithm.step):
        nonlocal seconds
        start = time.perf_counter()
        result = step(now)
        seconds += time.perf_counter() - start
        return result

    algorithm.step = timed_step
    list(batch.run())
    return per_message_us(seconds, scenario)


def mango_us(size, ticks):
    return 1e6 * uvloop.run(mango_peer.simulate(size, ticks, LOSS))


def tvopt_us(size, ticks):
    network, values = networks.LossyNetwork(networks.circle_graph(size), LOSS), np.arange(float(size))
    start = time.perf_counter()
    for _ in range(ticks):
        values = network.consensus(values)
    return 1e6 * (time.perf_counter() - start) / (2 * size * ticks)


def per_message():
    boltzgrid.load_plugin(Path(__file__).with_name("trivial.py"))
    small, large, swept = ring(7, 3000, loss=LOSS), ring(1000, 3000, loss=LOSS), ring(7, 1000, loss=LOSS)
    trivial = {"controller.algorithm": "trivial"}
    of_seven = {"mango-agents' world": mango_us(7, 3000), "tvopt": tvopt_us(7, 10_000)}
    of_thousand = {"mango-agents' world": mango_us(1000, 20), "tvopt": tvopt_us(1000, 100)}
    rows = [
        ("`sim` of 7 DGs", sim_us(small), of_seven),
        ("`sim` of 7 DGs, `bbdrd`'s step alone", algorithm_us(small), of_seven),
        ("`sim` of 7 DGs, trivial", sim_us(small.with_values(trivial)), of_seven),
        ("`sim` of 1,000 DGs", sim_us(large), of_thousand),
        ("`sim` of 1,000 DGs, `bbdrd`'s step alone", algorithm_us(large), of_thousand),
        ("`sweep` of 1,000 seeds of 7", sweep_us(swept, 1000, workers=None), of_seven),
        ("`sweep` of 1,000 seeds of 7, held to one core", sweep_us(swept, 1000, workers=1), of_seven),
    ]
    for name, ours, peers in rows:
        for peer, theirs in peers.items():
            yield f"{name}: time per message, beside {peer}", "µs", ours, theirs


def whole_command(*arguments):
    """Seconds, and peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        process = subprocess.Popen(
            arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        peak_kb = 0
        # The kernel's own peak would count what the child inherits from this process before it execs.
        while process.poll() is None:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak_kb = next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), peak_kb)
            time.sleep(0.002)
        assert process.returncode == 0
        return time.perf_counter() - start, peak_kb / 1024


def growth():
    def sim(size, seconds):
        return whole_command(
            sys.executable,
            "-m",
            "boltzgrid",
            "sim",
            f"synthetic:{size}",
            "--loss=0.1",
            "--set=tick_ms=20",
            f"--set=duration_s={seconds}",
        )

    base, wider, longer = sim(1000, 20), sim(10_000, 20), sim(1000, 200)
    yield "`sim` of 10,000 DGs, beside 1,000", "s", wider[0], base[0]
    yield "`sim` of 10,000 ticks, beside 1,000", "s", longer[0], base[0]
    yield "the same: peak memory", "MB", longer[1], base[1]


def commands():
    imports = whole_command(sys.executable, "-c", "import numpy, pydantic, aiomqtt")[0]
    for command in ("--help", "sim"):
        seconds = whole_command(sys.executable, "-m", "boltzgrid", command)[0]
        yield f"`boltzgrid {command}`, beside importing numpy, pydantic and aiomqtt", "s", seconds, imports
