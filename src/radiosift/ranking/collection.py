"""The sources to be ranked: cut-outs, or the rows of a continuum or line catalogue."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from radiosift.core.cube import Cube
from radiosift.io.results import SearchedInput, catalogue_of, is_results
from radiosift.io.tables.reading import read_table, text_cells
from radiosift.io.tables.verdict_places import match_verdicts, place_verdict
from radiosift.io.tables.verdicts import Verdict
from radiosift.morphology.cutouts import (
    Cutouts,
    Inputs,
    PathLike,
    are_paths,
    as_paths,
    cutouts_in_memory,
    from_files,
    open_cutouts,
)
from radiosift.ranking.cubelets import BOUNDS, Cubelets


@dataclass(frozen=True)
class Collection:
    """The cut-out of a line source is its moment 0.

    Attributes
    ----------
    searched, cube : Path and Cube, or None
        The input of a results folder.
    """

    cutouts: Cutouts
    searched: Path | None = None
    cube: Cube | None = None
    cubelets: Cubelets | None = None

    def __len__(self) -> int:
        return len(self.cutouts)

    @classmethod
    def open(cls, inputs: Inputs) -> Self:
        if not are_paths(inputs):
            return cls(cutouts_in_memory(inputs))
        paths = as_paths(inputs)
        if len(paths) != 1 or not is_results(folder := paths[0]):
            return cls(open_cutouts(paths))
        searched = SearchedInput.read(folder)
        cube = searched.open()
        if searched.is_continuum:
            return cls(open_cutouts(folder), searched.path, cube)
        catalogue = read_table(catalogue_of(folder), ("id", "x", "y", "z", "peak", *BOUNDS))
        cubelets = Cubelets(cube, catalogue)
        cutouts = Cutouts(
            names=text_cells(catalogue, "id"),
            read=lambda row: cubelets.cutout(cubelets.as_emission(row)),
            catalogue=catalogue,
            folder=folder,
        )
        return cls(cutouts, searched.path, cube, cubelets)

    @classmethod
    def of_files(cls, paths: list[Path]) -> Self:
        return cls(from_files(list(map(str, paths))))

    def only(self, rows: Sequence[int] | np.ndarray) -> Self:
        whole = self.cutouts
        catalogue = None if whole.catalogue is None else whole.catalogue[np.array(rows, int)]
        cutouts = Cutouts(
            names=[whole.names[row] for row in rows],
            read=lambda number: whole.read(rows[number]),
            catalogue=catalogue,
        )
        cubelets = self.cubelets and Cubelets(self.cubelets.cube, catalogue)
        return replace(self, cutouts=cutouts, cubelets=cubelets)

    def title(self, row: int) -> str:
        """A short name for a caption."""
        name = self.cutouts.names[row]
        return Path(name).name if self.cutouts.catalogue is None else f"#{name}"

    def blank_verdict(self, row: int) -> Verdict:
        if self.cube is None or self.cutouts.catalogue is None:
            return Verdict(file=real_name(self.cutouts.names[row]))
        return place_verdict(self.cutouts.catalogue, row, self.cube)

    def rows_of(self, verdicts: list[Verdict]) -> np.ndarray:
        """The row that each verdict is about, or -1."""
        if self.cube is not None and self.cutouts.catalogue is not None:
            return match_verdicts(verdicts, self.cutouts.catalogue, self.cube)
        rows = self.rows_by_file() if verdicts else {}
        return np.array([rows.get(each.file, -1) for each in verdicts], int)

    def rows_by_file(self) -> dict[str, int]:
        """By `real_name`."""
        if self.cutouts.catalogue is not None:
            return {}
        split = list(map(os.path.split, self.cutouts.names))
        homes = {home: os.path.realpath(home) for home in {home for home, _ in split}}
        return {f"{homes[home]}{os.sep}{name}": row for row, (home, name) in enumerate(split)}


def real_name(path: PathLike) -> str:
    """Absolute, and with no links among its folders. A link to a file keeps its own name."""
    home, name = os.path.split(path)
    return f"{os.path.realpath(home)}{os.sep}{name}"
