"""What "settled" means, against a solver that shares no code with the product."""

from fractions import Fraction
from random import Random

import numpy as np
import pytest

from boltzgrid import InputError, Scenario, replay, simulate, sweep
from boltzgrid.virtual.batch import summarise
from support import ROOT, by_tick, paper, setpoints

IEEE30_COST = 767.602


def exact_optimum(units, demand):
    """In rational numbers: supply is linear between the prices at which a unit meets a limit."""
    rows = [
        [Fraction(v) for v in (u.get("p_min", 0), u["p_max"], u["cost"].get("c2", 0), u["cost"]["c1"])]
        for u in units
    ]

    def supply(price, ties_run):
        return [
            min(max((price - c1) / (2 * c2), low), high)
            if c2
            else (high if c1 < price or (ties_run and c1 == price) else low)
            for low, high, c2, c1 in rows
        ]

    prices = sorted({c1 + 2 * c2 * p for low, high, c2, c1 in rows for p in (low, high)})
    corners = [supply(price, ties_run) for price in prices for ties_run in (False, True)]
    above = next(n for n, corner in enumerate(corners) if sum(corner) >= demand)
    less, more = corners[above - 1], corners[above]
    share = (Fraction(demand) - sum(less)) / (sum(more) - sum(less))
    return np.array([float(a + share * (b - a)) for a, b in zip(less, more, strict=True)])


def random_units(rng):
    """From steep costs to nearly flat ones, with marginal costs that may differ by a ten-thousandth."""
    power, price, flatness = 10 ** rng.uniform(-1, 3), 10 ** rng.uniform(-1, 2), 10 ** rng.uniform(-4, 0)
    units = []
    for number in range(rng.randint(2, 6)):
        p_max = power * rng.uniform(0.5, 2)
        c2 = rng.choice([0, 1, 1]) * price * flatness * rng.uniform(0.1, 1) / p_max
        cost = {"c2": c2, "c1": price * (1 + flatness * rng.random())}
        units.append(
            {"name": f"G{number}", "p_max": p_max, "load": p_max * rng.uniform(0.1, 0.9), "cost": cost}
        )
    return units


def idle_unit(rng, units):
    dearest = max(u["cost"]["c1"] + 2 * u["cost"]["c2"] * u["p_max"] for u in units)
    cost = {"c2": rng.choice([0, 10 ** rng.uniform(-6, 3)]), "c1": dearest * (1 + 10 ** rng.uniform(-3, 9))}
    return {"name": "idle", "p_max": 10 ** rng.uniform(-2, 10), "load": 0, "cost": cost}


def test_converged_is_never_true_away_from_the_optimum():
    fleets, scenarios = [], []
    for seed in range(400):
        units = random_units(rng := Random(seed))
        fleets.append(units + [idle_unit(rng, units)] * (seed % 2))
        network = {"loss": rng.choice([0, 0, 0.5, 0.97, 1]), "latency_ms": rng.choice([0, 100])}
        cut = [{"at_s": rng.uniform(0, 0.3), "kind": "partition", "nodes": ["G0"]}] * (rng.random() < 0.3)
        length = {"tick_ms": 20, "duration_s": rng.choice([0.2, 0.6, 2, 6])}
        scenarios.append(Scenario(generators=fleets[-1], network=network, events=cut, **length))
    summaries = summarise(scenarios)
    for units, summary in zip(fleets, summaries, strict=True):
        demand = summary["demand"]
        optimum = exact_optimum(units, demand)
        assert list(summary["optimum"].values()) == pytest.approx(optimum, abs=1e-6 * demand)
        off = np.abs(setpoints(summary) - optimum).sum() / demand
        # The unit at the margin may also take up the others' distance and the imbalance.
        assert off <= 3e-3 if summary["converged"] else off > 1e-3 or summary["cause"] == "too_brief"
    assert 50 < sum(summary["converged"] for summary in summaries) < 350


def test_an_idle_unit_of_any_price_or_size_changes_no_verdict():
    scenarios = []
    for seed in range(150):
        units = random_units(rng := Random(seed))
        values = {"tick_ms": 20, "duration_s": 12}
        if seed % 3:  # With no messages each unit serves its own load, here just on or just off target.
            demand = sum(unit["load"] for unit in units)
            loads = exact_optimum(units, demand) * (1 - rng.choice([2e-4, 4e-3]) * np.arange(len(units)) % 1)
            units = [unit | {"load": load} for unit, load in zip(units, loads.tolist(), strict=True)]
            values["network"] = {"loss": 1}
        scenarios += [Scenario(generators=g, **values) for g in (units, [*units, idle_unit(rng, units)])]
    verdicts = [(summary["converged"], summary["cause"]) for summary in summarise(scenarios)]
    assert verdicts[::2] == verdicts[1::2]
    assert set(verdicts[::6]) == {(True, None)}
    assert set(verdicts[2::6]) == {(True, None), (False, "no_messages")}


def with_shedding(c1, p_max=100, **values):
    tables = Scenario.load("ieee30").as_tables() | values
    tables["generators"].append({"name": "shed", "p_max": p_max, "cost": {"c1": c1}})
    tables["graph"]["edges"] += [["shed", "G1"], ["shed", "G8"]]
    return Scenario(**tables)


@pytest.mark.parametrize("p_max", [100, 1e9])
@pytest.mark.parametrize("c1", [5, 30, 1e4, 1e6, 1e14])
def test_an_idle_unit_does_not_slow_the_controller(c1, p_max):
    result = simulate(with_shedding(c1, p_max))
    plain = simulate("ieee30")
    assert setpoints(result) == pytest.approx([*setpoints(plain), 0], abs=1e-6)
    assert result.settling_s < 1.5 * plain.settling_s


@pytest.mark.parametrize("c1", [1e4, 1e9])
def test_load_shedding_is_called_on_when_it_is_needed_and_released_afterwards(c1):
    step = {"at_s": 2, "kind": "load", "node": "G5", "change": 170}
    restart = {"at_s": 10, "until_s": 10.5, "kind": "crash", "node": "G8"}
    result = simulate(
        with_shedding(c1, events=[step, restart, step | {"at_s": 12, "change": -170}], duration_s=20)
    )
    assert by_tick(result.trace, "setpoint")[499:600, -1] == pytest.approx(283.4 + 170 - 435, abs=1e-3)
    assert max(event["settling_s"] for event in result.events) < 4


def test_a_dear_unit_hides_no_wrong_split():
    units = [
        {"name": "cheap", "p_max": 200, "load": 20, "cost": {"c2": 0.01, "c1": 2}},
        {"name": "dear", "p_max": 200, "load": 180, "cost": {"c2": 0.01, "c1": 4}},
        {"name": "shed", "p_max": 200, "cost": {"c1": 1e9}},
    ]
    result = simulate(Scenario(generators=units))
    assert result.converged
    assert setpoints(result) == pytest.approx([150, 50, 0], abs=0.01)


def test_cut_links_never_move_the_optimum():
    names = Scenario.load("ieee30").names
    cuts = [
        {"at_s": 0, "kind": "cut", "one_way": True, "edge": [names[n], names[n - 1]]}
        for n in range(len(names))
    ]
    values = {"graph": {"kind": "ring"}, "events": cuts, "controller.algorithm": "admm"}
    result = simulate(Scenario.load("ieee30", values))
    assert result.optimal_cost == pytest.approx(IEEE30_COST, abs=1e-3)
    assert result.optimal_cost_in_groups == pytest.approx(result.cost)
    assert (result.converged, result.converged_in_groups, result.cause) == (False, True, "groups")
    assert np.ptp(by_tick(result.trace, "optimum"), axis=0).max() == 0


def test_a_sweep_ranks_a_dead_broker_below_a_healthy_one():
    result = sweep("paper", {"events.1": [None, {"at_s": 0.5, "kind": "outage"}]})
    healthy, dead = result.points
    assert (healthy["settled"], dead["settled"]) == (1, 0)
    assert dead["mean_distance_to_optimum"] > 2 * healthy["mean_distance_to_optimum"]
    assert "groups that cannot talk" in repr(result) and "duration_s" not in repr(result)


def test_a_partitions_extra_cost_is_that_above_the_whole_grids_optimum():
    result = simulate(ROOT / "examples" / "partition.toml")
    units = result.scenario.as_tables()["generators"]
    c2, c1 = (np.array([unit["cost"][key] for unit in units]) for key in ("c2", "c1"))
    optimum, power = exact_optimum(units, 313.4), by_tick(result.trace, "setpoint")[200:450]
    price = 2 * c2[1] * optimum[1] + c1[1]
    extra = (power**2 - optimum**2) @ c2 + (power - optimum) @ (c1 - price)
    step = result.events[1]
    assert step["extra_cost"] == pytest.approx(extra.sum() * 0.02 / 3600)
    assert step["settling_s"] is None and step["settling_in_groups_s"] < 1
    assert 0 < step["extra_cost_in_groups"] < 0.1 * step["extra_cost"]


def test_a_group_with_the_best_split_of_a_wrong_total_has_converged_only_in_groups():
    """With no plant, the flow on an edge that is cut while it moves stays as an imbalance."""
    result = simulate(paper({"at_s": 0.84, "kind": "crash", "node": "DG2"}, plant=None))
    assert abs(result.generation - result.demand) > 0.1
    assert (result.converged, result.converged_in_groups, result.cause) == (False, True, "stuck")
    assert "no frequency" in repr(result) and "longer" not in repr(result)


STEP = {"at_s": 27.5, "kind": "load", "node": "G5", "change": 10}


@pytest.mark.parametrize(
    ("values", "cause", "words"),
    [
        ({"events": [STEP], "duration_s": 30}, None, "Settled at the economic optimum"),
        ({"events": [STEP], "duration_s": 27.6}, "moving", "still moving, 0.1 s after the last event"),
        ({"duration_s": 0.58}, "too_brief", "ends at the economic optimum, but"),
        ({"demand": 500}, "overload", "65 MW unserved"),
        ({"demand": 100}, "underload", "17 MW of surplus"),
        ({"network.loss": 1}, "no_messages", "lose every message"),
        (
            {"events": [{"at_s": 0.1, "kind": "partition", "nodes": ["G5"]}]},
            "groups",
            "No set-point has moved",
        ),
        ({"plant": {}, "controller.secondary_gain": 9, "duration_s": 30}, "no_progress", "no nearer"),
    ],
)
def test_the_verdict_names_the_cause(values, cause, words):
    result = simulate(Scenario.load("ieee30", values))
    assert (result.converged, result.cause) == (cause is None, cause)
    assert words in repr(result)
    assert ("longer run" in repr(result)) == (cause in ("moving", "too_brief"))


def alternating(**values):
    """Six hours of 50 and 100 MW by turns, on two like units."""
    units = [{"name": name, "p_max": 100, "cost": {"c1": 10, "c2": 0.01}} for name in "ab"]
    units[0] |= {"load": 50, "load_profile": "day"}
    profile = {"times_s": [900 * n for n in range(24)], "values": [1, 2] * 12}
    return Scenario(generators=units, profiles={"day": profile}, **values)


@pytest.mark.parametrize("speed", [None, 777, 13_000, 30_000, 44_999, 45_000])
def test_totals_are_right_at_any_speed(speed):
    totals = simulate(alternating(profile_speed=speed)).totals
    assert (totals["hours"], totals["demand"]) == pytest.approx((6, 450), rel=1e-12)
    assert totals["optimal_cost"] == pytest.approx(3 * (512.5 + 1050), rel=1e-12)


@pytest.mark.parametrize("speed", [50_000, 90_000, 1e9])
def test_a_speed_that_skips_steps_is_refused(speed):
    with pytest.raises(InputError, match="lower it to 45000 or less"):
        simulate(alternating(profile_speed=speed))


def test_the_default_speed_suits_profiles_whose_steps_nearly_coincide():
    sun = {"times_s": [0, *(900 * n - 4 for n in range(1, 25))], "values": [1, 0] * 12 + [1]}
    scenario = alternating().with_values({"profiles.sun": sun, "generators.b.available_profile": "sun"})
    assert scenario.speed < alternating().speed
    assert simulate(scenario).totals["demand"] == pytest.approx(450, rel=1e-12)


@pytest.mark.parametrize("cost", [{"c2": 0.02, "c1": 20}, {"c1": 20}], ids=["all move", "one moves"])
def test_secondary_control_does_not_wind_up_under_a_slow_ramp(cost):
    units = [
        {"name": f"G{n}", "p_max": 100, "load": 50, "cost": cost | {"c1": 20 + 0.001 * n}} for n in range(3)
    ]
    step = {"at_s": 1, "kind": "load", "node": "G0", "change": 15}
    scenario = Scenario(generators=units, events=[step], plant={"ramp": 0.002}, tick_ms=200, duration_s=500)
    result = simulate(scenario)
    assert result.converged and result.delivery_gap < 0.01
    assert result.frequency_final_hz == pytest.approx(60, abs=1e-3)
    assert by_tick(result.trace, "setpoint").sum(axis=1).max() < 165 + 30


def test_no_figure_depends_on_where_stretches_end(monkeypatch):
    faults = [
        {"at_s": 1, "until_s": 2, "kind": "crash", "node": "G5"},
        {"at_s": 1.5, "until_s": 5, "kind": "partition", "nodes": ["G8", "G11", "G13"]},
        {"at_s": 5.5, "until_s": 6, "kind": "outage"},
        {"at_s": 6.1, "kind": "partition", "nodes": ["G1", "G2"]},
    ]
    scenario = Scenario.load("ieee30", {"events": faults, "plant": {}, "duration_s": 9, "network.loss": 0.1})
    whole = simulate(scenario)
    monkeypatch.setattr("boltzgrid.virtual.batch.STRETCH_MESSAGES", 1)
    assert replay(whole).max_difference < 1e-12
    pieces = simulate(scenario)
    assert pieces.trace == whole.trace
    for key in ("optimum_in_groups", "converged_in_groups", "cause", "still_for_s", "settled_for_s"):
        assert pieces[key] == whole[key]
    for event, same in zip(pieces.events, whole.events, strict=True):
        assert event == {
            k: pytest.approx(v, rel=1e-12) if isinstance(v, float) else v for k, v in same.items()
        }
