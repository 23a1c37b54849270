"""Every run of a sweep, validated and numbered, and their division into batches."""

import hashlib
import itertools
import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from boltzgrid.errors import InputError
from boltzgrid.experiments.axes import Axes, cell_of, check_count, checked_axes, checked_seeds, describe
from boltzgrid.experiments.delays import delay_ticks, is_overridden, links_of, same_delay_notes, timing_of
from boltzgrid.experiments.jobs import Job, Row, code_of, pack
from boltzgrid.plugins.loading import tried_algorithm
from boltzgrid.scenario.algorithm import algorithm_of
from boltzgrid.scenario.base import plain
from boltzgrid.scenario.limits import check_length, check_memory, curve_width
from boltzgrid.scenario.schema import Scenario
from boltzgrid.virtual.batch import MAX_SETTLING_TICKS
from boltzgrid.world.layout import batch_key
from boltzgrid_node.algorithms.bbdrd import Bbdrd
from boltzgrid_node.algorithms.registry import BUILT_IN, PLUGINS
from boltzgrid_node.control.arrays import Flags, Ints

#: A batch's width is its DGs plus its edge ends. Below the first width, numpy's overhead takes half the
#: time; above the second, little more is gained.
NARROW, WIDE = 1_500, 24_000
#: Width times ticks: a few seconds, which is what a kill may cost and how often progress shows.
BATCH_WORK = 30_000_000
#: Width times the longest delay in ticks, which bounds the memory for messages under way.
BATCH_BACKLOG = 1_000_000
_TUNABLE_RIVALS = {name for name, algorithm in BUILT_IN.items() if algorithm.parameters} - {Bbdrd.name}


class _Point(NamedTuple):
    #: Where its packed scenario is in the spool.
    offset: int
    length: int
    algorithm: str
    width: int
    timing: int
    tick_ms: float


class _Kind(NamedTuple):
    """Runs of one kind share batches. A batch lasts as long as its longest run, so lengths are not mixed."""

    algorithm: str
    batch_key: Hashable
    ticks: int
    widest: int


class Plan:
    """Run number r is point r // len(seeds) with seed r % len(seeds). The last key varies fastest."""

    def __init__(
        self,
        source: Scenario | str | Path,
        vary: Mapping[str, Iterable[Any]],
        seeds: int | Iterable[int],
        values: Mapping[str, Any],
        check: Callable[[Scenario], object] = lambda scenario: None,
    ) -> None:
        """`values` are set at every point, and `check` may refuse one."""
        self._source, self._fixed = source, dict(values)
        self.axes: Axes = checked_axes(vary, values)
        if "seed" in self.axes:
            if plain(seeds) != 1:
                raise InputError("seed: is varied, and seeds are given too; keep one of the two")
            seeds = self.axes.pop("seed")
        self._base: Scenario | None = None
        # A varied key may be what the scenario lacks, such as the demand of a table of generators.
        with suppress(InputError):
            self._base = self._load({})
        scenarios = map(self._scenario_at, _combinations(self.axes))
        first = next(scenarios)
        #: The scenario with nothing varied or, if that is incomplete, the first point.
        self.scenario = self._base or first
        self.seeds = checked_seeds(seeds, first.seed)
        check_count(self.axes, len(self.seeds))
        #: Each varied key's values as they stand in the rows, and each point's among them.
        self.vary = {key: list(map(cell_of, values)) for key, values in self.axes.items()}
        self.labels: list[Row] = list(_combinations(self.vary))

        # Scenarios wait in a file, because a large sweep's would not fit in memory.
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, _discard, self._spool)
        self._reading = threading.Lock()
        self._points: list[_Point] = []
        self._kinds: dict[_Kind, list[int]] = {}
        self._digest = hashlib.sha256()
        #: The algorithms that are given a τ which does not move their target.
        self._ignoring_tau: set[str] = set()
        #: The built-in rivals that have parameters, and at some point are given none.
        self._untuned: set[str] = set()
        #: The varied keys that a link or an event outranks.
        self._overridden: set[str] = set()
        self.durations_s: set[float | None] = set()
        for scenario in itertools.chain([first], scenarios):
            self._add(scenario, check)
        self._spool.flush()

        self._algorithms = {
            k.algorithm: (PLUGINS.get(k.algorithm), code_of(k.algorithm)) for k in self._kinds
        }

    def __len__(self) -> int:
        return len(self._points) * len(self.seeds)

    @property
    def fingerprints(self) -> dict[str, Any]:
        """What tells this sweep from another with the same keys and values, such as an edited file."""
        return {
            "code": [code for _, code in self._algorithms.values()],
            "scenarios": self._digest.hexdigest(),
        }

    @property
    def has_plugin(self) -> bool:
        return any(plugin is not None for plugin, _ in self._algorithms.values())

    @property
    def notes(self) -> list[str]:
        """What would mislead someone who compares the points."""
        ticks_ms = [point.tick_ms for point in self._points]
        notes = same_delay_notes(self.axes, [point.timing for point in self._points], ticks_ms)
        if "tick_ms" not in self.axes and min(ticks_ms) < max(ticks_ms):
            notes.append(
                f"The default tick grows with the grid, so the points have ticks of {min(ticks_ms):g} to "
                f"{max(ticks_ms):g} ms, which changes their times. --set tick_ms={min(ticks_ms):g} gives all "
                "the same."
            )
        notes += [
            f"{key}: a link or a network event with its own value keeps that, whatever is varied."
            for key in sorted(self._overridden)
        ]
        if self._untuned and len(self._algorithms) > 1:
            notes += [
                f"{name} runs with its defaults, and tuned it may be many times faster. Before you compare, "
                f"sweep its {', '.join(BUILT_IN[name].parameters)}."
                for name in sorted(self._untuned)
            ]
        if self._ignoring_tau:
            notes.append(
                f"With a τ, the target is the optimum for {', '.join(sorted(self._ignoring_tau))}, but for "
                "BBDRD the logit equilibrium. --set controller.tau=none gives all the same target."
            )
        return notes

    def batches(self, done: Flags, cores: int) -> list[Ints]:
        """The runs that are not `done`, in batches of even width, enough of them for `cores` if that pays."""
        count, widths = len(self.seeds), np.array([point.width for point in self._points])
        share = math.ceil(widths @ (~done).reshape(-1, count).sum(axis=1) / cores)
        batches = []
        for kind, points in self._kinds.items():
            runs = (np.array(points)[:, None] * count + np.arange(count)).ravel()
            if len(runs := runs[~done[runs]]) == 0:
                continue
            widest = min(max(min(share, BATCH_WORK // kind.ticks), NARROW), kind.widest)
            reach = np.cumsum(widths[runs // count])
            number = (reach - 1) * math.ceil(reach[-1] / widest) // reach[-1]
            batches += np.split(runs, np.flatnonzero(np.diff(number)) + 1)
        return batches

    def job(self, batch: Ints) -> Job:
        runs, count, points = batch.tolist(), len(self.seeds), []
        for number, of_point in itertools.groupby(runs, lambda run: run // count):
            point = self._points[number]
            with self._reading:
                self._spool.seek(point.offset)
                packed = self._spool.read(point.length)
            points.append((packed, [self.seeds[run % count] for run in of_point]))
        return Job(runs, points, point.algorithm, *self._algorithms[point.algorithm])

    def _load(self, values: Mapping[str, Any]) -> Scenario:
        if isinstance(self._source, Scenario):
            return self._source.with_values({**self._fixed, **values})
        return Scenario.load(self._source, {**self._fixed, **values})

    def _scenario_at(self, values: Mapping[str, Any]) -> Scenario:
        try:
            # A loaded profile has forgotten its file and column, so varying one starts from the source.
            afresh = any(key.startswith("profiles") for key in values)
            scenario = self._load(values) if self._base is None or afresh else self._base.with_values(values)
            tried_algorithm(scenario)
        except InputError as error:
            raise InputError(f"{error} (at {describe(values)})" if values else str(error)) from None
        return scenario

    def _add(self, scenario: Scenario, check: Callable[[Scenario], object]) -> None:
        scenario.check_speed()
        check_length(scenario)
        check_memory(scenario)
        check(scenario)
        if (name := scenario.controller.algorithm) not in BUILT_IN and name not in PLUGINS:
            raise InputError(
                f"controller.algorithm: {name!r} is in no file, so it can be neither sent to workers nor "
                "told from its next edit; save its class as FILE.py and load that"
            )
        if scenario.controller.schedule and not algorithm_of(scenario).explores:
            self._ignoring_tau.add(name)
        if name in _TUNABLE_RIVALS and not scenario.controller.model_extra:
            self._untuned.add(name)
        self.durations_s.add(scenario.duration_s)
        self._digest.update(scenario.model_dump_json(exclude={"seed"}).encode())
        links, tick_ms = links_of(scenario), scenario.tick_length_ms
        self._overridden.update(key for key in self.axes if is_overridden(key, links))
        longest = delay_ticks(max(link.longest_delay_ms for link in links), tick_ms)
        widest = min(BATCH_BACKLOG >> longest.bit_length(), WIDE)
        kind = _Kind(name, batch_key(scenario), scenario.ticks or MAX_SETTLING_TICKS, widest)
        self._kinds.setdefault(kind, []).append(len(self._points))
        offset, length = self._spool.tell(), self._spool.write(pack(scenario))
        per_end = max(algorithm_of(scenario).message_format().width // 8, 1)  # A vector counts as many ends.
        width = len(scenario.generators) + 2 * len(scenario.pairs) * per_end + curve_width(scenario)
        self._points.append(_Point(offset, length, name, width, timing_of(scenario, links), tick_ms))


def _combinations(axes: Axes) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def _discard(spool: IO[bytes]) -> None:
    with suppress(OSError):  # A full disk has been reported already.
        spool.close()
