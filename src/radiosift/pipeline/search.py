"""The first two passes: noise from a fixed sample, then candidates tile by tile."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from radiosift.cube import Cube
from radiosift.detect.judging import judge
from radiosift.errors import InputError
from radiosift.grid import CHANNEL_KMS, Grid
from radiosift.io.region import Region, parse_region
from radiosift.measure.apertures import window_around
from radiosift.models.card import FINDER
from radiosift.models.runtime import Model
from radiosift.noise.band import Band, measure_band, split_channels
from radiosift.noise.baseline import Baseline
from radiosift.noise.dither import dithered_if_stripped
from radiosift.noise.given import Given
from radiosift.noise.model import SKY_STEP, BandMaps, NoiseModel
from radiosift.noise.sample import beam_from_noise
from radiosift.noise.statistics import box_sum, evenly
from radiosift.pipeline.tiles import TILE_VOXELS, Tile, split_sky
from radiosift.pipeline.workers import Workers, spending
from radiosift.source import Candidate, Estimate
from radiosift.windows import moved

SMALLEST_CUBE = (3, 8, 8)

_WIDEST_CHANNEL_KMS = 200
# Binning this many channels would dilute a line that is only a few of them wide.
_FINER_SEARCH_BINNING = 6
_FINER_BY = 4
_WIDEST_NARROW_LINE_KMS = 2.5 * CHANNEL_KMS


def standard_grid(cube: Cube, discard: int | None = None, layers: int | None = None) -> Grid:
    if cube.shape[0] == 1 or np.median(cube.spectral.width_kms) > _WIDEST_CHANNEL_KMS:
        raise InputError(
            f"{cube.name} is a continuum image: it has one channel, or channels over "
            f"{_WIDEST_CHANNEL_KMS} km/s wide. Give a spectral-line cube."
        )
    if np.any(np.less(cube.shape, SMALLEST_CUBE)):
        raise InputError(
            f"{cube.name} is too small to show its noise. Give a cube of at least "
            "{2} x {1} pixels and {0} channels.".format(*SMALLEST_CUBE)
        )
    beam = beam_from_noise(cube) if cube.beam_pix is None else cube.beam_pix
    grid = Grid.standard(cube, beam, discard, layers)
    if discard and np.any(np.less(grid.shape, SMALLEST_CUBE)):
        raise InputError(f"--discard {discard} leaves too few pixels of {cube.name}. Use less.")
    return dithered_if_stripped(grid)


@dataclass(frozen=True)
class TileFindings:
    """`sky` holds every SKY_STEP-th pixel from `sky_corner`. Places are on the whole grid."""

    candidates: list[Candidate]
    sky: np.ndarray
    sky_corner: tuple[int, int]
    baseline: Baseline
    voxels: int


@dataclass(frozen=True, kw_only=True)
class Search:
    """What to search, and with what. `tile_voxels` changes time and memory, never the result."""

    grid: Grid
    model: Model
    region: Region
    given: Given = field(default_factory=Given)
    tile_voxels: int = TILE_VOXELS

    @classmethod
    def of(cls, cube: Cube, model: Model, region: str | None = None) -> Self:
        return cls(grid=standard_grid(cube), model=model, region=parse_region(region, cube))

    def run(self, workers: Workers) -> tuple[list[Candidate], NoiseModel, int]:
        """Candidates of both signs, the noise model, and how many grid voxels held data."""
        cube = self.grid.cube
        grid = replace(self.grid, cube=self.given.searched(cube))
        candidates, maps, voxels = self._on_grid(grid, workers)
        if grid.binning >= _FINER_SEARCH_BINNING:
            finer = replace(grid, binning=round(grid.binning / _FINER_BY))
            narrow, _, more_voxels = self._on_grid(finer, workers)
            widest = _WIDEST_NARROW_LINE_KMS / np.median(cube.spectral.width_kms)
            candidates += [each for each in narrow if each.line.w20.value < widest]
            voxels += more_voxels // 2
        noise = NoiseModel(replace(grid, cube=self.given.measured(cube)), maps, grid, self.given)
        scaled = (self._in_measured_unit(each) for each in candidates)
        return [each for each in scaled if np.isfinite(each.line.total.value)], noise, voxels

    def _in_measured_unit(self, candidate: Candidate) -> Candidate:
        if self.given.pattern is None and self.given.primary_beam is None:
            return candidate
        line = candidate.line
        scale = float(
            np.mean(self.given.scale(window_around(line.xyz, np.zeros(3), self.grid.cube.shape)))
        )
        return replace(
            candidate, line=replace(line, total=Estimate(*(part * scale for part in line.total)))
        )

    def _on_grid(self, grid: Grid, workers: Workers) -> tuple[list[Candidate], list[BandMaps], int]:
        y, x = (
            slice(int(part.start / step), min(int((part.stop - 1) / step) + 1, size))
            for part, step, size in zip(
                (self.region.y, self.region.x), grid.step[::-1], grid.shape[1:], strict=True
            )
        )
        splits = [
            split
            for run in self.region.channels
            for split in split_channels(_whole_channels(run, grid))
        ]
        # With few bands, the threads share each band's work instead.
        many = len(splits) >= workers.count
        mapper = map if many else workers.map

        def measure(split: tuple[slice, slice]) -> Band | None:
            band = measure_band(grid, split[0], (split[1], y, x), mapper)
            return band.trusting(self.given.rms) if band and self.given.rms else band

        sky_shape = [-(-size // SKY_STEP) for size in grid.shape[1:]]
        maps = {
            band.core.start: BandMaps(band, np.full(sky_shape, np.nan, np.float32))
            for band in workers.run("noise", measure, splits, here=not many)
            if band
        }
        share = -(-workers.count // max(len(maps), 1))
        tiles = [
            tile
            for each in maps.values()
            for tile in split_sky(Tile(grid, each.band, y, x), share, self.tile_voxels)
        ]
        candidates, voxels = [], 0
        for tile, found in zip(tiles, workers.run("search", self._search_tile, tiles), strict=True):
            own, (y0, x0) = maps[tile.band.core.start], found.sky_corner
            own.sky[y0 : y0 + found.sky.shape[0], x0 : x0 + found.sky.shape[1]] = found.sky
            own.baselines.append((tile.y, tile.x, found.baseline))
            candidates += found.candidates
            voxels += found.voxels
        return candidates, list(maps.values()), voxels

    def _search_tile(self, tile: Tile) -> TileFindings:
        with spending("reading"):
            flattened, noise, baseline = tile.read()
        candidates = []
        # The gfinder baseline has its own search, and needs only the noise from this one.
        if self.model.card.architecture == FINDER:
            with spending("inference"):
                candidates = judge(self.model, flattened, noise, tile.own_peaks(flattened))
        y, x = moved(tile.y, -flattened.y0), moved(tile.x, -flattened.x0)
        usable = np.flatnonzero(tile.band.usable)
        covered = np.count_nonzero(flattened.data[usable[evenly(len(usable), 8)]], axis=0) > 0
        # A kept pixel stands for its neighbours too, so it is blank only if they all are.
        sky = np.where(box_sum(covered, SKY_STEP - 1), noise, np.nan)[y, x]
        return TileFindings(
            candidates,
            sky[-tile.y.start % SKY_STEP :: SKY_STEP, -tile.x.start % SKY_STEP :: SKY_STEP].copy(),
            (-(-tile.y.start // SKY_STEP), -(-tile.x.start // SKY_STEP)),
            baseline.moved(flattened.y0, flattened.x0).within(tile.y, tile.x),
            np.count_nonzero(covered[y, x]) * (tile.band.core.stop - tile.band.core.start),
        )


def _whole_channels(run: slice, grid: Grid) -> slice:
    """The grid channels that lie wholly inside a run of the cube's."""
    start = -(-run.start // grid.binning)
    stop = grid.shape[0] if run.stop == grid.cube.shape[0] else run.stop // grid.binning
    if stop - start < SMALLEST_CUBE[0]:
        least = (SMALLEST_CUBE[0] + 1) * grid.binning
        raise InputError(
            f"A spectral range of --region is too short. Give at least {least} channels."
        )
    return slice(start, stop)
