"""What a message may say, as follows from a grid's launch constants.

A node ignores what is outside, and saturates what it sends. Without the second half, lies just inside
could push two honest nodes outside, where they would ignore each other for good.
"""

from boltzgrid_node.algorithms.bbdrd import Bbdrd
from boltzgrid_node.control.algorithm import Algorithm
from boltzgrid_node.control.constants import Tuning
from boltzgrid_node.control.costs import LARGEST
from boltzgrid_node.wire.codec import MAX_COUNT

#: The base power is at least a tenth of the fleet's capacity, and a battery can swing by twice its own.
SWING_PER_BASE_POWER = 2 * 10.0

Bounds = list[tuple[float, float]]


def message_bounds(algorithm: type[Algorithm], tuning: Tuning) -> Bounds:
    """The least and the most of each field. The scales of another algorithm's fields are unknown."""
    if not issubclass(algorithm, Bbdrd):
        return [(-LARGEST, LARGEST)] * len(algorithm.fields)
    swing = SWING_PER_BASE_POWER * tuning.base_power
    # Beyond where the algorithm clamps its fitness, by what the largest flow adds across an edge.
    exploration = max((25 / tau for _, tau in tuning.tau), default=0.0)
    reach = tuning.fitness_max - tuning.fitness_min + exploration + tuning.stiffness * swing
    known = {
        "x": (0.0, SWING_PER_BASE_POWER),
        "f": (tuning.fitness_min - reach, tuning.fitness_max + reach),
        "flow": (-swing, swing),
        "deaf": (0.0, 1.0),
        "clock": (0.0, float(MAX_COUNT)),
        "echo": (0.0, float(MAX_COUNT)),
    }
    return [known.get(name, (-LARGEST, LARGEST)) for name in algorithm.fields]
