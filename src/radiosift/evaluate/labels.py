"""Test a model against labelled positions."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from radiosift.cube import Cube
from radiosift.errors import InputError
from radiosift.evaluate.matching import depth
from radiosift.grid import BEAM_PIX
from radiosift.io.opening import CubeLike, open_cube
from radiosift.io.positions import pixel_positions
from radiosift.io.results import Searched, is_results
from radiosift.io.tables import read_table
from radiosift.io.verdict_places import verdict_pixels
from radiosift.io.verdicts import ACCEPT, REJECT, Verdict, is_verdicts, parse_verdicts, table_path
from radiosift.pipeline import Result
from radiosift.products.findings import CONTINUUM

# A label marks any channel of its galaxy, often the brightest, which may be a horn.
_LEAST_HALF_WIDTH_KMS = 60.0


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

    def validate(self, result: Result) -> "Validation":
        if not len(self.xyz):
            raise InputError(f"No row of {self.cube.name} is accepted. Accept some in `review`.")
        return validate(result, self.xyz, None if self.complete else self.rejected)


def open_labelled(source: CubeLike, table: str | os.PathLike[str] | None = None) -> Labelled:
    """With the positions or verdicts in `table`, or else the labels embedded in the file.

    A results folder stands for its input and its verdicts.
    """
    if isinstance(source, str | os.PathLike) and is_results(Path(source)):
        return open_labelled(Searched.read(Path(source)).open(), table or source)
    cube = open_cube(source)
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


def open_all_labelled(sources: list[Path], tables: list[Path] | None) -> list[Labelled]:
    """`tables` has one table for all the cubes, or one for each."""
    if tables and len(tables) not in (1, len(sources)):
        raise InputError("Give --labels once for all the cubes, or once for each.")
    return [
        open_labelled(source, tables[number % len(tables)] if tables else None)
        for number, source in enumerate(sources)
    ]


@dataclass(frozen=True)
class Validation:
    """Counts, which add up over cubes.

    Attributes
    ----------
    depth : int
        The true rows in the longest leading part of the catalogue that is 95% true.
    empty_passed : int
        Of as many random unlabelled places as there are labels, those with no row.
    """

    labels: int = 0
    rows: int = 0
    true_rows: int = 0
    depth: int = 0
    empty_passed: int = 0

    def __add__(self, other: "Validation") -> "Validation":
        return Validation(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def completeness(self) -> float:
        return self.true_rows / self.labels

    @property
    def reliability(self) -> float:
        """A real galaxy that has no label counts against this."""
        return self.true_rows / self.rows if self.rows else np.nan

    @property
    def accuracy(self) -> float:
        """On a balanced set of galaxies and empty places, as gfinder measures it."""
        return (self.true_rows + self.empty_passed) / (2 * self.labels)


def validate(result: Result, labels: np.ndarray, rejected: np.ndarray | None = None) -> Validation:
    """Compare a result with (x, y, z) labels. A second row on one label is false.

    Given `rejected` places, a row that is on neither kind was never judged, and does not count.
    """
    places = np.random.default_rng(0).uniform(0, result.cube.shape[::-1], labels.shape)
    taken, hit = np.zeros((2, len(labels)), bool)
    is_true = np.zeros(len(result.catalogue), bool)
    counted = np.ones(len(is_true), bool)
    for row in range(len(is_true)):
        distance = np.where(taken, np.inf, _distance(result, row, labels))
        if distance.min() <= 1:
            is_true[row] = taken[np.argmin(distance)] = True
        else:
            hit |= _distance(result, row, places) <= 1
            if rejected is not None:
                counted[row] = _distance(result, row, np.vstack([labels, rejected])).min() <= 1
    is_true = is_true[counted]
    return Validation(
        len(labels), len(is_true), int(is_true.sum()), depth(is_true), int(np.sum(~hit))
    )


def _distance(result: Result, row: int, xyz: np.ndarray) -> np.ndarray:
    """From a row to some places, in units of how far away its label may be."""
    if result.mode == CONTINUUM:
        own, beam = result.catalogue[row], np.linalg.det(result.noise.beam) ** 0.25
        # A label may be on a core or a lobe, as well as on the centroid.
        reach = [max(beam, (own[f"{axis}_max"] - own[f"{axis}_min"]) / 2) for axis in "xy"]
        return np.hypot(*((xyz[:, :2] - [own["x"], own["y"]]) / reach).T)
    grid, line = result.noise.grid, result.sources[row].line
    beam = max(np.linalg.det(grid.beam) ** 0.25, BEAM_PIX / 2)
    doubt = np.nan_to_num([line.major.value, 2 * line.x.error / grid.step[0]])
    offset = xyz - line.xyz
    sky = np.hypot(*(offset[:, :2] / grid.step).T) / np.linalg.norm([1.5 * beam, *doubt])
    channels = result.sources[row].window[0]
    least = _LEAST_HALF_WIDTH_KMS / grid.cube.spectral.width_at(np.array(line.z.value))
    return np.maximum(sky, np.abs(offset[:, 2]) / ((channels.stop - channels.start) / 2 + least))
