"""Masks drawn from a source's parameters.

A threshold keeps only the part of a faint galaxy that the noise happened to raise. An aperture
holds all of it.
"""

import math

import numpy as np

from radiosift.core.beam import ellipse_matrix
from radiosift.core.grid import Grid
from radiosift.core.windows import Window, indices, moved, whole, widened
from radiosift.line.source import Line

LEAST_MARGIN = 10
"""Pixels and channels around the mask in a cubelet, as in SoFiA's."""


def apparent_ellipse(line: Line, grid: Grid) -> np.ndarray:
    """The source's FWHM ellipse with the beam, in grid pixels."""
    return grid.beam + ellipse_matrix(line.major.value, line.minor.value, line.angle.value)


def window_around(xyz: np.ndarray, reach: np.ndarray, shape: tuple[int, int, int]) -> Window:
    """The voxels within `reach`, as (x, y, z), of a point; never empty."""
    # In plain Python, which is ten times quicker than NumPy for three numbers.
    x, y, z = (
        slice(min(max(round(at - far), 0), size - 1), min(max(round(at + far), 0), size - 1) + 1)
        for at, far, size in zip(xyz.tolist(), reach.tolist(), shape[::-1], strict=True)
    )
    return z, y, x


def half_extent(line: Line, grid: Grid) -> np.ndarray:
    """How far the aperture reaches, as (x, y, z) in the cube's pixels."""
    (xx, _), (_, yy) = apparent_ellipse(line, grid).tolist()
    return np.array(
        [math.sqrt(xx) * grid.step[0], math.sqrt(yy) * grid.step[1], half_band(line.w20.value)]
    )


def half_band(w20: float) -> float:
    """Give the channels on each side of a line's middle that hold its flux."""
    return 0.55 * w20 + 1


def distance2(
    line: Line, grid: Grid, x: np.ndarray, y: np.ndarray, z: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances on the sky and along the spectrum, in units of the aperture's size.

    The places are in the cube's pixels, and broadcast against each other.
    """
    return _sky_distance2(line, grid, x, y), ((z - line.z.value) / half_band(line.w20.value)) ** 2


def _sky_distance2(line: Line, grid: Grid, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    (xx, xy), (_, yy) = apparent_ellipse(line, grid).tolist()
    dx, dy = (x - line.x.value) / grid.step[0], (y - line.y.value) / grid.step[1]
    return (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / (xx * yy - xy**2)


def aperture(line: Line, grid: Grid) -> tuple[Window, np.ndarray]:
    """An ellipse of twice the apparent FWHM, through the channels of the line; trimmed."""
    z, y, x = window_around(line.xyz, half_extent(line, grid), grid.cube.shape)
    sky = _sky_distance2(line, grid, indices(x), indices(y)[:, None])
    (_, y, x), plane = trimmed((z, y, x), sky[None] <= max(1, sky.min()))
    return (z, y, x), plane.repeat(z.stop - z.start, axis=0)


def trimmed(window: Window, mask: np.ndarray) -> tuple[Window, np.ndarray]:
    """Cut a mask, which is not empty, to its bounding box."""
    inner = []
    for others in ((1, 2), (0, 2), (0, 1)):
        filled = np.logical_or.reduce(mask, others).nonzero()[0]
        inner.append(slice(int(filled[0]), int(filled[-1]) + 1))
    z, y, x = (moved(part, outer.start) for outer, part in zip(window, inner, strict=True))
    return (z, y, x), mask[tuple(inner)]


def cutout_window(box: Window, grid: Grid, sky_margin: int = 0) -> Window:
    """A mask's bounding box with line-free channels, and at least a beam of sky, around it."""
    sky_margin = max(sky_margin, round((np.sqrt(grid.beam.diagonal()) * grid.step).max()))
    channels = max(LEAST_MARGIN, (box[0].stop - box[0].start) // 3)
    return widened(box, (channels, sky_margin, sky_margin), whole(grid.cube.shape))
