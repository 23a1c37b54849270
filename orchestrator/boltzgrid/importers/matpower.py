"""MATPOWER cases, as a lossless dispatch of the units and lines in service."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from boltzgrid.errors import InputError
from boltzgrid.importers.convexity import mend_convexity
from boltzgrid.importers.grid_graph import Branch, communication_edges, nearest_sites
from boltzgrid.importers.inputs import check_fleet_size, listing
from boltzgrid.importers.matlab import COLUMNS, NEEDED, read_matrices
from boltzgrid.importers.matlab_values import Matrix

_COLUMN = {name: number - 1 for columns in COLUMNS.values() for name, number in columns.items()}
_COLUMN["DC_STATUS"] = 2
_ISOLATED, _PIECEWISE, _POLYNOMIAL = 4, 1, 2
_LABELS = {"version", "baseMVA", "areas", "bus_name", "gen_name", "branch_name", "gentype", "genfuel"}
_LEFT_OUT = (
    "The dispatch leaves out losses, voltages, reactive power, limits on angles, ramp rates and start-up "
    "costs, and every unit in service stays on."
)


class _Case:
    """The matrices of a file, with checks on what is taken from them."""

    def __init__(self, path: Path, *needed: str) -> None:
        self.path = path
        self.matrices, self.fields = read_matrices(path)
        for name in needed:
            if not self.has(name):
                remedy = (
                    "Add a row of costs for each unit." if name == "gencost" else "Is it a MATPOWER case?"
                )
                raise InputError(f"{path}: mpc.{name} is missing or empty. {remedy}")

    def has(self, name: str) -> bool:
        return name in self.matrices and self.matrices[name].size > 0

    def rows(self, name: str, *columns: str) -> list[list[float]]:
        if not self.has(name):
            return []
        matrix, indices = self.matrices[name], [_COLUMN[column] for column in columns]
        if matrix.shape[1] <= max(indices):
            raise InputError(
                f"{self.path}: mpc.{name} has {matrix.shape[1]} columns, but needs {max(indices) + 1}."
            )
        values = matrix[:, indices].astype(float)
        may_be_infinite = np.isin(columns, ("PMIN", "PMAX", "BR_R", "BR_X", "RATE_A"))
        for row, column in np.argwhere(np.isnan(values) | (np.isinf(values) & ~may_be_infinite))[:1]:
            raise self.error(name, row, f"{columns[column]} is {values[row, column]}. Give a finite number.")
        rows: list[list[float]] = values.tolist()
        return rows

    def error(self, name: str, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, row {row + 1} of mpc.{name}: {problem}")


def read_case(path: Path) -> dict[str, Any]:
    """A scenario of `unit`, `notes`, `generators`, `grid` and `graph`. Row n of mpc.gen is named Gn."""
    case = _Case(path, "bus", "gen", "gencost")
    notes = [_LEFT_OUT]
    if unused := [f"mpc.{name}" for name in case.fields if name not in {*NEEDED, *_LABELS}]:
        notes.append(f"Not used: {listing(unused)}.")
    loads, isolated = _buses(case, notes)
    generators, units_at = _units(case, loads, isolated, notes)
    grid, links = _network(case, loads, isolated), _dc_links(case, loads, isolated)
    if links:
        notes.append("The DC links of mpc.dcline carry no power.")
    lines = grid["lines"]
    lengths = map(math.hypot, lines["resistance"], lines["reactance"])
    branches = [*zip(lines["from_bus"], lines["to_bus"], lengths, strict=True), *links]
    nearest = nearest_sites(units_at, branches)
    if unreached := math.fsum(load for bus, load in loads.items() if bus not in nearest):
        notes.append(
            f"{unreached:g} MW of load has no path to a unit in service, and is shared by all units."
        )
    edges, islands = communication_edges(units_at, nearest, branches)
    if islands > 1:
        notes.append(
            f"The units lie in {islands} electrical islands. They are dispatched as one grid, "
            "and the graph has links between them."
        )
    graph = {"edges": [[generators[a]["name"], generators[b]["name"]] for a, b in edges]}
    return {"unit": "MW", "notes": notes, "generators": generators, "grid": grid, "graph": graph}


def read_network(path: Path) -> dict[str, Any]:
    """A scenario's `grid`."""
    case = _Case(path, "bus")
    if case.has("dcline") and any(status > 0 for (status,) in case.rows("dcline", "DC_STATUS")):
        raise InputError(f"{path}: DC links are not modelled. Take those of mpc.dcline out of service.")
    return _network(case, *_buses(case, []))


def _buses(case: _Case, notes: list[str]) -> tuple[dict[int, float], set[int]]:
    """The load at each bus in service, and the buses that are not."""
    loads: dict[int, float] = {}
    isolated = set()
    for row, (bus, kind, load) in enumerate(case.rows("bus", "BUS_I", "BUS_TYPE", "PD")):
        if bus in loads or not bus.is_integer():
            raise case.error("bus", row, f"bus {bus:g} needs a whole number of its own.")
        loads[int(bus)] = load
        if kind == _ISOLATED:
            isolated.add(int(bus))
    if dropped := math.fsum([loads.pop(bus) for bus in isolated]):
        notes.append(f"{dropped:g} MW of load at isolated buses (type 4) is left out, as in MATPOWER.")
    return loads, isolated


def _units(
    case: _Case, loads: dict[int, float], isolated: set[int], notes: list[str]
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
    _bound_unlimited(generators, loads, notes)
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


def _bound_unlimited(generators: list[dict[str, Any]], loads: dict[int, float], notes: list[str]) -> None:
    """Replace a PMAX of Inf by twice what all loads and consuming units could take."""
    if unlimited := [generator for generator in generators if math.isinf(generator["p_max"])]:
        bound = 2 * math.fsum([*map(abs, loads.values()), *(abs(each["p_min"]) for each in generators)])
        for generator in unlimited:
            generator["p_max"] = bound
        names = listing([generator["name"] for generator in unlimited])
        notes.append(f"A PMAX of Inf is taken as {bound:g} MW, which the dispatch cannot reach, for {names}.")


def _network(case: _Case, loads: dict[int, float], isolated: set[int]) -> dict[str, Any]:
    shunts = [shunt for bus, shunt in case.rows("bus", "BUS_I", "GS") if bus not in isolated]
    keys = "from_bus", "to_bus", "resistance", "reactance", "tap", "shift_deg", "rating"
    rows = _in_service(case, "branch", loads, isolated, "BR_STATUS", "BR_R", "BR_X", "TAP", "SHIFT", "RATE_A")
    lines: dict[str, list[Any]] = {key: [row[column] for row in rows] for column, key in enumerate(keys)}
    lines["rating"] = [rating if 0 < rating < math.inf else 0.0 for rating in lines["rating"]]
    return {
        "base_power": case.matrices["baseMVA"].item() if case.has("baseMVA") else 100.0,
        "unit": "MW",
        "buses": {
            "number": list(loads),
            "load": list(loads.values()),
            "shunt": shunts if any(shunts) else [],
        },
        "lines": {key: column for key, column in lines.items() if key in keys[:4] or any(column)},
    }


def _dc_links(case: _Case, loads: dict[int, float], isolated: set[int]) -> list[Branch]:
    """For the graph, in which each counts as a long line."""
    return [(start, end, 1.0) for start, end in _in_service(case, "dcline", loads, isolated, "DC_STATUS")]


def _in_service(
    case: _Case, name: str, loads: dict[int, float], isolated: set[int], status: str, *columns: str
) -> list[list[Any]]:
    """Each row's two buses, and its `columns`."""
    rows = []
    for row, (start, end, is_on, *values) in enumerate(case.rows(name, "F_BUS", "T_BUS", status, *columns)):
        if is_on <= 0 or start in isolated or end in isolated:
            continue
        if start not in loads or end not in loads:
            raise case.error(name, row, f"bus {end if start in loads else start:g} is not in mpc.bus.")
        rows.append([int(start), int(end), *values])
    return rows
