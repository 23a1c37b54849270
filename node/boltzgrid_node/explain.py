"""pydantic's findings, reworded to name the place as the user writes it, and the remedy."""

from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

_SHOWN = 5


def suggestion(unknown: str, known: Iterable[str]) -> str:
    """The nearest of the `known` words, or else some of them, as the end of a message."""
    by_lower = {word.lower(): word for word in known}
    if nearest := get_close_matches(unknown.lower(), by_lower, n=1, cutoff=0.5):
        return f"did you mean {by_lower[nearest[0]]!r}?"
    words = list(by_lower.values())
    return (
        "use one of " + ", ".join(words[:16]) + (", …" if len(words) > 16 else "") if words else "remove it"
    )


def explain(
    error: ValidationError,
    model: type[BaseModel],
    tables: dict[str, Any],
    *,
    quote: bool = False,
    all_keys: Collection[str] = (),
) -> str:
    """A line for each place at which `model` refused `tables`. One of `all_keys` is told that it is astray.

    A refused value could be a password in the wrong place, so it is repeated only with `quote`.
    """
    # A misspelt key is also a missing one, and the spelling is the cause.
    findings = sorted(error.errors(), key=lambda finding: finding["type"] != "extra_forbidden")
    by_place: dict[str, str] = {}
    for finding in findings[: 20 * _SHOWN]:
        place, choices = _locate(finding, model, tables)
        by_place.setdefault(place, _reason(finding, choices, quote, all_keys))
    lines = [f"{place}: {reason}" if place else reason for place, reason in by_place.items()]
    return "\n  ".join(lines[:_SHOWN] + ["… and more"] * (len(lines) > _SHOWN))


def first_finding(error: ValidationError, whole: str = "") -> str:
    """One line, which repeats no refused value. `whole` names the input, for a finding about all of it."""
    finding = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, finding["loc"])) or whole, _reason(finding)]))


def _locate(finding: ErrorDetails, model: type[BaseModel], node: Any) -> tuple[str, Collection[str]]:
    """The dotted place as --set takes it, and the keys or kinds that may stand there."""
    steps: list[str] = []
    keys: Collection[str] = ()
    kinds: dict[str, type[BaseModel]] = {}  # The models of a table whose `kind` is yet to choose one.
    for step in finding["loc"]:
        if isinstance(step, int):
            node = node[step] if isinstance(node, list | tuple) and step < len(node) else None
            name = node.get("name") if isinstance(node, dict) and steps == ["generators"] else None
            steps.append(name if isinstance(name, str) and name.isprintable() and name else str(step))
        elif kinds:
            model, kinds = kinds[step], {}
        elif isinstance(node, dict):  # Otherwise pydantic is naming one type of a union.
            steps.append(step)
            node, keys = node.get(step), model.model_fields
            if step in keys and (inner := list(_models_in(model.model_fields[step].annotation))):
                model = inner[0]
                kinds = {each.model_fields["kind"].default: each for each in inner if len(inner) > 1}
    return ".".join(steps), kinds or keys


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _reason(
    finding: ErrorDetails, choices: Collection[str] = (), quote: bool = False, all_keys: Collection[str] = ()
) -> str:
    given = finding["input"]
    match finding["type"]:
        case "extra_forbidden" if finding["loc"][-1] in all_keys:
            return "unknown key; it belongs in another table, or above the first one"
        case "extra_forbidden":
            return f"unknown key; {suggestion(str(finding['loc'][-1]), choices)}"
        case "missing":
            return "is missing; add it"
        case "value_error":
            return str(finding["ctx"]["error"])
        case "union_tag_invalid":
            kind = f" {given['kind']!r}" if quote else ""
            return f"unknown kind{kind}; {suggestion(finding['ctx']['tag'], choices)}"
        case "union_tag_not_found":
            return f"has no kind; add one of {', '.join(choices)}"
        case "finite_number" if quote:
            return f"{given} is not a finite number; give one"
        case "too_long" | "too_short":
            return finding["msg"].replace("List ", "").replace("Tuple ", "").replace(" after validation", "")
        case "model_type" | "dict_type" | "model_attributes_type":
            reason = "should be a table of keys"
        case _:
            reason = finding["msg"].replace("Input ", "").replace(" valid ", " ").replace(" a int", " an int")
    return f"{reason}, not {given!r:.40}" if quote else reason
