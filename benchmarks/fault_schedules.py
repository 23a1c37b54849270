"""Checks the controller's promises on random fault schedules.

    python benchmarks/fault_schedules.py [COUNT [FIRST_SEED]] [--lines]

Each trial goes through a storm of faults and must then settle, within limits all along. It then goes on to
one of three sequels: faults at rest, a load change behind a partition, or an overload. Every fifth
fleet has a very dear unit, and every other is a site: see `add_site`.
 After these trials come a twentieth as many whose units have ramp limits. Those
are far longer, and have no sequel but that the plant reaches its set-points. With --lines, each trial has a
random network with line limits, and none has a dear unit, a site's features or ramp limits.
"""

import sys
from collections import defaultdict
from collections.abc import Generator, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from random import Random
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from boltzgrid import Scenario
from boltzgrid.analysis.metrics import Scores
from boltzgrid.scenario.checks import links_over_time
from boltzgrid.scenario.events import AnyEvent, Event
from boltzgrid.scenario.tuning import response_ticks
from boltzgrid.virtual.batch import Batch
from boltzgrid.world.layout import batch_key
from boltzgrid.world.stretch import Stretch
from random_grids import (
    LINK_FAULTS,
    STORM_TICKS,
    TICK_S,
    add_idle_unit,
    add_lines,
    add_ramps,
    add_site,
    random_fault,
    random_grid,
    random_storm,
    random_stuck_unit,
)

#: How long a trial may wait for anything, and how long a state must last to count.
PATIENCE_TICKS, PROOF_TICKS = 20_000, 200
#: Trials in a batch, and in a worker's task.
BATCH_SIZE, TASK_SIZE = 40, 1250
EVENT: TypeAdapter[AnyEvent] = TypeAdapter(Event)


class BrokenPromiseError(Exception):
    pass


class Trial:
    """Its methods are generators that yield whenever they want the run to go on."""

    def __init__(self, seed: int, ramps: bool = False, lines: bool = False) -> None:
        self.seed, self.rng, self.ramps = seed, Random(seed), ramps
        self.tables = random_grid(self.rng, plant=ramps or seed % 2 == 1)
        if seed % 5 == 0 and not lines:
            add_idle_unit(self.rng, self.tables)
        if ramps:
            add_ramps(self.rng, self.tables)
        if is_site := seed % 4 >= 2 and not (ramps or lines):
            add_site(self.rng, self.tables)
        self.tables["events"] = random_storm(self.rng, self.tables)
        if is_site:
            self.tables["events"].append(random_stuck_unit(self.rng, self.tables))
        if lines:
            add_lines(self.rng, self.tables)
        self.scenario = Scenario(**self.tables, duration_s=10 * PATIENCE_TICKS * TICK_S)
        # A closed loop makes the other side of a partition share any load change.
        is_open = self.scenario.plant is None and self.scenario.tie is None
        self.sequel = self.rng.choice([self.faults_at_rest, self.overload, *[self.partition] * is_open])
        self.figures: dict[str, float] = {}

    @property
    def likely_length(self) -> tuple[float, str, float]:
        """A batch runs until its last trial has ended, so those that take about as long go together.

        One skewed clock slows every tick of its batch, and a fast one most.
        """
        scenario = self.scenario
        skew = max((1 + (event.rate > 1) for event in scenario.events if event.kind == "skew"), default=0)
        if self.ramps:
            return skew, "", float(((scenario.fleet.p_max - scenario.fleet.p_min) / scenario.ramps).max())
        delay_ms = max(link.latency_ms for _, link in links_over_time(scenario))
        slowness = response_ticks(scenario) + len(scenario.names) * (1 + delay_ms / scenario.tick_length_ms)
        return skew, self.sequel.__name__, slowness * (1 + ("idle" in scenario.names))

    def play(self, batch: Batch, grid: int) -> Iterator[None]:
        self.batch, self.grid, self.dgs = batch, grid, batch.layout.dgs_of(grid)
        self.metrics = batch.observer.metrics
        yield from self.wait(STORM_TICKS)
        if self.ramps:
            yield from self.deliver()
        else:
            # A trial gets its turn only where a stretch ends, which may be well after the storm has.
            yield from self.settle("1")
            self.figures["ticks to settle after the storm"] = max(self.settled_from() - STORM_TICKS, 0)
            yield from self.sequel()
        if not self.metrics.limit_violation[grid] == 0:
            raise BrokenPromiseError("2: a set-point left its limits, or was not finite")

    def deliver(self) -> Iterator[None]:
        """Until the grid is settled and the plant has followed, which a wound-up integrator would prevent."""
        fleet = self.scenario.fleet
        crossing_ticks = float(((fleet.p_max - fleet.p_min) / self.scenario.ramps).max()) / TICK_S
        while (
            self.tick - self.settled_from() < PROOF_TICKS
            or np.abs(self.metrics.stretch.power[:, self.dgs] - self.setpoints).max() > 1e-3 * self.demand
        ):
            if self.tick > PATIENCE_TICKS + 3 * crossing_ticks:
                raise BrokenPromiseError(f"1: with ramp limits, not settled after {self.tick:,} ticks")
            yield
        self.figures["ticks to settle under ramp limits"] = max(self.settled_from() - STORM_TICKS, 0)

    def faults_at_rest(self) -> Iterator[None]:
        yield from self.rest()
        for _ in range(self.rng.randint(1, 8)):
            at_s = (self.tick + self.rng.uniform(0, STORM_TICKS / 2)) * TICK_S
            fault = random_fault(self.rng, self.tables, self.rng.choice(LINK_FAULTS), at_s)
            # A unit that reverts is meant to move.
            if (
                "node" not in fault
                or "fallback" not in self.tables["generators"][self.scenario.index[fault["node"]]]
            ):
                self.inject(fault)
        self.figures["move at rest, as a share of demand"] = moved = yield from self.wait(
            STORM_TICKS + PROOF_TICKS
        )
        if moved > 1e-4:
            raise BrokenPromiseError(f"3: faults at rest moved a set-point by {moved:.2g} of demand")

    def partition(self) -> Iterator[None]:
        yield from self.rest()
        fleet, names, before = self.scenario.fleet, self.scenario.names, self.setpoints.copy()
        side = self.rng.sample(range(len(names)), self.rng.randint(1, len(names) - 1))
        self.inject({"kind": "partition", "nodes": [names[dg] for dg in side]})
        yield from self.wait(5 * PROOF_TICKS)  # Until the cut edges are deaf, they take up some of a change.
        dg, expected = side[0], before[side].sum()
        change = 0.5 * max(fleet.p_max[dg] - before[dg], fleet.p_min[dg] - before[dg], key=abs)
        self.inject({"kind": "load", "node": names[dg], "change": change})
        yield from self.settle("3", self.arrived_from)
        if abs(self.setpoints[side].sum() - expected - change) > 1e-3 * self.demand:
            raise BrokenPromiseError("3: a side of a partition did not serve its own load change")

    def overload(self) -> Iterator[None]:
        """Recovery from 5% beyond the fleet's range, beside an ordinary step from 5% within it."""
        fleet, node, demand = self.scenario.fleet, self.rng.choice(self.scenario.names), self.demand
        edge = self.rng.choice([fleet.p_max, fleet.p_min]).sum()
        # With 5% of a huge idle unit, the ordinary step could shrink to nothing.
        usual_range = (fleet.p_max - fleet.p_min)[np.array(self.scenario.names) != "idle"].sum()
        margin = np.copysign(0.05 * usual_range, edge - demand)
        recoveries = []
        for level in (edge - margin, edge + margin):
            self.inject({"kind": "load", "node": node, "change": level - demand})
            yield from self.settle("4", self.arrived_from)
            yield from self.wait(5 * PROOF_TICKS)
            summary = self.batch.observer.summary(self.grid)
            shortfall = summary["unserved" if margin > 0 else "surplus"] + summary.get("tie", {}).get(
                "excess", 0
            )
            self.inject({"kind": "load", "node": node, "change": demand - level})
            recoveries.append((yield from self.settle("4")))
        if abs(shortfall - abs(margin)) > 1e-3 * fleet.ratings.sum():
            raise BrokenPromiseError(f"4: {abs(margin):g} beyond the range was reported as {shortfall:g}")
        step, recovery = recoveries
        self.figures["ticks to recover from an overload"] = recovery
        self.figures["ticks for the ordinary step"] = step
        if recovery > 3 * step + 2 * PROOF_TICKS:
            raise BrokenPromiseError(f"4: recovery took {recovery} ticks, and an ordinary step {step}")

    @property
    def tick(self) -> int:
        return self.batch.observer.ticks

    @property
    def setpoints(self) -> Any:
        return self.metrics.stretch.setpoint[-1, self.dgs]

    @property
    def demand(self) -> float:
        return float(self.metrics.stretch.conditions.demand[self.grid])

    def arrived_from(self) -> int:
        return int(self.metrics.settling.arrived_from[self.grid])

    def settled_from(self) -> int:
        return int(self.metrics.settling.settled_from[self.grid])

    def inject(self, event: dict[str, Any]) -> None:
        self.batch.driver.world.timeline.add(
            self.grid, EVENT.validate_python({"at_s": self.tick * TICK_S} | event)
        )

    def wait(self, ticks: int) -> Generator[None, None, float]:
        """Returns the largest move of a set-point meanwhile, as a share of demand."""
        stop, before, moved = self.tick + ticks, self.setpoints, 0.0
        while self.tick < stop:
            yield
            moved = max(moved, np.abs(self.metrics.stretch.setpoint[:, self.dgs] - before).max())
        return moved / self.demand if self.demand else 0.0

    def settle(self, promise: str, since: Any = None) -> Generator[None, None, int]:
        start, since = self.tick, since or self.settled_from
        while self.tick - max(since(), start) < PROOF_TICKS:
            if self.tick > start + PATIENCE_TICKS:
                raise BrokenPromiseError(f"{promise}: not settled after {PATIENCE_TICKS:,} ticks")
            yield
        return max(since() - start, 0)

    def rest(self) -> Iterator[None]:
        # A tie's loop can be so slow that a small move in 200 ticks still hides a larger error.
        start, still = self.tick, 1e-7 if self.scenario.tie is None else 1e-8
        while (yield from self.wait(PROOF_TICKS)) > still:
            if self.tick > start + PATIENCE_TICKS:
                raise BrokenPromiseError(f"1: not at rest after {PATIENCE_TICKS:,} ticks")


def run_trials(trials: list[Trial]) -> dict[int, str]:
    """Run trials that can share a batch. Returns the broken promises by seed."""
    batch = Batch([trial.scenario for trial in trials], edges=False)
    playing = {trial.seed: trial.play(batch, grid) for grid, trial in enumerate(trials)}
    broken = {}

    def watch(stretch: Stretch, scores: Scores) -> None:
        for seed, steps in list(playing.items()):
            try:
                next(steps)
            except (StopIteration, BrokenPromiseError) as end:
                del playing[seed]
                if isinstance(end, BrokenPromiseError):
                    broken[seed] = str(end)
        if not playing:
            batch.bound[:] = stretch.stop

    next(batch.run(watch))
    return broken


def run_seeds(
    seeds: range, ramps: bool, lines: bool = False
) -> tuple[dict[int, str], list[dict[str, float]]]:
    trials = [Trial(seed, ramps, lines) for seed in seeds]
    kinds = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.likely_length):
        kinds[batch_key(trial.scenario)].append(trial)
    broken: dict[int, str] = {}
    for alike in kinds.values():
        for start in range(0, len(alike), BATCH_SIZE):
            broken |= run_trials(alike[start : start + BATCH_SIZE])
    return broken, [trial.figures for trial in trials]


def main(count: int = 10_000, first: int = 0, lines: bool = False) -> int:
    broken, figures, stop = {}, defaultdict(list), first + count
    batches = [
        range(start + kind, min(start + 4 * TASK_SIZE, stop), 4)
        for start in range(first, stop, 4 * TASK_SIZE)
        for kind in reversed(range(min(4, stop - start)))
    ]
    count += 0 if lines else count // 20
    batches += [
        range(start, min(start + TASK_SIZE // 4, first + count))
        for start in range(stop, first + count, TASK_SIZE // 4)
    ]
    with ProcessPoolExecutor() as pool:
        outcomes = pool.map(run_seeds, batches, [seeds.start >= stop for seeds in batches], repeat(lines))
        for seeds, (found, measured) in zip(batches, outcomes, strict=True):
            for seed, promise in found.items():
                print(f"seed {seed} breaks promise {promise}", flush=True)
            broken |= found
            for name, value in (item for trial in measured for item in trial.items()):
                figures[name].append(value)
            print(f"done up to seed {seeds[-1]}", file=sys.stderr, flush=True)
    for name, values in figures.items():
        median, most, worst = np.percentile(values, [50, 99, 100])
        print(f"{name}: median {median:.3g}, 99% {most:.4g}, worst {worst:.5g} ({len(values):,} trials)")
    print(f"{count - len(broken):,} of {count:,} schedules kept every promise")
    return bool(broken)


if __name__ == "__main__":
    numbers = [int(argument) for argument in sys.argv[1:] if argument != "--lines"]
    sys.exit(main(*numbers, lines="--lines" in sys.argv))
