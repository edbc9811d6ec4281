"""Test a model on labelled data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from radiosift.api.find import find
from radiosift.api.result import Result
from radiosift.core.grid import BEAM_PIX
from radiosift.core.neighbours import near_pairs
from radiosift.errors import InputError
from radiosift.evaluate.labels import Labelled, open_all_labelled
from radiosift.evaluate.matching import depth, one_to_one, places
from radiosift.evaluate.summary import Summary
from radiosift.execution.request import CONTINUUM
from radiosift.execution.workers import Progress
from radiosift.io.tables.reading import column
from radiosift.models.card import CLASSIFIER, ModelCard, locate
from radiosift.morphology.cutouts import PathLike, as_paths

if TYPE_CHECKING:
    from radiosift.evaluate.classes import ClassScores

# A label marks any channel of its galaxy, often the brightest, which may be a horn.
_LEAST_HALF_WIDTH_KMS = 60.0


@dataclass(frozen=True)
class Validation(Summary):
    """A finder's counts, which add up over cubes.

    Attributes
    ----------
    depth : int
        The true rows in the longest leading part of the catalogue that is 95% true.
    empty_passed : int
        Of as many random unlabelled places as there are labels, those with no row.
    seen : tuple of str
        Inputs with the name of one that trained the model.
    """

    labels: int = 0
    rows: int = 0
    true_rows: int = 0
    depth: int = 0
    empty_passed: int = 0
    seen: tuple[str, ...] = ()

    def __add__(self, other: "Validation") -> "Validation":
        return Validation(**{key: mine + getattr(other, key) for key, mine in vars(self).items()})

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

    def lines(self) -> list[str]:
        found = self.true_rows
        purity = f"Reliability   {self.reliability:6.1%}  ({found} of {self.rows} rows on a label)"
        return [
            *(
                f"Note: the model was trained on {n}, so these figures flatter it."
                for n in self.seen
            ),
            f"Completeness  {self.completeness:6.1%}  ({found} of {self.labels} labels found)",
            *[purity] * bool(self.rows),
            f"Accuracy      {self.accuracy:6.1%}  (on the labels and as many empty places)",
            f"Depth         {self.depth:6}  (true rows at 95% reliability)",
        ]


def validate(
    model: PathLike,
    inputs: PathLike | Sequence[PathLike],
    *,
    labels: PathLike | Sequence[PathLike] = (),
    where: str | Sequence[str] = (),
    band: PathLike | Sequence[PathLike] = (),
    threads: int | None = None,
    progress: Progress | None = None,
) -> "Validation | ClassScores":
    """Test a model on labelled data.

    Parameters
    ----------
    model : path
        A model's folder, or "default" or "classifier" for the shipped finders or classifier.
    inputs : path or paths
        Labelled cubes or images, reviewed results folders, or what `train_classifier` takes.
    labels : path or paths, optional
        A table of positions, or one for each input; the embedded labels by default. For a
        classifier, a table of classes.
    where : str or list of str, optional
        For a classifier, conditions on columns. By default, a marked test set is chosen.
    band : path or paths, optional
        For a classifier, the same sources in other surveys.
    threads, progress : optional
        As for `find`.

    Returns
    -------
    Validation or ClassScores
        Those of a finder or a classifier. `print` shows the figures.
    """
    sources, tables, bands = map(as_paths, (inputs, labels, band))
    where = [where] if isinstance(where, str) else where
    if not sources:
        raise InputError("Name a labelled cube, or labelled sources, after the model.")
    # No finder takes an .npz file, so there `default` can only mean the classifier.
    shipped = (model == CLASSIFIER and not Path(model).exists()) or (
        model == "default" and ".npz" in sources[0].name
    )
    if shipped or (card := ModelCard.read(locate(model))).architecture == CLASSIFIER:
        from radiosift.evaluate.classes import validate_on_files

        return validate_on_files(
            None if shipped else model, sources, tables, where, bands, threads, progress
        )
    if where or bands:
        raise InputError(f"--where and --band are for classifiers, and {model} is a finder.")
    cubes = open_all_labelled(sources, tables)
    for each in cubes:
        each.require_labels()
    counts = (
        compare(find(c.cube, model=model, threads=threads, progress=progress), c) for c in cubes
    )
    seen = tuple(each.cube.name for each in cubes if each.cube.name in card.training["data"])
    return replace(sum(counts, Validation()), seen=seen)


def compare(result: Result, labelled: Labelled) -> Validation:
    """Match rows to labels. A second row on one label is false.

    If the labels are not complete, a row that is near none was never judged, and does not count.
    """
    labels, reach = labelled.xyz, _Reach(result)
    is_true = one_to_one(len(result.catalogue), *reach.pairs(labels)) >= 0
    row, empty, _ = reach.pairs(
        np.random.default_rng(0).uniform(0, result.cube.shape[::-1], labels.shape)
    )
    passed = len(labels) - len(np.unique(empty[~is_true[row]]))
    if not labelled.complete:
        is_true = is_true[np.unique(reach.pairs(np.vstack([labels, labelled.rejected]))[0])]
    return Validation(len(labels), len(is_true), int(is_true.sum()), depth(is_true), passed)


class _Reach:
    """How far from each row its label may be: an ellipse on the sky, and a range of channels."""

    def __init__(self, result: Result) -> None:
        rows = result.catalogue
        if result.mode == CONTINUUM:
            self._centres = np.column_stack([places(rows, "xy"), np.zeros(len(rows))])
            # A label may be on a core or a lobe, as well as on the centroid.
            sides = [column(rows, f"{axis}_max") - column(rows, f"{axis}_min") for axis in "xy"]
            beam = np.linalg.det(result.noise.beam) ** 0.25
            self._sky = np.maximum(beam, np.column_stack(sides) / 2)
            self._channels = np.full(len(rows), np.inf)
            return
        grid, lines = result.noise.grid, [each.line for each in result.sources]
        self._centres = np.reshape([line.xyz for line in lines], (-1, 3))
        beam = max(np.linalg.det(grid.beam) ** 0.25, BEAM_PIX / 2)
        size = np.nan_to_num([line.major.value for line in lines])
        doubt = np.nan_to_num([2 * line.x.error / grid.step[0] for line in lines])
        self._sky = np.outer(np.hypot(1.5 * beam, np.hypot(size, doubt)), grid.step)
        spans = np.array([each.window[0].stop - each.window[0].start for each in result.sources])
        least = _LEAST_HALF_WIDTH_KMS / grid.cube.spectral.width_at(self._centres[:, 2])
        self._channels = spans / 2 + least

    def pairs(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row and place that are within reach, and their distance in units of it."""
        row, place = near_pairs(self._centres[:, :2], self._sky.max(axis=1), xyz[:, :2])
        offset = xyz[place] - self._centres[row]
        sky = np.hypot(*(offset[:, :2] / self._sky[row]).T)
        distance = np.maximum(sky, np.abs(offset[:, 2]) / self._channels[row])
        return row[distance <= 1], place[distance <= 1], distance[distance <= 1]
