"""How noise adds up over voxels that are not independent."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.core.beam import gaussian_area
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.line.noise.model import NoiseModel


@dataclass(frozen=True)
class Correlation:
    """Noise in a synthesis image is correlated like the beam itself.

    Attributes
    ----------
    sigma_pix : ndarray
        Of that Gaussian, as (y, x), with the area of the beam.
    channels : float
        The variance of a sum over many channels, relative to independent ones.
    """

    sigma_pix: np.ndarray
    channels: float

    @classmethod
    def at(cls, noise: NoiseModel, z: float) -> Self:
        grid = noise.grid
        area = gaussian_area(grid.beam) * grid.step.prod()
        sigma = (np.sqrt(grid.beam.diagonal()) * grid.step)[::-1] / FWHM_PER_SIGMA
        sigma *= np.sqrt(area / (2 * np.pi * sigma.prod()))
        return cls(sigma, float(np.clip(noise.correlation(z), 1, 4)))

    def over_sky(self, outline: np.ndarray) -> float:
        """The variance of a sum over a (y, x) mask, for noise of unit rms."""
        rows, columns = (
            gaussian_matrix(size, sigma)
            for size, sigma in zip(outline.shape, self.sigma_pix, strict=True)
        )
        return float((rows @ outline @ columns)[outline].sum())

    def over_channels(self, count: np.ndarray) -> np.ndarray:
        """The variance of a sum over `count` neighbouring channels, for noise of unit rms."""
        return count * (1 + (self.channels - 1) * (1 - 1 / np.maximum(count, 1)))

    def after_smoothing(self, sigma_channels: float) -> float:
        """The rms left by a Gaussian as wide as the beam on the sky, and this wide in channels."""
        spectral = self.channels / np.hypot(self.channels, 2 * np.sqrt(np.pi) * sigma_channels)
        return float(np.sqrt(spectral / 3))


def gaussian_matrix(size: int, sigma: float) -> np.ndarray:
    """A Gaussian of unit peak in the distance between row and column."""
    places = np.arange(size, dtype=np.float32) / np.float32(sigma)
    squares = np.square(places[:, None] - places)
    # Far tails would be subnormal numbers, which are slow to multiply.
    return np.where(squares < 30, np.exp(-0.5 * np.minimum(squares, 30)), 0)
