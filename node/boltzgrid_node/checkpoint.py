"""The little state that a node keeps on disk, for edges that no neighbour can restore."""

import os
import struct
import weakref
import zlib
from pathlib import Path
from typing import Self

import numpy as np

from boltzgrid_node.config import DgConfig
from boltzgrid_node.control.arrays import Floats


class CheckpointFile:
    """Overwritten at every tick. A checksum rejects a torn write, or the state of another `identity`."""

    def __init__(self, path: Path, identity: str) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        weakref.finalize(self, os.close, self._file)
        self._identity = zlib.crc32(identity.encode())

    @classmethod
    def of(cls, config: DgConfig, path: Path) -> Self:
        """Under other constants, such as after a change of unit, stored numbers would mean something else."""
        return cls(
            path, config.model_dump_json(include={"grid", "name", "neighbours", "algorithm", "tuning"})
        )

    def write(self, arrays: list[Floats]) -> None:
        lengths = struct.pack(f"{len(arrays) + 1}d", len(arrays), *(array.size for array in arrays))
        body = lengths + np.concatenate(arrays, axis=None, dtype=float).tobytes()
        os.pwrite(self._file, struct.pack("<II", zlib.crc32(body, self._identity), len(body)) + body, 0)

    def read(self) -> list[Floats] | None:
        stored = os.pread(self._file, os.fstat(self._file).st_size, 0).ljust(8)
        checksum, length = struct.unpack_from("<II", stored)
        body = stored[8 : 8 + length]
        if zlib.crc32(body, self._identity) != checksum:
            return None
        numbers = np.frombuffer(body).copy()
        values_start = int(numbers[0]) + 1
        return np.split(numbers[values_start:], np.cumsum(numbers[1:values_start]).astype(int)[:-1])
