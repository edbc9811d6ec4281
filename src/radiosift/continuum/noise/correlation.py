"""How noise is correlated between an image's pixels, and the stamps on which that is undone.

With natural weighting the image is already matched to a point, and a plain least-squares fit,
which smooths it again, loses 13% of the signal-to-noise. Other images have stripes or ripples that
should count for less. A fit to whitened pixels is right for all of them, and so are its errors.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiosift.core.gaussians import profile

LAG = 16

_PATCH = 64
_MOST_PATCHES = 36
_CLIP = 3.5
_SMOOTH_TERMS = 4
_LAGS = np.stack(np.meshgrid(np.arange(-LAG, LAG + 1), np.arange(-LAG, LAG + 1)), axis=-1)


def gaussian_correlation(ellipse: np.ndarray) -> np.ndarray:
    """The correlation at offsets up to LAG, shape (y, x), for a Gaussian of FWHM `ellipse`."""
    return profile(_LAGS, ellipse)


def measure_correlation(scaled: np.ndarray, beam: np.ndarray) -> np.ndarray:
    """As `gaussian_correlation`, of an image in units of its noise, with zero for blanks."""
    height, width = (min(size, _PATCH) for size in scaled.shape)
    windows = np.lib.stride_tricks.sliding_window_view(scaled, (height, width))
    stride = max(int((scaled.size / (4 * _MOST_PATCHES)) ** 0.5), _PATCH // 2)
    patches = windows[::stride, ::stride].reshape(-1, height, width)
    usable = (patches != 0) & (np.abs(patches) < _CLIP)
    best = np.argsort(-usable.sum(axis=(1, 2)) // 64, kind="stable")[:_MOST_PATCHES]
    taper = np.outer(*(np.hanning(size + 2)[1:-1] ** 0.5 for size in (height, width)))
    weights = ((patches[best] != 0) * taper).astype(np.float32)
    sums = []
    for each in (np.clip(patches[best], -_CLIP, _CLIP) * weights, weights[:4]):
        power = np.abs(np.fft.rfft2(each, (_PATCH + LAG,) * 2)) ** 2
        lagged = np.fft.irfft2(power.sum(axis=0))[_LAGS[..., 1], _LAGS[..., 0]]
        sums.append(lagged / max(lagged[LAG, LAG], 1e-20))
    # A small image says little, so it leans on the usual case: noise correlated as the beam.
    trust = 1 / (1 + 1500 / max(min(weights.sum(), np.count_nonzero(scaled)), 1))
    return trust * sums[0] / np.maximum(sums[1], 0.5) + (1 - trust) * gaussian_correlation(beam)


@dataclass(frozen=True)
class WhitenedStamp:
    """A disc of pixels at `offsets` (pixel, xy). Noise on them, times `whitener`, is white.

    White noise times the transpose of `colourer` is the noise.
    """

    offsets: np.ndarray
    whitener: np.ndarray
    usual_chi2: float
    colourer: np.ndarray

    @classmethod
    def of(cls, radius: float, correlation: np.ndarray, typical: np.ndarray, floor: float) -> Self:
        """Scaled to give exact errors for the amplitude of a Gaussian of FWHM ellipse `typical`.

        White noise of variance `floor` is assumed on top, so that no fit leans on fine detail.
        """
        offsets = _LAGS[np.hypot(_LAGS[..., 0], _LAGS[..., 1]) <= radius]
        apart = offsets[:, None] - offsets + LAG
        power, modes = np.linalg.eigh(correlation[apart[..., 1], apart[..., 0]].astype(np.float32))
        # The most negative power shows how uncertain the others are.
        assumed = np.maximum(power, 0) + max(floor, -power[0])
        signal = (profile(offsets, typical) @ modes) ** 2 / assumed
        scale = np.sum(signal * np.maximum(power, 0) / assumed) / np.sum(signal)
        assumed *= max(scale, 0.3)
        whitener = (modes / np.sqrt(assumed)).astype(np.float32)
        power = np.maximum(power, 0)
        return cls(offsets, whitener, float(np.sum(power / assumed)), modes * np.sqrt(power))

    def cut_variance(self, models: np.ndarray, present: np.ndarray) -> np.ndarray:
        """How much the variance of each model's amplitude is understated when pixels are missing.

        Whitening takes the zeros there for data, and the step at their edge for a signal.
        """
        whitened = (models * present) @ self.whitener
        weights = (whitened @ self.whitener.T) * present
        true = np.sum((weights @ self.colourer) ** 2, axis=1)
        return np.maximum(true / (np.sum(whitened**2, axis=1) + 1e-20), 1)

    def without_smooth(self) -> Self:
        """Give a stamp that cannot see any cubic surface, as if one were fitted with each model."""
        x, y = (self.offsets / self.offsets.max()).T
        terms = [x**i * y**j for i in range(_SMOOTH_TERMS) for j in range(_SMOOTH_TERMS - i)]
        smooth = np.linalg.qr((terms @ self.whitener).T)[0]
        whitener = (self.whitener - self.whitener @ smooth @ smooth.T).astype(np.float32)
        usual_chi2 = float(np.sum((self.colourer.T @ whitener) ** 2))
        return replace(self, whitener=whitener, usual_chi2=usual_chi2)

    def peak_error(self, ellipse: np.ndarray) -> float:
        """Give the error of `matched_filter`, in units of the noise."""
        return 1 / float(np.linalg.norm(profile(self.offsets, ellipse) @ self.whitener))

    def matched_filter(self, ellipse: np.ndarray) -> np.ndarray:
        """Square weights, shape (y, x), that estimate the peak of a Gaussian in their middle."""
        whitened = profile(self.offsets, ellipse) @ self.whitener
        reach = self.offsets.max()
        kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
        kernel[*(self.offsets + reach).T[::-1]] = self.whitener @ whitened / (whitened @ whitened)
        return kernel
