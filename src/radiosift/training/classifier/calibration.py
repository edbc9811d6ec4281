"""Calibrate and score a classifier on the sources that it was denied."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from radiosift.evaluate.classes import ClassScores
from radiosift.morphology.classifier import probabilities
from radiosift.training.classifier.examples import ClassExamples

_TEMPERATURES = (0.4, 5.0)


@dataclass(frozen=True)
class HeldOut:
    """The logits of some rows. With `balance`, every class counts as equally common."""

    examples: ClassExamples
    rows: np.ndarray
    scores: np.ndarray
    balance: bool

    def loss(self, temperature: float = 1.0) -> float:
        """Cross-entropy; zero if there were too few labels to hold any out."""
        if not len(self.rows):
            return 0.0
        chances = probabilities(self.scores, temperature)
        right = chances[np.arange(len(self.rows)), self.examples.labels[self.rows]]
        return float(-np.log(right + 1e-12) @ self.examples.weights(self.rows, self.balance))

    def temperature(self) -> float:
        if not len(self.rows):
            return 1.0
        return round(float(minimize_scalar(self.loss, bounds=_TEMPERATURES).x), 3)

    def summary(self) -> dict[str, Any]:
        """For the card, with each source counted once."""
        if not len(self.rows):
            return {}
        _, first = np.unique(self.examples.sources[self.rows], return_index=True)
        chances = probabilities(self.scores[first], self.temperature())
        truth = self.examples.labels[self.rows[first]]
        scores = ClassScores.measure(self.examples.classes, truth, chances)
        return {
            "balanced_accuracy": round(scores.balanced_accuracy, 4),
            "calibration_error": round(scores.calibration_error, 4),
            "confusion": scores.confusion.tolist(),
        }
