"""An image at several resolutions. Pixel i of level k is centred on the image's i * 2**k."""

from functools import cache

import numpy as np

from radiosift.core.sampling import Kernel, Sampler, gaussian

LEVELS = 6
NOISE_SAMPLES = 128
"""A level's noise is measured on at most so many pixels a side."""
NOISE_PRIOR = 30
"""It takes so many to outweigh what the finer level predicts of that noise."""

# Before each halving: enough to leave two pixels across anything.
_SMOOTHING_FWHM = 3.6
_ROWS_AT_ONCE = 8


def blur(level: np.ndarray | int) -> np.ndarray:
    """The FWHM ellipse, in the image's pixels, by which a level has been smoothed."""
    return np.multiply.outer(_SMOOTHING_FWHM**2 * (4.0**level - 1) / 3, np.eye(2))


def pyramid(image: np.ndarray) -> list[np.ndarray]:
    levels = [image]
    for _ in range(1, LEVELS):
        levels.append(halved(levels[-1]))
    return levels


def halved(image: np.ndarray) -> np.ndarray:
    """Smooth an image, and keep every other row and column."""
    down, across = map(_halving, image.shape)
    return across.apply(down.apply(image[None], 1), 2)[0]


@cache
def _halving(size: int) -> Sampler:
    kernel = Kernel(gaussian(_SMOOTHING_FWHM).weight, 1.5 * _SMOOTHING_FWHM)
    return Sampler(np.arange(0, size, 2.0), kernel, slice(0, size))


def filtered(image: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Correlate with a small square kernel. As matrix products, it is far faster than by FFT."""
    (rows, columns), side = image.shape, len(kernel)
    padded = np.pad(image, ((side // 2, side // 2 + -rows % _ROWS_AT_ONCE), (side // 2,) * 2))
    shifted = np.lib.stride_tricks.sliding_window_view(padded, columns, axis=1)
    band = np.zeros((_ROWS_AT_ONCE, _ROWS_AT_ONCE + side - 1, side), np.float32)
    for row in range(_ROWS_AT_ONCE):
        band[row, row : row + side] = kernel
    out = np.empty((len(padded) - side + 1, columns), np.float32)
    for row in range(0, rows, _ROWS_AT_ONCE):
        strip = np.ascontiguousarray(shifted[row : row + band.shape[1]]).reshape(-1, columns)
        np.matmul(band.reshape(_ROWS_AT_ONCE, -1), strip, out=out[row : row + _ROWS_AT_ONCE])
    return out[:rows]
