"""Test a classifier on labelled sources."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from radiosift.api.classify import predict
from radiosift.errors import InputError
from radiosift.evaluate.summary import Summary
from radiosift.execution.workers import Progress
from radiosift.morphology.classifier import Classifier
from radiosift.morphology.pictures import PictureFlag
from radiosift.morphology.sample import Sample, open_sample
from radiosift.morphology.selecting import conditions, labelled_rows, meets

_BINS = 10


@dataclass(frozen=True)
class ClassScores(Summary):
    """`confusion` has a row for each true class and a column for each given one.

    The calibration error is the mean gap between the top probability and the share that is right,
    in ten equal bins of probability. `empty` sources got no class, and count against the accuracy.
    """

    classes: list[str]
    confusion: np.ndarray
    calibration_error: float
    empty: int = 0
    notes: tuple[str, ...] = ()

    @classmethod
    def measure(cls, classes: list[str], truth: np.ndarray, chances: np.ndarray) -> Self:
        given, confidence = chances.argmax(axis=1), chances.max(axis=1)
        confusion = np.zeros((len(classes),) * 2, int)
        np.add.at(confusion, (truth, given), 1)
        bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
        gaps = np.bincount(bins, confidence - (given == truth))
        return cls(classes, confusion, float(np.abs(gaps).sum() / len(truth)))

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / (self.confusion.sum() + self.empty))

    @property
    def balanced_accuracy(self) -> float:
        counts = self.confusion.sum(axis=1)
        return float(np.mean(self.confusion.diagonal()[counts > 0] / counts[counts > 0]))

    def lines(self) -> list[str]:
        total, width = self.confusion.sum() + self.empty, max(6, *map(len, self.classes)) + 2
        rows = [
            ["true \\ given", *self.classes],
            *([name, *row] for name, row in zip(self.classes, self.confusion, strict=True)),
        ]
        return [
            *self.notes,
            f"Accuracy           {self.accuracy:6.1%}  ({self.confusion.trace()} of {total})",
            f"Balanced accuracy  {self.balanced_accuracy:6.1%}",
            f"Calibration error  {self.calibration_error:6.1%}",
            *[f"Empty, so no class {self.empty:6}"] * bool(self.empty),
            *(
                f"{name:{max(width, 12)}}" + "".join(f"{cell:>{width}}" for cell in cells)
                for name, *cells in rows
            ),
        ]


def validate_on_files(
    model: str | os.PathLike[str] | None,
    inputs: Sequence[Path],
    labels: Sequence[Path],
    where: Sequence[str],
    bands: Sequence[Path],
    threads: int | None,
    progress: Progress | None,
) -> ClassScores:
    """`validate`, for a classifier."""
    if len(labels) > 1:
        raise InputError("A classifier takes one table of --labels. Join them.")
    classifier = Classifier(model)
    sample = open_sample(inputs, labels[0] if labels else None, bands)
    where, notes = conditions(sample, where, testing=True), []
    scores = validate_classifier(classifier, sample, where, threads, progress)
    if seen := _seen_in_training(classifier, inputs, sample, where):
        notes += [f"Note: the model was trained on sources of {seen}, so these figures flatter it."]
    if where:
        notes += [f"Sources with {' and '.join(where)}:"]
    return replace(scores, notes=tuple(notes))


def validate_classifier(
    classifier: Classifier,
    sample: Sample,
    where: Sequence[str] = (),
    threads: int | None = None,
    progress: Progress | None = None,
) -> ClassScores:
    rows = labelled_rows(sample, meets(sample, where))
    truth = class_indices(sample.classes[rows], classifier.classes)
    if (truth < 0).any():
        unknown = sample.classes[rows[truth.argmin()]]
        raise InputError(
            f"{classifier.card.name} knows {', '.join(classifier.classes)}, and not "
            f"{str(unknown)!r}. Rename that class, or leave it out with --where 'class!={unknown}'."
        )
    chances, doubts = predict(classifier, sample, rows.tolist(), threads, progress)
    seen = (doubts & PictureFlag.EMPTY) == 0
    if not seen.any():
        raise InputError("None of the labelled sources is above the noise. Check their images.")
    scores = ClassScores.measure(classifier.classes, truth[seen], chances[seen])
    return replace(scores, empty=int(np.sum(~seen)))


def _seen_in_training(
    classifier: Classifier, inputs: Sequence[Path], sample: Sample, where: Sequence[str]
) -> Path | None:
    """An input with the name of one that trained the model, unless other rows are chosen now."""
    training = classifier.card.training
    with suppress(InputError):
        if not meets(sample, [*where, *training["where"]]).any():
            return None
    names = {name.partition(":")[0] for name in training["data"]}
    return next((path for path in inputs if path.resolve().name.partition(":")[0] in names), None)


def class_indices(labels: np.ndarray, classes: list[str]) -> np.ndarray:
    """-1 for a label that is none of the classes. Case counts only where it tells two apart."""
    known = {name.lower(): index for index, name in enumerate(classes)}
    known |= {name: index for index, name in enumerate(classes)}
    return np.array([known.get(each, known.get(each.lower(), -1)) for each in labels.tolist()], int)
