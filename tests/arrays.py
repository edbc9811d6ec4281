"""A store for tests that need a cube with other pixels."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ArrayStore:
    """Pixels held in memory, shape (channel, y, x)."""

    array: np.ndarray

    @property
    def shape(self):
        return self.array.shape

    def read(self, window):
        return self.array[window].astype(np.float32, order="C")
