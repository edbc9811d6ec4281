"""How the sky is divided, and the reading of one part."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from radiosift.detect import peaks
from radiosift.detect.viewing import Flattened
from radiosift.grid import Grid
from radiosift.noise import band as bands
from radiosift.noise.band import Band
from radiosift.noise.baseline import Baseline

HALO = peaks.REACH + bands.REACH
TILE_VOXELS = 44_000_000
"""The most grid voxels that one thread holds, halo included."""

_SMALLEST_CORE = 96


@dataclass(frozen=True)
class Tile:
    """The grid pixels `y`, `x` of one band. Each voxel belongs to exactly one tile."""

    grid: Grid
    band: Band
    y: slice
    x: slice

    @property
    def voxels(self) -> int:
        return math.prod(part.stop - part.start for part in (self.band.core, self.y, self.x))

    def read(self) -> tuple[Flattened, np.ndarray, Baseline]:
        """The flattened tile with its halo, and that area's relative noise and baseline."""
        y, x = (
            slice(max(part.start - HALO, 0), min(part.stop + HALO, size))
            for part, size in zip((self.y, self.x), self.grid.shape[1:], strict=True)
        )
        block = self.band.read(self.grid, (self.band.span, y, x))
        noise, baseline = self.band.flatten(block)
        return Flattened(block, y.start, x.start, self.grid, self.band), noise, baseline

    def own_peaks(self, flattened: Flattened, least_margin: float = 0.0) -> np.ndarray:
        rms = self.band.filter_rms
        found = peaks.find_peaks(flattened.data, flattened.corner, rms, least_margin)
        parts = (self.x, self.y, self.band.core)
        low, high = [part.start for part in parts], [part.stop for part in parts]
        return found[np.all((found["xyz"] >= low) & (found["xyz"] < high), axis=1)]


def split_sky(whole: Tile, workers: int, most_voxels: int = TILE_VOXELS) -> list[Tile]:
    """The division with the least work for the busiest worker, among those that fit in memory."""
    rows, columns = (part.stop - part.start for part in (whole.y, whole.x))
    most_pixels = most_voxels / (whole.band.span.stop - whole.band.span.start)

    def cost(counts: tuple[int, int]) -> tuple[float, float, int]:
        height, width = (
            -(-size // count) + HALO * min(count - 1, 2)
            for size, count in zip((rows, columns), counts, strict=True)
        )
        rounds = -(-counts[0] * counts[1] // workers)
        # Among equals, prefer long rows, which are contiguous on disk.
        return max(height * width, most_pixels), rounds * height * width, counts[1]

    down, across = (range(1, max(size // _SMALLEST_CORE, 1) + 1) for size in (rows, columns))
    best = min(product(down, across), key=cost)
    return [
        replace(whole, y=y, x=x) for y in _parts(whole.y, best[0]) for x in _parts(whole.x, best[1])
    ]


def _parts(whole: slice, count: int) -> list[slice]:
    edges = np.linspace(whole.start, whole.stop, count + 1).astype(int).tolist()
    return [slice(*ends) for ends in pairwise(edges)]
