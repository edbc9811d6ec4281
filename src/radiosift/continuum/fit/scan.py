"""Search an image tile by tile, and join what the tiles found."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from radiosift.continuum.associate.network_inputs import ComponentField
from radiosift.continuum.fit.tiles import ImageTile, seam
from radiosift.continuum.measure.size_floor import SizeFloor
from radiosift.continuum.noise.local import CELL
from radiosift.core.gaussians import determinants
from radiosift.core.grid import Grid
from radiosift.core.neighbours import near_pairs
from radiosift.execution.workers import Workers
from radiosift.io.region import Region

# Beyond these, helper processes repay the time that they take to start.
_FEW_TILES = 16
_NO_TARGETS = np.zeros((0, 2))


@dataclass(frozen=True)
class ImageScan:
    """The Gaussians of both signs on a grid, its maps on cells, and the forced fluxes."""

    grid: Grid
    fitted: np.ndarray
    rms: np.ndarray
    background: np.ndarray
    pixels: int
    forced: np.ndarray
    floor: SizeFloor

    @classmethod
    def run(
        cls,
        grid: Grid,
        region: Region,
        workers: Workers,
        rms: float | None = None,
        negative: bool = False,
        targets: np.ndarray = _NO_TARGETS,
    ) -> Self:
        """`targets` are the (x, y) on the grid at which to force a point."""
        tiles = ImageTile.split(*grid.pixels_of(region.y, region.x, after=1))
        if len(tiles) > _FEW_TILES:
            workers.use_processes(grid.cube, None)
        search = partial(ImageTile.search, grid=grid, rms=rms, negative=negative, targets=targets)
        found = workers.run("search", search, tiles)
        maps = np.full((2, *(-(-size // CELL) for size in grid.shape[1:])), np.nan, np.float32)
        forced = np.full(targets.shape, np.nan)
        for tile, each in zip(tiles, found, strict=True):
            maps[:, *tile.cells] = each.rms, each.background
            forced[tile.holds(targets)] = each.forced
        fitted = np.concatenate([each.fitted for each in found])
        home = np.repeat(np.arange(len(found)), [len(each.fitted) for each in found])
        strays = np.concatenate(
            [~tile.holds(each.fitted["xy"]) for tile, each in zip(tiles, found, strict=True)]
        )
        fitted = np.delete(fitted, _twins(fitted, home, strays))
        pixels = sum(each.pixels for each in found)
        noise_area = sum(each.noise_area * each.pixels for each in found) / max(pixels, 1)
        floor = SizeFloor.measure(fitted, noise_area)
        return cls(grid, fitted, maps[0], maps[1], pixels, forced, floor)

    def field(self, sign: int) -> ComponentField:
        return ComponentField(self.fitted[self.fitted["sign"] == sign], self.grid.beam, self.beams)

    @property
    def beam(self) -> np.ndarray:
        """In the image's own pixels."""
        return self.grid.beam * np.outer(self.grid.step, self.grid.step)

    @property
    def beams(self) -> float:
        return float(self.pixels / np.sqrt(determinants(self.grid.beam)))


def _twins(fitted: np.ndarray, home: np.ndarray, strays: np.ndarray) -> np.ndarray:
    """Gaussians just beyond their tile that the tile next door has too."""
    rows = np.flatnonzero(strays)
    near, other = near_pairs(fitted["xy"][rows], 2.5 * seam(fitted[rows]), fitted["xy"])
    row = rows[near]
    widths = seam(fitted[row]) / seam(fitted[other])
    twin = (home[row] != home[other]) & (fitted["sign"][row] == fitted["sign"][other])
    twin &= (widths > 0.6) & (widths < 1 / 0.6) & (~strays[other] | (home[other] < home[row]))
    return row[twin]
