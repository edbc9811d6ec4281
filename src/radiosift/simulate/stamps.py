"""Put one galaxy on a telescope's pixels, and record what is true of it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft, ndimage, special

from radiosift.core.beam import ellipse_axes
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.core.spectral_axis import line_width
from radiosift.core.windows import Window
from radiosift.simulate.galaxies import DISC, Cloud
from radiosift.simulate.population import Galaxy
from radiosift.simulate.telescope import Response, Telescope

# For discs, and for other shapes, whose lines may have any width.
_VELOCITY_BIN_KMS, _VELOCITY_BINS = 5.0, 64
# Sharing particles between two pixels adds this to their variance, on average.
_DEPOSIT_VARIANCE = 1 / 6
# A beam with this axis ratio needs more room around a stamp than its mean width gives.
_ELONGATED = 2.0


@dataclass(frozen=True)
class Stamp:
    """A galaxy of unit total flux, before the beam.

    Attributes
    ----------
    corner : tuple of int
        The (channel, y, x) of the first voxel, which may lie outside the cube.
    snr, peak : float
        Ideal signal-to-noise, and brightest voxel after the beam, in noise of unit rms that is
        independent between channels.
    """

    sky: np.ndarray
    corner: tuple[int, int, int]
    snr: float
    peak: float

    def add_to(self, target: np.ndarray, window: Window, scale: float) -> None:
        """Add the part of `scale` times the stamp that lies in `window`, which `target` covers."""
        mine, theirs = [], []
        for corner, size, part in zip(self.corner, self.sky.shape, window, strict=True):
            low, high = max(corner, part.start), min(corner + size, part.stop)
            if low >= high:
                return
            mine.append(slice(low - corner, high - corner))
            theirs.append(slice(low - part.start, high - part.start))
        target[tuple(theirs)] += np.float32(scale) * self.sky[tuple(mine)]


def undo_deposit(response: Response) -> np.ndarray:
    """The Fourier factor that removes the blur of sharing particles between pixels."""
    return (1 / (np.sinc(response.kx) * np.sinc(response.ky)) ** 2).astype(np.float32)


def _offsets_pix(galaxy: Galaxy) -> np.ndarray:
    x, y = galaxy.cloud.xy * galaxy.diameter_pix
    turned = (x + 1j * y) * np.exp(1j * galaxy.angle_rad)
    return np.stack([turned.real, turned.imag])


def render(galaxy: Galaxy, telescope: Telescope, kms_per_channel: float) -> Stamp:
    """`kms_per_channel` is negative where later channels approach."""
    cloud = galaxy.cloud
    x, y = _offsets_pix(galaxy) + galaxy.centre[:0:-1, None]
    x0, y0 = int(np.floor(x.min())), int(np.floor(y.min()))
    columns, rows = int(x.max() - x0) + 2, int(y.max() - y0) + 2
    bin_kms = (
        _VELOCITY_BIN_KMS if cloud.shape == DISC else np.ptp(cloud.velocity_kms) / _VELOCITY_BINS
    )
    bins = np.rint(cloud.velocity_kms / bin_kms).astype(int)
    levels = np.arange(bins.min(), bins.max() + 1)
    (fx, ix), (fy, iy) = np.modf(x - x0), np.modf(y - y0)
    first = ((bins - levels[0]) * rows + iy.astype(int)) * columns + ix.astype(int)
    shares = [(1 - fx) * (1 - fy), fx * (1 - fy), (1 - fx) * fy, fx * fy]
    binned = np.bincount(
        np.concatenate([first, first + 1, first + columns, first + columns + 1]),
        np.concatenate(shares) / len(x),
        len(levels) * rows * columns,
    ).reshape(len(levels), -1)
    centres = galaxy.centre[0] + levels * bin_kms / kms_per_channel
    sigma = cloud.dispersion_kms / abs(kms_per_channel)
    z0 = int(np.floor(centres.min() - 3.5 * sigma))
    edges = np.arange(z0 - 0.5, centres.max() + 3.5 * sigma + 1)
    spread = np.diff(special.ndtr((edges[:, None] - centres) / sigma), axis=0)
    sky = (spread @ binned).reshape(-1, rows, columns).astype(np.float32)
    if cloud.shape != DISC:
        sky, y0, x0 = _evenly_blurred(sky, fy, fx), y0 - 1, x0 - 1

    reach = telescope.beam_pix if telescope.beam_ratio < _ELONGATED else telescope.beam_axes_pix[0]
    side = 8 * int(np.ceil((max(sky.shape[1:]) + 3 * reach) / 8))
    clean, information = _weights(telescope, side)
    transform = fft.rfft2(sky, (side, side))
    power = transform.real**2 + transform.imag**2
    brightest = fft.irfft2(transform[np.argmax(sky.max(axis=(1, 2)))] * clean)
    return Stamp(sky, (z0, y0, x0), float(np.sqrt(np.sum(power * information))), brightest.max())


def _evenly_blurred(sky: np.ndarray, *fractions: np.ndarray) -> np.ndarray:
    """Give a stamp the average blur of a deposit, and a margin of one pixel.

    The particles of a point all have one place in their pixel, so its width would depend on that.
    """
    sky = np.pad(sky, ((0, 0), (1, 1), (1, 1)))
    for axis, fraction in enumerate(fractions, 1):
        lack = _DEPOSIT_VARIANCE - np.mean(fraction * (1 - fraction))
        sky = ndimage.convolve1d(sky, [lack / 2, 1 - lack, lack / 2], axis, mode="constant")
    return sky


@lru_cache(maxsize=32)
def _weights(telescope: Telescope, side: int) -> tuple[np.ndarray, np.ndarray]:
    response = Response(telescope, (side, side))
    sharpen = undo_deposit(response)
    whitened = response.dirty * sharpen / response.noise
    return response.clean * sharpen, (whitened**2 * response.multiplicity).astype(np.float32)


def true_widths_kms(cloud: Cloud) -> tuple[float, float]:
    """W20 and W50 at unlimited spectral resolution."""
    step = 2.0 if cloud.shape == DISC else cloud.dispersion_kms / 5
    bins = np.rint((cloud.velocity_kms - cloud.velocity_kms.min()) / step).astype(int)
    spectrum = ndimage.gaussian_filter1d(
        np.pad(np.bincount(bins).astype(float), 30), cloud.dispersion_kms / step
    )
    return step * line_width(spectrum, 0.2), step * line_width(spectrum, 0.5)


def true_ellipse_pix(galaxy: Galaxy) -> tuple[float, float, float]:
    """Major and minor FWHM from second moments, and the angle from +x towards +y."""
    offsets = _offsets_pix(galaxy)
    return ellipse_axes(FWHM_PER_SIGMA**2 * offsets @ offsets.T / offsets.shape[1])
