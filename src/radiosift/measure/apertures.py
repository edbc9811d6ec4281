"""Masks drawn from a source's parameters.

A threshold keeps only the part of a faint galaxy that the noise happened to raise. An aperture
holds all of it.
"""

import numpy as np

from radiosift.beam import ellipse_matrix
from radiosift.grid import Grid
from radiosift.source import Line
from radiosift.windows import Window, moved


def apparent_ellipse(line: Line, grid: Grid) -> np.ndarray:
    """The source's FWHM ellipse with the beam, in grid pixels."""
    return grid.beam + ellipse_matrix(line.major.value, line.minor.value, line.angle.value)


def window_around(xyz: np.ndarray, reach: np.ndarray, shape: tuple[int, int, int]) -> Window:
    """The voxels within `reach`, as (x, y, z), of a point; never empty."""
    last = np.array(shape[::-1]) - 1
    low, high = (
        np.clip(np.rint(xyz + sign * reach), 0, last).astype(int).tolist() for sign in (-1, 1)
    )
    return slice(low[2], high[2] + 1), slice(low[1], high[1] + 1), slice(low[0], high[0] + 1)


def half_extent(line: Line, grid: Grid) -> np.ndarray:
    """How far the aperture reaches, as (x, y, z) in the cube's pixels."""
    sky = np.sqrt(np.diag(apparent_ellipse(line, grid))) * grid.step
    return np.array([*sky, 0.55 * line.w20.value + 1])


def distance2(
    line: Line, grid: Grid, x: np.ndarray, y: np.ndarray, z: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances on the sky and along the spectrum, in units of the aperture's size.

    The places are in the cube's pixels, and broadcast against each other.
    """
    (xx, xy), (_, yy) = np.linalg.inv(apparent_ellipse(line, grid))
    dx, dy = (x - line.x.value) / grid.step[0], (y - line.y.value) / grid.step[1]
    return xx * dx**2 + 2 * xy * dx * dy + yy * dy**2, (
        (z - line.z.value) / half_extent(line, grid)[2]
    ) ** 2


def aperture(line: Line, grid: Grid) -> tuple[Window, np.ndarray]:
    """An ellipse of twice the apparent FWHM, through the channels of the line."""
    window = window_around(line.xyz, half_extent(line, grid), grid.cube.shape)
    z, y, x = np.ogrid[window]
    sky, _ = distance2(line, grid, x, y, z)
    return window, np.repeat(sky <= max(1, sky.min()), z.size, axis=0)


def trimmed(window: Window, mask: np.ndarray) -> tuple[Window, np.ndarray]:
    """Cut a mask, which is not empty, to its bounding box."""
    inner = []
    for others in ((1, 2), (0, 2), (0, 1)):
        filled = np.flatnonzero(mask.any(axis=others))
        inner.append(slice(int(filled[0]), int(filled[-1]) + 1))
    z, y, x = (moved(part, outer.start) for outer, part in zip(window, inner, strict=True))
    return (z, y, x), mask[tuple(inner)]
