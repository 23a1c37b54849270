"""Every other feature, on a small and a large input: python benchmarks/speed/features.py"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import boltzgrid
from boltzgrid import Scenario
from boltzgrid_node.algorithms.registry import BUILT_IN

TICKS, SIZES = 500, (12, 1200)
FAULT = {"at_s": 1, "until_s": 6}
LINKS = {
    "bursts": {"loss": 0.2, "burst": 5},
    "tail, reordering, duplicates": {"tail_ms": 20, "reorder": 0.1, "duplicate": 0.1},
    "send period": {"period_ms": 60},
    "trace": {"trace": {"delay_ms": [10, 50, 0], "lost": [False, False, True]}},
}


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*arguments):
    argv = [sys.executable, "-m", "boltzgrid", *map(str, arguments)]
    return seconds(lambda: subprocess.run(argv, check=True, capture_output=True))


def variants(scenario):
    first, second = (scenario.names[dg] for dg in scenario.pairs[0])
    yield "plain", {}
    yield "τ", {"controller.tau": 500}
    yield "plant", {"plant": {"load_noise": 0.01}}
    for name, link in LINKS.items():
        yield name, {"network": link}
    faults = {"cut": {"edge": [first, second]}, "partition": {"nodes": scenario.names[::2]}, "outage": {}}
    faults |= {kind: {"node": first} for kind in ("crash", "trip", "stall")} | {
        "skew": {"node": first, "rate": 1.1}
    }
    for kind, keys in faults.items():
        yield kind, {"events": [FAULT | {"kind": kind} | keys]}
    for algorithm in BUILT_IN:
        yield algorithm, {"controller.algorithm": algorithm}


def measure(size, folder):
    base = Scenario.load(f"synthetic:{size}:11", {"tick_ms": 20, "duration_s": TICKS * 0.02})
    boltzgrid.simulate(base.with_values({"controller.tau": 1, "duration_s": 0.1}))  # Loads the libraries.
    for name, values in variants(base):
        scenario = base.with_values(values)
        yield f"`simulate`: {name}", seconds(lambda scenario=scenario: boltzgrid.simulate(scenario))

    (toml := folder / "grid.toml").write_text(base.to_toml())
    yield "`boltzgrid sim`", command("sim", toml, "--out", folder / "run")
    yield "`boltzgrid report`", command("report", folder / "run")
    yield "`boltzgrid margin`, delay", command("margin", toml, "--of", "delay", "--within", 8)
    boltzgrid.simulate(f"synthetic:{min(size, 100)}:11", out=folder / "small")
    yield "`boltzgrid replay`, at most 100 DGs", command("replay", folder / "small")


def main():
    columns = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(dict(measure(size, Path(folder))))
    print(
        f"| seconds, {TICKS} ticks | " + " | ".join(f"{size:,} DGs" for size in SIZES) + " |\n|---|--:|--:|"
    )
    for name in columns[0]:
        print(f"| {name} | " + " | ".join(f"{column[name]:.2f}" for column in columns) + " |")
    with tempfile.TemporaryDirectory() as folder:
        print(f"| `boltzgrid paper` | {command('paper', '--out', folder):.2f} | |")


if __name__ == "__main__":
    main()
