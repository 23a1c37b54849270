"""Steps all DGs together through planned stretches, with a ring buffer in place of the broker."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from boltzgrid.errors import RunError
from boltzgrid.scenario.limits import check_length, longest_delay_ticks
from boltzgrid.world.stretch import CRASHED, NONE, Stretch
from boltzgrid.world.world import World
from boltzgrid_node.algorithms.plugin_guard import AlgorithmError
from boltzgrid_node.dg import Controller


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
            self.controller = Controller(layout.algorithm, layout.edges, layout.constants, layout.ramps)
        #: What each end sent in each of the last ticks: fields, then tick modulo the ring's size, then ends.
        #: A spare slot follows the ring. It has what each end last heard, for when nothing arrives.
        self._sent = np.zeros((len(layout.algorithm.fields), 2, len(layout.edges)))

    def play(self, stretch: Stretch, longest_delay: int) -> Iterator[int]:
        """Run the ticks of a stretch whose `used` is known, and yield each row as it is done."""
        world, controller, steps = self.world, self.controller, stretch.steps
        self._reserve(longest_delay, stretch.start)
        ring, slots, ends = self._sent, self._sent.shape[1] - 1, len(world.layout.edges)
        flat_ring, arrived = ring.reshape(len(ring), -1), stretch.used != NONE
        # Numpy divides by one number several times faster than it takes the remainder.
        sent_from = world.layout.opposite + (stretch.used - stretch.used // slots * slots) * ends
        source = np.where(arrived, sent_from, slots * ends + np.arange(ends))
        with _failing_the_run():
            for row, tick in enumerate(stretch.ticks.tolist()):
                if steps is not None and (crashed := steps[row] == CRASHED).any():
                    controller.crash(crashed)
                # The same as `controller.receive`, whose masked copy takes twice as long.
                ring[:, slots] = controller.heard
                flat_ring.take(source[row], axis=1, out=controller.heard, mode="clip")
                controller.fresh |= arrived[row]
                controller.step(*world.sense(stretch, row), None if steps is None else steps[row])
                ring[:, tick % slots] = controller.message
                world.act(stretch, row, controller.setpoint)
                yield row

    def _reserve(self, delay: int, tick: int) -> None:
        """Make the ring hold `delay` ticks. It grows to its full size at once, since growing takes a copy."""
        fields, slots_and_spare, ends = self._sent.shape
        if delay > (slots := slots_and_spare - 1):
            more_slots = max(delay, *map(longest_delay_ticks, self._distinct))
            kept = np.arange(tick - slots, tick)
            larger = np.zeros((fields, more_slots + 1, ends))
            larger[:, kept % more_slots] = self._sent[:, kept % slots]
            self._sent = larger
