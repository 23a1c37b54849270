"""What the summary and the tables of every format have, and readers rely on.

They may have more. A new key or column is not listed here, since older records lack it.
"""

from typing import Annotated, Any, Literal, NotRequired

import pyarrow as pa
from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from boltzgrid.record.folder import MESSAGES, TRACE
from boltzgrid.scenario.schema import Scenario

Finite = Annotated[float, Field(allow_inf_nan=False)]
#: Null stands for a value that is not finite, or does not apply.
Number = Finite | None


def _object(keys_by_type: dict[Any, str]) -> Any:
    types = {key: kind for kind, keys in keys_by_type.items() for key in keys.split()}
    return TypedDict("Object", types)  # type: ignore[operator]


def _rows(keys_by_type: dict[Any, str]) -> Any:
    return list[_object(keys_by_type)]  # type: ignore[misc]


_TOTALS = {Finite: "hours", Number: "demand generation unserved curtailed cost optimal_cost"}
_EVENT = {
    str: "what",
    Finite: "at_s",
    Number: "settling_s peak_imbalance imbalance_integral frequency_dip_hz extra_cost",
}
_EDGE = {str: "sender receiver", int: "sent late", Number: "loss burst delay_ms max_delay_ms age_ms"}
_EXTERNAL = {
    str: "name",
    bool: "kept_up",
    int: "unanswered late unsent",
    Finite: "longest_silence_s longest_lag_s",
    Number: "silent_from_s",
    dict[str, int]: "ignored",
}
_KEYS = {
    str: "version name algorithm unit",
    Literal["live", "sim"]: "mode",
    bool: "finished converged diverged follows_profiles valid",
    int: "format islands missed_ticks",
    Annotated[int, Field(gt=0)]: "ticks",
    Annotated[Finite, Field(gt=0)]: "tick_ms",
    Finite: "demand settled_fraction",
    Number: """generation unserved surplus distance_to_equilibrium distance_to_optimum cost optimal_cost
        settling_s peak_imbalance imbalance_integral limit_violation delivery_gap mean_delay_ms
        frequency_min_hz frequency_max_hz frequency_final_hz""",
    dict[str, Number]: "setpoints equilibrium optimum",
    _object(_TOTALS): "totals",
    _object({int: "sent dropped delivered late duplicated used"}): "messages",
    _rows(_EVENT): "events",
    NotRequired[_rows(_EDGE)]: "edges",
    NotRequired[_rows(_EXTERNAL)]: "external",
    list[str]: "notes",
}
_SUMMARY: TypeAdapter[Any] = TypeAdapter(_object(_KEYS))
_NUMBERS = "time_s load setpoint fitness equilibrium optimum distance p_max exploitation exploration entropy"
_OF_PLANT = "power frequency_hz measured_load measured_frequency_hz"
_IS = {
    "numbers": pa.types.is_floating,
    "whole numbers": pa.types.is_integer,
    "true or false": pa.types.is_boolean,
    "text": lambda kind: kind in (pa.string(), pa.large_string()) or pa.types.is_dictionary(kind),
}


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
