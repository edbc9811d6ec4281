"""Measure at a given place, with a given shape, whether or not the search found anything there."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from radiosift.core.beam import ellipse_axes, gaussian_area
from radiosift.core.gaussians import profile, squared_distance
from radiosift.core.grid import Grid
from radiosift.core.quality import LIMIT_SIGMA, Quality
from radiosift.core.windows import Window, divided, indices
from radiosift.line.measure.apertures import trimmed, window_around
from radiosift.line.measure.sources import edge_flags
from radiosift.line.measure.sums import MaskSums
from radiosift.line.noise.model import NoiseModel
from radiosift.line.pyramid import KERNEL_FWHM, WIDTHS
from radiosift.line.source import Estimate, Line, Source

_UNKNOWN = Estimate(np.nan, np.nan)
# The weights for a point are a filter of the search, whose noise has been measured.
_FILTER = KERNEL_FWHM[1] ** 2 * np.eye(2)
# Weights as wide as the source would lose 14% of a flat disc. With three times its area they lose
# 3%, and have 15% more noise.
_WEIGHT_AREAS = 3.0
_LEAST_SEEN = 0.2
_SLAB_VOXELS = 2**21


@dataclass(frozen=True)
class Template:
    """What a forced source is taken to look like. Its ellipses are FWHM, in pixels of the grid.

    `shape` is without the beam, and `beam_excess` is what the local beam has over the grid's.
    """

    xyz: np.ndarray
    channels: float
    shape: np.ndarray = field(default_factory=lambda: np.zeros((2, 2)))
    beam_excess: np.ndarray = field(default_factory=lambda: np.zeros((2, 2)))

    def apparent(self, grid: Grid) -> np.ndarray:
        return grid.beam + self.beam_excess + self.shape

    def reach(self, grid: Grid) -> np.ndarray:
        """Give how far its mask reaches, as (x, y, z) in the cube's pixels."""
        sky = np.sqrt((self.apparent(grid) + _FILTER).diagonal()) * grid.step
        return np.append(sky, max(self.channels / 2, 0.5))

    def offsets(self, window: Window, grid: Grid) -> np.ndarray:
        """Give the offsets on the grid of a window's pixels, shape (y, x, xy)."""
        pixels = np.stack(np.meshgrid(indices(window[2]), indices(window[1])), axis=-1)
        return (pixels - self.xyz[:2]) / grid.step

    def distance2(self, window: Window, grid: Grid) -> np.ndarray:
        """Give each voxel's squared distance: 1 at the mask's rim, and infinite off the line."""
        sky = squared_distance(self.offsets(window, grid), self.apparent(grid) + _FILTER)
        on_line = np.abs(indices(window[0]) - self.xyz[2]) <= self.reach(grid)[2]
        return np.where(on_line[:, None, None], sky.astype(np.float32), np.float32(np.inf))

    def mask(self, grid: Grid) -> tuple[Window, np.ndarray]:
        window = window_around(self.xyz, self.reach(grid), grid.cube.shape)
        distance2 = self.distance2(window, grid)
        return trimmed(window, distance2 <= max(1, distance2.min()))


@dataclass(frozen=True)
class _Channels:
    """For each channel of a mask, sums over the voxels that have data and count.

    They are of the weights, and of the weights times the data, the model and the variance.
    """

    weight: np.ndarray
    data: np.ndarray
    model: np.ndarray
    variance: np.ndarray
    peak: float
    touches_blank: bool

    @classmethod
    def gather(
        cls,
        window: Window,
        mask: np.ndarray,
        weights: np.ndarray,
        model: np.ndarray,
        noise: NoiseModel,
    ) -> Self:
        sums, peak, touches_blank = [], np.nan, False
        for part in divided(window[0], min(-(-mask.size // _SLAB_VOXELS), len(mask))):
            data, rms = noise.line_data((part, *window[1:])), noise.rms((part, *window[1:]))
            wanted = mask[indices(part) - window[0].start]
            present = wanted & ~np.isnan(data) & ~np.isnan(rms)
            terms = (1, data, model, rms.astype(float) ** 2)
            sums.append([np.sum(np.where(present, each, 0) * weights, (1, 2)) for each in terms])
            peak = np.fmax.reduce(data[present], initial=peak)
            touches_blank |= bool((present != wanted).any())
        weight, data, model, variance = np.concatenate(sums, axis=1)
        return cls(weight, data, model, variance, float(peak), touches_blank)


def measure_at(
    template: Template, noise: NoiseModel, taken: Callable[[Window], np.ndarray] | None = None
) -> Source:
    """Measure the flux of a source that looks like `template`. It may be negative.

    `taken` says which voxels of a window are other sources', and so are left out.
    """
    grid = noise.grid
    window, whole = template.mask(grid)
    mask = whole if taken is None else whole & ~taken(window)
    weights, model = _weights_and_model(template, window, np.asarray(whole.any(axis=0)), grid)
    sums = _Channels.gather(window, mask, weights, model, noise)
    flags = Quality.FORCED | edge_flags(window, grid.cube.shape)
    flags |= Quality.TOUCHES_BLANK * sums.touches_blank | Quality.BLENDED * bool(
        (mask != whole).any()
    )
    total, rms, seen = _UNKNOWN, np.nan, sums.model.mean()
    if seen > _LEAST_SEEN * np.sum(weights * model):
        rms = np.sqrt(sums.variance.sum() / sums.weight.sum())
        share = sums.weight.mean() / weights.sum()
        error = rms * _sum_rms(weights, len(mask), template.xyz[2], noise) * np.sqrt(share)
        area = gaussian_area(template.apparent(grid)) * grid.step.prod()
        total = Estimate(sums.data.sum() / seen * area, error / seen * area)
    snr = total.value / total.error
    place = dict(
        zip("xyz", (Estimate(float(value), np.nan) for value in template.xyz), strict=True)
    )
    axes = (
        ellipse_axes(template.shape + template.beam_excess)
        if template.shape.any()
        else [np.nan] * 3
    )
    line = Line(
        **place,
        integrated_flux=total,
        **dict.fromkeys(("w20", "w50", "kinematic_angle", "inclination"), _UNKNOWN),
        **{
            name: Estimate(value, np.nan)
            for name, value in zip(("major", "minor", "angle"), axes, strict=True)
        },
    )
    window, mask = trimmed(window, mask if mask.any() else whole)
    return Source(
        line=line,
        window=window,
        mask=mask,
        mask_flux=MaskSums.gather(window, mask, 1, noise, None).total(),
        score=np.nan,
        snr=float(snr),
        peak=sums.peak,
        rms=float(rms),
        flags=Quality(flags | Quality.UPPER_LIMIT * bool(snr < LIMIT_SIGMA)),
    )


def strongest_channel(template: Template, noise: NoiseModel) -> float:
    """Find where in the whole band a line like `template` has the greatest signal-to-noise."""
    grid, channels = noise.grid, noise.grid.cube.shape[0]
    (_, y, x), mask = template.mask(grid)
    window, plane = (slice(0, channels), y, x), np.asarray(mask.any(axis=0))
    weights, model = _weights_and_model(template, window, plane, grid)
    everywhere = np.broadcast_to(plane, (channels, *plane.shape))
    sums = _Channels.gather(window, everywhere, weights, model, noise)
    width = int(np.clip(round(template.channels), 1, channels))
    signal, variance, seen = (
        np.convolve(each, np.ones(width), "valid")
        for each in (sums.data, sums.variance, sums.model)
    )
    usable = (seen > seen.max() / 2) & (variance > 0)
    snr = np.where(usable, signal / np.sqrt(np.where(usable, variance, 1)), -np.inf)
    return float(np.argmax(snr) + (width - 1) / 2)


def _weights_and_model(
    template: Template, window: Window, plane: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    offsets = template.offsets(window, grid)
    weights = plane * profile(offsets, _FILTER + _WEIGHT_AREAS * template.shape)
    return weights, profile(offsets, template.apparent(grid))


def _sum_rms(weights: np.ndarray, channels: int, z: float, noise: NoiseModel) -> float:
    """Give the noise of a weighted sum of voxels of unit rms, from that of the search's filters."""
    grid = noise.grid
    chunk, length = noise.chunk_at(z / grid.binning), channels / grid.binning
    powers = [np.interp(length, WIDTHS, each**2 / WIDTHS) for each in chunk.filter_rms[1:]]
    # The Gaussian filter that averages over as much sky as the weights do.
    area = weights.sum() ** 2 / np.sum(weights**2) / grid.step.prod()
    fwhm2 = max(area / (2 * gaussian_area(np.eye(2))), KERNEL_FWHM[1] ** 2)
    power = (
        np.interp(np.log(fwhm2), 2 * np.log(KERNEL_FWHM[1:]), powers * KERNEL_FWHM[1:] ** 2) / fwhm2
    )
    return float(np.sqrt(length * power) * chunk.unit * grid.binning * weights.sum())
