"""The functions that `import boltzgrid` offers. They work in notebooks too."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boltzgrid.analysis.metrics import Scores
from boltzgrid.analysis.observer import Observer
from boltzgrid.plugins.loading import tried_algorithm
from boltzgrid.record.interrupts import HeldSignals
from boltzgrid.record.recorder import Recorder, check_size
from boltzgrid.record.result import Result
from boltzgrid.scenario.schema import Scenario
from boltzgrid.virtual.batch import Batch, last_event_tick
from boltzgrid.world.stretch import Stretch

if TYPE_CHECKING:
    from boltzgrid.virtual.replay import Difference

#: Called now and then with the run so far, and its length in ticks if that is known.
Progress = Callable[[Observer, int | None], None]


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
    signals, play = HeldSignals(), batch.driver.play

    def play_until_interrupted(*arguments: Any) -> Iterator[int]:
        """Only the algorithm can take for ever, and nothing of its stretch is on record yet."""
        with signals.allowed():
            yield from play(*arguments)
        recorder.expect()

    def watch(stretch: Stretch, scores: Scores) -> None:
        recorder.add(stretch, scores)
        check_size(scenario, stretch.stop, in_memory=out is None)
        if progress is not None:
            with signals.allowed():
                progress(batch.observer, scenario.ticks)

    batch.driver.play = play_until_interrupted  # type: ignore[method-assign, assignment]
    finished = False
    with signals:
        recorder = Recorder(batch.observer, None if out is None else Path(out), scenario.ticks)
        try:
            finished = list(batch.run(watch)) == [0]
        finally:
            del batch.driver.play  # It refers to the driver, whose memory would then wait for the collector.
            result = recorder.close(finished)
    assert result is not None
    return result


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
    from boltzgrid.live.run import conductor_for

    scenario, folder = as_scenario(scenario), None if out is None else Path(out)
    reception = Reception(
        None if credentials is None else Path(credentials).expanduser(), WAIT_S if wait_s is None else wait_s
    )
    with conductor_for((LOOPBACK, port) if dashboard else None) as conductor:
        return run_locally(scenario, folder, broker, progress, conductor, until_stopped, reception)


def replay(run: Result | str | Path) -> "Difference":
    """Recompute a run from its record, and say by how much the two differ."""
    from boltzgrid.virtual.replay import Replay

    return Replay(run).compare()
