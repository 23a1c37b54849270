"""Searches for the largest delay or loss at which a scenario still settles in a given time."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from boltzgrid.analysis.settling import PROOF_TICKS
from boltzgrid.api import as_scenario
from boltzgrid.errors import InputError
from boltzgrid.experiments.axes import checked_seeds
from boltzgrid.experiments.delays import is_overridden, links_of
from boltzgrid.experiments.jobs import Row
from boltzgrid.experiments.plan import Plan
from boltzgrid.experiments.runners import Progress, Runner, virtual_runner
from boltzgrid.experiments.scales import LEVELS_PER_ROUND, Scale, delay_scale, loss_scale, spread
from boltzgrid.scenario.base import plain
from boltzgrid.scenario.events import NetworkChange
from boltzgrid.scenario.schema import Scenario
from boltzgrid.virtual.batch import last_event_tick


@dataclass(frozen=True)
class Trial:
    #: The latency in ms, or the loss.
    value: float
    #: How many seeds settled in time, and how many diverged.
    in_time: int
    diverged: int
    #: None if a seed never settled.
    slowest_s: float | None
    passed: bool


@dataclass(frozen=True)
class Margin:
    """`margin` is the last value before the first that failed; None if the very first failed."""

    key: str
    margin: float | None
    #: The same in whole ticks, for a delay.
    margin_ticks: int | None
    #: None if nothing failed, so that the margin is only a lower bound.
    first_failure: float | None
    #: False if a value above the first failure passed.
    monotone: bool
    within_s: float
    duration_s: float
    seeds: int
    #: Sentences, the weightiest first.
    verdict: list[str]
    trials: list[Trial] = field(repr=False)

    @property
    def summary(self) -> dict[str, Any]:
        return asdict(self)


def margin(
    scenario: Scenario | str | Path = "paper",
    of: Literal["delay", "loss"] = "delay",
    *,
    within_s: float,
    seeds: int = 10,
    share: float = 1.0,
    up_to: float | None = None,
    exhaustive: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Margin:
    """The largest delay or loss up to which `share` of the seeds settle within `within_s` of the last event.

    `up_to` ends the search, in ms or as a loss. `exhaustive` tries every whole tick, or hundredth of loss.
    `progress` is called with the runs that are finished, and those planned so far.
    """
    within_s, seeds, share, up_to = plain([within_s, seeds, share, up_to])
    if of not in ("delay", "loss"):
        raise InputError(f"--of: should be delay or loss, not {of!r}")
    if not 0 < within_s < math.inf:
        raise InputError(f"--within: should be a number of seconds above 0, not {within_s:g}")
    if not 0 < share <= 1:
        raise InputError(f"--share: should be a fraction above 0 and up to 1, not {share:g}")
    if up_to is not None and not 0 <= up_to <= (1 if of == "loss" else 1e12):
        raise InputError(f"--up-to: should be {'a fraction from 0 to 1' if of == 'loss' else '0 ms or more'}")
    checked_seeds(seeds, 1)
    scenario = _long_enough(as_scenario(scenario), within_s)
    scale = delay_scale(scenario, up_to, within_s) if of == "delay" else loss_scale(scenario, up_to)
    with virtual_runner(workers, scheduler) as runner:
        search = _Search(scenario, scale, runner, within_s, seeds, share, progress)
        search.run(exhaustive)
        return search.result()


def _long_enough(scenario: Scenario, within_s: float) -> Scenario:
    """A run must go on after `within_s`, to show that it stays settled."""
    if scenario.profiles:
        raise InputError("profiles: a run that follows them has no one settling time; use `boltzgrid sweep`")
    deadline_s = last_event_tick(scenario) * scenario.tick_s + within_s
    needed_s = round(deadline_s + max(within_s, PROOF_TICKS * scenario.tick_s), 9)
    return scenario.with_values({"duration_s": max(scenario.duration_s or 0, needed_s)})


def _on_perfect_links(scenario: Scenario) -> Scenario:
    """A network event stays, with no settings, since settling is timed from the last event."""
    emptied = {
        f"events.{number}": {"at_s": event.at_s, "kind": event.kind}
        for number, event in enumerate(scenario.events)
        if isinstance(event, NetworkChange)
    }
    return scenario.with_values({"network": {}} | emptied)


def _is_random(scenario: Scenario) -> bool:
    plant = scenario.plant
    if plant and (plant.load_noise or plant.load_bias or plant.frequency_noise_hz or plant.frequency_bias_hz):
        return True
    return any(k.loss or k.jitter_ms or k.tail_ms or k.reorder or k.duplicate for k in links_of(scenario))


@dataclass
class _Search:
    """A ladder, then finer steps below its first failure. Bisection would assume a steady worsening."""

    scenario: Scenario
    scale: Scale
    runner: Runner
    within_s: float
    seeds: int
    share: float
    progress: Progress | None
    trials: dict[int, Trial] = field(default_factory=dict)
    finished: int = 0

    @property
    def needed(self) -> int:
        return max(math.ceil(self.share * self.seeds - 1e-9), 1)

    def run(self, exhaustive: bool) -> None:
        scale = self.scale
        wanted = list(range(scale.lowest, scale.highest + 1)) if exhaustive else scale.ladder
        while levels := sorted(set(wanted) - self.trials.keys()):
            values = [scale.value(level) for level in levels]
            self.trials |= dict(zip(levels, self._try(self.scenario, scale.key, values), strict=True))
            last_pass, failure = self._edge()
            wanted = [] if last_pass is None or failure is None else spread(last_pass, failure)
            if len(gaps := self._untried_below(last_pass)) <= LEVELS_PER_ROUND:
                wanted += gaps

    def result(self) -> Margin:
        scale, (last_pass, failure) = self.scale, self._edge()
        again = [
            n for n, trial in self.trials.items() if trial.passed and failure is not None and n > failure
        ]
        sentences = self._finding(last_pass, failure)
        if again:
            sentences.append(
                f"Not monotone: it passes again above the first failure, at {len(again):,} of the values "
                f"tried, the largest being {scale.words(max(again))}. Do not count on those."
            )
        if gaps := self._untried_below(last_pass):
            sentences.append(f"Of the values below it, {len(gaps):,} were not tried; --exhaustive tries all.")
        ends = (self.scenario.with_values({scale.key: scale.value(n)}) for n in (scale.lowest, scale.highest))
        if any(is_overridden(scale.key, links_of(end)) for end in ends):
            sentences.append(
                f"The search sets {scale.key} alone: a link or a network event with its own value keeps that."
            )
        return Margin(
            key=scale.key,
            margin=None if last_pass is None else scale.value(last_pass),
            margin_ticks=last_pass if scale.key == "network.latency_ms" else None,
            first_failure=None if failure is None else scale.value(failure),
            monotone=not again,
            within_s=self.within_s,
            duration_s=self.scenario.duration_s or 0.0,
            seeds=self.seeds,
            verdict=sentences,
            trials=[self.trials[level] for level in sorted(self.trials)],
        )

    def _edge(self) -> tuple[int | None, int | None]:
        """The last level that passed before the first that failed, and that one."""
        failure = min((level for level, trial in self.trials.items() if not trial.passed), default=None)
        return max((n for n in self.trials if failure is None or n < failure), default=None), failure

    def _untried_below(self, level: int | None) -> list[int]:
        return [lower for lower in range(self.scale.lowest, level or 0) if lower not in self.trials]

    def _finding(self, last_pass: int | None, failure: int | None) -> list[str]:
        words, since = self.scale.words, "the last event" if self.scenario.events else "the start"
        goal = f"{self.needed:,} of {self.seeds:,} seeds settle within {self.within_s:g} s of {since}"
        goal = "at least " * (self.needed < self.seeds) + goal
        if failure is None:
            return [f"The margin is at least {words(self.scale.highest)}, where the search ends: {goal}."]
        if last_pass is not None:
            return [
                f"The margin is {words(last_pass)}: {goal}.",
                f"At {words(failure)}, {self._shortfall(self.trials[failure])}.",
            ]
        [perfect] = self._try(_on_perfect_links(self.scenario), "network.latency_ms", [0])
        if not perfect.passed:
            return [
                f"No margin: it fails even on perfect links, where {self._shortfall(perfect)}.",
                "Delay and loss are not the cause. Allow more time with --within, or look at one run with "
                "`sim`.",
            ]
        return [
            f"No margin: even at {words(failure)}, {self._shortfall(self.trials[failure])}.",
            "It passes on perfect links, so the cause is the rest of [network], or a network event.",
        ]

    def _shortfall(self, trial: Trial) -> str:
        slowest = "never settles" if trial.slowest_s is None else f"takes {trial.slowest_s:g} s"
        why = f"{trial.diverged:,} diverge" if trial.diverged else f"the slowest {slowest}"
        return f"{trial.in_time:,} of {self.seeds:,} seeds settle within {self.within_s:g} s ({why})"

    def _try(self, scenario: Scenario, key: str, values: list[float]) -> list[Trial]:
        # Where nothing is random, one run stands for every seed.
        seeds = self.seeds if key == "network.loss" or _is_random(scenario) else 1
        plan = Plan(scenario, {key: values}, seeds, {})
        # For each value, each seed's settling time and whether it diverged.
        found: list[list[tuple[float, bool]]] = [[] for _ in values]
        planned = self.finished + len(plan)

        def keep(runs: list[int], rows: list[Row]) -> None:
            for run, row in zip(runs, rows, strict=True):
                settling_s = row["settling_s"] if row["converged"] else math.inf
                found[run // seeds] += [(settling_s, row["diverged"])] * (self.seeds // seeds)
            self.finished += len(runs)
            if self.progress is not None:
                self.progress(self.finished, planned)

        self.runner(plan, np.zeros(len(plan), bool), keep)
        return list(map(self._judge, values, found))

    def _judge(self, value: float, outcomes: list[tuple[float, bool]]) -> Trial:
        times, diverged = zip(*outcomes, strict=True)
        in_time = sum(time <= self.within_s for time in times)
        slowest_s = max(times) if max(times) < math.inf else None
        return Trial(value, in_time, sum(diverged), slowest_s, in_time >= self.needed)
