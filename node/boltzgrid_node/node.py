"""One DG's controller, fed with plain numbers and giving payloads. It has no clock and no socket."""

import secrets
from pathlib import Path

import numpy as np

from boltzgrid_node.algorithms.registry import find_algorithm
from boltzgrid_node.checkpoint import CheckpointFile
from boltzgrid_node.config import DgConfig
from boltzgrid_node.control.constants import Constants
from boltzgrid_node.control.costs import Cost
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.fleet import Fleet
from boltzgrid_node.dg import Controller
from boltzgrid_node.wire.codec import Codec


class Node:
    """Edges are numbered as the config's neighbours."""

    def __init__(self, config: DgConfig, checkpoint_path: Path) -> None:
        self._config = config
        algorithm = find_algorithm(config.algorithm, config.plugin)
        edges = Edges(np.zeros(len(config.neighbours), np.int64), 1)
        ramps = np.array([config.ramp_per_s or np.inf])
        self.controller = Controller(algorithm, edges, Constants([config.tuning], [1]), ramps)
        self.codec = Codec(algorithm, boot=secrets.token_hex(4))
        self._generator: tuple[float, float, Cost] | None = None
        self.set_generator(config.p_min, config.p_max, config.cost)
        # Under other constants, such as after a change of unit, the stored numbers would mean something else.
        identity = config.model_dump_json(include={"grid", "name", "neighbours", "algorithm", "tuning"})
        self._checkpoint = CheckpointFile(checkpoint_path, identity)
        stored = self._checkpoint.read()
        #: Whether it took up the state of an earlier process.
        self.restored = stored is not None
        if stored is not None:
            self.controller.restore(stored)

    def set_generator(self, p_min: float, p_max: float, cost: Cost) -> None:
        """The limits and the cost that hold from now on."""
        if (p_min, p_max, cost) != self._generator:
            self._generator = p_min, p_max, cost
            self._fleet = Fleet.of([p_min], [p_max], [cost.pieces(self._config.p_max)])

    def receive(self, edge: int, values: list[float | None]) -> None:
        """Take a message that is newer than any before on its edge."""
        self.controller.heard[:, edge] = values  # None becomes NaN.
        self.controller.fresh[edge] = True

    def step(self, load: float, frequency_error: float | None) -> float:
        """Run one tick, and return the set-point."""
        error = None if frequency_error is None else np.array([frequency_error])
        self.controller.step(self._fleet, np.array([load]), error)
        self._checkpoint.write(self.controller.checkpoint())
        return float(self.controller.setpoint[0])

    def payloads(self, seq: int) -> list[bytes]:
        """The latest step's message for each edge."""
        return [self.codec.encode(seq, values) for values in self.controller.message.T.tolist()]
