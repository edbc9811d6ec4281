"""The noise of some blocks, from second differences along the spectrum.

Those hold no continuum and little of any line, however much of the field and the band it fills.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.core.statistics import (
    RMS_PER_MEDIAN,
    box_sum,
    evenly,
    median_present,
    shrink,
)
from radiosift.line.evidence.blocks import dilated

WHITE = 1 / (2 * np.pi)
"""The variance of the Gaussian correlation function that acts as none at all."""

_MOST_PLANES, _CORRELATED_VALUES = 96, 2**17
_RADIUS = 3
_LONE_SIGMAS = 4
# Data have faded where their noise is this many times under the typical, and nearby falls as far
# again or ends.
_FADING = 20
# Data with no noise at all are treated as having this much, relative to their greatest value.
_LEAST_NOISE = 1e-6


@dataclass(frozen=True)
class BlockNoise:
    """Attributes
    ----------
    sky : ndarray, shape (y, x)
        The rms of a block if channels are independent, and less than it if they are not.
    faded : ndarray of bool, shape (y, x)
        Where the data have been tapered or smoothed to almost nothing.
    correlation : two floats
        The variances of the noise's Gaussian correlation function on the sky, in blocks squared.
    is_measured : bool
        False if the data have no noise, or have lost it, so that `sky` is only a floor.
    """

    sky: np.ndarray
    faded: np.ndarray
    correlation: list[float]
    is_measured: bool

    @classmethod
    def measure(cls, data: np.ndarray, free: np.ndarray, beam: np.ndarray, least: float) -> Self:
        """From the `free` blocks of (z, y, x) `data`. `beam` is the FWHM ellipse, in blocks."""
        middle = np.arange(1, len(data) - 1)
        usable = (free[:-2] & free[1:-1] & free[2:])[:, ::2, ::2].sum(axis=(1, 2))
        middle = middle[4 * usable >= usable.max()]
        middle = middle[evenly(len(middle), _MOST_PLANES)]
        steps = (data[middle - 1] - 2 * data[middle] + data[middle + 1]) / np.float32(np.sqrt(6))
        steps *= free[middle - 1] & free[middle] & free[middle + 1]
        count = np.count_nonzero(steps, axis=0)
        own = RMS_PER_MEDIAN * median_present(np.where(steps != 0, np.abs(steps), np.nan), 0)
        least = max(least, _LEAST_NOISE * float(np.abs(data).max()))
        # Noise is about as correlated as the beam is wide, and in the same direction.
        some = steps[evenly(len(steps), max(_CORRELATED_VALUES // own.size, 1))]
        planes = np.clip(some / np.fmax(own, least), -_LONE_SIGMAS, _LONE_SIGMAS)
        widths = np.array([_correlation_fwhm(planes.swapaxes(axis, 2)) for axis in (2, 1)])
        scale = np.sqrt(np.prod(widths**2 * np.linalg.inv(beam).diagonal()))
        correlation = np.maximum(scale * np.linalg.eigvalsh(beam) / FWHM_PER_SIGMA**2, WHITE)
        area = float(np.sqrt(correlation.prod()) / WHITE / 2)
        # Lines have one sign, so where they leave no channel free the other limits the noise.
        quieter = np.minimum(data.max(axis=0), -data.min(axis=0))
        own = np.minimum(own, np.fmax(quieter, median_present(own.ravel())))
        sky, faded = _pooled(np.log(np.fmax(own, least)), count, max(area, 1))
        return cls(
            np.exp(sky).astype(np.float32),
            faded,
            correlation.tolist(),
            bool(2 * np.sum(own > least) > np.count_nonzero(count)),
        )

    def variance(self, sky_level: int, spectral_level: int) -> float:
        """The share of the variance that is left after so many halvings of each kind."""
        (along, across), sky, spectral = self.correlation, 4**sky_level - 1, 4**spectral_level - 1
        return ((1 + sky / along / 2) * (1 + sky / across / 2) * (1 + spectral / WHITE / 2)) ** -0.5

    @property
    def area(self) -> float:
        """The variance of a wide sum on the sky, over what independent blocks would give."""
        return math.sqrt(math.prod(self.correlation)) / WHITE


def _correlation_fwhm(planes: np.ndarray) -> float:
    """Of the Gaussian that has the correlation of neighbours along the last axis."""
    products = planes[..., 1:] * planes[..., :-1]
    squares = (planes[..., 1:] ** 2 + planes[..., :-1] ** 2) * (products != 0)
    correlation = np.clip(2 * products.sum() / (squares.sum() or 1), 0.05, 0.995)
    return float(FWHM_PER_SIGMA / np.sqrt(-2 * np.log(correlation)))


def _pooled(logs: np.ndarray, count: np.ndarray, area: float) -> tuple[np.ndarray, np.ndarray]:
    """A map that departs from the typical only as far as ever smaller parts of it show.

    Also says where the data have faded.
    """
    if not count.any():
        return logs, count > 0
    weight = count.astype(np.float32)
    typical = np.median(logs[count >= count.max() / 2])
    model = np.full(logs.shape, typical)
    for total, shared in (
        (lambda values: box_sum(values, _RADIUS), area),
        (lambda values: box_sum(values, _RADIUS - 1), area),
        # The seams of a mosaic or of a scan run along rows or columns.
        (lambda values: values.sum(axis=0, keepdims=True), np.sqrt(area)),
        (lambda values: values.sum(axis=1, keepdims=True), np.sqrt(area)),
        (lambda values: box_sum(values, 1), min(area, 9)),
    ):
        values = np.maximum(total(weight), 1)
        model += shrink(total(weight * (logs - model)) / values, 2 * np.sqrt(shared / values))
    scores = (logs - model) * np.sqrt(weight)
    scatter = RMS_PER_MEDIAN * np.median(np.abs(scores[count > 0]))
    # A lone quiet pixel is chance, unless it is where the data fade out towards their edge.
    scores = np.where(model < typical - 1, np.abs(scores), scores)
    model = np.where(scores > _LONE_SIGMAS * scatter, logs, model)
    lowest, gone = typical - np.log(_FADING), (count == 0) | (model < typical - 2 * np.log(_FADING))
    faded = (model < lowest) & (count > 0) & dilated(gone, *(0, 1) * round(2 * np.sqrt(area)))
    return np.where(faded, lowest, model), faded
