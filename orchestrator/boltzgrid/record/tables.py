"""A stretch as rows of the two recorded tables. docs/results.md describes the columns.

A column that only some runs have takes one entry in `_optional`. Writing, loading, the CSV export and replay
go by the columns that they find, so records from before it still open and replay.
"""

from functools import lru_cache

import numpy as np
import pyarrow as pa

from boltzgrid.analysis.metrics import Scores
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.layout import Layout
from boltzgrid.world.links import DROPPED, LOST, UNSENT
from boltzgrid.world.stretch import NONE, Stretch
from boltzgrid_node.algorithms.euler import BbdrdPrinted
from boltzgrid_node.control import terms
from boltzgrid_node.control.arrays import Flags, Floats
from boltzgrid_node.control.edges import Edges

MAY_BE_NULL = ("delay_ticks", "used_tick")
#: Columns with few distinct values, which a dictionary makes smaller and quicker to read.
REPEATING = ("tick", "time_s", "load", "equilibrium", "optimum", "p_max", "steps")
_FATES = {1: "delivered", DROPPED: "dropped", UNSENT: "unsent", LOST: "lost"}


def trace_rows(layout: Layout, stretch: Stretch, scores: Scores) -> pa.RecordBatch:
    """A row per tick and DG."""
    scenario, now, shape = layout.scenarios[0], stretch.conditions, stretch.setpoint.shape
    fitness = now.fleet.fitness(stretch.setpoint)
    columns = {
        "tick": stretch.ticks[:, None],
        "time_s": np.round(stretch.ticks * layout.tick_s, 9)[:, None],
        "node": np.arange(layout.size, dtype=np.int32),
        "load": layout.by_zone(now.load),
        "setpoint": stretch.setpoint,
        "fitness": fitness,
        "equilibrium": scores.targets.equilibrium,
        "optimum": scores.targets.optimum,
        "distance": scores.distance,
        "p_max": stretch.p_max,
        "steps": np.int8(1) if stretch.steps is None else stretch.steps.astype(np.int8),
        **_terms(layout, stretch, fitness),
        **_optional(scenario, stretch),
    }
    arrays = {name: _array(np.broadcast_to(values, shape)) for name, values in columns.items()}
    return _batch(arrays | {"node": _labels(np.broadcast_to(columns["node"], shape), scenario.names)})


def _optional(scenario: Scenario, stretch: Stretch) -> dict[str, np.ndarray]:
    """Each is numbers or flags, in an array that broadcasts to ticks by DGs."""
    columns: dict[str, np.ndarray] = {}
    if scenario.plant is not None or scenario.tie is not None:
        columns["power"] = stretch.power
    if scenario.plant is not None:
        columns["frequency_hz"] = scenario.plant.frequency_hz + stretch.error_hz
        columns["measured_load"] = stretch.measured_load
        columns["measured_frequency_hz"] = scenario.plant.frequency_hz + stretch.measured_error_hz
    if stretch.loading is not None and stretch.price is not None:
        stepped = True if stretch.steps is None else stretch.steps > 0
        columns["price"] = np.where(stepped, stretch.price, np.nan)
        columns["max_loading"] = np.abs(stretch.loading).max(axis=1, initial=0.0)[:, None]
    if stretch.missed is not None:
        columns["missed"] = stretch.missed
    return columns


def message_rows(layout: Layout, stretch: Stretch) -> pa.RecordBatch:
    """A row per tick and directed edge."""
    names, fate, used = layout.scenarios[0].names, stretch.fate, stretch.used
    columns = {
        "tick": _array(np.broadcast_to(stretch.ticks[:, None], fate.shape)),
        "sender": _labels(np.broadcast_to(layout.neighbour, fate.shape), names),
        "receiver": _labels(np.broadcast_to(layout.owner, fate.shape), names),
        "fate": _labels(1 - np.minimum(fate, 1), list(_FATES.values())),
        "delay_ticks": _array(fate, known=fate > 0),
        "late": _array(np.zeros(fate.shape, bool) if stretch.late is None else stretch.late),
        "used_tick": _array(used, known=used != NONE),
    }
    return _batch(columns)


def _terms(layout: Layout, stretch: Stretch, fitness: Floats) -> dict[str, Floats]:
    """The paper's terms at the true set-points, scaled so that dx/dt = ατ (exploitation + exploration)."""
    constants, rows = layout.constants, len(stretch.ticks)
    x = np.maximum(stretch.setpoint - stretch.p_min, 0.0) / constants.base_power
    # The ticks lie side by side as so many grids, which takes one pass for all of them.
    edges = Edges((np.arange(rows)[:, None] * layout.size + layout.owner).ravel(), x.size)
    their_x, their_fitness = (values.take(layout.neighbour, axis=1).ravel() for values in (x, fitness))
    exploitation = terms.exploitation(x.ravel(), fitness.ravel(), their_x, their_fitness, edges)
    exploration = np.zeros(x.shape)
    if layout.algorithm.explores and constants.final_tau is not None:
        printed = issubclass(layout.algorithm, BbdrdPrinted)
        term = terms.printed_exploration if printed else terms.conserving_exploration
        tau = np.array([constants.tau(tick) for tick in stretch.ticks[:, None]])
        exploration = term(x.ravel(), their_x, edges).reshape(x.shape) / tau
    return {
        "exploitation": exploitation.reshape(x.shape),
        "exploration": exploration,
        "entropy": terms.entropy(x),
    }


def _batch(columns: dict[str, pa.Array]) -> pa.RecordBatch:
    """Parquet writes a column much faster if it is declared to have no nulls."""
    fields = [pa.field(name, column.type, name in MAY_BE_NULL) for name, column in columns.items()]
    return pa.RecordBatch.from_arrays(list(columns.values()), schema=pa.schema(fields))


def _array(values: np.ndarray, known: Flags | None = None) -> pa.Array:
    return pa.array(values.ravel(), mask=None if known is None else ~known.ravel())


def _labels(indices: np.ndarray, labels: list[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(_array(indices.astype(np.int32)), _dictionary(*labels), safe=False)


@lru_cache(4)
def _dictionary(*labels: str) -> pa.Array:
    return pa.array(labels)
