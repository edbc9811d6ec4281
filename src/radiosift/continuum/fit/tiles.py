"""How an image is divided, and the search of one part."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiosift.continuum.associate.sidelobes import in_dirty_beam, sidelobes
from radiosift.continuum.fit.pursuit import decompose
from radiosift.continuum.fit.residual_image import ResidualImage
from radiosift.continuum.fit.surroundings import sample_surroundings
from radiosift.continuum.measure.forced import force_points
from radiosift.continuum.noise.correlation import correlation_area
from radiosift.continuum.noise.local import CELL, measure_local_noise
from radiosift.continuum.records import FITTED
from radiosift.core.cube import Cube
from radiosift.core.grid import Grid
from radiosift.core.windows import Window, divided, moved
from radiosift.execution.workers import timed

_HALO = 64
# With its halo, such a tile fits the least memory that a task is ever given.
_LONGEST_SIDE = 1024
# The coarsest level's pixels are then in the same places in every tile.
_ALIGNMENT = 16


@dataclass(frozen=True)
class ImageTileResult:
    """Places are on the whole grid. The maps hold the tile's own cells, and NaN if it is blank.

    `noise_area` is the logarithm of the area over which noise is correlated, in beams.
    """

    fitted: np.ndarray
    rms: np.ndarray
    background: np.ndarray
    pixels: int
    noise_area: float
    forced: np.ndarray


@dataclass(frozen=True)
class ImageTile:
    """The grid pixels `y`, `x`."""

    y: slice
    x: slice

    @classmethod
    def split(cls, y: slice, x: slice) -> list[Self]:
        """The division depends on the image alone, and so does the catalogue."""
        rows, columns = y.stop - y.start, x.stop - x.start
        down, across = (-(-size // _LONGEST_SIDE) for size in (rows, columns))
        return [cls(row, column) for row in divided(y, down) for column in divided(x, across)]

    @property
    def cells(self) -> tuple[slice, slice]:
        y, x = (slice(-(-part.start // CELL), -(-part.stop // CELL)) for part in (self.y, self.x))
        return y, x

    def holds(self, xy: np.ndarray, margin: np.ndarray | float = 0.0) -> np.ndarray:
        low, high = np.array([[self.x.start, self.y.start], [self.x.stop, self.y.stop]]) - 0.5
        return np.all((xy >= low - margin) & (xy < high + margin), axis=1)

    def search(
        self, grid: Grid, rms: float | None, negative: bool, targets: np.ndarray
    ) -> ImageTileResult:
        """Gaussians of both signs. Without `negative`, those below zero only count the noise."""
        y, x = (
            slice(
                max(part.start - _HALO, 0) // _ALIGNMENT * _ALIGNMENT, min(part.stop + _HALO, size)
            )
            for part, size in zip((self.y, self.x), grid.shape[1:], strict=True)
        )
        corner, places = np.array([x.start, y.start]), targets[self.holds(targets)]
        with timed("reading"):
            image = _read(grid, (slice(0, 1), y, x))
        # Single precision could not hold the square of every unit's noise.
        unit = float(np.abs(image[:: 1 + len(image) // 32]).mean(dtype=float)) or 1.0
        image /= np.float32(unit)
        noise = measure_local_noise(image, image != 0)
        if noise is None:
            blank = np.full([part.stop - part.start for part in self.cells], np.nan, np.float32)
            return ImageTileResult(
                np.zeros(0, FITTED), blank, blank, 0, 0.0, np.full(places.shape, np.nan)
            )
        sides, forced = [], places
        with timed("fitting"):
            residual_image = ResidualImage(image, grid.beam, noise, rms and rms / unit)
            for sign, fits in decompose(residual_image, negative):
                sides.append(sample_surroundings(residual_image, fits, sign))
                if sign > 0 and len(places):
                    forced = force_points(residual_image, fits, places - corner)
        fitted = np.concatenate(sides)
        fitted = fitted[~in_dirty_beam(fitted, residual_image.image, grid.beam)]
        fitted["mirrored"] = sidelobes(fitted, residual_image.image, grid.beam)
        for fits in (fitted, fitted["whole"]):
            fits["xy"] += corner
            fits["integrated_flux"] *= unit
        fitted["rms"] *= unit
        cells = moved(self.cells[0], -y.start // CELL), moved(self.cells[1], -x.start // CELL)
        return ImageTileResult(
            fitted[self.holds(fitted["xy"], seam(fitted)[:, None])],
            residual_image.noise.rms[cells] * np.float32(unit),
            residual_image.noise.background[cells] * np.float32(unit),
            int(residual_image.covered[moved(self.y, -y.start), moved(self.x, -x.start)].sum()),
            correlation_area(residual_image.correlation, grid.beam),
            forced * unit,
        )


@dataclass(frozen=True)
class _Coverage:
    """One where a cube has data."""

    cube: Cube

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.cube.shape

    def read(self, window: Window) -> np.ndarray:
        pixels = self.cube.read(window)
        return (np.isfinite(pixels) & (pixels != 0)).astype(np.float32)


def _read(grid: Grid, window: Window) -> np.ndarray:
    (image,) = grid.read(window)
    sample = image[::7, ::7]
    low, middle, high = np.percentile(np.append(sample[sample != 0], [0]), [16, 50, 84])
    if abs(middle) > (high - low) / 2:
        # Resampling rings at every edge, in proportion to the background.
        (cover,) = replace(grid, cube=replace(grid.cube, store=_Coverage(grid.cube))).read(window)
        image = np.where(cover > 0.4, image / np.maximum(cover, 0.4), 0)
    return image


def seam(fitted: np.ndarray) -> np.ndarray:
    """How far each of a tile's Gaussians may lie in the next, so that none falls between."""
    return 0.12 * np.sqrt(np.trace(fitted["ellipse"], axis1=1, axis2=2))
