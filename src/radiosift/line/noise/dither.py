"""Put noise back into a cube that compression has stripped of it.

Below about 0.1 bits per voxel, a codec keeps only the strongest noise peaks, on a flat sky. Each
then stands many times above the measured rms, and hides the galaxies among false candidates.
Adding noise of about their height makes the statistics Gaussian again.
"""

from dataclasses import dataclass, fields
from itertools import product

import numpy as np

from radiosift.core.grid import Grid
from radiosift.core.statistics import robust_rms
from radiosift.core.windows import Window, moved, overlap

_BLOCK = 128
# Gaussian noise exceeds 3.09 sigma once in a thousand values.
_TAIL, _TAIL_SIGMAS = 0.999, 3.09
_FEW_BITS, _SPIKINESS = 0.1, 1.15
_SAMPLE_CHANNELS = 12


@dataclass(frozen=True)
class DitheredGrid(Grid):
    """Adds the same noise, `rms` in each of the cube's channels, however the grid is read."""

    rms: float = 0.0

    def read(self, window: Window, weights: np.ndarray | None = None) -> np.ndarray:
        data = super().read(window, weights)
        if weights is None:
            first, scales = window[0].start * self.binning, np.ones(len(data))
        else:
            channels = self.cube_channels(window[0])
            variance = self.bin(weights[: channels.stop - channels.start] ** 2) * self.binning
            first, scales = window[0].start, np.sqrt(variance)
        for row, column in product(
            *(range(p.start // _BLOCK, -(-p.stop // _BLOCK)) for p in window[1:])
        ):
            block = [slice(index * _BLOCK, (index + 1) * _BLOCK) for index in (row, column)]
            shared = [overlap(a, b) or a for a, b in zip(window[1:], block, strict=True)]
            here, there = (
                tuple(moved(part, -frame.start) for part, frame in zip(shared, frames, strict=True))
                for frames in (window[1:], block)
            )
            for index, scale in enumerate(scales):
                part = data[index][here]
                noise = _noise(first + index, row, column)[there] * np.float32(scale * self.rms)
                np.add(part, noise, out=part, where=part != 0)
        return data


def _noise(*seed: int) -> np.ndarray:
    """A block of unit noise, correlated over about a beam."""
    white = np.random.default_rng(seed).standard_normal((_BLOCK + 1, _BLOCK + 1), np.float32)
    rows = white[1:] + white[:-1]
    return (rows[:, 1:] + rows[:, :-1]) / 2


def dithered_if_stripped(grid: Grid) -> Grid:
    """Galaxies raise one tail of the values; only compression raises both."""
    if grid.cube.bits_per_voxel > _FEW_BITS and grid.layers in (None, grid.cube.layers):
        return grid
    y, x = (
        slice(max(size // 2 - _BLOCK // 2, 0), min(size // 2 + _BLOCK // 2, size))
        for size in grid.shape[1:]
    )
    channels = np.unique(np.linspace(0, grid.shape[0] - 1, _SAMPLE_CHANNELS).astype(int)).tolist()
    planes = np.concatenate([grid.read((slice(z, z + 1), y, x))[:1] for z in channels])
    values = planes[planes != 0]
    if not len(values):
        return grid
    height = float(min(np.quantile(values, _TAIL), np.quantile(-values, _TAIL))) / _TAIL_SIGMAS
    if height <= _SPIKINESS * robust_rms(values):
        return grid
    return DitheredGrid(
        **{each.name: getattr(grid, each.name) for each in fields(Grid)}, rms=0.8 * height
    )
