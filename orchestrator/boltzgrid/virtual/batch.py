"""Runs one scenario, or many side by side, each to its own end."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from boltzgrid.analysis.metrics import Scores
from boltzgrid.analysis.observer import Observer, Summary
from boltzgrid.scenario.base import whole_ticks
from boltzgrid.scenario.events import Crash, Fault, Stall
from boltzgrid.scenario.schema import Scenario
from boltzgrid.virtual.driver import Driver
from boltzgrid.world.layout import Layout
from boltzgrid.world.stretch import Stretch
from boltzgrid.world.world import World
from boltzgrid_node.control.arrays import Flags

#: A run with no duration gives up this many ticks after its last event.
MAX_SETTLING_TICKS = 20_000
#: It can end only at multiples of this, so that its length does not depend on its batch.
CHECK_EVERY_TICKS = 50
#: Messages per stretch: enough to spread numpy's overhead, few enough to stay in the cache.
STRETCH_MESSAGES = 400_000


def last_event_tick(scenario: Scenario) -> int:
    tick_s = scenario.tick_s
    ends = (event.end_tick(tick_s) or 0 for event in scenario.events if isinstance(event, Fault))
    ticks = [0, *(event.first_tick(tick_s) for event in scenario.events), *ends]
    for event in scenario.events:
        if isinstance(event, Crash | Stall) and event.until_s is None:
            revert_s = scenario.generators[scenario.index[event.node]].reverts_after_s
            ticks.append(event.first_tick(tick_s) + whole_ticks(revert_s or 0, tick_s))
    return max(ticks)


def stretch_ticks(layout: Layout) -> int:
    return int(np.clip(STRETCH_MESSAGES // max(layout.width, 1), 2 if layout.width > 500_000 else 8, 500))


class Batch:
    """The scenarios must share a `batch_key`. A scenario's result is the same in any batch."""

    def __init__(self, scenarios: Sequence[Scenario], *, edges: bool = True) -> None:
        for scenario in scenarios:
            scenario.check_speed()
        self.layout = Layout(scenarios)
        self.observer = Observer(self.layout, "sim", edges=edges)
        self.driver = Driver(World(self.layout))
        self._open_ended = np.array([scenario.ticks is None for scenario in scenarios])
        self._explores = self.layout.algorithm.explores & np.array([bool(t.tau) for t in self.layout.tunings])
        self._last_event = np.array([last_event_tick(scenario) for scenario in scenarios])
        #: Per grid, the most ticks that it will run.
        self.bound = np.where(
            self._open_ended,
            self._last_event + MAX_SETTLING_TICKS,
            [scenario.ticks or 0 for scenario in scenarios],
        )

    def run(
        self,
        watch: Callable[[Stretch, Scores], None] | None = None,
        while_stepping: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> Iterator[int]:
        """Yield each grid as it ends, which is the moment to ask `observer` for its summary.

        The controllers go through each stretch within `while_stepping()`, before `observer` sees any of it.
        """
        world = self.driver.world
        running = np.ones(len(self.bound), bool)
        while running.any():
            tick = world.planned_ticks
            stop = min(tick + stretch_ticks(self.layout), self.bound[running].min())
            if self._open_ended[running].any():
                stop = min(stop, tick - tick % CHECK_EVERY_TICKS + CHECK_EVERY_TICKS)
            stretch = world.plan(stop)
            # An algorithm that diverges is a result, which the summary reports.
            with np.errstate(all="ignore"):
                with while_stepping():
                    for _ in self.driver.play(stretch):
                        pass
                scores = self.observer.absorb(stretch)
                if watch is not None:
                    watch(stretch, scores)
            ending = running & ((self.bound == stretch.stop) | self._has_settled(stretch.stop, scores))
            running &= ~ending
            yield from np.flatnonzero(ending).tolist()

    def _has_settled(self, tick: int, scores: Scores) -> Flags:
        """Where an open-ended run has been on target for as long as it took to arrive, or blew up."""
        arrived = np.maximum(self.observer.metrics.settling.arrived_from, self._last_event)
        proof = np.maximum(arrived - self._last_event, max(CHECK_EVERY_TICKS, tick // 10 + 1))
        patience = np.maximum(proof, 3 * np.maximum(arrived - self._last_event, CHECK_EVERY_TICKS))
        # Settled allows 0.1%, so a run whose cost is still visibly off gets more time.
        cost, optimal_cost = scores.cost[-1], scores.optimal_cost[-1]
        exact = self._explores | (np.abs(cost - optimal_cost) <= 1e-5 * np.abs(optimal_cost))
        done = (tick - arrived >= np.where(exact, proof, patience)) | ~np.isfinite(scores.generation[-1])
        ending: Flags = self._open_ended & done & (tick % CHECK_EVERY_TICKS == 0)
        return ending


def summarise(scenarios: Sequence[Scenario], *, edges: bool = False) -> list[Summary]:
    """The summaries of a batch, with nothing recorded."""
    batch = Batch(scenarios, edges=edges)
    summaries = {grid: batch.observer.summary(grid) for grid in batch.run()}
    return [summaries[grid] for grid in range(len(scenarios))]
