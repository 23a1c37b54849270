"""The runs behind the paper's report, all in virtual time and on perfect links."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzgrid.analysis.observer import Summary
from boltzgrid.api import simulate
from boltzgrid.results.result import Result
from boltzgrid.scenario.schema import Scenario
from boltzgrid.virtual.batch import summarise
from boltzgrid_node.control.arrays import Floats

TAUS = (0.5, 2.0, 5.0)
GRAPHS = ("ring", "line", "star", "complete")
PRINTED, CONSERVING = "bbdrd-printed", "bbdrd"
#: The paper's dynamics are continuous, and at the scenario's own 20 ms an Euler step of them is unstable.
CASE_STUDY = {"tick_ms": 2, "duration_s": 4}
#: With no plant, since secondary control would work against the printed form's drift.
DRIFT = {"tick_ms": 0.2, "duration_s": 1.6, "plant": None}


@dataclass
class Study:
    #: The classic centralised replicator, which is equation 18 on the complete graph.
    baseline: Result
    #: BBDRD on the ring, by τ.
    bbdrd: dict[float, Result]
    #: The same with no plant, whose frequency loop would otherwise set the time to settle.
    without_plant: dict[float, Summary]
    #: The printed and the conserving form on the ring, and how each ends on every graph.
    drift: dict[str, Result]
    endings: dict[str, dict[str, Summary]]

    @property
    def case_study(self) -> dict[str, Result]:
        return {"Classic replicator": self.baseline} | {f"BBDRD, τ = {t:g}": r for t, r in self.bbdrd.items()}


def run_study() -> Study:
    def paper(values: dict[str, Any], algorithm: str, graph: str, tau: float | None) -> Scenario:
        choices = {"controller.algorithm": algorithm, "graph.kind": graph, "controller.tau": tau}
        return Scenario.load("paper", values | choices)

    drift, endings = {}, {}
    for form in (PRINTED, CONSERVING):
        ring, *others = (paper(DRIFT, form, graph, TAUS[-1]) for graph in GRAPHS)
        drift[form] = simulate(ring)
        endings[form] = dict(zip(GRAPHS, [drift[form].summary, *summarise(others)], strict=True))
    unplugged = summarise([paper(CASE_STUDY | {"plant": None}, CONSERVING, "ring", tau) for tau in TAUS])
    return Study(
        baseline=simulate(paper(CASE_STUDY, "replicator", "complete", None)),
        bbdrd={tau: simulate(paper(CASE_STUDY, CONSERVING, "ring", tau)) for tau in TAUS},
        without_plant=dict(zip(TAUS, unplugged, strict=True)),
        drift=drift,
        endings=endings,
    )


def over_time(result: Result, column: str) -> Floats:
    """A column of the trace, with a row per tick and a column per DG."""
    return np.asarray(result.trace[column].to_numpy(), float).reshape(result["ticks"], -1)


def before_and_after(result: Result) -> Floats:
    """The set-points in the last tick before the load step, and at the end."""
    step_tick = result.scenario.events[0].first_tick(result.scenario.tick_s)
    return over_time(result, "setpoint")[[step_tick - 1, -1]]


def assumptions() -> dict[str, str]:
    """What the paper's text leaves open, as the scenario fills it in."""
    scenario = Scenario.load("paper")
    assert scenario.plant is not None
    plant = scenario.plant
    return {
        "cost factors": ", ".join(f"{generator.cost.factor:g}" for generator in scenario.generators),
        "graph": f"a {scenario.graph.kind}",
        "loads": "spread evenly, with the step at DG1",
        "α": f"{scenario.controller.alpha:g} per second",
        "droop": f"{scenario.capacity / (plant.droop * plant.frequency_hz):.3g} kW/Hz in all",
        "inverters": f"a lag of {plant.lag_ms:g} ms, with sensors {plant.sensor_delay_ms:g} ms late",
    }
