"""The buses and lines in service of a MATPOWER case, as a scenario's [grid]."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from boltzgrid.importers.inputs import listing
from boltzgrid.importers.matlab import NEEDED
from boltzgrid.importers.matpower_case import COLUMN, Case
from boltzgrid_node.control.costs import LARGEST

_SLACK, _ISOLATED = 3, 4
_LABELS = {"version", "baseMVA", "areas", "bus_name", "gen_name", "branch_name", "gentype", "genfuel"}
#: MATPOWER takes a rating of this or more as none.
_UNLIMITED = 1e10


def read_grid(path: Path) -> dict[str, Any]:
    """For a scenario that has generators of its own, and perhaps another unit."""
    grid, _ = grid_of(Case(path, "bus"))
    left_out = (
        f"{path.name} gives the buses, loads and lines. Its units are left out, and so are losses, "
        "voltages, reactive power and limits on angles."
    )
    return grid | {"unit": "MW", "notes": [left_out, *grid["notes"]]}


def grid_of(case: Case) -> tuple[dict[str, Any], set[int]]:
    """The grid, in MW, and the buses that are out of service."""
    notes: list[str] = []
    defects: list[str] = []
    if unused := [f"mpc.{name}" for name in case.fields if name not in {*NEEDED, *_LABELS}]:
        notes.append(f"Not used: {listing(unused)}.")
    buses = case.rows("bus", "BUS_I", "BUS_TYPE", "PD")
    loads, isolated = _loads(case, buses, notes)
    in_service = [row for row, (_, kind, _) in enumerate(buses) if kind != _ISOLATED]
    shunts = _for_flows(case, "bus", "GS", in_service, defects)
    branches = _in_service(case, "branch", loads, isolated, "BR_STATUS", "BR_R", "BR_X")
    keys = "from_bus", "to_bus", "resistance", "reactance"
    lines = {key: [branch[column] for branch in branches.values()] for column, key in enumerate(keys)}
    for key, column in {"tap": "TAP", "shift_deg": "SHIFT", "rating": "RATE_A"}.items():
        lines[key] = _for_flows(case, "branch", column, list(branches), defects)
    grid: dict[str, Any] = {
        "slack_bus": next((int(bus) for bus, kind, _ in buses if kind == _SLACK), None),
        "dc_links": list(_in_service(case, "dcline", loads, isolated, "DC_STATUS").values()),
        "notes": notes,
        "defects": defects,
        "buses": {"number": list(loads), "load": list(loads.values()), "shunt": shunts},
        "lines": lines,
    }
    base = case.matrices.get("baseMVA", np.zeros(0))
    if base.size == 1 and 0 < base.item() < _UNLIMITED:
        grid["base_power"] = float(base.item())
    elif lines["shift_deg"]:
        defects.append(f"{case.path.name}: its phase shifters need mpc.baseMVA, as one positive number")
    elif "baseMVA" in case.fields:
        notes.append("mpc.baseMVA is not one positive number. With no phase shifter, no flow depends on it.")
    return grid, isolated


def _loads(case: Case, buses: list[list[float]], notes: list[str]) -> tuple[dict[int, float], set[int]]:
    """The load at each bus in service, and the buses that are not."""
    loads: dict[int, float] = {}
    isolated = set()
    for row, (bus, kind, load) in enumerate(buses):
        if bus in loads or not bus.is_integer():
            raise case.error("bus", row, f"bus {bus:g} needs a whole number of its own.")
        loads[int(bus)] = load
        if kind == _ISOLATED:
            isolated.add(int(bus))
    if dropped := math.fsum([loads.pop(bus) for bus in isolated]):
        notes.append(f"{dropped:g} MW of load at isolated buses (type 4) is left out, as in MATPOWER.")
    return loads, isolated


def _in_service(
    case: Case, name: str, loads: dict[int, float], isolated: set[int], status: str, *columns: str
) -> dict[int, list[Any]]:
    """By row: its two buses, and its `columns`."""
    rows = {}
    for row, (start, end, is_on, *values) in enumerate(case.rows(name, "F_BUS", "T_BUS", status, *columns)):
        if is_on <= 0 or start in isolated or end in isolated:
            continue
        if start not in loads or end not in loads:
            raise case.error(name, row, f"bus {end if start in loads else start:g} is not in mpc.bus.")
        rows[row] = [int(start), int(end), *values]
    return rows


def _for_flows(case: Case, name: str, column: str, rows: list[int], defects: list[str]) -> list[float]:
    """A column that one bus can do without, so a bad value is a defect and no error. Empty if all zeros."""
    if not rows or case.matrices[name].shape[1] <= COLUMN[column]:
        return []
    values = case.matrices[name][rows, COLUMN[column]].astype(float)
    if column == "RATE_A":
        values[values >= _UNLIMITED] = 0.0
    is_signed = column in ("GS", "SHIFT")
    bad = ~((values >= -LARGEST * is_signed) & (values <= LARGEST))
    for first in np.flatnonzero(bad)[:1]:
        defects.append(
            f"{case.path.name}, row {rows[first] + 1} of mpc.{name}: {column} is {values[first]:g}, "
            f"and must be {'finite' if is_signed else 'a finite number of 0 or more'}"
        )
    values[bad] = 0.0
    return values.tolist() if values.any() else []
