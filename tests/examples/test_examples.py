"""Each example runs, and shows the answer to its question."""

import numpy as np
import pytest

from boltzgrid import InputError, Scenario, simulate
from support import ROOT, by_tick

EXAMPLES = ROOT / "examples"


def edge(result, sender, receiver):
    return next(edge for edge in result.edges if (edge["sender"], edge["receiver"]) == (sender, receiver))


def slower_than_without_bursts(result):
    return result.settling_s > simulate(result.scenario.with_values({"network.burst": 0})).settling_s


ANSWERS = {
    "burst_loss": slower_than_without_bursts,
    "one_bad_link": lambda r: edge(r, "DG1", "DG2")["age_ms"] > 10 * edge(r, "DG2", "DG1")["age_ms"],
    "recorded_link": lambda r: edge(r, "DG1", "DG2")["loss"] == pytest.approx(4 / 14, abs=0.01),
    "partition": lambda r: by_tick(r.trace, "setpoint")[449, 3:].sum() == pytest.approx(32 + 30, abs=0.1),
    "unit_lost": lambda r: r.frequency_final_hz == pytest.approx(60, abs=0.005),
    # The line carries (2 A + B) / 3, so 30 more of load take 30 from A and give 60 to B.
    "congestion": lambda r: r.setpoints == pytest.approx({"A": 30, "B": 90, "C": 0}, abs=0.1),
    "site": lambda r: r.setpoints["DG1"] == 0 and r.tie["power"] == pytest.approx(2, abs=0.001),
    "broker_outage": lambda r: r.events[-1]["settling_s"] > 0,
    "restart": lambda r: np.ptp(by_tick(r.trace, "setpoint")[149:], axis=0).max() < 1e-6,
    "overload": lambda r: r.totals["unserved"] > 2.4 * 3 / 3600,
    "bad_clocks_and_sensors": lambda r: by_tick(r.trace, "steps")[:, 4].sum() == 525,
    # At noon 70 kW of load, less the diesel's 10, leaves 30 of 90 kW unused; at nine 8 of 63. Each lasts 3 h.
    "solar_day": lambda r: r.totals["curtailed"] == pytest.approx(3 * (30 + 8), rel=0.1),
}


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.toml")))
def test_example(name):
    result = simulate(EXAMPLES / f"{name}.toml")
    assert result.converged
    assert ANSWERS[name](result)


def test_a_scenario_extends_a_table_beside_it(tmp_path):
    (tmp_path / "fleet.csv").write_text("name,p_max,c2\na,5,1\nb,5,1\n")
    (tmp_path / "study.toml").write_text('extends = "fleet.csv"\ndemand = 4\n')
    assert simulate(tmp_path / "study.toml").setpoints == pytest.approx({"a": 2, "b": 2})
    (tmp_path / "study.toml").write_text('extends = "study.toml"\n')
    with pytest.raises(InputError, match="extends"):
        Scenario.load(tmp_path / "study.toml")
