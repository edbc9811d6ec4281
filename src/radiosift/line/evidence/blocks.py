"""A window of a cube as the means of small blocks of voxels, and coarser copies of those.

Means, unlike the search grid's interpolation, keep flux exactly and never ring around a source.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from radiosift.core.sampling import Kernel, Sampler, is_below
from radiosift.core.windows import Window, indices

MOST_BLOCKS = 3_000_000
"""A larger window is read in larger blocks, so that its analysis takes bounded memory."""

BYTES_PER_BLOCK = 170
"""What that takes, if a source fills the window."""

_SLAB_VOXELS, _MODEST_VOXELS = 2**19, 2**26


def is_modest(shape: tuple[int, ...]) -> bool:
    """Say whether a cube or window of this shape can be read again in a moment."""
    return math.prod(shape) <= _MODEST_VOXELS


@dataclass(frozen=True)
class Blocks:
    """A window in blocks of `step` voxels, as (z, y, x). The last on each axis may be short."""

    window: Window
    step: tuple[int, int, int]

    @classmethod
    def of(cls, window: Window, beam_pix: np.ndarray, most: float = MOST_BLOCKS) -> Self:
        """Single channels and at least two blocks across the beam, if there is room for those."""
        across = np.linalg.inv(beam_pix).diagonal()[::-1] ** -0.5
        step = np.r_[1, np.maximum(across.round(2) // 2, 1)].astype(int)
        lengths = np.array([part.stop - part.start for part in window])
        while (counts := -(-lengths // step)).prod() > most:
            # Lines are usually more channels long than blocks across.
            axes = slice(1) if counts[0] > 2 * counts[1:].max() else slice(1, None)
            step[axes] += -(-step[axes] // 4)
        z, y, x = step.tolist()
        return cls(window, (z, y, x))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(
            -(-(part.stop - part.start) // step)
            for part, step in zip(self.window, self.step, strict=True)
        )

    @property
    def voxels(self) -> int:
        """In one block."""
        return math.prod(self.step)

    def part(self, box: Window) -> Self:
        """The blocks that `box` counts."""
        z, y, x = (
            slice(whole.start + part.start * step, min(whole.start + part.stop * step, whole.stop))
            for whole, part, step in zip(self.window, box, self.step, strict=True)
        )
        return type(self)((z, y, x), self.step)

    def index(self, xyz: np.ndarray) -> np.ndarray:
        """The (z, y, x) block of places of shape (n, 3) in the cube. Some may be outside."""
        corner = [part.start for part in self.window]
        return (np.rint(xyz[:, ::-1]).astype(int) - corner) // self.step

    def centres(self, index: np.ndarray) -> np.ndarray:
        """Invert `index`."""
        corner, last = np.array([(part.start, part.stop - 1) for part in self.window]).T
        return np.minimum(corner + (index + 0.5) * self.step - 0.5, last)[..., ::-1]

    def expand(self, values: np.ndarray, window: Window | None = None) -> np.ndarray:
        """Give each voxel of a window, by default the whole one, the value of its block."""
        z, y, x = window or self.window
        return self.expand_sky(values.take(self._numbers(z, 0), 0), y, x)

    def expand_sky(self, maps: np.ndarray, y: slice, x: slice) -> np.ndarray:
        """The same for the last two axes alone."""
        return maps.take(self._numbers(y, 1), -2).take(self._numbers(x, 2), -1)

    def _numbers(self, part: slice, axis: int) -> np.ndarray:
        return (indices(part) - self.window[axis].start) // self.step[axis]

    def read(self, read: Callable[[Window], np.ndarray]) -> np.ndarray:
        """The mean of each block's finite, non-zero voxels; zero where it has none."""
        means = np.empty(self.shape, np.float32)
        _, rows, columns = self.shape
        height = min(max(_SLAB_VOXELS // (columns * self.step[1] * self.step[2]), 1), rows)
        depth = max(_SLAB_VOXELS // (height * columns * self.step[1] * self.step[2]), 1)
        for z in range(0, len(means), count := max(depth // self.step[0], 1)):
            for y in range(0, rows, height):
                box = slice(z, z + count), slice(y, y + height), slice(0, columns)
                means[box] = self.part(box)._means(read, depth)
        return means

    def _means(self, read: Callable[[Window], np.ndarray], depth: int) -> np.ndarray:
        channels, y, x = self.window
        total, count = np.zeros((2, *self.shape), np.float32)
        for start in range(channels.start, channels.stop, depth):
            data = read((slice(start, min(start + depth, channels.stop)), y, x))
            if not is_below(data):
                data[~np.isfinite(data)] = 0
            if self.voxels == 1:
                return data
            total += block_sums(data, self.step)
            count += block_sums((data != 0).astype(np.min_scalar_type(self.voxels)), self.step)
        return total / np.maximum(count, 1)


def block_sums(data: np.ndarray, step: tuple[int, ...]) -> np.ndarray:
    for axis, length in enumerate(step):
        if length > 1:
            along = data.swapaxes(0, axis)
            total = along[::length].copy("K")
            for offset in range(1, min(length, len(along))):
                total[: len(along[offset::length])] += along[offset::length]
            data = total.swapaxes(0, axis)
    return data


def halved(data: np.ndarray, *axes: int) -> np.ndarray:
    """Smooth by (1, 3, 3, 1) / 8, and keep one value for each two. Beyond the ends are zeros."""
    for axis in axes:
        data = _sampled(data, axis, _halving(data.shape[axis]))
    return data


def doubled(data: np.ndarray, shape: tuple[int, ...], *axes: int) -> np.ndarray:
    """Interpolate linearly from the result of `halved` to the lengths that it came from."""
    for axis in axes[::-1]:
        data = _sampled(data, axis, _doubling(shape[axis]))
    return data


def _sampled(data: np.ndarray, axis: int, sampler: Sampler) -> np.ndarray:
    before, length, after = data.shape[:axis], data.shape[axis], data.shape[axis + 1 :]
    if after:
        result = sampler.apply(data.reshape(math.prod(before), length, -1), 1)
    else:
        result = sampler.apply(data.reshape(1, -1, length), 2)
    return result.reshape(*before, -1, *after)


@lru_cache(1024)
def _halving(length: int) -> Sampler:
    return Sampler(np.arange(0, length, 2) + 0.5, Kernel(lambda far: 2 - far, 2), slice(0, length))


@lru_cache(1024)
def _doubling(length: int) -> Sampler:
    places = np.clip((np.arange(length) - 0.5) / 2, 0, last := (length - 1) // 2)
    return Sampler(places, Kernel(lambda far: 1 - far, 1), slice(0, last + 1))


def dilated(values: np.ndarray, *axes: int) -> np.ndarray:
    """The greatest of each value and its two neighbours, along each axis in turn."""
    for axis in axes:
        along = values.swapaxes(0, axis)
        most = along.copy("K")
        np.maximum(most[1:], along[:-1], out=most[1:])
        np.maximum(most[:-1], along[1:], out=most[:-1])
        values = most.swapaxes(0, axis)
    return values
