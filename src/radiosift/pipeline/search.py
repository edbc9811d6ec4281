"""The first two passes: noise from a fixed sample, then candidates tile by tile."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from radiosift.cube import Cube
from radiosift.detect.candidates import CANDIDATE, centres, values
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
from radiosift.noise.sample import beam_from_noise, sample_bytes
from radiosift.noise.statistics import box_sum, evenly
from radiosift.pipeline.tiles import Tile, split_sky
from radiosift.pipeline.workers import Workers, spending
from radiosift.windows import moved

SMALLEST_CUBE = (3, 8, 8)

# Binning this many channels would dilute a line that is only a few of them wide.
_FINER_SEARCH_BINNING = 6
_FINER_BY = 4
_WIDEST_NARROW_LINE_KMS = 2.5 * CHANNEL_KMS


def standard_grid(cube: Cube, discard: int | None = None, layers: int | None = None) -> Grid:
    if cube.shape[0] == 1:
        raise InputError(f"{cube.name} has one channel. Give a spectral-line cube.")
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

    candidates: np.ndarray
    sky: np.ndarray
    sky_corner: tuple[int, int]
    baseline: Baseline
    voxels: int


@dataclass(frozen=True, kw_only=True)
class Search:
    """What to search, and with what."""

    grid: Grid
    model: Model
    region: Region
    given: Given = field(default_factory=Given)

    @classmethod
    def of(cls, cube: Cube, model: Model, region: str | None = None) -> Self:
        return cls(grid=standard_grid(cube), model=model, region=parse_region(region, cube))

    def run(self, workers: Workers) -> tuple[np.ndarray, NoiseModel, int]:
        """CANDIDATE rows of both signs, the noise model, and how many grid voxels held data."""
        cube = self.grid.cube
        grid = replace(self.grid, cube=self.given.searched(cube))
        found, maps, voxels = self._on_grid(grid, workers)
        if grid.binning >= _FINER_SEARCH_BINNING:
            finer = replace(grid, binning=round(grid.binning / _FINER_BY))
            narrow, _, more_voxels = self._on_grid(finer, workers)
            widest = _WIDEST_NARROW_LINE_KMS / np.median(cube.spectral.width_kms)
            found += [rows[values(rows, "w20") < widest] for rows in narrow]
            voxels += more_voxels // 2
        noise = NoiseModel(replace(grid, cube=self.given.measured(cube)), maps, grid, self.given)
        return np.concatenate([np.zeros(0, CANDIDATE), *found]), noise, voxels

    def _on_grid(
        self, grid: Grid, workers: Workers
    ) -> tuple[list[np.ndarray], list[BandMaps], int]:
        y, x = grid.pixels_of(self.region.y, self.region.x)
        bands = self._bands(grid, y, x, workers)
        share = -(-workers.count // max(len(bands), 1))
        places = [
            (number, tile.y, tile.x)
            for number, band in enumerate(bands)
            for tile in split_sky(Tile(grid, band, y, x), share, workers.task_bytes)
        ]
        findings = workers.run(
            "search",
            lambda place: self._search_tile(Tile(grid, bands[place[0]], *place[1:])),
            places,
        )
        sky_shape = [-(-size // SKY_STEP) for size in grid.shape[1:]]
        maps = [BandMaps(band, np.full(sky_shape, np.nan, np.float32)) for band in bands]
        for (number, rows, columns), found in zip(places, findings, strict=True):
            own, (y0, x0) = maps[number], found.sky_corner
            own.sky[y0 : y0 + found.sky.shape[0], x0 : x0 + found.sky.shape[1]] = found.sky
            own.baselines.append((rows, columns, found.baseline))
        return [each.candidates for each in findings], maps, sum(each.voxels for each in findings)

    def _bands(self, grid: Grid, y: slice, x: slice, workers: Workers) -> list[Band]:
        """The noise of each run of channels, from a sample that depends on the region alone."""
        splits = [
            split
            for run in self.region.channels
            for split in split_channels(_whole_channels(run, grid))
        ]
        needed = max(sample_bytes(grid, (span, y, x)) for _, span in splits)
        workers.check_room(needed, f"the noise of {grid.cube.name}")
        # With few bands, or room for only one, the threads share each band's work instead.
        here = not workers.cluster and (len(splits) < workers.count or needed > workers.task_bytes)
        mapper = workers.map if here else map

        def measure(split: tuple[slice, slice]) -> Band | None:
            band = measure_band(grid, split[0], (split[1], y, x), mapper)
            return band.trusting(self.given.rms) if band and self.given.rms else band

        return [band for band in workers.run("noise", measure, splits, here=here) if band]

    def _in_measured_unit(self, candidates: np.ndarray) -> np.ndarray:
        total, shape = candidates["line"]["total"], self.grid.cube.shape
        if self.given.pattern is not None or self.given.primary_beam is not None:
            windows = (window_around(xyz, np.zeros(3), shape) for xyz in centres(candidates))
            scale = [np.mean(self.given.scale(window)) for window in windows]
            total["value"] *= scale
            total["error"] *= scale
        return candidates[np.isfinite(total["value"])]

    def _search_tile(self, tile: Tile) -> TileFindings:
        with spending("reading"):
            flattened, noise, baseline = tile.read()
        candidates = np.zeros(0, CANDIDATE)
        # The gfinder baseline has its own search, and needs only the noise from this one.
        if self.model.card.architecture == FINDER:
            with spending("filtering"):
                peaks = tile.own_peaks(flattened)
            with spending("inference"):
                candidates = judge(self.model, flattened, noise, peaks)
        y, x = moved(tile.y, -flattened.y0), moved(tile.x, -flattened.x0)
        usable = np.flatnonzero(tile.band.usable)
        covered = np.count_nonzero(flattened.data[usable[evenly(len(usable), 8)]], axis=0) > 0
        # A kept pixel stands for its neighbours too, so it is blank only if they all are.
        sky = np.where(box_sum(covered, SKY_STEP - 1), noise, np.nan)[y, x]
        return TileFindings(
            self._in_measured_unit(candidates),
            sky[-tile.y.start % SKY_STEP :: SKY_STEP, -tile.x.start % SKY_STEP :: SKY_STEP].copy(),
            (-(-tile.y.start // SKY_STEP), -(-tile.x.start // SKY_STEP)),
            baseline.moved(flattened.y0, flattened.x0).within(tile.y, tile.x),
            int(np.count_nonzero(covered[y, x])) * (tile.band.core.stop - tile.band.core.start),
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
