"""The fixed sample of a cube from which its noise is measured."""

import numpy as np

from radiosift.core.beam import ellipse_matrix
from radiosift.core.cube import Cube
from radiosift.core.grid import Grid
from radiosift.core.statistics import correlation_fwhm_pix
from radiosift.core.windows import Window

_PATCH_PIX = 64
_PATCHES = 4
# An area this small is its own sample.
_WHOLE_PIXELS = 6 * _PATCH_PIX**2
_BYTES_PER_VOXEL, _BYTES_PER_GRID_VOXEL = 8, 6
_PROBED_CHANNELS = 3
_MOST_PLACES_PER_SIDE = 12


def sample_bytes(grid: Grid, area: Window) -> int:
    """The memory that it takes to measure the noise of `area`."""
    channels, rows, columns = (part.stop - part.start for part in area)
    pixels = max(rows, _PATCH_PIX) * max(columns, _PATCH_PIX)
    pixels = pixels if pixels <= _WHOLE_PIXELS else _PATCHES * _PATCH_PIX**2
    return pixels * channels * (_BYTES_PER_VOXEL * grid.binning + _BYTES_PER_GRID_VOXEL)


def sample_patches(grid: Grid, area: Window) -> list[Window]:
    """A few windows in `area`, through all its channels, that are far apart and hold data."""
    channels, rows, columns = area
    if (rows.stop - rows.start) * (columns.stop - columns.start) <= _WHOLE_PIXELS:
        # A small region of a larger cube borrows the sky around it.
        rows, columns = (
            slice(max(part.start - extra, 0), min(part.stop + extra, size))
            for part, size in zip((rows, columns), grid.shape[1:], strict=True)
            for extra in [max(_PATCH_PIX - (part.stop - part.start), 0)]
        )
        return [(channels, rows, columns)]
    places = [(y, x) for y in _spread(rows) for x in _spread(columns)]
    taken = grid.cube_channels(channels)
    coverage, step = np.zeros(len(places)), grid.step / 2**grid.level
    for channel in np.linspace(taken.start, taken.stop, _PROBED_CHANNELS + 2)[1:-1].astype(int):
        # One row through each patch is enough to tell the field from its padding.
        lines: dict[int, np.ndarray] = {}
        for number, (y, x) in enumerate(places):
            row = int((y.start + y.stop) // 2 * step[1])
            if row not in lines:
                window = (slice(channel, channel + 1), slice(row, row + 1), slice(None))
                lines[row] = np.abs(grid.cube.read(window, grid.level, grid.layers)[0, 0]) > 0
            coverage[number] += lines[row][int(x.start * step[0]) : int(x.stop * step[0])].mean()
    scattered = np.random.default_rng(0).permutation(len(places))
    best = scattered[np.argsort(-np.rint(2 * coverage[scattered]), kind="stable")]
    return [(channels, places[number][0], places[number][1]) for number in best[:_PATCHES]]


def _spread(part: slice) -> list[slice]:
    length = part.stop - part.start
    side = min(_PATCH_PIX, length)
    count = min(length // side, _MOST_PLACES_PER_SIDE)
    starts = part.start + ((np.arange(count) + 0.5) * length / count - side / 2).astype(int)
    return [slice(start, start + side) for start in starts.tolist()]


def beam_from_noise(cube: Cube) -> np.ndarray:
    """A stand-in for a missing beam, in pixels: real noise is correlated as the beam is wide."""
    channels, rows, columns = cube.shape
    middle = (slice(max(n // 2 - 128, 0), n // 2 + 128) for n in (rows, columns))
    y, x = middle
    starts = np.unique(np.linspace(0, channels - 2, 12).astype(int))
    pairs = np.stack([cube.read((slice(z, z + 2), y, x)) for z in starts])
    # Differences between channels hold the noise, and little of any source.
    pairs[~np.isfinite(pairs)] = np.nan
    planes = np.nan_to_num(pairs[:, 1] - pairs[:, 0])
    return ellipse_matrix(correlation_fwhm_pix(planes, 2), correlation_fwhm_pix(planes, 1), 0)
