"""Cubes and images with the places of their sources: from a table, verdicts or the file itself."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from radiosift.core.cube import Cube
from radiosift.errors import InputError
from radiosift.io.opening import CubeLike, open_cube
from radiosift.io.results import SearchedInput, is_results
from radiosift.io.tables.positions import pixel_positions
from radiosift.io.tables.reading import read_table
from radiosift.io.tables.verdict_places import verdict_pixels
from radiosift.io.tables.verdicts import (
    ACCEPT,
    REJECT,
    Verdict,
    is_verdicts,
    parse_verdicts,
    table_path,
)


@dataclass(frozen=True)
class Labelled:
    """A cube, and the (x, y, z) of its galaxies in full-resolution pixels.

    Attributes
    ----------
    rejected : ndarray, shape (n, 3)
        Places that were judged not to be real.
    complete : bool
        Whether whatever has no label is false. Verdicts say nothing of the rows not yet judged.
    """

    cube: Cube
    xyz: np.ndarray
    rejected: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    complete: bool = True

    def require_labels(self) -> None:
        """Verdicts may all be rejections, which can train a model but not test one."""
        if not len(self.xyz):
            raise InputError(f"No row of {self.cube.name} is accepted. Accept some in `review`.")


def open_input(source: CubeLike) -> Cube:
    """A results folder stands for the cube or image that was searched."""
    folder = _results_folder(source)
    return SearchedInput.read(folder).open() if folder else open_cube(source)


def _results_folder(source: CubeLike) -> Path | None:
    if isinstance(source, str | os.PathLike) and is_results(Path(source)):
        return Path(source)
    return None


def open_labelled(source: CubeLike, table: str | os.PathLike[str] | None = None) -> Labelled:
    """With the positions or verdicts in `table`, or else the labels embedded in the file.

    A results folder stands for its input and its verdicts.
    """
    cube = open_input(source)
    table = table or _results_folder(source)
    if table is None:
        labelled = Labelled(cube, _inside(cube.labels, cube))
    elif is_verdicts(rows := read_table(path := table_path(table))):
        return _from_verdicts(cube, parse_verdicts(rows, path), path)
    else:
        labelled = Labelled(cube, _inside(pixel_positions(rows, cube, str(table)), cube))
    if not len(labelled.xyz):
        raise InputError(
            f"{cube.name} has no labels inside it. Give a table of them with --labels."
        )
    return labelled


def _from_verdicts(cube: Cube, verdicts: list[Verdict], path: Path) -> Labelled:
    xyz = verdict_pixels(verdicts, cube)
    xyz[:, 2] = np.nan_to_num(xyz[:, 2])
    said = np.array([each.verdict for each in verdicts], str)
    accepted, rejected = (_inside(xyz[said == word], cube) for word in (ACCEPT, REJECT))
    if not len(accepted) + len(rejected):
        raise InputError(
            f"{path} accepts or rejects nothing inside {cube.name}. Judge some rows in `review`."
        )
    return Labelled(cube, accepted, rejected, complete=False)


def _inside(xyz: np.ndarray, cube: Cube) -> np.ndarray:
    return xyz[np.all((xyz > -0.5) & (xyz < np.array(cube.shape[::-1]) - 0.5), axis=1)]


def open_all_labelled(sources: Sequence[Path], tables: Sequence[Path]) -> list[Labelled]:
    """`tables` has one table for all the cubes, or one for each."""
    if tables and len(tables) not in (1, len(sources)):
        raise InputError("Give --labels once for all the cubes, or once for each.")
    return [
        open_labelled(source, tables[number % len(tables)] if tables else None)
        for number, source in enumerate(sources)
    ]
