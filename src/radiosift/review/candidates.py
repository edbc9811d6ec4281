"""What a search did not list, so that an astronomer can look at it and rescue it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from astropy.table import QTable

from radiosift.core.cube import Cube
from radiosift.core.quality import Quality
from radiosift.io.results import MEASUREMENTS_FILE, read_run
from radiosift.io.tables.reading import column, read_table
from radiosift.line.glimpse import Glimpse, glimpse_window
from radiosift.morphology.catalogue_cutouts import CatalogueCutouts
from radiosift.morphology.cutouts import Cutouts
from radiosift.ranking.collection import Collection
from radiosift.ranking.cubelets import Cubelets

CANDIDATES_FILE = "candidates.ecsv"


@dataclass(frozen=True)
class Candidates:
    """The rows of candidates.ecsv, which has the brightest first."""

    table: QTable
    cube: Cube

    def __len__(self) -> int:
        return len(self.table)

    @classmethod
    def open(cls, folder: Path, collection: Collection) -> Self | None:
        """Give None for a folder whose candidates `export` could not make rows of."""
        needed = (folder / name for name in (CANDIDATES_FILE, MEASUREMENTS_FILE))
        catalogue = collection.cutouts.catalogue
        if (
            collection.cube is None
            or catalogue is None
            or not all(path.exists() for path in needed)
        ):
            return None
        flags = np.nan_to_num(column(catalogue, "flags")) if "flags" in catalogue.colnames else 0
        is_final = np.any(np.int64(flags) & Quality.RESCUED)
        if is_final or {"at", "mask"} & read_run(folder)["settings"].keys():
            return None
        return cls(read_table(folder / CANDIDATES_FILE), collection.cube)

    def as_collection(self, number: int) -> Collection:
        """Give one candidate a box, so that it can be shown as a source is."""
        row, cube = self.table[number : number + 1].copy(), self.cube
        is_line = "z" in row.colnames
        xyz = np.array([column(row, axis)[0] if axis in row.colnames else 0 for axis in "xyz"])
        _, y, x = glimpse_window(cube, xyz, 0.8)
        box = {"x": x, "y": y}
        if is_line:
            box["z"] = Glimpse.at(cube, xyz, row["snr"][0]).line
        for axis, part in box.items():
            row[f"{axis}_min"], row[f"{axis}_max"] = part.start, part.stop - 1
        if is_line:
            row["peak"] = row["snr"]
            lines = Cubelets(cube, row)
            cutouts = Cutouts(
                names=[""], read=lambda at: lines.cutout(lines.as_emission(at)), catalogue=row
            )
            return Collection(cutouts, cube=cube, cubelets=lines)
        read = CatalogueCutouts(cube, row, CANDIDATES_FILE).cutout
        return Collection(Cutouts(names=[""], read=read, catalogue=row), cube=cube)
