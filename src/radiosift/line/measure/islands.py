"""The connected emission around a bright source, on the search grid."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from radiosift.core.grid import BEAM_PIX, Grid
from radiosift.core.sampling import Sampler, gaussian
from radiosift.core.statistics import box_sum
from radiosift.core.windows import Window, indices
from radiosift.line.measure.apertures import distance2, half_extent, window_around
from radiosift.line.measure.connected import connected
from radiosift.line.noise.model import NoiseModel
from radiosift.line.pyramid import KERNEL_FWHM, WIDTHS
from radiosift.line.source import Line

MOST_VOXELS = 40_000_000
"""An island stops growing when its window on the grid would exceed this."""
EXTENDED_PIX = 2.6 * BEAM_PIX
"""A galaxy with a longer major axis can break into clumps."""

_THRESHOLD, _FAINT_THRESHOLD = 3.6, 3.8
# Brighter voxels are lowered to this before smoothing, or they would spread into empty sky.
_CEILING = 3.0
_MARGIN = np.array([7, 7, 4])


@dataclass(frozen=True)
class Island:
    """Attributes
    ----------
    window : tuple of slice
        On the grid.
    smooth : ndarray
        The data at about one beam and three channels, in units of their noise.
    scale : float
        Turns a sum of `smooth` into a sum of the cube's voxels, in units of their noise.
    """

    window: Window
    mask: np.ndarray
    smooth: np.ndarray
    scale: float

    def index(self, grid_xyz: np.ndarray) -> tuple[int, int, int] | None:
        """Where a place falls in `mask`; None if it is outside the window."""
        z, y, x = (
            round(place) - part.start
            for place, part in zip(grid_xyz[::-1], self.window, strict=True)
        )
        return (
            (z, y, x)
            if all(0 <= i < n for i, n in zip((z, y, x), self.mask.shape, strict=True))
            else None
        )

    def holds(self, grid_xyz: np.ndarray) -> bool:
        index = self.index(grid_xyz)
        return index is not None and bool(self.mask[index])


def is_extended(line: Line) -> bool:
    return line.major.value > EXTENDED_PIX


def cube_places(window: Window, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cube's (x, y, z) at the voxels of a window on the grid, ready to broadcast."""
    z, y, x = np.ix_(*map(indices, window))
    return x * grid.step[0], y * grid.step[1], z * grid.binning + (grid.binning - 1) / 2


def grow_island(line: Line, sign: int, noise: NoiseModel) -> Island:
    """Significant emission that touches the source's core, however far it goes."""
    grid = noise.grid
    reach = 1.2 * half_extent(line, grid) / grid.voxel + _MARGIN
    window = window_around(grid.from_cube(line.xyz), reach, grid.shape)
    while True:
        block, chunk = noise.normalised(window)
        block *= sign
        significant = _significant(block, chunk.filter_rms, is_extended(line))
        sky, spectral = distance2(line, grid, *cube_places(window, grid))
        core = (sky <= max(0.4, sky.min())) & (spectral <= max(0.7, spectral.min()))
        mask = connected(significant, core)
        wider = _widened(window, mask, grid.shape)
        if wider == window or math.prod(part.stop - part.start for part in wider) > MOST_VOXELS:
            rms = boxcar_rms(chunk.filter_rms[1], 3)
            smooth, scale = (
                _three_channels(_blur(block, 1)) / rms,
                rms / 3 * chunk.unit * grid.voxel.prod(),
            )
            # One more pixel all round takes in the faint skirt that any threshold leaves.
            mask = box_sum(mask if mask.any() else core, 1)
            return Island(window, mask, smooth, scale)
        window = wider


def _significant(block: np.ndarray, filter_rms: np.ndarray, extended: bool) -> np.ndarray:
    significant = block > (_THRESHOLD + 0.5) * filter_rms[0, 0]
    ceiling = np.float32(_CEILING * filter_rms[0, 0])
    summed = _three_channels(np.clip(block, -ceiling, ceiling))
    for level in (1, 2):
        smooth = _blur(summed, level)
        significant |= smooth > _THRESHOLD * boxcar_rms(filter_rms[level], 3)
    if extended:
        # The faint middle of a large disc, between its horns, shows only in wider sums.
        significant |= _three_channels(smooth, 3) > _FAINT_THRESHOLD * boxcar_rms(filter_rms[2], 9)
    return significant


def _blur(block: np.ndarray, level: int) -> np.ndarray:
    for axis in (1, 2):
        block = _smoother(block.shape[axis], level).apply(block, axis)
    return block


@lru_cache(256)
def _smoother(size: int, level: int) -> Sampler:
    return Sampler(np.arange(size), gaussian(KERNEL_FWHM[level]), slice(0, size))


def _three_channels(block: np.ndarray, gap: int = 1) -> np.ndarray:
    total = block.copy()
    total[gap:] += block[:-gap]
    total[:-gap] += block[gap:]
    return total


def boxcar_rms(measured: np.ndarray, channels: float) -> float:
    """The noise of a sum over any number of grid channels, from that of the measured boxcars."""
    return float(np.sqrt(channels * np.interp(channels, WIDTHS, measured**2 / WIDTHS)))


def _widened(window: Window, mask: np.ndarray, shape: tuple[int, int, int]) -> Window:
    """The window, extended on each side that the mask comes close to."""
    parts = []
    for axis, (part, size) in enumerate(zip(window, shape, strict=True)):
        along = mask.swapaxes(axis, 0)
        extra, near = (part.stop - part.start) // 2 + 1, 2 if axis else 1
        parts.append(
            slice(
                max(part.start - extra * bool(along[:near].any()), 0),
                min(part.stop + extra * bool(along[-near:].any()), size),
            )
        )
    return parts[0], parts[1], parts[2]
