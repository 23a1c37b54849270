"""Tables of generators: a row for each unit."""

import math
from itertools import compress
from pathlib import Path
from typing import Any

from boltzgrid.errors import InputError
from boltzgrid.importers.generator_columns import STATES, find_header, identify_columns
from boltzgrid.importers.inputs import MAX_GENERATORS, check_fleet_size, listing
from boltzgrid.importers.table import Row, Table, is_total, key, read_table, readings

_EXAMPLE = "name,p_min,p_max,c2,c1,c0,load"
_COEFFICIENTS = ("c2", "c1", "c0")


def read_generators(path: Path) -> dict[str, Any]:
    """A scenario of `notes` and `generators`, with `unit` and `demand` if the table gives them."""
    table = read_table(path, find_header, _EXAMPLE, most_rows=2 * MAX_GENERATORS)  # With room for comments.
    check_fleet_size(len(table.rows), path)
    position, unit, unused = identify_columns(table)
    if "p_max" not in position:
        raise InputError(f"{path}: there is no column p_max. A full header is: {_EXAMPLE}")
    costs = position.keys() & {"factor", *_COEFFICIENTS}
    if costs <= {"c0"} or {"factor"} < costs:
        raise InputError(f"{path}: give the costs either in columns c2, c1 and c0, or in a column factor.")

    notes = [f"Columns not used: {listing(unused)}."] if unused else []
    if lines := sorted(row.line for row in table.skipped if any(map(readings, row.cells))):
        notes.append(f"Skipped as comments or totals: line{'s' * (len(lines) > 1)} {listing(lines)}.")
    names = _names(table, position)
    running = [_in_service(table, row, position) for row in table.rows]
    if stopped := [name for name, runs in zip(names, running, strict=True) if not runs]:
        notes.append(f"Out of service, and left out: {listing(stopped)}.")
    in_service = compress(zip(table.rows, names, strict=True), running)
    generators = [_generator(table, row, name, position) for row, name in in_service]
    check_fleet_size(len(generators), path)

    scenario: dict[str, Any] = {"notes": notes, "generators": generators}
    if unit:
        scenario["unit"] = unit
    loads, total = _demand(table, position, generators, notes)
    if loads is not None:
        orphaned = math.fsum(load for load, runs in zip(loads, running, strict=True) if not runs)
        if orphaned:
            notes.append(f"The load of {orphaned:g} at units out of service is shared evenly by the others.")
        for generator, load in zip(generators, compress(loads, running), strict=True):
            generator["load"] = load + orphaned / len(generators)
    elif total is not None:
        scenario["demand"] = total
    return scenario


def _names(table: Table, position: dict[str, int]) -> list[str]:
    if "name" not in position:
        return [f"G{number}" for number in range(1, len(table.rows) + 1)]
    lines: dict[str, int] = {}
    for row, name in zip(table.rows, table.texts(position["name"]), strict=True):
        if not name or name in lines:
            problem = f"{name!r} is also in line {lines[name]}" if name else "the cell is empty"
            raise table.error(row, position["name"], f"{problem}. Give each unit a name of its own.")
        if is_total(name):
            raise table.error(
                row, position["name"], f"{name!r} looks like a sum. Remove the row, or rename it."
            )
        lines[name] = row.line
    return list(lines)


def _in_service(table: Table, row: Row, position: dict[str, int]) -> bool:
    if "status" not in position:
        return True
    cell = row.cells[position["status"]]
    state = f"{table.number(row, position['status']):g}" if readings(cell) else key(cell)
    if state not in STATES:
        raise table.error(row, position["status"], f"{cell!r} is no status. Write 1 (in service) or 0.")
    return STATES[state]


def _generator(table: Table, row: Row, name: str, position: dict[str, int]) -> dict[str, Any]:
    def value(role: str) -> float:
        return table.number(row, position[role]) if role in position else 0.0

    cost = {role: value(role) for role in (("factor",) if "factor" in position else _COEFFICIENTS)}
    if cost.get("c2", 0) < 0:
        raise table.error(row, position["c2"], f"the cost of {name} is not convex. Make c2 zero or more.")
    p_min, p_max = value("p_min"), value("p_max")
    if p_min > p_max:
        raise table.error(
            row, position["p_max"], f"{name} has p_max {p_max:g} below p_min {p_min:g}. Correct one of them."
        )
    return {"name": name, "p_min": p_min, "p_max": p_max, "cost": cost}


def _demand(
    table: Table, position: dict[str, int], generators: list[dict[str, Any]], notes: list[str]
) -> tuple[list[float] | None, float | None]:
    """The load in each row, and the total, as far as the table gives them."""

    def filled(role: str) -> list[float]:
        column = position.get(role)
        return [] if column is None else [table.number(r, column) for r in table.rows if r.cells[column]]

    totals = set(filled("total_demand"))
    load_role = "load" if filled("load") else None
    if demands := filled("demand"):
        if load_role or _demand_is_total(table, demands, generators, notes):
            totals |= set(demands)
        else:
            load_role = "demand"
    if len(totals) > 1:
        raise InputError(f"{table.path}: the total demand is given as {listing(sorted(totals))}. Give one.")
    total = totals.pop() if totals else None
    if load_role is None:
        return None, total

    column = position[load_role]
    loads = [table.number(row, column) if row.cells[column] else 0.0 for row in table.rows]
    if blank := [row.line for row in table.rows if not row.cells[column]]:
        notes.append(f"An empty load is taken as 0, in line {listing(blank)}.")
    if total is not None and not math.isclose(total, math.fsum(loads), rel_tol=1e-6):
        raise InputError(
            f"{table.path}: the loads add up to {math.fsum(loads):g}, but the total demand is {total:g}. "
            "Keep one of the two columns."
        )
    return loads, total


def _demand_is_total(
    table: Table, demands: list[float], generators: list[dict[str, Any]], notes: list[str]
) -> bool:
    """Whether a column called just "demand" holds the fleet's total, and not the load at each unit."""
    if len(demands) == 1 or len(set(demands)) > 1:
        return len(demands) == 1
    least, most = (sum(generator[limit] for generator in generators) for limit in ("p_min", "p_max"))
    as_total, as_loads = (least <= demand <= most for demand in (demands[0], sum(demands)))
    if as_total == as_loads:
        raise InputError(
            f"{table.path}: the demand of {demands[0]:g} in every row is ambiguous. Name the column "
            "total_demand if it is the whole fleet's, or load if it is each unit's."
        )
    notes.append(
        f"The demand of {demands[0]:g} in every row is read as "
        f"{'the total' if as_total else 'the load at each unit'}, since only that lies within the limits."
    )
    return as_total
