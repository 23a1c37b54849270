"""The functions that `import boltzgrid` offers. They work in notebooks too."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from boltzgrid.analysis.metrics import Scores
from boltzgrid.plugins.loading import tried_algorithm
from boltzgrid.record.interrupts import HeldSignals
from boltzgrid.record.recorder import Progress, Recorder, check_size
from boltzgrid.report.sections import add_report
from boltzgrid.results.result import Result
from boltzgrid.scenario.schema import Scenario
from boltzgrid.virtual.batch import Batch, last_event_tick
from boltzgrid.world.stretch import Stretch

if TYPE_CHECKING:
    from boltzgrid.live.run import Player
    from boltzgrid.results.replay import Difference


def as_scenario(scenario: Scenario | str | Path) -> Scenario:
    scenario = scenario if isinstance(scenario, Scenario) else Scenario.load(scenario)
    tried_algorithm(scenario)
    return scenario


def simulate(
    scenario: Scenario | str | Path = "paper",
    *,
    out: str | Path | None = None,
    progress: Progress | None = None,
) -> Result:
    """Run in virtual time. The record goes to the folder `out`, or else stays in memory."""
    scenario = as_scenario(scenario)
    batch = Batch([scenario])
    check_size(scenario, scenario.ticks or last_event_tick(scenario), in_memory=out is None)

    @contextmanager
    def interruptible() -> Iterator[None]:
        """Only the algorithm can take for ever, and nothing of its stretch is on record yet."""
        with signals.allowed():
            yield
        recorder.expect()

    def watch(stretch: Stretch, scores: Scores) -> None:
        recorder.add(stretch, scores)
        check_size(scenario, stretch.stop, in_memory=out is None)
        if progress is not None:
            with signals.allowed():
                progress(batch.observer, scenario.ticks)

    finished = False
    with HeldSignals() as signals:
        recorder = Recorder(batch.observer, None if out is None else Path(out), scenario.ticks)
        try:
            finished = list(batch.run(watch, interruptible)) == [0]
        finally:
            add_report(record := recorder.close(finished))
    assert record is not None
    return Result.of(record)


def run(
    scenario: Scenario | str | Path = "paper",
    *,
    out: str | Path | None = None,
    broker: str = "auto",
    progress: Progress | None = None,
    dashboard: bool = False,
    port: int = 0,
    until_stopped: bool = False,
    credentials: str | Path | None = None,
    wait_s: float | None = None,
) -> Result:
    """Run live, with a process per DG, in real time. `broker` is auto, embedded, mosquitto or a URL.

    `dashboard` serves the live page on loopback, at `port` or a free one, and prints its address.
    `until_stopped` ignores the scenario's length: the page's Stop button or an interrupt ends the run.
    External DGs get their files in the folder `credentials`, or a temporary one, and `wait_s` (120) to join.
    """
    from boltzgrid.live.external import WAIT_S, Reception
    from boltzgrid.live.local import LOOPBACK, run_locally

    scenario, folder = as_scenario(scenario), None if out is None else Path(out)
    reception = Reception(
        None if credentials is None else Path(credentials).expanduser(), WAIT_S if wait_s is None else wait_s
    )
    with player_for((LOOPBACK, port) if dashboard else None) as player:
        return Result.of(run_locally(scenario, folder, broker, progress, player, until_stopped, reception))


@contextmanager
def player_for(dashboard: tuple[str, int] | None) -> Iterator["Player"]:
    """With a dashboard at that address, if one is given. Its port is claimed before anything starts."""
    from boltzgrid.live.run import play

    if dashboard is None:
        yield partial(play, add_report=add_report)
        return
    from boltzgrid.dashboard.live import play_in_view
    from boltzgrid.dashboard.server import listen

    with listen(*dashboard) as browsers:
        yield partial(play_in_view, browsers)


def replay(run: Result | str | Path) -> "Difference":
    """Recompute a run from its record, and say by how much the two differ."""
    from boltzgrid.results.replay import Replay

    return Replay(run).compare()
