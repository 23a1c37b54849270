"""Ticks to settle with defaults, for MATPOWER cases: python benchmarks/cases.py [--lines] CASE.m ..."""

import argparse
import time
from pathlib import Path

from boltzgrid import Scenario
from boltzgrid.analysis.observer import Summary
from boltzgrid.virtual.batch import summarise

#: Five ticks of delay, whatever tick the case would get by default.
NETWORKS = [{"tick_ms": 20}, {"tick_ms": 20, "network.latency_ms": 100, "network.loss": 0.3}]


def with_step(scenario: Scenario, at_s: float) -> Scenario:
    """Every load changes by 10%: up, unless the fleet could not follow."""
    share = 0.1 if 1.1 * scenario.loads.sum() < scenario.fleet.p_max.sum() else -0.1
    loads = zip(scenario.names, scenario.loads.tolist(), strict=True)
    events = [{"at_s": at_s, "kind": "load", "node": name, "change": share * load} for name, load in loads]
    return scenario.with_values({"events": events})


def on_one_bus(paths: list[str]) -> None:
    print("| case | units | perfect links | 10% step | 5 ticks, 30% loss | 10% step | cost error |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for path in paths:
        case, runs = Scenario.load(path, {"grid.model": "bus"}), []
        for values in NETWORKS:
            (start,) = summarise([scenario := case.with_values(values)])
            runs += [start, *summarise([with_step(scenario, start["ticks"] * scenario.tick_s)])]
        ticks = map(ticks_of, runs)
        print_row(path, case, *ticks, f"{max(map(cost_error, runs)):.0e}")


def with_lines(paths: list[str]) -> None:
    print("| case | units | full lines | ticks | cost error | fullest line | CPU, s |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for path in paths:
        began = time.process_time()
        (run,) = summarise([case := Scenario.load(path, NETWORKS[0])])
        full = sum(line["target_loading"] > 1 - 1e-5 for line in run["lines"])
        figures = f"{cost_error(run):.0e}", f"{run['max_loading']:.2%}", f"{time.process_time() - began:.1f}"
        print_row(path, case, str(full), ticks_of(run), *figures)


def ticks_of(run: Summary) -> str:
    return f"{round(50 * run['settling_s']):,}" if run["converged"] else f"never: {run['cause']}"


def cost_error(run: Summary) -> float:
    return float(abs(run["cost"] / run["optimal_cost"] - 1))


def print_row(path: str, case: Scenario, *cells: str) -> None:
    name = Path(path).stem.removeprefix("pglib_opf_")
    print(f"| `{name}` | {len(case.names):,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", action="store_true", help="keep the line limits, on perfect links")
    parser.add_argument("cases", nargs="+")
    arguments = parser.parse_args()
    (with_lines if arguments.lines else on_one_bus)(arguments.cases)
