"""What the summary and the tables of every format have, and readers rely on. They may have more."""

from typing import Annotated, Literal, NotRequired

import pyarrow as pa
from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from boltzgrid.record.folder import MESSAGES, TRACE
from boltzgrid.scenario.schema import Scenario

Finite = Annotated[float, Field(allow_inf_nan=False)]
#: Null stands for a value that is not finite, or does not apply.
Number = Finite | None


class _Totals(TypedDict):
    hours: Finite
    demand: Number
    generation: Number
    unserved: Number
    curtailed: Number
    cost: Number
    optimal_cost: Number


class _Messages(TypedDict):
    sent: int
    dropped: int
    delivered: int
    late: int
    duplicated: int
    used: int


class _Event(TypedDict):
    at_s: Finite
    what: str
    settling_s: Number
    peak_imbalance: Number
    imbalance_integral: Number
    frequency_dip_hz: Number
    extra_cost: Number


class _Edge(TypedDict):
    sender: str
    receiver: str
    sent: int
    late: int
    loss: Number
    burst: Number
    delay_ms: Number
    max_delay_ms: Number
    age_ms: Number


class _External(TypedDict):
    name: str
    kept_up: bool
    unanswered: int
    longest_silence_s: Finite
    silent_from_s: Number
    late: int
    longest_lag_s: Finite
    unsent: int
    ignored: dict[str, int]


class _Summary(TypedDict):
    format: int
    version: str
    mode: Literal["live", "sim"]
    name: str
    algorithm: str
    unit: str
    ticks: Annotated[int, Field(gt=0)]
    tick_ms: Annotated[Finite, Field(gt=0)]
    finished: bool
    demand: Finite
    generation: Number
    unserved: Number
    surplus: Number
    setpoints: dict[str, Number]
    equilibrium: dict[str, Number]
    optimum: dict[str, Number]
    distance_to_equilibrium: Number
    distance_to_optimum: Number
    islands: int
    cost: Number
    optimal_cost: Number
    converged: bool
    diverged: bool
    settling_s: Number
    settled_fraction: Finite
    peak_imbalance: Number
    imbalance_integral: Number
    limit_violation: Number
    delivery_gap: Number
    frequency_min_hz: Number
    frequency_max_hz: Number
    frequency_final_hz: Number
    follows_profiles: bool
    totals: _Totals
    messages: _Messages
    mean_delay_ms: Number
    missed_ticks: int
    valid: bool
    events: list[_Event]
    edges: NotRequired[list[_Edge]]
    external: NotRequired[list[_External]]
    notes: list[str]


_SUMMARY = TypeAdapter(_Summary)
_NUMBERS = "time_s load setpoint fitness equilibrium optimum distance p_max exploitation exploration entropy"
_OF_PLANT = "power frequency_hz measured_load measured_frequency_hz"
_IS = {
    "numbers": pa.types.is_floating,
    "whole numbers": pa.types.is_integer,
    "true or false": pa.types.is_boolean,
    "text": lambda kind: kind in (pa.string(), pa.large_string()) or pa.types.is_dictionary(kind),
}
MAY_BE_NULL = ("delay_ticks", "used_tick")


def fault_of_summary(summary: object) -> str | None:
    try:
        _SUMMARY.validate_python(summary, strict=True)
    except ValidationError as errors:
        error = errors.errors()[0]
        key = ".".join(map(str, error["loc"]))
        if error["type"] == "missing":
            return f"lacks the key {key}"
        return f"has a wrong {key} ({error['msg'].lower()})"
    return None


def fault_of_columns(table: str, schema: pa.Schema, scenario: Scenario, live: bool) -> str | None:
    kinds = {
        TRACE: {
            "whole numbers": "tick steps",
            "text": "node",
            "numbers": f"{_NUMBERS} {_OF_PLANT if scenario.plant else ''}",
            "true or false": "missed" if live else "",
        },
        MESSAGES: {
            "whole numbers": "tick delay_ticks used_tick",
            "text": "sender receiver fate",
            "true or false": "late",
        },
    }
    for kind, columns in kinds[table].items():
        for column in columns.split():
            if schema.names.count(column) != 1:
                return f"lacks the column {column}"
            if not _IS[kind](found := schema.field(column).type):
                return f"has {found} in the column {column}, not {kind}"
    return None
