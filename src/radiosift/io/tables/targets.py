"""The table that `--at` names."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
from astropy.table import QTable, Table

from radiosift.core.cube import Cube
from radiosift.io.tables.positions import pixel_positions
from radiosift.io.tables.reading import find_column, read_table
from radiosift.io.tables.text import COMMENTED_ROWS

TableLike: TypeAlias = str | os.PathLike[str] | Table


@dataclass(frozen=True)
class TargetTable:
    """The rows of a table that lie in the cube. `labels` are their names, or their row numbers."""

    table: QTable
    xyz: np.ndarray
    labels: np.ndarray
    outside: int

    @classmethod
    def read(cls, given: TableLike, cube: Cube) -> Self:
        table, name = (
            (QTable(given), "The table")
            if isinstance(given, Table)
            else (read_table(Path(given)), str(given))
        )
        xyz = pixel_positions(table, cube, name)
        inside = np.all((xyz > -0.5) & (xyz < np.array(cube.shape[::-1]) - 0.5), axis=1)
        label = find_column(table, "name", "id")
        labels = np.asarray(table[label]) if label else np.arange(1, len(table) + 1)
        return cls(table[inside], xyz[inside], labels[inside], int(np.sum(~inside)))

    @property
    def notes(self) -> list[str]:
        outside = [f"{self.outside} of the positions lie outside the data."] * bool(self.outside)
        return outside + ([note] if (note := self.table.meta.get(COMMENTED_ROWS)) else [])
