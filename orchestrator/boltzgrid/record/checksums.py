"""Ties a run's files to each other, so that a reader can tell a run that was cut short from a damaged one."""

import zlib
from pathlib import Path
from threading import Lock

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from boltzgrid.errors import InputError
from boltzgrid.record.folder import CHECKSUMS, SCENARIO, SUMMARY, write_whole

_BLOCK = 1 << 20


class Checksum(TypedDict):
    """Of the first `size` bytes of a file."""

    size: int
    crc32: int


#: A record at one moment, by file name.
State = dict[str, Checksum]
_STATES = TypeAdapter(list[State])


def checksum_of(content: bytes) -> Checksum:
    return {"size": len(content), "crc32": zlib.crc32(content)}


def checksum_of_file(path: Path, stop: int, known: Checksum | None = None) -> Checksum:
    """Up to byte `stop`, if the file has so many. It goes on from what is `known` of a file that grows."""
    size, crc32 = (0, 0) if known is None else (known["size"], known["crc32"])
    with path.open("rb") as file:
        file.seek(size)
        while size < stop and (block := file.read(min(stop - size, _BLOCK))):
            size, crc32 = size + len(block), zlib.crc32(block, crc32)
    return {"size": size, "crc32": crc32}


class Seal:
    """Writes the summary and the scenario. The next state is listed first, so a kill finds one that fits."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._state = folder, State()
        self._one_at_a_time = Lock()

    @property
    def has_summary(self) -> bool:
        return SUMMARY in self._state

    def write_scenario(self, content: bytes) -> None:
        with self._one_at_a_time:
            self._write(SCENARIO, content, self._state)

    def write_summary(self, content: bytes, tables: State) -> None:
        with self._one_at_a_time:
            self._write(SUMMARY, content, {SCENARIO: self._state[SCENARIO], **tables})

    def close(self) -> None:
        self._list(self._state)

    def _write(self, name: str, content: bytes, others: State) -> None:
        state = others | {name: checksum_of(content)}
        if SUMMARY in state:
            self._list(self._state, state)
        write_whole(self._folder / name, content)
        self._state = state

    def _list(self, *states: State) -> None:
        write_whole(self._folder / CHECKSUMS, _STATES.dump_json(list(states), indent=2) + b"\n")


def read_states(folder: Path) -> list[State] | None:
    """None if the folder has no checksums."""
    try:
        return _STATES.validate_json((folder / CHECKSUMS).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        raise damaged(folder, CHECKSUMS, "cannot be read") from None


def damaged(folder: Path | None, name: str, how: str) -> InputError:
    return InputError(f"{folder}: {name} {how}; copy the run's whole folder again, or rerun its {SCENARIO}")
