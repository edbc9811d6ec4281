"""The noise model of one run of channels, and the normalisation of data by it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from radiosift.core.grid import Grid
from radiosift.core.statistics import evenly, median_present, quieter_side_rms, robust_rms
from radiosift.core.windows import Window, indices, moved
from radiosift.line.noise import baseline, sky
from radiosift.line.noise.baseline import Baseline, BaselineSegments, fit_baseline
from radiosift.line.noise.channels import ChannelNoise, channel_noise
from radiosift.line.noise.filters import filter_noise
from radiosift.line.noise.sample import sample_patches
from radiosift.line.noise.stripes import WAVE, Stripes, fit_stripes
from radiosift.line.pyramid import WIDTHS

REACH = 2 * (sky.RADIUS + baseline.GROWTH) + 1
"""How many pixels away data can affect a normalised value."""

_LONGEST_CHUNK = 320
_MARGIN = 32
# Weighted noise has steps of about 1. Steps this small are only the rounding of a constant.
_ROUNDING_STEP = 0.1
# Normalised data have unit noise per channel when summed over this boxcar, whatever the
# correlation between channels.
_UNIT_BOXCAR = 3


def split_channels(run: slice) -> list[tuple[slice, slice]]:
    """The (core, span) grid channels of each chunk of a run. They depend on it alone."""
    chunks = -(-(run.stop - run.start) // _LONGEST_CHUNK)
    edges = np.linspace(run.start, run.stop, chunks + 1).astype(int).tolist()
    return [
        (slice(start, stop), slice(max(start - _MARGIN, run.start), min(stop + _MARGIN, run.stop)))
        for start, stop in pairwise(edges)
    ]


@dataclass(frozen=True, kw_only=True)
class NoiseChunk:
    """Arrays run over the channels of `span`: those of `core`, and a margin.

    Attributes
    ----------
    weights : ndarray, per cube channel
        Inverse-variance weights for `Grid.read`.
    gain : ndarray, per grid channel
        The signal that survives the weights: 1 normally, 0 for a flagged channel. The noise
        variance is in proportion.
    response : ndarray, per grid channel
        The weighted value of data that are 1 in the cube's unit.
    typical_step, wide_rms : float
        In weighted data at a typical place: the step between channels, and the noise per channel
        in a wide sum.
    unit : float
        The weighted value that normalises to 1 at a typical place.
    filter_rms : ndarray, shape (level, boxcar)
        Of normalised data.
    overstatement : float
        The noise that is trusted, over that which was measured.
    """

    core: slice
    span: slice
    channels: ChannelNoise
    stripes: Stripes
    weights: np.ndarray
    gain: np.ndarray
    response: np.ndarray
    segments: BaselineSegments | None
    typical_step: float
    wide_rms: float = 1.0
    unit: float = 1.0
    filter_rms: np.ndarray
    overstatement: float = 1.0

    @property
    def usable(self) -> np.ndarray:
        return self.gain >= 0.8 * self.gain.max()

    def read(self, grid: Grid, window: Window) -> np.ndarray:
        """A weighted block without stripes, for a window of the grid that lies in the span."""
        channels = grid.cube_channels(window[0])
        weights = self.weights[moved(channels, -self.span.start * grid.binning)]
        block = grid.read(window, weights)
        self.stripes.subtract(
            block, channels, indices(window[1]), indices(window[2]), weights, grid.binning
        )
        return block

    def normalise(self, block: np.ndarray) -> tuple[np.ndarray, Baseline]:
        """Give a weighted block of `span` zero baseline and unit noise, in place.

        Returns the map of noise relative to the typical, and the baseline that was removed.
        """
        differences = sky.difference_map(block, self.usable)
        noise = sky.relative_noise(differences, self.typical_step, self.usable)
        removed = Baseline.none()
        roughness = np.zeros(0)
        if self.segments is not None:
            removed, roughness = fit_baseline(block, self.segments, noise * self.wide_rms)
            self.subtract(block, removed, slice(None))
        noise = sky.discount_lines(block, noise, self.typical_step)
        noise[removed.y, removed.x] *= roughness
        block *= 1 / (noise * np.float32(self.unit))
        return noise, removed

    def trusting(self, rms: float) -> Self:
        """The model for a typical noise of `rms`, in the cube's unit, whatever was measured."""
        factor = float(rms / np.median(self.channels.usual))
        segments = self.segments and replace(
            self.segments,
            averaging=self.segments.averaging * factor,
            noise=self.segments.noise * factor,
        )
        return replace(
            self,
            channels=self.channels.scaled(factor),
            weights=self.weights / factor,
            response=self.response / factor,
            segments=segments,
            typical_step=self.typical_step / factor,
            wide_rms=self.wide_rms / factor,
            overstatement=factor,
        )

    def subtract(self, block: np.ndarray, removed: Baseline, channels: slice) -> None:
        """Take a baseline from a weighted block that covers `channels` of the span."""
        if self.segments is not None and len(removed.y):
            spectra = block[:, removed.y, removed.x]
            model = self.response[channels, None] * (
                self.segments.spreading[channels] @ removed.levels
            )
            block[:, removed.y, removed.x] = np.where(spectra != 0, spectra - model, 0)


def measure_chunk(
    grid: Grid,
    core: slice,
    area: Window,
    mapper: Callable[..., Iterable] = map,
    plain: bool = False,
) -> NoiseChunk | None:
    """Model the noise from a fixed sample of `area`, whose channels are the chunk's span.

    None if the sample holds no data, or no noise. A `plain` model has no stripes or baselines.
    """
    span = area[0]
    windows = sample_patches(grid, area)
    patches = list(mapper(grid.read, windows))
    striped = area if len(windows) > 1 else windows[0]
    stripes = (
        Stripes(np.zeros(0, WAVE)) if plain else fit_stripes(grid, striped, patches[0], mapper)
    )
    for (_, y, x), patch in zip(windows, patches, strict=True):
        stripes.subtract(patch, grid.cube_channels(span), indices(y), indices(x))
    channels = channel_noise(patches, mapper)
    present = ~np.isnan(channels.rms)
    if not present.any():
        return None
    # A channel that is blank in the sample may not be elsewhere, so it keeps a weight.
    effective = np.where(present, channels.effective, channels.usual)
    reference = np.minimum(channels.usual, effective)
    weights = (reference / effective**2 / grid.binning).astype(np.float32)
    gain = grid.bin(present * (reference / effective) ** 2).astype(np.float32)
    response = (grid.bin(present * weights) * grid.binning).astype(np.float32)
    blocks = list(mapper(lambda patch: _weighted(patch, weights, grid.binning), patches))
    del patches, patch
    chunk_kms = float(grid.cube.spectral.width_kms[grid.cube_channels(span)].sum())
    chunk = NoiseChunk(
        core=core,
        span=span,
        channels=channels,
        stripes=stripes,
        weights=weights,
        gain=gain,
        response=response,
        segments=None if plain else BaselineSegments.split(response, gain, chunk_kms),
        typical_step=1.0,
        filter_rms=np.zeros(0),
    )
    steps = list(mapper(partial(sky.difference_map, usable=chunk.usable), blocks))
    chunk = replace(chunk, typical_step=float(median_present(np.concatenate(steps, axis=None))))
    if not chunk.typical_step > _ROUNDING_STEP:
        return None
    chunk = _with_typical_noise(chunk, blocks, steps)
    list(mapper(chunk.normalise, blocks))
    filter_rms = filter_noise(blocks, chunk.usable, mapper)
    unit = float(filter_rms[0, _UNIT_BOXCAR] / np.sqrt(WIDTHS[_UNIT_BOXCAR]))
    return replace(chunk, unit=unit, filter_rms=filter_rms / unit) if unit > 0 else None


def _weighted(patch: np.ndarray, weights: np.ndarray, binning: int) -> np.ndarray:
    patch *= weights[:, None, None]
    block = patch[::binning].copy()
    for offset in range(1, binning):
        part = patch[offset::binning]
        block[: len(part)] += part
    return block


def _with_typical_noise(
    chunk: NoiseChunk, blocks: list[np.ndarray], maps: list[np.ndarray]
) -> NoiseChunk:
    """Measure the noise of wide sums from differences, which hold no continuum."""
    if chunk.segments is None:
        return chunk
    noises = (sky.relative_noise(each, chunk.typical_step, chunk.usable) for each in maps)
    pixels = np.hstack(
        [
            (block[:, ::2, ::2] / noise[::2, ::2]).reshape(len(block), -1)
            for block, noise in zip(blocks, noises, strict=True)
        ]
    )
    good = pixels[chunk.usable]
    gap = max(min(3, len(good) - 1), 1)
    steps = (good[gap:] - good[:-gap])[evenly(len(good), 32)].ravel()
    typical_rms = float(np.fmin(robust_rms(steps) / np.sqrt(2), 2 * chunk.typical_step))
    noise = chunk.segments.noise[:, None].astype(float)
    jumps = np.diff(chunk.segments.means(pixels), axis=0) / np.hypot(noise[1:], noise[:-1])
    wide_rms = float(quieter_side_rms(jumps.ravel(), jumps.size))
    return replace(chunk, wide_rms=float(np.fmax(wide_rms, typical_rms)))
