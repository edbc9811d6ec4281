"""The table that `--at` names, and what it adds to a catalogue."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from astropy.table import QTable, Table

from radiosift.cube import Cube
from radiosift.io.positions import pixel_positions
from radiosift.io.tables import column, find_column, read_table
from radiosift.pipeline.request import TableLike
from radiosift.products.columns import masked_if_unknown
from radiosift.source import LIMIT_SIGMA, Quality


@dataclass(frozen=True)
class Positions:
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

    def annotate(self, catalogue: QTable, run: dict[str, Any]) -> None:
        """Add each row's target, and a flux limit where nothing was seen."""
        if self.outside:
            run["notes"].append(f"{self.outside} of the positions lie outside the data.")
        catalogue.add_column(self.labels, name="target", index=1)
        catalogue["target"].info.description = "Name, id or row number in the table of positions"
        flux, error = (column(catalogue, name) for name in ("flux", "flux_err"))
        limited = catalogue["flags"] & Quality.UPPER_LIMIT > 0
        limit = np.where(limited, np.maximum(flux, 0) + LIMIT_SIGMA * error, np.nan)
        catalogue["flux_limit"] = masked_if_unknown(limit * catalogue["flux"].unit)
        description = "Three-sigma upper limit on a point source's flux"
        catalogue["flux_limit"].info.description = description
