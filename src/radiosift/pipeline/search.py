"""The first two passes: noise from a fixed sample, then candidates tile by tile."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from radiosift.detect.judging import judge
from radiosift.grid import CHANNEL_KMS, Grid
from radiosift.models.runtime import Model
from radiosift.noise.band import measure_band, split_channels
from radiosift.noise.baseline import Baseline
from radiosift.noise.model import SKY_STEP, BandMaps, NoiseModel, moved
from radiosift.pipeline.tiles import Tile, split_sky
from radiosift.pipeline.workers import Workers
from radiosift.source import Candidate

# Binning this many channels would dilute a line that is only a few of them wide.
_FINER_SEARCH_BINNING = 6
_FINER_BY = 4


@dataclass(frozen=True)
class TileFindings:
    """`sky` holds every SKY_STEP-th pixel of the tile; `baseline` counts from the grid's origin."""

    candidates: list[Candidate]
    sky: np.ndarray
    baseline: Baseline
    voxels: int


def search(
    grid: Grid, model: Model, workers: Workers, tile_voxels: int
) -> tuple[list[Candidate], NoiseModel, int]:
    """Candidates of both signs, the noise model, and how many grid voxels held data."""
    candidates, noise, voxels = _search_grid(grid, model, workers, tile_voxels)
    if grid.binning >= _FINER_SEARCH_BINNING:
        finer = replace(grid, binning=round(grid.binning / _FINER_BY))
        narrow, _, more_voxels = _search_grid(finer, model, workers, tile_voxels)
        widest = 2.5 * CHANNEL_KMS / np.median(grid.cube.spectral.width_kms)
        candidates += [each for each in narrow if each.line.w20.value < widest]
        voxels += more_voxels // 2
    return candidates, noise, voxels


def _search_grid(
    grid: Grid, model: Model, workers: Workers, tile_voxels: int
) -> tuple[list[Candidate], NoiseModel, int]:
    splits = split_channels(grid.shape[0])
    # With few bands, the threads share each band's work instead.
    many = len(splits) >= workers.count
    inner = map if many else workers.map
    bands = workers.run(
        "noise", lambda split: measure_band(grid, *split, inner), splits, parallel=many
    )
    sky_shape = [-(-size // SKY_STEP) for size in grid.shape[1:]]
    maps = {
        band.core.start: BandMaps(band, np.full(sky_shape, np.nan, np.float32))
        for band in bands
        if band
    }
    share = -(-workers.count // max(len(maps), 1))
    tiles = [
        tile for each in maps.values() for tile in split_sky(grid, each.band, share, tile_voxels)
    ]
    candidates, voxels = [], 0
    for tile, found in zip(
        tiles, workers.run("search", partial(search_tile, model), tiles), strict=True
    ):
        own = maps[tile.band.core.start]
        y0, x0 = (-(-part.start // SKY_STEP) for part in (tile.y, tile.x))
        own.sky[y0 : y0 + found.sky.shape[0], x0 : x0 + found.sky.shape[1]] = found.sky
        own.baselines.append((tile.y, tile.x, found.baseline))
        candidates += found.candidates
        voxels += found.voxels
    return candidates, NoiseModel(grid, list(maps.values())), voxels


def search_tile(model: Model, tile: Tile) -> TileFindings:
    flattened, noise, baseline = tile.read()
    candidates = judge(model, flattened, noise, tile.own_peaks(flattened))
    y, x = moved(tile.y, -flattened.y0), moved(tile.x, -flattened.x0)
    usable = np.flatnonzero(tile.band.usable)
    covered = flattened.data[usable[:: -(-len(usable) // 8)], y, x].any(axis=0)
    sky = np.where(covered, noise[y, x], np.nan)
    return TileFindings(
        candidates,
        sky[-tile.y.start % SKY_STEP :: SKY_STEP, -tile.x.start % SKY_STEP :: SKY_STEP].copy(),
        baseline.moved(flattened.y0, flattened.x0).within(tile.y, tile.x),
        round(covered.mean() * tile.voxels),
    )
