"""Ties a run's files to each other, so that a reader can tell a run that was cut short from a damaged one."""

import zlib
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from boltzgrid.record.folder import CHECKSUMS, damaged, write_whole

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


def write_states(folder: Path, states: list[State]) -> None:
    write_whole(folder / CHECKSUMS, _STATES.dump_json(states, indent=2) + b"\n")


def read_states(folder: Path) -> list[State] | None:
    """None if the folder has no checksums."""
    try:
        return _STATES.validate_json((folder / CHECKSUMS).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        raise damaged(folder, CHECKSUMS, "cannot be read") from None
