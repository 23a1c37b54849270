"""What one DG is told at launch of its network's limits. None of it depends on a cost or a dispatch."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from boltzgrid_node.control.open_rows import RowConstants


class LimitsConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    #: The limits that it measures, and how many loads it meters, in the order of its readings.
    watched: list[int]
    load_count: int
    #: By number, each limit that DGs can act on: its weight, room and offset, and then each load's weight.
    rows: dict[int, list[float]]


class OwnLimits:
    """The `Limits` of a single DG."""

    def __init__(self, config: LimitsConfig) -> None:
        self._rows, self.watched = config.rows, np.array(config.watched, np.int64)
        self.watcher, self.meter = 0 * self.watched, np.zeros(config.load_count, np.int64)

    def row(self, number: int) -> RowConstants | None:
        return (
            RowConstants(*np.split(np.array(self._rows[number]), [1, 2, 3])) if number in self._rows else None
        )
