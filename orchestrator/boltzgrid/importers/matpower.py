"""MATPOWER cases, as a lossless dispatch of the units and lines in service."""

import math
from pathlib import Path
from typing import Any

from boltzgrid.errors import InputError
from boltzgrid.importers.convexity import mend_convexity
from boltzgrid.importers.grid_graph import branches_of, communication_edges
from boltzgrid.importers.inputs import check_fleet_size, listing
from boltzgrid.importers.matlab_values import Matrix
from boltzgrid.importers.matpower_case import Case
from boltzgrid.importers.matpower_grid import grid_of

_PIECEWISE, _POLYNOMIAL = 1, 2
_LEFT_OUT = (
    "The dispatch leaves out losses, voltages, reactive power, limits on angles, ramp rates and start-up "
    "costs, and every unit in service stays on."
)


def read_case(path: Path) -> dict[str, Any]:
    """A scenario of `unit`, `notes`, `generators`, `grid` and `graph`. Row n of mpc.gen is named Gn."""
    case, notes = Case(path, "bus", "gen", "gencost"), [_LEFT_OUT]
    grid, isolated = grid_of(case)
    loads = dict(zip(grid["buses"]["number"], grid["buses"]["load"], strict=True))
    generators, units_at = _units(case, loads, isolated, notes)
    _bound_unlimited(generators, [*loads.values(), *grid["buses"]["shunt"]], notes)
    edges = communication_edges(units_at, branches_of(grid["lines"], grid["dc_links"]))
    graph = {"edges": [[generators[a]["name"], generators[b]["name"]] for a, b in edges]}
    return {"unit": "MW", "notes": notes, "generators": generators, "grid": grid, "graph": graph}


def _units(
    case: Case, loads: dict[int, float], isolated: set[int], notes: list[str]
) -> tuple[list[dict[str, Any]], dict[int, list[int]]]:
    """The units in service, and for each bus with units their places in that list."""
    rows, costs = case.rows("gen", "GEN_BUS", "GEN_STATUS", "PMIN", "PMAX"), case.matrices["gencost"]
    if len(costs) not in (len(rows), 2 * len(rows)):  # A second half prices reactive power.
        raise InputError(
            f"{case.path}: mpc.gencost has {len(costs)} rows for {len(rows)} units. Give one for each unit."
        )
    check_fleet_size(sum(status > 0 and bus not in isolated for bus, status, _, _ in rows), case.path)
    generators: list[dict[str, Any]] = []
    units_at: dict[int, list[int]] = {}
    stopped, mended = [], []
    for row, (bus, status, p_min, p_max) in enumerate(rows):
        name = f"G{row + 1}"
        if status <= 0 or bus in isolated:
            stopped.append(name)
            continue
        if bus not in loads:
            raise case.error("gen", row, f"{name} is at bus {bus:g}, which is not in mpc.bus.")
        if p_min > p_max or math.isinf(p_min):
            raise case.error(
                "gen", row, f"{name} has PMIN {p_min:g} and PMAX {p_max:g}. Give a finite PMIN, at most PMAX."
            )
        cost, was_mended = _cost(costs[row], f"{case.path}, row {row + 1} of mpc.gencost, unit {name}")
        mended += [name] if was_mended else []
        units_at.setdefault(int(bus), []).append(len(generators))
        generators.append(
            {"name": name, "p_min": p_min, "p_max": p_max, "bus": int(bus), "load": 0.0, "cost": cost}
        )
    if stopped:
        notes.append(f"Out of service, and left out: {listing(stopped)}.")
    if mended:
        notes.append(f"Rounding had bent the piecewise cost, which is now convex, of {listing(mended)}.")
    return generators, units_at


def _cost(row: Matrix, place: str) -> tuple[dict[str, Any], bool]:
    """A row of mpc.gencost as a scenario's cost, and whether it had to be mended."""
    values: list[float] = row.astype(float).tolist()
    if len(values) < 4 or values[0] not in (_PIECEWISE, _POLYNOMIAL):
        raise InputError(f"{place}: MODEL must be 1 (piecewise) or 2 (polynomial), with NCOST in column 4.")
    model, _, _, count, *values = values
    length = count * (2 if model == _PIECEWISE else 1)
    if not count.is_integer() or not 0 <= length <= len(values):
        raise InputError(f"{place}: NCOST is {count:g}, but {len(values)} values follow. Correct NCOST.")
    values = values[: int(length)]  # The rest is padding.
    if not all(map(math.isfinite, values)):
        raise InputError(f"{place}: the cost holds Inf or NaN. Give finite numbers.")
    if model == _PIECEWISE:
        points, mended = mend_convexity(zip(values[::2], values[1::2], strict=True), place)
        return {"points": points}, mended
    *higher, c2, c1, c0 = [0.0, 0.0, 0.0, *values]
    if any(higher):
        raise InputError(f"{place}: the cost is of a degree above 2. Give a quadratic or a piecewise one.")
    if c2 < 0:
        raise InputError(f"{place}: the cost is not convex, since c2 is {c2:g}. Make it zero or more.")
    return {"c2": c2, "c1": c1, "c0": c0}, False


def _bound_unlimited(generators: list[dict[str, Any]], loads: list[float], notes: list[str]) -> None:
    """Replace a PMAX of Inf by twice what all loads and consuming units could take."""
    if unlimited := [generator for generator in generators if math.isinf(generator["p_max"])]:
        bound = 2 * math.fsum([*map(abs, loads), *(abs(each["p_min"]) for each in generators)])
        for generator in unlimited:
            generator["p_max"] = bound
        names = listing([generator["name"] for generator in unlimited])
        notes.append(f"A PMAX of Inf is taken as {bound:g} MW, which the dispatch cannot reach, for {names}.")
