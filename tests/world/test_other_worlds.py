"""Toy parts in the place of the world's own, with the real controller in virtual time."""

import numpy as np
import pytest

from boltzgrid import simulate
from boltzgrid.analysis import reference
from boltzgrid.analysis.metrics import Metrics
from boltzgrid.analysis.solver import equal_price
from boltzgrid.virtual import batch
from boltzgrid.world import layout, world
from boltzgrid.world.electrical import IdealBus
from boltzgrid.world.stretch import CRASHED
from boltzgrid.world.wiring import UNMETERED, Wiring
from support import by_tick, setpoints
from toys import Store, three_units


def rewire(monkeypatch, meter):
    """B and C at a second bus, with a fourth load of 4 there."""

    def wiring_of(scenario):
        arrays = [0, 1, 1], [0, 1, 1, 1], [0, 1, 2, max(meter, 0)], [0, 1, 2, meter], [*scenario.loads, 4]
        return Wiring(*map(np.array, arrays), [None] * 4)

    monkeypatch.setattr(layout, "wiring_of", wiring_of)


def test_an_unmetered_load_counts_as_demand_and_only_the_frequency_serves_it(monkeypatch):
    rewire(monkeypatch, UNMETERED)
    blind, closed = batch.summarise([three_units()])[0], simulate(three_units(plant={}, duration_s=20))
    assert (blind["demand"], blind["converged"]) == (16, False)
    assert blind["unserved"] == pytest.approx(4, abs=1e-3)
    assert closed.converged and setpoints(closed) == pytest.approx([4, 8, 4], abs=0.01)
    assert by_tick(closed.trace, "measured_load")[-1].tolist() == [9, 3, 0]


def test_a_dg_is_told_the_sum_of_its_loads_in_each_grid_of_a_batch(monkeypatch):
    rewire(monkeypatch, 1)
    step = {"at_s": 0.5, "kind": "load", "node": "C", "change": 2}
    runs = batch.Batch([three_units(), three_units(events=[step])])
    summaries = [runs.observer.summary(grid) for grid in runs.run()]
    assert runs.driver.world.timeline.conditions.metered.tolist() == [9, 7, 0, 9, 7, 2]
    assert [(summary["demand"], summary["converged"]) for summary in summaries] == [(16, True), (18, True)]


@pytest.mark.parametrize("values", [{}, {"events": [{"at_s": 0, "kind": "partition", "nodes": ["C"]}]}])
def test_a_store_that_runs_empty_gives_no_more_than_it_had(monkeypatch, values):
    monkeypatch.setattr(world, "devices_of", lambda _: Store(1, energy=500))
    stretches, run = [], batch.Batch([three_units(duration_s=6, **values)])
    list(run.run(lambda stretch, _: stretches.append(stretch)))
    assert sum(stretch.power[:, 1].sum() for stretch in stretches) == pytest.approx(500)

    result = simulate(three_units(duration_s=6, **values))
    p_max, setpoint, optimum = (by_tick(result.trace, key) for key in ("p_max", "setpoint", "optimum"))
    empty = np.flatnonzero(p_max[:, 1] == 0)[0]
    assert p_max[0, 1] == 10 and 50 < empty < 100
    assert np.flatnonzero(setpoint[:, 1])[-1] == empty + 1  # Its DG learns of it two ticks late.
    assert optimum[[0, empty]] == pytest.approx(np.array([[3, 6, 3], [6, 0, 6]]))
    assert result.converged_in_groups and result.converged == (not values)

    monkeypatch.setattr(batch, "stretch_ticks", lambda _: 7)
    assert simulate(three_units(duration_s=6, **values)).trace.equals(result.trace)


def test_a_groups_best_split_follows_a_store_while_its_total_stands_still(monkeypatch):
    monkeypatch.setattr(world, "devices_of", lambda _: Store(1, energy=45))
    cut_off = layout.Layout([three_units(events=[{"at_s": 0, "kind": "partition", "nodes": ["C"]}])])
    grid = world.World(cut_off)
    stretch = grid.plan(10)
    for row in range(10):
        grid.act(stretch, row, np.array([4.0, 8, 0]))
    best = Metrics(cut_off).absorb(stretch).targets_in_groups.optimum
    assert best[:, 1] == pytest.approx([8] * 5 + [5] + [0] * 4)


def test_an_absent_dg_takes_its_controller_its_unit_and_its_load_with_it():
    # A clock at the true speed changes nothing, but makes the timeline look at the flag.
    away = {"at_s": 4, "until_s": 20, "kind": "skew", "node": "B", "rate": 1}
    run, seen = batch.Batch([three_units(plant={}, duration_s=40, events=[away])]), {}

    def watch(stretch, _):
        seen[stretch.stop] = stretch, run.observer.summary(0)
        stretch.conditions.absent[1] = 200 <= stretch.stop < 1000

    list(run.run(watch))
    (stretch, without), (_, again) = seen[1000], seen[2000]
    assert (stretch.steps[:, 1] == CRASHED).all() and not stretch.power[:, 1].any()
    assert not (stretch.fate[:, run.layout.ends_at(1)] > 0).any()
    assert without["optimum"] == pytest.approx({"A": 4.5, "B": 0, "C": 4.5})
    assert (without["demand"], without["islands"], without["converged"]) == (9, 1, True)
    assert (again["demand"], again["converged"]) == (12, True)


def test_another_electrical_model_sees_the_buses_and_sets_the_frequency(monkeypatch):
    exports = []

    class TwoBuses(IdealBus):
        def __init__(self, layout):
            super().__init__(layout)
            (self.wiring,) = layout.wirings

        def step(self, power, target, fleet, now):
            net = np.bincount(self.wiring.dg_bus, power) - np.bincount(self.wiring.load_bus, now.load)
            exports.append(net[1])
            self.error_hz = 0.1 * (power.sum() - 1.25 * now.demand)  # With losses of a quarter.
            return power

    rewire(monkeypatch, 1)
    monkeypatch.setattr(world, "electrical_model_of", TwoBuses)
    assert setpoints(simulate(three_units(plant={}, duration_s=20))) == pytest.approx([5, 10, 5], abs=0.01)
    assert exports[-1] == pytest.approx(15 - 7, abs=0.01)


def test_a_run_is_judged_by_another_solver(monkeypatch):
    def with_a_weak_line_at_b(layout, now, fleet, dgs):
        fleet = fleet.with_limits(fleet.p_min, np.minimum(fleet.p_max, [np.inf, 4, np.inf]))
        return equal_price(layout, fleet, dgs, 0 * dgs, now.demand)

    assert simulate(three_units()).converged
    monkeypatch.setattr(reference, "solver_of", lambda _: with_a_weak_line_at_b)
    result = simulate(three_units())
    assert result.optimum == pytest.approx({"A": 4, "B": 4, "C": 4})
    assert not result.converged and result.distance_to_optimum == pytest.approx(4, abs=0.01)
