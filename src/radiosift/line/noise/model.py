"""The noise and baseline of a whole cube, as the search found them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from radiosift.core.grid import Grid
from radiosift.core.sampling import Sampler, lanczos
from radiosift.core.windows import Window, indices, moved, overlap
from radiosift.io.noise_and_primary_beam import NoiseAndPrimaryBeam
from radiosift.line.noise.baseline import Baseline
from radiosift.line.noise.chunk import NoiseChunk

SKY_STEP = 3
"""Noise maps are smooth, so only every third pixel of the grid is kept."""


@dataclass
class ChunkMaps:
    """What the tiles of one band found: relative noise (NaN where blank) and baselines."""

    chunk: NoiseChunk
    sky: np.ndarray
    baselines: list[tuple[slice, slice, Baseline]] = field(default_factory=list)

    def sky_at(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The relative noise on the rows `y` and columns `x` of the grid."""
        rows, columns = (
            np.minimum(np.rint(place / SKY_STEP).astype(int), size - 1)
            for place, size in zip((y, x), self.sky.shape, strict=True)
        )
        return self.sky[rows[:, None], columns]

    def baseline_in(self, y: slice, x: slice) -> Baseline:
        """The baseline in a window of the grid, counted from the window's corner."""
        parts = [
            baseline.within(y, x)
            for rows, columns, baseline in self.baselines
            if overlap(rows, y) and overlap(columns, x)
        ]
        return Baseline.join(parts).moved(-y.start, -x.start)


@dataclass(frozen=True)
class NoiseModel:
    """Methods take windows on the cube's pixels, unless they say otherwise.

    Attributes
    ----------
    grid, searched : Grid
        Of the cube that is measured, and of the one that was searched.
        They differ by `noise_inputs`.
    """

    grid: Grid
    maps: list[ChunkMaps]
    searched: Grid
    noise_inputs: NoiseAndPrimaryBeam

    def channel_rms(self) -> np.ndarray:
        """Each channel's noise at a typical place, in the cube's unit; NaN if it has no data."""
        rms = np.full(self.grid.cube.shape[0], np.nan)
        for maps, here, there in self._cube_parts(slice(0, len(rms))):
            rms[here] = maps.chunk.channels.rms[there]
        _, y, x = (slice(size // 2, size // 2 + 1) for size in self.grid.cube.shape)
        return rms * np.ravel(self.noise_inputs.scale((slice(0, len(rms)), y, x)))

    def rms(self, window: Window) -> np.ndarray:
        """The noise of each voxel, in the cube's unit; NaN where unknown."""
        rms = np.full([part.stop - part.start for part in window], np.nan, np.float32)
        y, x = self._grid_places(window)
        for maps, here, there in self._cube_parts(window[0]):
            channels = maps.chunk.channels.rms[there]
            rms[here] = channels[:, None, None] * maps.sky_at(y, x)
        rms *= self.noise_inputs.scale(window)
        return rms

    def baseline(self, window: Window) -> np.ndarray | None:
        """The continuum that the search subtracted; None if there is none in the window."""
        if not self.has_baseline(window):
            return None
        (y, x), near = self._grid_places(window), self.grid.pixels_of(*_to_far_edge(window), 3, 3)
        result = np.zeros((window[0].stop - window[0].start, len(y), len(x)), np.float32)
        for maps, here, there in self._cube_parts(window[0]):
            found, segments = maps.baseline_in(*near), maps.chunk.segments
            if segments is None or not len(found.y):
                continue
            levels = np.zeros(
                (len(found.levels), *(part.stop - part.start for part in near)), np.float32
            )
            levels[:, found.y, found.x] = found.levels
            for axis, place, part in zip((1, 2), (y, x), near, strict=True):
                sampler = Sampler(place - part.start, lanczos(1), slice(0, levels.shape[axis]))
                levels = sampler.apply(np.take(levels, indices(sampler.span), axis), axis)
            spreading = segments.spreading[indices(there) // self.grid.binning]
            result[here] = np.tensordot(spreading, levels, 1)
        return result * self.noise_inputs.scale(window)

    def has_baseline(self, window: Window) -> bool:
        y, x = self.grid.pixels_of(*_to_far_edge(window))
        return any(
            baseline.meets(y, x)
            for maps, _, _ in self._cube_parts(window[0])
            for rows, columns, baseline in maps.baselines
            if overlap(rows, y) and overlap(columns, x)
        )

    def line_data(self, window: Window) -> np.ndarray:
        """The cube's values less stripes and baseline, with NaN for all missing data."""
        data = self.grid.cube.read(window)
        data[np.isinf(data) | (data == 0)] = np.nan
        for maps, here, _ in self._cube_parts(window[0]):
            if len(maps.chunk.stripes.waves):
                channels, scale = (
                    moved(here, window[0].start),
                    self.noise_inputs.scale((moved(here, window[0].start), *window[1:])),
                )
                data[here] /= scale
                maps.chunk.stripes.subtract(data[here], channels, *self._grid_places(window))
                data[here] *= scale
        baseline = self.baseline(window)
        return data if baseline is None else data - baseline

    def normalised(self, window: Window) -> tuple[np.ndarray, NoiseChunk]:
        """A window of the *grid* with unit noise in every channel, and the band of its middle."""
        channels, y, x = window
        block = np.zeros([part.stop - part.start for part in window], np.float32)
        for maps in self.maps:
            chunk = maps.chunk
            if (part := overlap(chunk.core, channels)) is None:
                continue
            inner = moved(part, -chunk.span.start)
            data = chunk.read(self.searched, (part, y, x))
            chunk.subtract(data, maps.baseline_in(y, x), inner)
            data /= np.nan_to_num(maps.sky_at(indices(y), indices(x)), nan=1) * chunk.unit
            data /= np.sqrt(np.maximum(chunk.gain[inner], 1e-6))[:, None, None]
            block[moved(part, -channels.start)] = data
        return block, self.chunk_at((channels.start + channels.stop) / 2)

    def correlation(self, z: float) -> float:
        """The variance of a wide spectral sum, over what independent channels would give."""
        return float(self.chunk_at(z / self.grid.binning).unit ** 2 * self.grid.binning)

    def chunk_at(self, grid_channel: float) -> NoiseChunk:
        chunks = (maps.chunk for maps in self.maps)
        return min(
            chunks,
            key=lambda chunk: max(chunk.core.start - grid_channel, grid_channel - chunk.core.stop),
        )

    @property
    def baseline_pixels(self) -> int:
        """The most grid pixels at which any band had continuum subtracted."""
        return max(
            (sum(len(each.y) for *_, each in maps.baselines) for maps in self.maps), default=0
        )

    def _grid_places(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        return indices(window[1]) / self.grid.step[1], indices(window[2]) / self.grid.step[0]

    def _cube_parts(self, channels: slice) -> Iterator[tuple[ChunkMaps, slice, slice]]:
        """Each band that `channels` meet, with the shared part counted from both their starts."""
        for maps in self.maps:
            if part := overlap(self.grid.cube_channels(maps.chunk.core), channels):
                first = maps.chunk.span.start * self.grid.binning
                yield maps, moved(part, -channels.start), moved(part, -first)


def _to_far_edge(window: Window) -> tuple[slice, slice]:
    """The window's rows and columns and one more, so that interpolation has both neighbours."""
    y, x = (slice(part.start, part.stop + 1) for part in window[1:])
    return y, x
