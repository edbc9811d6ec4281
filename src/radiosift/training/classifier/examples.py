"""The pictures that a classifier learns from, and those that each member is checked on."""

from dataclasses import dataclass

import numpy as np

from radiosift.errors import InputError
from radiosift.execution.workers import Progress, start_workers
from radiosift.morphology.classifier import UNFAMILIAR, Scales, standardised
from radiosift.morphology.pictures import SIDE
from radiosift.morphology.sample import Sample, open_sample
from radiosift.morphology.selecting import conditions, directions, first_match, labelled_rows, meets
from radiosift.training.classifier.recipe import AUTOENCODER, FIXMATCH, ClassRecipe

MOST_PICTURES, MOST_CLASSES = 200_000, 100
UNLABELLED = -1

_FEWEST_TO_HOLD_OUT = 15
_BATCH = 64


@dataclass(frozen=True, kw_only=True)
class ClassExamples:
    """`labels` index `classes`, or are UNLABELLED. Pictures of one source share a `source`.

    If UNFAMILIAR is among the classes, it is the last.
    """

    pictures: np.ndarray
    numbers: np.ndarray
    labels: np.ndarray
    sources: np.ndarray
    classes: list[str]
    scales: Scales

    def held_out(self, members: int, seed: int) -> np.ndarray:
        """Shape (member, n). Each member is denied its own tenth of every class.

        One member alone is denied a fifth. If any class is small, all sources are needed to learn.
        """
        parts, rng = 5 if members == 1 else 10, np.random.default_rng(seed)
        part = np.full(self.sources.max() + 1, -1)
        groups = [np.unique(self.sources[self.labels == each]) for each in range(len(self.classes))]
        if min(map(len, groups)) >= _FEWEST_TO_HOLD_OUT:
            for group in groups:
                part[rng.permutation(group)] = np.arange(len(group)) % parts
        return part[self.sources] == np.arange(members)[:, None]

    def weights(self, rows: np.ndarray, balance: float) -> np.ndarray:
        """They sum to 1. Sources count alike at `balance` 0, and classes count alike at 1."""
        weights = 1 / np.bincount(self.sources[rows])[self.sources[rows]]
        weights /= np.bincount(self.labels[rows], weights)[self.labels[rows]] ** balance
        return weights / weights.sum()


def read_examples(
    recipe: ClassRecipe, threads: int | None, progress: Progress | None
) -> tuple[ClassExamples, list[str]]:
    """Also gives the conditions that chose the sources."""
    sample = open_sample(recipe.inputs, recipe.labels, recipe.band)
    where = conditions(sample, recipe.where, testing=False)
    chosen, sky = meets(sample, where), directions(sample)
    # A source that is left out may be there again, from another catalogue.
    chosen &= first_match(sky, sky[~chosen]) < 0
    labelled = labelled_rows(sample, chosen)
    needs_all = recipe.method == FIXMATCH or recipe.start == AUTOENCODER
    rows = np.flatnonzero(chosen) if needs_all else labelled
    if recipe.method == FIXMATCH and len(rows) == len(labelled):
        raise InputError("FixMatch also learns from sources without a class. Add some as inputs.")
    classes = sorted(set(sample.classes[labelled].tolist()))
    classes.sort(key=lambda name: name == UNFAMILIAR)
    if not 2 <= (count := len({*classes} - {UNFAMILIAR})) <= MOST_CLASSES:
        raise InputError(
            f"Training needs 2 to {MOST_CLASSES} classes, and the sources have {count}."
        )
    if len(rows) * len(sample.bands) > MOST_PICTURES:
        raise InputError(f"Training holds {MOST_PICTURES:,} images. Choose some with --where.")
    scales = _scales(sample, recipe.number, rows)
    pictures, empty = _pictures(sample, rows, threads, progress)
    index = {name: number for number, name in enumerate(classes)}
    labels = np.array([index.get(name, UNLABELLED) for name in sample.classes[rows].tolist()])
    if blank := [name for name in classes if empty[labels == index[name]].all()]:
        raise InputError(f"No source of class {blank[0]!r} is above the noise. Check its images.")
    twins = first_match(sky[rows], sky[rows])
    examples = ClassExamples(
        pictures=pictures,
        numbers=standardised(sample, scales)[rows],
        labels=np.where(empty, UNLABELLED, labels),
        sources=np.where(twins < 0, np.arange(len(rows)), twins),
        classes=classes,
        scales=scales,
    )
    return examples, where


def _scales(sample: Sample, names: tuple[str, ...], rows: np.ndarray) -> Scales:
    scales = {}
    for name, values in zip(names, sample.numbers(names)[rows].T, strict=True):
        known = values[np.isfinite(values)]
        if len(set(known.tolist())) < 2:
            raise InputError(f"Column {name!r} does not vary, so it teaches nothing. Drop it.")
        scales[name] = [float(known.mean()), float(known.std())]
    return scales


def _pictures(
    sample: Sample, rows: np.ndarray, threads: int | None, progress: Progress | None
) -> tuple[np.ndarray, np.ndarray]:
    pictures = np.empty((len(rows), len(sample.bands), SIDE, SIDE), np.float16)

    def fill(start: int) -> None:
        pictures[start : start + _BATCH] = sample.pictures(rows[start : start + _BATCH].tolist())[0]

    with start_workers(threads, progress) as workers:
        workers.run("read", fill, range(0, len(rows), _BATCH))
    return pictures, np.array([not each.any() for each in pictures])
