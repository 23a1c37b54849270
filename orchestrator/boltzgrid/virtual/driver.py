"""Steps all DGs together through planned stretches, in lockstep, with a ring buffer for the broker."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from boltzgrid.errors import RunError
from boltzgrid.scenario.limits import check_length, longest_delay_ticks
from boltzgrid.virtual.transit import Transit
from boltzgrid.world.links import UNSENT
from boltzgrid.world.stretch import CRASHED, NONE, Stretch
from boltzgrid.world.world import World
from boltzgrid_node.algorithms.plugin_guard import AlgorithmError
from boltzgrid_node.dg import DG


@contextmanager
def _failing_the_run() -> Iterator[None]:
    try:
        yield
    except AlgorithmError as error:
        raise RunError(str(error)) from None


class Driver:
    def __init__(self, world: World) -> None:
        self.world = world
        layout = world.layout
        # A sweep's copies of one scenario share their tuning, and one of them can stand for all.
        self._distinct = dict(zip(map(id, layout.tunings), layout.scenarios, strict=True)).values()
        for scenario in self._distinct:
            check_length(scenario)
        with _failing_the_run():
            self.dg = DG(
                layout.algorithm, layout.edges, layout.constants, layout.ramps, layout.ties, layout.lines
            )
        self._transit = Transit(layout)
        #: What each end sent in each of the last ticks: numbers, then tick modulo the ring's size, then ends.
        self._sent = np.zeros((self.dg.format.width, 1, len(layout.edges)))

    def play(self, stretch: Stretch, recorded_delay: int | None = None) -> Iterator[int]:
        """Run a stretch, and yield each row as it is done.

        With a `recorded_delay`, the longest of a record, the stretch already has that record's `used`.
        """
        whole, transit = slice(0, len(stretch.ticks)), self._transit
        with _failing_the_run():
            if recorded_delay is None:
                transit.open(stretch)
            self._reserve(recorded_delay or transit.longest_delay, stretch.start)
            if recorded_delay is not None:
                yield from self._play(stretch, whole)
            elif not self.dg.may_withhold:  # Then all messages can be routed ahead, which is far quicker.
                transit.post(stretch, whole)
                transit.collect(stretch, whole)
                yield from self._play(stretch, whole)
            else:
                for row in range(whole.stop):
                    transit.collect(stretch, one := slice(row, row + 1))
                    yield from self._play(stretch, one)
                    stretch.fate[row, ~self.dg.sending[self.world.layout.opposite]] = UNSENT
                    transit.post(stretch, one)

    def _play(self, stretch: Stretch, rows: slice) -> Iterator[int]:
        world, dg, steps, used, ring = self.world, self.dg, stretch.steps, stretch.used[rows], self._sent
        flat_ring, (_, slots, ends) = ring.reshape(len(ring), -1), ring.shape
        # Numpy divides by one number several times faster than it takes the remainder.
        sources = world.layout.opposite + (used - used // slots * slots) * ends
        for row, source, arrived in zip(range(rows.start, rows.stop), sources, used != NONE, strict=True):
            if steps is not None and (crashed := steps[row] == CRASHED).any():
                dg.crash(crashed)
            dg.receive(flat_ring.take(source, axis=1, mode="clip"), arrived)
            dg.step(world.sense(stretch, row), None if steps is None else steps[row])
            if dg.grown_at:
                for at in dg.grown_at:
                    ring = self._sent = np.insert(ring, at, np.nan, axis=0)
                flat_ring = ring.reshape(len(ring), -1)
                dg.grown_at.clear()
            ring[:, (stretch.start + row) % slots] = dg.outbox
            if stretch.price is not None and dg.algorithm.local_price is not None:
                stretch.price[row] = dg.algorithm.local_price
            world.act(stretch, row, dg.setpoint)
            yield row

    def _reserve(self, delay: int, tick: int) -> None:
        """Make the ring hold `delay` ticks. It grows to its full size at once, since growing takes a copy."""
        width, slots, ends = self._sent.shape
        if delay > slots:
            more_slots = max(delay, *map(longest_delay_ticks, self._distinct))
            kept = np.arange(tick - slots, tick)
            larger = np.zeros((width, more_slots, ends))
            larger[:, kept % more_slots] = self._sent[:, kept % slots]
            self._sent = larger
