"""Separable smoothing and resampling, as banded matrix products."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

FWHM_PER_SIGMA = float(np.sqrt(8 * np.log(2)))
# HI diameters are quoted at 1 solar mass per square parsec: about twice the disc's FWHM.
DIAMETER_PER_FWHM = 2.0

# Outputs per dense block: enough to keep BLAS busy, few enough to skip most of the zeros.
_BLOCK = 16

# The analysis low-pass filter of JPEG2000's 9/7 wavelet, from its centre outward; gain 1.
_LOW_PASS_97 = np.array(
    [0.602949018236, 0.266864118443, -0.078223266529, -0.016864118443, 0.026748757411]
)


@dataclass(frozen=True)
class Kernel:
    """A symmetric weighting function of distance in input pixels, zero beyond `reach`."""

    weight: Callable[[np.ndarray], np.ndarray]
    reach: float


def gaussian(fwhm: float) -> Kernel:
    sigma = fwhm / FWHM_PER_SIGMA
    return Kernel(lambda distance: np.exp(-0.5 * (distance / sigma) ** 2), 2.6 * sigma)


def lanczos(step: float, lobes: int = 3) -> Kernel:
    """The filter that removes what samples `step` pixels apart cannot hold."""
    step = max(step, 1.0)
    return Kernel(
        lambda distance: np.sinc(distance / step) * np.sinc(distance / step / lobes), lobes * step
    )


class Sampler:
    """Weighted means along one axis, at given positions. Data beyond the ends count as zero.

    Parameters
    ----------
    positions : ndarray
        Ascending, in input pixels.
    available : slice
        The input pixels that exist.

    Attributes
    ----------
    span : slice
        The input pixels that `apply` expects.
    """

    def __init__(self, positions: np.ndarray, kernel: Kernel, available: slice) -> None:
        self.size = len(positions)
        self._blocks = []
        for start in range(0, self.size, _BLOCK):
            centres = positions[start : start + _BLOCK]
            pixels = np.arange(
                int(np.ceil(centres[0] - kernel.reach)), int(centres[-1] + kernel.reach) + 1
            )
            distance = np.abs(pixels - centres[:, None])
            weights = np.where(distance <= kernel.reach, kernel.weight(distance), 0)
            weights /= weights.sum(axis=1, keepdims=True)
            exists = (pixels >= available.start) & (pixels < available.stop)
            first = max(int(pixels[0]), available.start)
            self._blocks.append((start, first, weights[:, exists].astype(np.float32, order="C")))
        _, last, weights = self._blocks[-1]
        self.span = slice(self._blocks[0][1], last + weights.shape[1])

    def apply(self, data: np.ndarray, axis: int, out: np.ndarray | None = None) -> np.ndarray:
        """Sample `data`, shape (channel, y, x), which covers `span` along `axis` (1 or 2).

        `out` must be contiguous.
        """
        shape = list(data.shape)
        shape[axis] = self.size
        out = np.empty(shape, np.float32) if out is None else out
        if axis == 2:
            data, target = data.reshape(-1, data.shape[2]), out.reshape(-1, self.size)
        for start, first, weights in self._blocks:
            first -= self.span.start
            taken = slice(first, first + weights.shape[1])
            made = slice(start, start + len(weights))
            if axis == 1:
                np.matmul(weights, data[:, taken], out=out[:, made])
            else:
                np.matmul(data[:, taken], weights.T, out=target[:, made])
        return out


def is_below(data: np.ndarray, limit: float = np.inf) -> bool:
    """In one quick pass. True only if all values are finite and smaller in size than `limit`."""
    # Unlike other products, this one does not warn of overflow.
    return float(np.vdot(data, data)) < limit**2


def low_pass_97(padded: np.ndarray, axis: int) -> np.ndarray:
    """One wavelet step: output i is centred on input 4 + 2 i, and the input ends 4 beyond."""
    moved = np.moveaxis(padded, axis, 0)
    count = (len(moved) - 7) // 2
    out = np.zeros((count, *moved.shape[1:]), np.float32)
    for offset in range(9):
        out += np.float32(_LOW_PASS_97[abs(offset - 4)]) * moved[offset : offset + 2 * count : 2]
    return np.moveaxis(out, 0, axis)
