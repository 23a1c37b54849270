"""Each importer, on a small and a large input: python benchmarks/speed/importers.py

The command is `boltzgrid init`, which starts Python, reads the input and writes it out as a scenario.
"""

import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from boltzgrid import Scenario

REPEATS = 3
draw = Random(1).uniform


def lines(path, *rows):
    path.write_text("\n".join(rows) + "\n")
    return path


def toml(folder, size):
    return lines(folder / "grid.toml", Scenario.load(f"synthetic:{size}").to_toml())


def table(folder, size):
    rows = (
        f"G{n},{draw(0, 9):.1f},{draw(50, 900):.1f},{draw(0, 0.01):.6f},{draw(9, 40):.3f},{draw(9, 90):.2f}"
        for n in range(size)
    )
    return lines(folder / "grid.csv", "name,p_min,p_max,c2,c1,load", *rows)


def matpower(folder, size):
    """A mesh of five buses for each unit."""
    buses, width = range(1, 5 * size + 1), round((5 * size) ** 0.5)
    branches = [(bus - step, bus) for bus in buses for step in (1, width) if bus > step]
    matrices = {
        "bus": (f"{bus} 1 {draw(0, 50):.2f} 5 0 0 1 1 0 230 1 1.1 0.9;" for bus in buses),
        "gen": (f"{bus} 0 0 99 -99 1 100 1 {draw(100, 400):.1f} 0;" for bus in buses[::5]),
        "branch": (f"{a} {b} 0.01 {draw(0.01, 0.2):.4f} 0 250 250 250 0 0 1 -30 30;" for a, b in branches),
        "gencost": (f"2 0 0 3 {draw(0, 0.01):.6f} {draw(9, 40):.3f} 0;" for _ in range(size)),
    }
    blocks = ("\n".join([f"mpc.{name} = [", *rows, "];"]) for name, rows in matrices.items())
    return lines(folder / "grid.m", "function mpc = grid", *blocks)


def edge_list(folder, size):
    """Twenty edges for each DG, so that the fleet takes little of the time."""
    names = Scenario.load(fleet := f"synthetic:{size // 20}").names
    rows = (f"{name},{names[n - step]}" for n, name in enumerate(names) for step in range(1, 21))
    lines(folder / "edges.csv", "from,to", *rows)
    return lines(folder / "grid.toml", f'extends = "{fleet}"', 'graph.edges = "edges.csv"')


def profile(folder, size):
    stamps = (datetime(2024, 1, 1) + timedelta(minutes=minute) for minute in range(size))
    lines(folder / "load.csv", "time,load", *(f"{at:%Y-%m-%d %H:%M}Z,{draw(1, 9):.3f}" for at in stamps))
    generator = '{ name = "G", p_max = 9, cost = { c1 = 1 }, load_profile = "town" }'
    return lines(folder / "grid.toml", f"generators = [{generator}]", 'profiles.town.file = "load.csv"')


def link_trace(folder, size):
    rows = (f"{draw(20, 90):.3f},0" if draw(0, 1) > 0.05 else ",1" for _ in range(size))
    lines(folder / "link.csv", "delay_ms,lost", *rows)
    return lines(folder / "grid.toml", 'extends = "paper"', 'network.trace = "link.csv"')


INPUTS = {
    "TOML": (toml, "DGs", (100, 20_000)),
    "CSV table": (table, "DGs", (100, 20_000)),
    "MATPOWER": (matpower, "DGs", (100, 20_000)),
    "edge list": (edge_list, "edges", (1000, 200_000)),
    "profile": (profile, "rows", (1000, 200_000)),
    "link trace": (link_trace, "rows", (1000, 200_000)),
}


def init(path):
    command = [sys.executable, "-m", "boltzgrid", "init", path, "--out", path.with_name("written.toml")]
    subprocess.run(command, check=True, capture_output=True)


def least_seconds(read, write, size):
    """Each repeat reads new files, since profiles are cached."""
    seconds = []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            path = write(Path(folder), size)
            start = time.perf_counter()
            read(path)
            seconds.append(time.perf_counter() - start)
    return min(seconds)


def main():
    print("| input | size | `Scenario.load`, s | µs for each | `boltzgrid init`, s |\n|---|--:|--:|--:|--:|")
    for name, (write, unit, sizes) in INPUTS.items():
        for size in sizes:
            call, command = (least_seconds(read, write, size) for read in (Scenario.load, init))
            figures = f"{call:.3f} | {1e6 * call / size:.1f} | {command:.2f}"
            print(f"| {name} | {size:,} {unit} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
