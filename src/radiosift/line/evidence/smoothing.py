"""Adaptive smoothing: each block takes the value of the smallest filter in which it is significant.

What one filter finds is taken out before the next, so a bright source does not spread into empty
sky, and the search goes on to the size of the field and of the band. The noise of each filter is
measured on whichever sign is quieter, since sources have one sign and noise has both.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from radiosift.core.statistics import RMS_PER_MEDIAN
from radiosift.line.evidence.block_noise import BlockNoise
from radiosift.line.evidence.blocks import doubled, halved

THRESHOLD = 3.8

BRIGHTNESS, ERROR, CHI2, FOUND = range(4)
"""The planes of the result: the signed value, its noise, a share of the squared signal-to-noise,
which adds up over a source, and 1 where anything was found."""

# Inside a source, the threshold falls by this share of its square, which takes in faint skirts.
_HYSTERESIS = 0.8
_MOST_VALUES = 20_000
# A filter that is less covered by data, or has a smaller share of either sign, shows no noise.
_LEAST_COVER, _LEAST_SHARE = 0.3, 0.1
_BALANCED_SHARE = 0.4
_EXCESS_SIGMAS = 3.0
# The outline of what a coarse filter found is where it interpolates to this.
_LEAST_FOUND = 0.4
# On filters that a field has so few of, this share of a ripple is left.
_FEW_CELLS, _UNEVEN = 12, 0.1


@dataclass(frozen=True)
class FilterNoise:
    """The variance after one filter: `typical` times a factor for each channel and each pixel."""

    typical: float
    channels: np.ndarray
    pixels: np.ndarray

    def variance(self) -> np.ndarray:
        return np.float32(self.typical) * self.channels[:, None, None] * self.pixels


@dataclass
class AdaptiveSmoothing:
    """`filters` fills, by the number of halvings on the sky and along the spectrum, as it runs.

    `channels` is what is known already of each one's variance over the typical. Filters double
    while an axis has `fewest_cells`. `ripple` is the rms of one that was subtracted,
    which is never quite even across the field.
    """

    noise: BlockNoise
    channels: np.ndarray
    ripple: float
    fewest_cells: int
    filters: dict[tuple[int, int], FilterNoise] = field(default_factory=dict)

    def run(self, data: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Shape (4, z, y, x), for `data` that are in units of `noise.sky` and zero if missing."""
        found = self._on_sky(np.stack([data, present, np.zeros_like(data)], dtype=np.float32), 0)
        return np.zeros((FOUND + 1, *data.shape), np.float32) if found is None else found

    def sum_variance(self, places: np.ndarray) -> float:
        """What each of some blocks, at (3, n) indices, adds to the variance of their sum."""
        z, y, x = places
        area = len(np.unique(y * (x.max() + 1) + x))
        sizes = np.log2([np.sqrt(area) / 2, len(z) / area / 2])
        levels, local = self._levels(sizes), np.multiply(*self.excess_at(sizes, z, y, x))
        excess = self.filters[levels].typical / self.noise.variance(*levels)
        return excess * self.noise.area * float(np.mean(local * self.noise.sky[y, x] ** 2))

    def excess_at(self, sizes: np.ndarray, z: Any, y: Any, x: Any) -> tuple[Any, Any]:
        """The channels' and the pixels' factors, for these logarithms of a filter's two sizes."""
        sky, spectral = levels = self._levels(sizes)
        known = self.filters[levels]
        return known.channels[z >> spectral], known.pixels[y >> sky, x >> sky]

    def _levels(self, sizes: np.ndarray) -> tuple[int, int]:
        sky, spectral = np.clip(sizes, 0, max(self.filters)).astype(int).tolist()
        return sky, spectral

    def _on_sky(self, state: np.ndarray, sky: int) -> np.ndarray | None:
        """`state` stacks the sum that is left, the share of data left, and the sign found."""
        found = self._along_spectrum(state, sky, 0)
        if max(state.shape[2:]) < self.fewest_cells:
            return found
        if found is not None:
            _take_out(state, found)
        return _filled(found, self._on_sky(halved(state, 2, 3), sky + 1), state.shape, 2, 3)

    def _along_spectrum(self, state: np.ndarray, sky: int, spectral: int) -> np.ndarray | None:
        found = self._significant(state, sky, spectral)
        if state.shape[1] < self.fewest_cells:
            return found
        wider = self._along_spectrum(halved(state, 1), sky, spectral + 1)
        return _filled(found, wider, state.shape, 1)

    def _significant(self, state: np.ndarray, sky: int, spectral: int) -> np.ndarray | None:
        """Find what stands out in one filter, and take it out of `state`."""
        total, cover, sign = state
        values = total / np.sqrt(np.maximum(cover, np.float32(_LEAST_COVER**2)))
        noise = self.filters[sky, spectral] = self._measure(values, cover, sky, spectral)
        lowest = THRESHOLD * math.sqrt(noise.typical * (1 - _HYSTERESIS))
        near = np.abs(values) > np.where(
            sign, np.float32(lowest), np.float32(THRESHOLD * noise.typical**0.5)
        )
        z, y, x = np.unravel_index(np.flatnonzero(near), near.shape)
        rms = np.sqrt(noise.typical * noise.channels[z] * noise.pixels[y, x])
        snr = values[z, y, x] / rms
        kept = snr**2 > THRESHOLD**2 * (1 - _HYSTERESIS * sign[z, y, x] * np.sign(snr))
        if not kept.any():
            return None
        at, snr, cells = (z[kept], y[kept], x[kept]), snr[kept], 4**sky * 2**spectral
        error = rms[kept] / np.sqrt(np.maximum(cover[at], _LEAST_COVER**2))
        per_sample = max(self.noise.area / self.noise.variance(sky, spectral), cells)
        found = np.zeros((FOUND + 1, *total.shape), np.float32)
        found[:, *at] = snr * error, error, snr**2 / per_sample, np.ones(len(snr))
        total[at], cover[at], sign[at] = 0, 0, np.sign(snr)
        return found

    def _measure(
        self, values: np.ndarray, cover: np.ndarray, sky: int, spectral: int
    ) -> FilterNoise:
        """The filter is at least as noisy as the next finer ones imply, everywhere."""
        channels, pixels = np.ones(len(values), np.float32), np.ones(values.shape[1:], np.float32)
        if not self.filters:
            channels *= self.channels
        for finer in ((sky, spectral - 1), (sky - 1, spectral)):
            if known := self.filters.get(finer):
                along, across = ((0,), ()) if finer[0] == sky else ((), (0, 1))
                channels = np.maximum(channels, 1 + halved(known.channels - 1, *along))
                pixels = np.maximum(pixels, 1 + halved(known.pixels - 1, *across))
        usable = cover > _LEAST_COVER
        scaled = values * usable
        if max(channels.max(), pixels.max()) > 1:
            scaled /= np.sqrt(channels[:, None, None] * pixels)
        cells = self.noise.area / self.noise.variance(sky, 0) / 4**sky
        sample = scaled.ravel()[:: -(-scaled.size // _MOST_VALUES) | 1]
        measured, share = _quieter_variance(sample)
        samples = share * min(np.count_nonzero(usable) / cells, len(sample))
        doubt = (1 + _EXCESS_SIGMAS / np.sqrt(max(samples, 1))) ** 2
        typical = max(self._expected(sky, spectral), measured / doubt)
        # An interferometer has less noise on large scales, which single channels show well.
        if sky and not spectral and share > _BALANCED_SHARE and self.noise.is_measured:
            typical = min(typical, measured * doubt)
        if max(values.shape[1:]) < _FEW_CELLS:
            typical = max(typical, (_UNEVEN * self.ripple) ** 2)
        counts, sizes = usable.astype(np.float32), np.abs(scaled)
        pixels = pixels * _excess(scaled, sizes, counts, typical, (0,), 2)
        channels = channels * _excess(scaled, sizes, counts, typical, (1, 2), cells)
        return FilterNoise(typical, channels, pixels)

    def _expected(self, sky: int, spectral: int) -> float:
        """The theory's variance, times what finer filters had beyond it on the sky and in depth."""

        def excess(*levels: int) -> float:
            if min(levels) < 0:
                return 1.0
            return self.filters[levels[0], levels[1]].typical / self.noise.variance(*levels)

        return self.noise.variance(sky, spectral) * (
            excess(sky - 1, spectral) * excess(sky, spectral - 1) / excess(sky - 1, spectral - 1)
        )


def _quieter_variance(values: np.ndarray) -> tuple[float, float]:
    """From the sign with the smaller values, or zero if one is rare; and the rarer's share."""
    ordered = np.sort(values)
    below, above = ordered.searchsorted(0), len(ordered) - ordered.searchsorted(0, "right")
    if min(below, above) <= max(_LEAST_SHARE * (below + above), 2):
        return 0.0, 0.0
    median = float(min(-ordered[below // 2], ordered[~(above // 2)]))
    return (RMS_PER_MEDIAN * median) ** 2, min(below, above) / (below + above)


def _excess(
    values: np.ndarray,
    sizes: np.ndarray,
    counts: np.ndarray,
    variance: float,
    axes: tuple[int, ...],
    per_sample: float,
) -> np.ndarray:
    """For each channel or pixel, its variance over the typical, or 1 if that may be chance."""
    count = np.maximum(counts.sum(axis=axes), 1)
    twice_quieter = sizes.sum(axis=axes) - np.abs(values.sum(axis=axes))
    ratio = twice_quieter / count * np.float32(np.sqrt(np.pi / 2 / variance))
    return np.where(ratio > 1 + _EXCESS_SIGMAS * np.sqrt(per_sample / count), ratio**2, 1)


def _take_out(state: np.ndarray, found: np.ndarray) -> None:
    taken, (total, cover, sign) = np.flatnonzero(found[FOUND] > 0), state.reshape(len(state), -1)
    total[taken], cover[taken], sign[taken] = 0, 0, np.sign(found[BRIGHTNESS].ravel()[taken])


def _filled(
    fine: np.ndarray | None, coarse: np.ndarray | None, shape: tuple[int, ...], *axes: int
) -> np.ndarray | None:
    """What a coarser filter found, wherever a finer one found nothing."""
    if coarse is None:
        return fine
    spread = doubled(coarse, shape, *axes).reshape(FOUND + 1, -1)
    fine = np.zeros((FOUND + 1, *shape[1:]), np.float32) if fine is None else fine
    flat = fine.reshape(spread.shape)
    new = np.flatnonzero((spread[FOUND] > _LEAST_FOUND) & (flat[FOUND] == 0))
    for plane, values in zip(flat, spread, strict=True):
        plane[new] = values[new] / spread[FOUND, new]
    return fine
