"""The matrices of a MATPOWER case, by MATPOWER's names for their columns."""

from pathlib import Path

import numpy as np

from boltzgrid.errors import InputError
from boltzgrid.importers.matlab import COLUMNS, read_matrices

COLUMN = {name: number - 1 for columns in COLUMNS.values() for name, number in columns.items()}
COLUMN["DC_STATUS"] = 2


class Case:
    """The matrices of a file, with checks on what is taken from them."""

    def __init__(self, path: Path, *needed: str) -> None:
        self.path = path
        self.matrices, self.fields = read_matrices(path)
        for name in needed:
            if not self.has(name):
                remedy = (
                    "Add a row of costs for each unit." if name == "gencost" else "Is it a MATPOWER case?"
                )
                raise InputError(f"{path}: mpc.{name} is missing or empty. {remedy}")

    def has(self, name: str) -> bool:
        return name in self.matrices and self.matrices[name].size > 0

    def rows(self, name: str, *columns: str) -> list[list[float]]:
        if not self.has(name):
            return []
        matrix, indices = self.matrices[name], [COLUMN[column] for column in columns]
        if matrix.shape[1] <= max(indices):
            raise InputError(
                f"{self.path}: mpc.{name} has {matrix.shape[1]} columns, but needs {max(indices) + 1}."
            )
        values = matrix[:, indices].astype(float)
        may_be_infinite = np.isin(columns, ("PMIN", "PMAX", "BR_R", "BR_X"))
        for row, column in np.argwhere(np.isnan(values) | (np.isinf(values) & ~may_be_infinite))[:1]:
            raise self.error(name, row, f"{columns[column]} is {values[row, column]}. Give a finite number.")
        rows: list[list[float]] = values.tolist()
        return rows

    def error(self, name: str, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, row {row + 1} of mpc.{name}: {problem}")
