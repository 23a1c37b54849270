"""Opens a run's folder, and checks that its files are whole and belong together."""

import json
from pathlib import Path

from boltzgrid.analysis.observer import RECORD_FORMAT, Summary
from boltzgrid.analysis.verdict import verdict
from boltzgrid.errors import InputError
from boltzgrid.record import shape, storage
from boltzgrid.record.checksums import checksum_of, checksum_of_file, read_states
from boltzgrid.record.folder import CHECKSUMS, SCENARIO, SUMMARY, TRACE, damaged
from boltzgrid.record.record import Record
from boltzgrid.scenario.schema import Scenario

_ALTERED = "is damaged, or has been edited: its checksum is not the recorded one"
_UNDO = "undo the change to it, and edit a copy"


def read_record(folder: Path) -> tuple[Record, InputError | None]:
    """A record that cannot be read is refused. One that can comes with what its checksums found."""
    # The checksums are read right after the summary, since a run that still goes on replaces both.
    try:
        text = (folder / SUMMARY).read_bytes()
        states = read_states(folder)
        summary: Summary = json.loads(text)
        version = summary["format"]
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{folder}: has no readable {SUMMARY}; name a run's folder") from None
    if not (folder / SCENARIO).is_file():
        raise InputError(f"{folder}: {SCENARIO} is missing; copy the run's whole folder again")
    stated = checksum_of((folder / SCENARIO).read_bytes())

    if type(version) is int and version > RECORD_FORMAT:
        raise InputError(
            f"{folder}: this release reads formats up to {RECORD_FORMAT}, not {version}; upgrade boltzgrid"
        )
    if fault := shape.fault_of_summary(summary):
        raise damaged(folder, SUMMARY, fault)
    scenario = Scenario.load(folder / SCENARIO)
    # The tables are read by position, so other DGs would silently get each other's numbers.
    if scenario.names != list(summary["setpoints"]):
        raise InputError(f"{folder}: {SCENARIO} has other DGs than {SUMMARY}; {_UNDO}")
    if fault := _fault_within(summary):
        raise damaged(folder, SUMMARY, fault)

    state, altered = None, []
    if states is not None:
        if not (states := [state for state in states if state.get(SCENARIO) == stated]):
            raise InputError(f"{folder}: {SCENARIO} {_ALTERED}; {_UNDO}")
        if not (fitting := [state for state in states if state.get(SUMMARY) == checksum_of(text)]):
            altered.append(SUMMARY)
        state = (fitting or states)[-1]
    elif version != 1:
        raise damaged(folder, CHECKSUMS, "is missing")

    record = Record(scenario, summary, folder, files := storage.stored_tables(folder, state))
    if TRACE not in files:
        raise damaged(folder, TRACE, "is missing")
    for name, file in files.items():
        with file.reading() as path:
            # A table that was never completed may go on beyond its summary.
            stop = file.size + (file.path.suffix == storage.PARQUET)
            if state is not None and checksum_of_file(path, stop) != state[file.path.name]:
                altered.append(path.name)
            schema, rows = storage.outline(path, file.size)
        if schema is None or rows < record.row_count(name):
            raise record.too_short(path.name)
        if fault := shape.fault_of_columns(name, schema, scenario, summary["mode"] == "live"):
            raise damaged(folder, path.name, fault)
    return record, damaged(folder, altered[0], _ALTERED) if altered else None


def _fault_within(summary: Summary) -> str | None:
    """How a summary of the right shape disagrees with itself."""
    names = summary["setpoints"].keys()
    for key in ("equilibrium", "optimum"):
        if summary[key].keys() != names:
            return f"has other DGs in {key} than in setpoints"
    if any(not {edge["sender"], edge["receiver"]} <= names for edge in summary.get("edges", [])):
        return "has other DGs in edges than in setpoints"
    try:
        verdict(summary)
    except KeyError as key:
        return f"lacks the key {key.args[0]}"
    except (TypeError, ValueError, AttributeError):
        return "has a null or a wrong type in a key of its verdict"
    return None
