"""Seeded random fleets, graphs, links and fault schedules, as plain scenario tables."""

from itertools import pairwise
from random import Random
from typing import Any

import numpy as np

from boltzgrid import Scenario
from boltzgrid.world.layout import Layout

TICK_S = 0.02
STORM_TICKS = 300
Tables = dict[str, Any]


def random_grid(rng: Random, *, plant: bool = False) -> Tables:
    """2 to 12 DGs of all cost models, in any unit, on a connected graph with random links."""
    size = rng.randint(2, 12)
    power, price = 10 ** rng.uniform(-2, 4), 10 ** rng.uniform(-2, 2)
    names = [f"G{i}" for i in range(size)]
    papers_model = rng.random() < 0.25
    generators = [
        _generator(rng, name, power, price, papers_model, fixed=i > 1) for i, name in enumerate(names)
    ]
    low, high = (sum(g[limit] for g in generators) for limit in ("p_min", "p_max"))
    demand = max(low, 0) + rng.uniform(0.3, 0.7) * (high - max(low, 0))
    weights = [rng.random() ** 2 + 1e-3 for _ in names]
    for generator, weight in zip(generators, weights, strict=True):
        generator["load"] = demand * weight / sum(weights)

    edges = {(names[rng.randrange(i)], names[i]) for i in range(1, size)}
    edges |= {tuple(sorted(rng.sample(names, 2), key=names.index)) for _ in range(rng.randint(0, size))}  # type: ignore[misc]
    edge_list = sorted(map(list, edges))
    special = [
        random_link(rng) | {"edge": e, "one_way": rng.random() < 0.5}
        for e in edge_list
        if rng.random() < 0.15
    ]
    return {
        "tick_ms": 1000 * TICK_S,
        "seed": rng.randrange(2**32),
        "generators": generators,
        "graph": {"edges": edge_list},
        "controller": {"tau": 10 ** rng.uniform(-0.5, 1.5) / price} if rng.random() < 0.5 else {},
        "network": random_link(rng) | {"links": special},
        **({"plant": {}} if plant else {}),
    }


def add_ramps(rng: Random, grid: Tables) -> None:
    """A ramp limit from 12% a minute to 50% a second, for all units or for some of them."""
    ramp = 0.002 * 250 ** max(rng.uniform(-0.25, 1), 0)
    if rng.random() < 0.5:
        grid["plant"] = {"ramp": ramp}
        return
    for generator in rng.sample(grid["generators"], rng.randint(1, len(grid["generators"]))):
        generator["ramp_per_s"] = ramp * rng.uniform(1, 4) * generator["p_max"]


def add_idle_unit(rng: Random, grid: Tables) -> None:
    """A unit, of up to ten times the fleet's range, that is up to a billion times dearer than the others."""
    fleet = Scenario(**grid).fleet
    price = float(abs(fleet.fitness(np.array([fleet.p_min, fleet.p_max]))).max()) * 10 ** rng.uniform(1, 9)
    p_max = float((fleet.p_max - fleet.p_min).sum()) * 10 ** rng.uniform(-0.9, 1)
    grid["graph"]["edges"].append([rng.choice(grid["generators"])["name"], "idle"])
    grid["generators"].append({"name": "idle", "p_min": 0, "p_max": p_max, "load": 0, "cost": {"c1": price}})


def add_site(rng: Random, grid: Tables) -> None:
    """Some of: a tie, unmetered loads, fallbacks, and slow meters and inverters. The loop is closed."""
    generators = grid["generators"]
    for generator in generators:
        if rng.random() < 0.5:
            generator["fallback"] = rng.choice([0, 0, generator["p_max"] * rng.random()])
            generator["revert_s"] = rng.uniform(0.05, 2)
    if "plant" not in grid or rng.random() < 0.6:
        usual = [g for g in generators if g["name"] != "idle"]
        fleet, power = Scenario(**grid).fleet, sum(g["p_max"] for g in usual) * 10 ** rng.uniform(-1.3, 0.3)
        prices = -fleet.fitness(np.array([fleet.p_min, fleet.p_max]))[:, : len(usual)]
        cost = {"c1": rng.uniform(prices.min(), prices.max())}
        limits = {"p_min": -power * rng.choice([0, rng.random(), 1]), "p_max": power}
        grid["graph"]["edges"] += [[g["name"], "tie"] for g in rng.sample(usual, rng.randint(1, 2))]
        generators.append({"name": "tie", "tie": True, "load": 0, "cost": cost} | limits)
    unmetered = rng.choice([0, 0.5, 1])
    for generator in generators:
        generator["metered"] = rng.random() >= unmetered
    if "plant" in grid and rng.random() < 0.5:
        grid["plant"] |= {key: rng.uniform(20, 1000) for key in ("meter_period_ms", "command_period_ms")}


def add_lines(rng: Random, grid: Tables) -> None:
    """A meshed network, of which a third of the lines could barely carry the final loads, shared pro rata."""
    generators = grid["generators"]
    buses = list(range(1, rng.randint(2, 2 * len(generators)) + 1))
    ends = [(rng.choice(buses[: bus - 1]), bus) for bus in buses[1:]]
    ends += [tuple(rng.sample(buses, 2)) for _ in range(rng.randint(1, len(buses)))]
    loads = dict.fromkeys(buses, 0.0)
    for generator in generators:
        generator["bus"] = rng.choice(buses)
        loads[rng.choice(buses)] += generator["load"] / 2
        generator["load"] /= 2
    lines = {"from_bus": [a for a, _ in ends], "to_bus": [b for _, b in ends], "rating": [1.0] * len(ends)}
    lines["reactance"] = [10 ** rng.uniform(-2, 0) for _ in ends]
    grid["grid"] = {"buses": {"number": buses, "load": list(loads.values())}, "lines": lines}

    layout = Layout([scenario := Scenario(**grid)])
    fleet, load = scenario.fleet, layout.wirings[0].load.copy()
    for event in (event for event in grid["events"] if event["kind"] == "load"):
        load[scenario.index[event["node"]]] += event["change"]
    ranges = fleet.p_max - fleet.p_min
    flows = layout.lines.loading(fleet.p_min + ranges * (load.sum() - fleet.p_min.sum()) / ranges.sum(), load)
    spare = [rng.uniform(0.1, 0.3) * ranges.mean() if rng.random() < 1 / 3 else ranges.sum() for _ in ends]
    lines["rating"] = (np.abs(flows) + spare).tolist()


def random_stuck_unit(rng: Random, grid: Tables) -> Tables:
    unit = rng.choice([g for g in grid["generators"] if not g.get("tie")])
    power, keys = (
        rng.uniform(unit["p_min"], unit["p_max"]),
        rng.choice([["p_min"], ["p_max"], ["p_min", "p_max"]]),
    )
    fault = random_fault(rng, grid, "stuck", rng.uniform(0, STORM_TICKS * TICK_S / 2))
    return fault | {"node": unit["name"]} | dict.fromkeys(keys, power)


def random_link(rng: Random) -> Tables:
    """Up to 15 ticks of delay and 50% loss, with any mix of bursts, tails, reordering and duplicates."""
    latency_ms = rng.choice([0, rng.uniform(0, 100), rng.uniform(0, 300)])
    link = {"preset": "perfect", "latency_ms": latency_ms, "jitter_ms": rng.uniform(0, latency_ms / 2)}
    extras = {
        "loss": rng.uniform(0, 0.5),
        "burst": rng.uniform(1, 10),
        "tail_ms": rng.uniform(0, 20),
        "reorder": rng.uniform(0, 0.3),
        "duplicate": rng.uniform(0, 0.5),
        "period_ms": rng.choice([40, 60]),
    }
    return link | {
        key: value for key, value in extras.items() if rng.random() < (0.8 if key == "loss" else 0.3)
    }


def random_storm(rng: Random, grid: Tables) -> list[Tables]:
    """3 to 12 overlapping events of every kind. All faults end, but for some skewed clocks."""
    generators = grid["generators"]
    room = 0.02 * sum(g["p_max"] - max(g["p_min"], 0) for g in generators)
    above_minimum = sum(g["load"] - g["p_min"] for g in generators)
    events = []
    for _ in range(rng.randint(3, 12)):
        at_s, unit = rng.uniform(0, STORM_TICKS * TICK_S / 2), rng.choice(generators)
        kind = rng.choice(["load", "cost", "network", "trip", "skew", *LINK_FAULTS])
        event = {"at_s": at_s, "kind": kind, "node": unit["name"]}
        if kind == "load":
            # A huge idle unit widens the room, but cannot take up a surplus.
            event["change"] = max(rng.uniform(-room, room) * 2, -0.9 * above_minimum)
            above_minimum += event["change"]
        elif kind == "cost":
            event["cost"] = _scaled(unit["cost"], rng.uniform(0.5, 2))
        elif kind == "network":
            event = random_link(rng) | {"at_s": at_s, "kind": kind}
        elif kind == "skew":
            event["rate"] = rng.uniform(0.8, 1.25)
        else:
            event = random_fault(rng, grid, kind, at_s)
        events.append(event)
    return events


#: The faults that touch communication and controllers alone, and leave the generators as they are.
LINK_FAULTS = ("cut", "partition", "crash", "outage", "stall")


def random_fault(rng: Random, grid: Tables, kind: str, at_s: float) -> Tables:
    names = [generator["name"] for generator in grid["generators"]]
    targets: dict[str, Tables] = {
        "cut": {"edge": rng.sample(rng.choice(grid["graph"]["edges"]), 2), "one_way": rng.random() < 0.5},
        "partition": {"nodes": rng.sample(names, rng.randint(1, len(names) - 1))},
        "outage": {},
    }
    until_s = at_s + rng.uniform(0.01, STORM_TICKS * TICK_S / 2)
    return {"at_s": at_s, "until_s": until_s, "kind": kind} | targets.get(kind, {"node": rng.choice(names)})


def _generator(rng: Random, name: str, power: float, price: float, papers_model: bool, fixed: bool) -> Tables:
    p_max = power * rng.uniform(0.3, 3)
    p_min = p_max * rng.choice([0, 0, 0, 0.2, 0.4, -0.3, *[1] * fixed])
    cost: Tables = {"c1": price * rng.uniform(1, 4)}
    if papers_model:
        cost = {"factor": rng.uniform(0.2, 1) / price}
    elif (model := rng.random()) < 0.5:
        cost["c2"] = price * rng.uniform(0.05, 1) / p_max
    elif model < 0.75:
        powers = [0, *sorted(rng.uniform(0, p_max) for _ in range(rng.randint(1, 3))), p_max]
        points = [[0.0, price * power]]
        for (left, right), slope in zip(
            pairwise(powers), sorted(rng.uniform(1, 4) for _ in powers), strict=False
        ):
            points.append([right, points[-1][1] + price * slope * (right - left)])
        cost = {"points": points}
    return {"name": name, "p_min": p_min, "p_max": p_max, "cost": cost}


def _scaled(cost: Tables, factor: float) -> Tables:
    if "points" in cost:
        return {"points": [[power, factor * value] for power, value in cost["points"]]}
    return {key: factor * value for key, value in cost.items()}
