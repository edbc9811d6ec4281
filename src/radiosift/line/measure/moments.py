"""The moments of one source, in channels."""

from typing import NamedTuple

import numpy as np

from radiosift.line.noise.correlation import Correlation, gaussian_matrix

LEAST_PIXEL_SNR = 3.0
LEAST_SMOOTHED_SNR = 2.0


class Moments(NamedTuple):
    """Maps of shape (y, x).

    Attributes
    ----------
    depth : ndarray
        The channels in the mask that have data.
    snr : ndarray
        Of the sum over them; NaN outside the mask.
    centre, spread : ndarray
        The mean channel of the line and its rms width; NaN where it is too faint to have them.
    """

    depth: np.ndarray
    snr: np.ndarray
    centre: np.ndarray
    spread: np.ndarray


def measure_moments(
    data: np.ndarray, mask: np.ndarray, rms: np.ndarray, correlation: Correlation, w20: float
) -> Moments:
    """Measure from (channel, y, x) arrays; `data` is positive for the source, and finite.

    The mask of a faint source holds mostly noise, which a ratio of sums would turn into wild
    velocities. So a velocity is measured only in pixels that are detected, and from the voxels
    that stand out in a smoothed copy. The weights are not smoothed, which keeps the resolution.
    """
    count = mask.sum(axis=0, dtype=np.int32)
    sigma_channels = max(1.0, w20 / 8)
    smoothed = _smooth(data, (sigma_channels, *correlation.sigma_pix))
    level = LEAST_SMOOTHED_SNR * correlation.after_smoothing(sigma_channels)
    weights = data * (mask & (smoothed > level * rms))
    channels = np.arange(len(data), dtype=float)
    total, first, second = np.tensordot([channels**0, channels, channels**2], weights, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = (rms**2).sum(axis=0, where=mask) / count * correlation.over_channels(count)
        snr = data.sum(axis=0, where=mask) / np.sqrt(variance)
        centre = first / total
        known = (
            (snr >= LEAST_PIXEL_SNR) & (total > 0) & (abs(2 * centre - channels[-1]) < len(data))
        )
        centre[~known] = np.nan
        spread = np.sqrt(second / total - centre**2)
    return Moments(count, snr.astype(np.float32), centre, spread)


def _smooth(data: np.ndarray, sigmas: tuple[float, ...]) -> np.ndarray:
    """Matrix products beat a sliding filter several times over at the size of a source."""
    z, y, x = (
        gaussian_matrix(size, sigma) / np.float32(np.sqrt(2 * np.pi) * sigma)
        for size, sigma in zip(data.shape, sigmas, strict=True)
    )
    return y @ (z @ data.reshape(len(data), -1)).reshape(data.shape) @ x
