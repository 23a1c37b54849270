"""What each column of a table of generators means, and in which unit."""

import difflib
import re

from boltzgrid.errors import InputError
from boltzgrid.importers.inputs import listing
from boltzgrid.importers.table import POWER_UNITS, Row, Table, key, words

STATES = dict.fromkeys(["1", "true", "yes", "y", "on", "in", "online", "inservice", "active"], True)
STATES |= dict.fromkeys(["0", "false", "no", "n", "off", "out", "offline", "outofservice", "inactive"], False)

# Headings as `key` leaves them. Of several columns of names, the one listed first here is used.
_HEADINGS = {
    "name": "name unitname genname generatorname unit generator gen dg plant unitid genid generatorid id "
    "unitno no nr",
    "p_min": "pmin pgmin min minp minimum minpower powermin minimumpower minoutput minimumoutput",
    "p_max": "pmax pgmax max maxp maximum maxpower powermax maximumpower maxoutput maximumoutput capacity "
    "pnom rating ratedpower",
    "load": "load pd pload localload localdemand",
    "demand": "demand",
    "total_demand": "totaldemand totalload systemdemand systemload demandtotal",
    "c2": "c2 costc2 cp2 quadratic quadraticcost costquadratic marginalcostquadratic",
    "c1": "c1 costc1 cp1 linear linearcost costlinear marginalcost variablecost",
    "c0": "c0 costc0 cp0 constant constantcost costconstant fixedcost noloadcost",
    "factor": "factor costfactor",
    "status": "status genstatus inservice online active enabled",
    "coefficient": "a b c ai bi ci alpha beta gamma α β γ cost price",  # Only a unit tells its degree.
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings.split()}
_POWERS = {"p_min", "p_max", "load", "demand", "total_demand"}
_COSTS = {"c2", "c1", "c0", "coefficient"}
_CURRENCIES = {"$": "usd", "€": "eur", "£": "gbp", "¢": "ct", "cent": "ct", "cents": "ct"}
_COST_UNIT = re.compile(
    r"(?P<currency>k?[$€£¢]|usd|eur|gbp|chf|inr|rs|cny|jpy|ct|cents?)?(?:per)?"
    r"(?:(?P<power>[kmg]?w)(?P<square>2(?:per)?(?:hr?)?|h2)?)?(?:per)?(?P<hour>h|hr|hour)?"
)
# Columns that a lossless dispatch of running units has no use for.
_NO_BEARING = re.compile(
    r"note|comment|remark|descr|ramp|start|shut|min(up|down)|q(g?min|g?max|d|g)|emission|co2|"
    r"(bus|node|area|zone|region|lat|latitude|lon|longitude|year|index|pg|vg|mbase|kv|voltage)(id|no|mw)?$|$"
)


def find_header(rows: list[Row]) -> int | None:
    """The first of the rows that name the most roles."""
    scores = [len({_split(cell)[0] for cell in row.cells} - {None}) for row in rows]
    best = max(range(len(rows)), key=lambda index: (scores[index], not rows[index].is_comment))
    return best if scores[best] else None


def identify_columns(table: Table) -> tuple[dict[str, int], str | None, list[str]]:
    """The column of each role in `_HEADINGS` that has one, the unit of power, and the unused headings."""
    position: dict[str, int] = {}
    names: list[int] = []
    unused: list[int] = []
    power_units: dict[str, str] = {}
    currencies: dict[str, str] = {}
    for column, heading in enumerate(table.header):
        role, suffix = _split(heading)
        given = {suffix, key(table.units[column])} - {""}
        cells = set(map(key, set(table.texts(column)))) - {""} if role in ("name", None) else set()
        if role == "name" and cells and cells <= POWER_UNITS.keys():  # "unit" in its other sense.
            power_units |= dict.fromkeys(cells, heading)
        elif role == "name":
            names.append(column)
        elif role is None:
            _check_unused(table, heading, cells)
            unused += [column] if cells else []
        else:
            for unit in sorted(given):
                role, power, currency = _read_unit(table, column, role, unit)
                power_units |= {power: heading} if power else {}
                currencies |= {currency: heading} if currency else {}
            if role == "coefficient":
                raise InputError(
                    f"{table.path}: column {heading!r} is ambiguous, since authors order cost coefficients "
                    "in both ways. Name them c2, c1 and c0, for a cost of c2·p² + c1·p + c0."
                )
            if position.setdefault(role, column) != column:
                raise InputError(
                    f"{table.path}: columns {table.header[position[role]]!r} and {heading!r} both give "
                    f"{role}. Keep one."
                )
    for found in (power_units, currencies):
        if len(found) > 1:
            raise InputError(
                f"{table.path}: the units differ in {listing([repr(name) for name in found.values()])}. "
                "Convert the table to one unit of power and one currency, in the costs too."
            )
    names.sort(key=lambda column: list(_ROLES).index(key(table.header[column])))
    if not names and 0 in unused and not key(table.header[0]):  # The index of a data frame.
        names.append(unused.pop(0))
    if names:
        position["name"] = names[0]
    power_unit = next((POWER_UNITS[unit] for unit in power_units), None)
    return position, power_unit, [table.header[c] for c in unused + names[1:] if table.header[c]]


def _split(heading: str) -> tuple[str | None, str]:
    """A heading's role, and the unit that follows it. With any other ending it has no role."""
    parts = words(heading)
    for length in range(len(parts), 0, -1):
        role, rest = _ROLES.get("".join(parts[:length])), "".join(parts[length:])
        if role and not rest:
            return role, ""
        rest = rest[2:] if parts[length : length + 1] == ["in"] else rest  # As in "Pmax in MW".
        if (role in _POWERS and rest in POWER_UNITS) or (role in _COSTS and _COST_UNIT.fullmatch(rest)):
            return role, rest
    joined = re.fullmatch(r"(.+?)([kmg]w)", key(heading))  # As in "PmaxMW".
    return (_ROLES[joined[1]], joined[2]) if joined and _ROLES.get(joined[1]) in _POWERS else (None, "")


def _read_unit(table: Table, column: int, role: str, unit: str) -> tuple[str, str | None, str | None]:
    """The column's role in the light of its unit, and the power unit and currency that this names."""
    if role in _POWERS and unit in POWER_UNITS:
        return role, unit, None
    if role not in _POWERS | _COSTS:
        return role, None, None
    if role in _COSTS and (match := _COST_UNIT.fullmatch(unit)):
        degree = "c2" if match["square"] else "c1" if match["power"] else "c0" if match["hour"] else role
        if role in ("coefficient", degree):
            return degree, match["power"], _CURRENCIES.get(match["currency"], match["currency"])
    raise InputError(
        f"{table.path}: the unit of column {table.header[column]!r} does not suit it. Give powers in W, kW, "
        "MW or GW, and costs like c2 ($/MW²h), c1 ($/MWh) and c0 ($/h)."
    )


def _check_unused(table: Table, heading: str, cells: set[str]) -> None:
    """Refuse an unknown column of numbers or switches, which may well be meant to change the dispatch."""
    if _NO_BEARING.match(key(heading)) or not any(cell[:1].isdigit() or cell in STATES for cell in cells):
        return
    near = difflib.get_close_matches(key(heading), [h for h, role in _ROLES.items() if role in _POWERS], 1)
    guess = (
        _ROLES[near[0]] if near else "c1" if re.search(r"/\s*[kmg]?wh\s*[)\]]?$", heading.lower()) else None
    )
    raise InputError(
        f"{table.path}: column {heading!r} is unknown, and might change the dispatch. "
        + (f"Did you mean {guess}? " if guess else "")
        + "The columns are name, p_min, p_max, c2, c1, c0, factor, load, total_demand and status, with "
        "powers in W, kW, MW or GW. To leave a column out, start its heading with 'note'."
    )
