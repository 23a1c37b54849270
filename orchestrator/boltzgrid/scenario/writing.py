"""A scenario as a commented TOML file that stands on its own.

tomli_w writes no comments and gives each number of a list a line, and tomlkit takes twenty times as long.
"""

import json
import re
from typing import Any

#: For each table: its keys' comments, and for those worth offering when absent, an example value.
_HELP: dict[str, dict[str, tuple[str, str | None]]] = {
    "": {
        "unit": ("the unit of every power in this file", None),
        "duration_s": ("left out: until the grid has settled", "10"),
        "tick_ms": ("the controllers' fixed step; left out: derived from the size of the grid", "20"),
        "seed": ("decides which messages are lost and delayed", None),
        "demand": ("the loads are scaled to this sum", None),
        "profile_speed": ("seconds of profile per second of the run", None),
    },
    "generators": {
        "bus": ("its number in [grid.buses]", None),
        "load": ("the load at this DG", None),
        "cost": ("{ c2, c1, c0 }, the paper's { factor }, or { points = [[power, cost], …] }", None),
    },
    "graph": {"kind": ('ring, line, star, complete or small-world; or edges = [["A", "B"], …]', None)},
    "controller": {
        "tau": ("low explores more; left out: the run ends at the economic optimum", "5"),
        "alpha": ("the replicator's pace, per second; left out: as fast as is safe", "50"),
        "secondary_gain": ("times the derived gain of frequency control; needs a [plant]", None),
    },
    "network": {
        "latency_ms": ("one way; it acts in whole ticks, at least one", "40"),
        "jitter_ms": ("uniform, within plus or minus this", "10"),
        "loss": ("a fraction of messages", "0.1"),
        "burst": ("the mean length of a run of losses; left out: losses are independent", "5"),
    },
    "grid": {
        "model": ("dc keeps the lines within their ratings; bus leaves them out", None),
        "base_power": ("the power of one per unit", None),
        "slack_bus": ("where a tie with no bus stands", None),
    },
    "plant": {
        "droop": ("the fall in frequency, as a fraction, that draws a DG's whole p_max", None),
        "sensor_delay_ms": ("the age of the load and the frequency that a DG measures", None),
    },
}
_EVENT_HELP = """\
# Event kinds: load, cost, network, cut, partition, crash, trip, outage, stall, skew, stuck.
# [[events]]
# at_s = 1
# kind = "crash"
# node = {node}
# until_s = 2"""
_ON_BY_DEFAULT = ("metered",)
_EVEN_IF_EMPTY = ("from_bus", "to_bus", "reactance")
_NUMBERS_PER_LINE = 10
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def to_toml(tables: dict[str, Any]) -> str:
    """`tables` are those of `Scenario.as_tables`, and are used up."""
    generators, events, profiles = tables.pop("generators"), tables.pop("events"), tables.pop("profiles")
    sections = {
        name: tables.pop(name) for name in ("graph", "controller", "network", "plant") if name in tables
    }
    if sections["graph"].get("kind", "small-world") != "small-world" or "edges" in sections["graph"]:
        del sections["graph"]["seed"]
    links = sections["network"].pop("links")
    grid = tables.pop("grid", None)

    blocks = [_block("", tables, _HELP[""])]
    for number, generator in enumerate(generators):
        blocks.append(_block("[[generators]]", generator, _HELP["generators"] if number == 0 else {}))
    for name, table in sections.items():
        blocks.append(_block(f"[{name}]", table, _HELP[name]))
        blocks += [_block("[[network.links]]", link, {}) for link in links if name == "network"]
    if grid is not None:
        parts = {f"[grid.{name}]": grid.pop(name) for name in ("buses", "lines")}
        blocks.append(_block("[grid]", grid, _HELP["grid"]))
        blocks += [_block(header, columns, {}) for header, columns in parts.items()]
    blocks += [_block(f"[profiles.{_key(name)}]", profile, {}) for name, profile in profiles.items()]
    blocks += [_block("[[events]]", {"at_s": e["at_s"], "kind": e["kind"]} | e, {}) for e in events]
    blocks.append(_EVENT_HELP.format(node=toml_value(generators[0]["name"])))
    return "\n\n".join(blocks) + "\n"


def _block(header: str, table: dict[str, Any], help_by_key: dict[str, tuple[str, str | None]]) -> str:
    lines = [
        (f"{_key(key)} = {toml_value(value)}", help_by_key.get(key, ("", None))[0])
        for key, value in table.items()
        if value is not (key in _ON_BY_DEFAULT) and (value != [] or key in _EVEN_IF_EMPTY)
    ]
    for key, (note, example) in help_by_key.items():
        if key not in table and example is not None:
            lines.append((f"# {key} = {example}", note))
    return "\n".join([header, *(f"{line:27} # {note}" if note else line for line, note in lines)]).strip()


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else toml_value(key)


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {toml_value(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, list):
        items = [toml_value(item) for item in value]
        if sum(map(len, items)) < 80:
            return f"[{', '.join(items)}]"
        per_line = _NUMBERS_PER_LINE if isinstance(value[0], int | float) else 1
        lines = (", ".join(items[start : start + per_line]) for start in range(0, len(items), per_line))
        return "[\n" + "".join(f"    {line},\n" for line in lines) + "]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return _as_json(value).replace("\x7f", "\\u007f")  # JSON's strings, integers and booleans are TOML's too.
