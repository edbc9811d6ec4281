"""How an image is divided, and the search of one part."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiosift.cube import Cube
from radiosift.detect.sidelobes import drowned, sidelobes
from radiosift.grid import Grid
from radiosift.measure.components.forced import force_points
from radiosift.measure.components.pursuit import decompose
from radiosift.measure.components.scene import Scene
from radiosift.measure.components.surroundings import look_around
from radiosift.models.image_views import SEEN
from radiosift.noise.image_correlation import correlation_area
from radiosift.noise.image_local import CELL, measure_local_noise
from radiosift.pipeline.workers import spending
from radiosift.windows import Window, divided, moved

_HALO = 64
# With its halo, such a tile fits the least memory that a task is ever given.
_LONGEST_SIDE = 1024
# The coarsest level's pixels are then in the same places in every tile.
_ALIGNMENT = 16


@dataclass(frozen=True)
class TileFindings:
    """Places are on the whole grid. The maps hold the tile's own cells, and NaN if it is blank.

    `noise_area` is the logarithm of the area over which noise is correlated, in beams.
    """

    seen: np.ndarray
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
    ) -> TileFindings:
        """Gaussians of both signs. Without `negative`, those below zero only count the noise."""
        y, x = (
            slice(
                max(part.start - _HALO, 0) // _ALIGNMENT * _ALIGNMENT, min(part.stop + _HALO, size)
            )
            for part, size in zip((self.y, self.x), grid.shape[1:], strict=True)
        )
        corner, places = np.array([x.start, y.start]), targets[self.holds(targets)]
        with spending("reading"):
            image = _read(grid, (slice(0, 1), y, x))
        # Single precision could not hold the square of every unit's noise.
        unit = float(np.abs(image[:: 1 + len(image) // 32]).mean(dtype=float)) or 1.0
        image /= np.float32(unit)
        noise = measure_local_noise(image, image != 0)
        if noise is None:
            blank = np.full([part.stop - part.start for part in self.cells], np.nan, np.float32)
            return TileFindings(
                np.zeros(0, SEEN), blank, blank, 0, 0.0, np.full(places.shape, np.nan)
            )
        sides, forced = [], places
        with spending("fitting"):
            scene = Scene(image, grid.beam, noise, rms and rms / unit)
            for sign, fits in decompose(scene, negative):
                sides.append(look_around(scene, fits, sign))
                if sign > 0 and len(places):
                    forced = force_points(scene, fits, places - corner)
        seen = np.concatenate(sides)
        seen = seen[~drowned(seen, scene.image, grid.beam)]
        seen["mirrored"] = sidelobes(seen, scene.image, grid.beam)
        for fits in (seen, seen["whole"]):
            fits["xy"] += corner
            fits["total"] *= unit
        seen["rms"] *= unit
        cells = moved(self.cells[0], -y.start // CELL), moved(self.cells[1], -x.start // CELL)
        return TileFindings(
            seen[self.holds(seen["xy"], seam(seen)[:, None])],
            scene.noise.rms[cells] * np.float32(unit),
            scene.noise.background[cells] * np.float32(unit),
            int(scene.covered[moved(self.y, -y.start), moved(self.x, -x.start)].sum()),
            correlation_area(scene.correlation, grid.beam),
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


def seam(seen: np.ndarray) -> np.ndarray:
    """How far each of a tile's Gaussians may lie in the next, so that none falls between."""
    return 0.12 * np.sqrt(np.trace(seen["ellipse"], axis1=1, axis2=2))
