"""How much noisier than most some pixels are, down to a single one."""

from dataclasses import dataclass

import numpy as np

from radiosift.line.evidence.blocks import Blocks


@dataclass(frozen=True)
class LocalNoise:
    """`maps`, shape (level, y, x), are relative noise after each halving along the spectrum."""

    blocks: Blocks
    maps: np.ndarray

    def at(self, xyz: np.ndarray, channels: np.ndarray) -> np.ndarray:
        """For lines of these widths at places of shape (n, 3)."""
        _, y, x = self.blocks.index(xyz).clip(0, np.array(self.blocks.shape) - 1).T
        level = np.log2(np.fmax(channels / 2, 1)).astype(int).clip(0, len(self.maps) - 1)
        return np.asarray(self.maps[level, y, x])
