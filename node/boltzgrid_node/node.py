"""A single DG as a process holds it: plain numbers in, payloads out. It has no clock, socket or disk."""

import secrets

import numpy as np

from boltzgrid_node.algorithms.registry import find_algorithm
from boltzgrid_node.config import DgConfig
from boltzgrid_node.control.constants import Constants
from boltzgrid_node.control.costs import Cost
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.fleet import Fleet
from boltzgrid_node.control.own_limits import LimitsConfig, OwnLimits
from boltzgrid_node.control.readings import Readings
from boltzgrid_node.dg import DG
from boltzgrid_node.wire.codec import Codec


class Node:
    """Edges are numbered as the config's neighbours."""

    def __init__(self, config: DgConfig, limits: LimitsConfig | None = None) -> None:
        self.rerate(config.p_max)
        edges, ramps = (
            Edges(np.zeros(len(config.neighbours), np.int64), 1),
            np.array([config.ramp_per_s or np.inf]),
        )
        self.constants = Constants([config.tuning], [1])
        algorithm = find_algorithm(config.algorithm, config.plugin)
        self.dg = DG(
            algorithm,
            edges,
            self.constants,
            ramps,
            np.array([config.tie]),
            OwnLimits(limits) if limits else None,
        )
        self.codec = Codec(self.dg.format, config.tuning, boot=secrets.token_hex(4))

    def rerate(self, p_max: float) -> None:
        """The paper's cost model depends on the rating."""
        self._rated_p_max = p_max
        self._generator: tuple[float, float, Cost] | None = None

    def step(
        self,
        generator: tuple[float, float, Cost],
        load: float,
        frequency_error: float | None,
        output: float | None = None,
        steps: int = 1,
        network: tuple[list[float], list[float]] | None = None,
    ) -> float:
        """Run a tick with the `generator`'s present limits and cost, and return the set-point."""
        if generator != self._generator:
            p_min, p_max, cost = self._generator = generator
            self.fleet = Fleet.of([p_min], [p_max], [cost.pieces(self._rated_p_max)])
        error = None if frequency_error is None else np.array([frequency_error])
        readings = Readings(
            self.fleet, np.array([load]), error, None if output is None else np.array([output])
        )
        if network is not None:
            readings = readings._replace(loads=np.array(network[0]), loading=np.array(network[1]))
        self.dg.step(readings, None if steps == 1 else np.array([steps]))
        return float(self.dg.setpoint[0])

    def payloads(self, seq: int) -> dict[int, bytes]:
        """By edge, the latest step's messages that the algorithm does not hold back."""
        messages = enumerate(zip(self.dg.messages(), self.dg.sending.tolist(), strict=True))
        return {edge: self.codec.encode(seq, message) for edge, (message, sending) in messages if sending}
