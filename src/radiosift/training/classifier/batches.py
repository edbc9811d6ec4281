"""Random batches of examples, as a member of a classifier sees them."""

from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor

from radiosift.models.networks.fovea import Fovea
from radiosift.training.classifier.augmentation import augmented
from radiosift.training.classifier.examples import UNLABELLED, ClassExamples

BATCH = 48


class Batches:
    """Draws from the examples that are not `held_out`.

    Balancing is half by sampling and half by `offsets` to the logits (Menon et al. 2021), so that
    the few sources of a rare class are not learned by heart.
    """

    def __init__(
        self, examples: ClassExamples, held_out: np.ndarray, fovea: Fovea, kinds: Collection[str]
    ) -> None:
        self.examples, self._fovea, self._kinds = examples, fovea, kinds
        self.everything = np.flatnonzero(~held_out)
        self.labelled = np.flatnonzero(~held_out & (examples.labels != UNLABELLED))
        balance = "balance" in kinds
        self._weights = examples.weights(self.labelled, 0.5 * balance)
        shares = np.bincount(examples.labels[self.labelled], self._weights)
        self.offsets = np.log(shares * len(shares), dtype=np.float32) * balance

    def draw(self, rng: np.random.Generator, count: int = BATCH) -> np.ndarray:
        return rng.choice(self.labelled, count, p=self._weights)

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self._fovea.grid.device)

    def pictures(self, rows: np.ndarray) -> Tensor:
        return self.tensor(self.examples.pictures[rows]).float()

    def views(self, rows: np.ndarray, strength: float = 1) -> Tensor:
        return augmented(self._fovea, self.pictures(rows), self._kinds, strength)

    def numbers(self, rows: np.ndarray) -> Tensor:
        return self.tensor(self.examples.numbers[rows])

    def labels(self, rows: np.ndarray) -> Tensor:
        return self.tensor(self.examples.labels[rows])
