"""Tries a user's algorithm DG by DG, as it runs live, and batched, as in virtual time. They must agree."""

import pickle
import random
import sys
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from boltzgrid.errors import InputError
from boltzgrid.scenario.contents import ControllerSettings
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.layout import Layout
from boltzgrid.world.stretch import CRASHED
from boltzgrid_node.algorithms.plugin_guard import AlgorithmError
from boltzgrid_node.control.algorithm import Algorithm, State
from boltzgrid_node.control.arrays import Flags, Ints
from boltzgrid_node.control.constants import Constants, Tuning
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.fleet import Fleet
from boltzgrid_node.control.link_age import DelayLine
from boltzgrid_node.control.readings import Readings
from boltzgrid_node.dg import DG

TICKS = 24
#: The search for random numbers needs no DG on its own, so it can afford to be longer.
LONG_TICKS = 500
#: It ends with a tick at each of these ages, for what starts only late in a run.
LATE_AGES = (100, 1_000, 10_000, 100_000, 1_000_000)
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)
_KEEP_STATE = (
    "Keep all that changes in array attributes that `start` creates, with one entry per DG or per edge end "
    "along the last axis; now.age counts each DG's ticks."
)
_PEEKS = (
    "One array holds many DGs, even of different grids, so a DG must use nothing of the others: no x.mean(), "
    "x.max(), x[0], len(x) or `if x.any()`, no random numbers and no global state. Go between DGs and edge "
    "ends with edges.own and edges.sum."
)


class RunTrials:
    """Tries one algorithm with each run's [controller] table, which may switch on what the defaults hide."""

    def __init__(self, algorithm: type[Algorithm]) -> None:
        self._algorithm = algorithm
        self._passed: set[Hashable] = set()
        self._passed_keys: set[frozenset[str]] = set()

    def __call__(self, settings: ControllerSettings) -> None:
        """A sweep has many values of the same keys, so only the first of them gets the long trials."""
        parameters = {key: float(value) for key, value in (settings.model_extra or {}).items()}
        if (values := (settings.alpha, *settings.schedule, *parameters.items())) in self._passed:
            return
        given = {"alpha": settings.alpha, "tau": settings.schedule, "parameters": parameters}
        tunings = [tuning.model_copy(update=given) for tuning in _stage().tunings]
        keys = frozenset([*parameters, *(key for key in ("alpha", "tau") if given[key])])
        # What fails on the trial's grids need not on the user's, and if it does, the run will say so.
        with suppress(AlgorithmError), np.errstate(all="ignore"):
            _check_repeats(self._algorithm, tunings, TICKS if keys in self._passed_keys else LONG_TICKS)
            if keys not in self._passed_keys:
                check_conformance(self._algorithm, tunings)
        self._passed.add(values)
        self._passed_keys.add(keys)


def check_conformance(algorithm: type[Algorithm], tunings: Sequence[Tuning] = ()) -> None:
    """Raise InputError, with the reason, if the algorithm's virtual runs would not be its live ones."""
    layout = _stage()
    tunings = tunings or layout.tunings
    steady = np.ones((TICKS, layout.size), np.int64)
    faulty = steady.copy()
    faulty[5:9, 1], faulty[11:15, 3], faulty[:3, 9] = 0, CRASHED, CRASHED
    trials = [
        (steady, f"gives other numbers for a DG on its own than for many side by side ({{}}). {_PEEKS}"),
        (faulty, f"goes wrong when a DG stalls or restarts among others ({{}}). {_KEEP_STATE}"),
    ]
    with np.errstate(all="ignore"):
        _check_first_tick(algorithm, tunings)
        _check_state(algorithm, tunings, steady)
        for steps, complaint in trials:
            plays = zip(
                _batched(algorithm, tunings, steps), _one_by_one(algorithm, tunings, steps), strict=True
            )
            for tick, (batch, nodes) in enumerate(plays):
                if difference := _difference(batch, nodes, steps[tick]):
                    where = f"at tick {tick} of a trial, {difference}"
                    raise InputError(f"the algorithm {algorithm.name!r} {complaint.format(where)}")


@cache
def _stage() -> Layout:
    """Two unlike grids, so that even a constant differs from DG to DG."""
    return Layout(
        [
            Scenario.load("paper", {"controller.alpha": 1}),
            Scenario.load("ieee30", {"controller.alpha": 0.5, "controller.tau": 8, "plant": {}}),
        ]
    )


@cache
def _fleet(*dgs: int) -> Fleet:
    fleet = Fleet.join([scenario.fleet for scenario in _stage().scenarios]).take(np.array(dgs))
    # In a run these arrays are the world's own.
    fleet.p_min.flags.writeable = fleet.p_max.flags.writeable = False
    return fleet


def _readings(tick: int, dgs: Ints) -> Readings:
    fleet = _fleet(*dgs.tolist())
    load = np.concatenate([scenario.loads for scenario in _stage().scenarios])[dgs]
    return Readings(fleet, load * (1 + 0.02 * (tick >= 7) * (dgs % 5)), 0.01 * np.sin(tick + dgs))


def _arrivals(tick: int, steps: Ints) -> Flags:
    """Per end: whether the message of the tick before arrives. One in five is lost."""
    layout = _stage()
    kept = ((np.arange(len(layout.edges)) + 2 * tick) % 5 > 0) & (tick > 0)
    arrived: Flags = kept & (steps[tick - 1, layout.neighbour] > 0) & (steps[tick, layout.owner] != CRASHED)
    return arrived


def _all_dgs(algorithm: type[Algorithm], tunings: Sequence[Tuning]) -> DG:
    layout = _stage()
    return DG(algorithm, layout.edges, Constants(tunings, np.diff(layout.first_dg).tolist()))


def _batched(algorithm: type[Algorithm], tunings: Sequence[Tuning], steps: Ints) -> Iterator[DG]:
    layout = _stage()
    dgs = _all_dgs(algorithm, tunings)
    for tick, row in enumerate(steps):
        if (crashed := row == CRASHED).any():
            dgs.crash(crashed)
        dgs.receive(dgs.outbox[:, layout.opposite], _arrivals(tick, steps))
        dgs.step(_readings(tick, np.arange(layout.size)), None if (row == 1).all() else row)
        yield dgs


def _one_by_one(algorithm: type[Algorithm], tunings: Sequence[Tuning], steps: Ints) -> Iterator[list[DG]]:
    layout = _stage()

    def boot(dg: int) -> DG:
        edges = Edges(np.zeros_like(layout.owner[layout.ends_at(dg)]), 1)
        return DG(algorithm, edges, Constants([tunings[layout.grid[dg]]], [1]))

    nodes = [boot(dg) for dg in range(layout.size)]
    for tick, row in enumerate(steps):
        sent, arrived = (
            np.hstack([node.outbox for node in nodes])[:, layout.opposite],
            _arrivals(tick, steps),
        )
        for dg, node in enumerate(nodes):
            if row[dg] == CRASHED and node.started.all():
                nodes[dg] = boot(dg)
                nodes[dg].restore([array.flatten() for array in node.checkpoint()])
            nodes[dg].receive(sent[:, layout.ends_at(dg)], arrived[layout.ends_at(dg)])
            if row[dg] > 0:
                node.step(_readings(tick, np.array([dg])))
        yield nodes


def _difference(batch: DG, nodes: list[DG], steps: Ints) -> str:
    sent, running = np.hstack([node.outbox for node in nodes]), steps > 0
    pairs = [("a set-point", np.hstack([node.setpoint for node in nodes]), batch.setpoint, running)]
    sending, ends = np.hstack([node.sending for node in nodes]), running[_stage().owner]
    pairs.append(("a flag of should_send", 1.0 * sending, 1.0 * batch.sending, ends))
    pairs += [
        (f"the field {name!r}", sent[rows], batch.outbox[rows], ends)
        for name, rows in batch.format.rows.items()
    ]
    for what, alone, together, counts in pairs:
        wrong = np.flatnonzero(counts & ~np.isclose(alone, together, rtol=1e-9, atol=1e-12, equal_nan=True))
        if len(wrong):
            return f"{what} is {alone.flat[wrong[0]]:.9g} against {together.flat[wrong[0]]:.9g}"
    return ""


def _check_repeats(algorithm: type[Algorithm], tunings: Sequence[Tuning], ticks: int) -> None:
    """Two plays must agree to the last bit, and draw nothing: a draw with no effect may have one later."""
    (first, first_draw), (second, second_draw) = (_play(algorithm, tunings, ticks) for _ in range(2))
    if first != second:
        raise _random(algorithm, "gives other numbers when a trial is repeated")
    # Another thread may draw too, but not at the same tick of both plays.
    if first_draw is not None and first_draw == second_draw:
        raise _random(algorithm, "draws random numbers")


def _play(
    algorithm: type[Algorithm], tunings: Sequence[Tuning], ticks: int
) -> tuple[list[bytes], int | None]:
    """Each tick's set-points and messages, and the first tick in which a shared generator moved."""
    generators, outputs, draw = _own_generators(algorithm), [], None
    states, steps = _states(generators), np.ones((ticks + len(LATE_AGES), _stage().size), np.int64)
    with suppress(AlgorithmError):  # It need not be made for every age.
        for tick, dgs in enumerate(_batched(algorithm, tunings, steps)):
            output = np.concatenate([dgs.setpoint, dgs.outbox, dgs.sending], axis=None)
            output[np.isnan(output)] = 0.0  # NaN has many bit patterns.
            outputs.append(output.tobytes())
            # Looking takes as long as a tick, so a long play looks only now and then.
            looks = tick < TICKS or tick % TICKS == 0 or tick >= ticks - 1
            if looks and draw is None and _states(generators) != states:
                draw = tick
            for name, value in _attributes(dgs.algorithm):
                if isinstance(value, GENERATORS):
                    raise _random(algorithm, f"keeps a generator of random numbers in self.{name}")
            if ticks <= tick + 1 < len(steps):
                dgs.age = np.full_like(dgs.age, LATE_AGES[tick + 1 - ticks])
    return outputs, draw


def _own_generators(algorithm: type[Algorithm]) -> list[object]:
    """Those in its classes and their modules, but for `SystemRandom`, which has no state."""
    modules = [sys.modules[cls.__module__] for cls in algorithm.__mro__ if cls.__module__ in sys.modules]
    values = [value for holder in (*algorithm.__mro__, *modules) for value in vars(holder).values()]
    generators = [value for value in values if isinstance(value, GENERATORS)]
    return [generator for generator in generators if not isinstance(generator, random.SystemRandom)]


def _states(generators: list[object]) -> object:
    """Something that compares unequal after any draw from these, or from Python's or numpy's global one."""
    return random.getstate(), pickle.dumps([np.random.get_state(legacy=False), generators])


def _random(algorithm: type[Algorithm], finding: str) -> InputError:
    return InputError(
        f"the algorithm {algorithm.name!r} {finding}, so a seed would not decide its runs, and live ones "
        "would differ from virtual ones. Use no random numbers, clock or global state; for noise that "
        "follows the seed, set plant.load_noise or network.loss."
    )


def _check_first_tick(algorithm: type[Algorithm], tunings: Sequence[Tuning]) -> None:
    """An overlooked NaN would otherwise pass for divergence, and hide every other fault."""
    layout, finite = _stage(), []
    for heard in (np.nan, 1.0):
        dgs = _all_dgs(algorithm, tunings)
        dgs.heard[:] = heard
        dgs.step(_readings(0, np.arange(layout.size)))
        _check_arrays(dgs.algorithm)
        finite.append(np.isfinite(dgs.setpoint).all())
    if finite[1] and not finite[0]:
        raise InputError(
            f"the algorithm {algorithm.name!r} gives NaN as a set-point before its first message: "
            "now.heard is NaN until then, so mask it, as in np.where(now.fresh, now.heard[0], 0)"
        )


def _check_arrays(algorithm: Algorithm) -> None:
    sizes, place = (_stage().size, len(_stage().edges)), f"the algorithm {algorithm.name!r}"
    for name, value in _attributes(algorithm):
        if isinstance(value, np.ndarray) and (value.ndim == 0 or value.shape[-1] not in sizes):
            raise InputError(
                f"{place} has self.{name} in the shape {value.shape}, with {sizes[0]} DGs and {sizes[1]} "
                f"edge ends. {_KEEP_STATE} A constant table belongs in the class or the module."
            )
    for name in algorithm.checkpointed:
        value = vars(algorithm).get(name)
        if not (isinstance(value, np.ndarray) and value.dtype == float):
            raise InputError(f"{place} checkpoints {name!r}; `start` must make it an array of floats")


def _check_state(algorithm: type[Algorithm], tunings: Sequence[Tuning], steps: Ints) -> None:
    """State outside arrays may show only long after a trial has ended, so look for it directly."""
    first = None
    for dgs in _batched(algorithm, tunings, steps):
        _check_arrays(dgs.algorithm)
        others = {
            name: _contents(value)
            for name, value in _attributes(dgs.algorithm)
            if not isinstance(value, np.ndarray)
        }
        first = first or others
        if changed := [name for name in others if others[name] != first.get(name)]:
            raise InputError(
                f"the algorithm {algorithm.name!r} changes self.{changed[0]}, which is no array, so one DG "
                f"among many could not stall or crash. {_KEEP_STATE}"
            )


def _attributes(holder: State, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in vars(holder).items():
        if isinstance(value, State):
            yield from _attributes(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _contents(value: object, depth: int = 4) -> object:
    """Something that compares unequal once `value` has changed."""
    if depth == 0 or isinstance(value, DelayLine | Edges | Constants | Fleet) or callable(value):
        return type(value)
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, list | tuple | deque):
        return [_contents(item, depth - 1) for item in value]
    items = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    return repr(value) if items is None else {key: _contents(item, depth - 1) for key, item in items.items()}
