"""The spectral axis of a cube."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from astropy.wcs import WCS

C_KMS = 299792.458
HI_HZ = 1420405751.768
WIDEST_LINE_CHANNEL_KMS = 200
"""Wider channels are continuum."""

# What the search assumes of channels whose width is unknown: those that it was trained on.
_NOMINAL_CHANNEL_KMS = 15.0


@dataclass(frozen=True)
class SpectralAxis:
    """Where each channel lies.

    A frequency axis with no rest frequency has no redshifts, and a velocity axis with none has
    no frequencies. Both have rest-frame channel widths, which need only frequency ratios.
    An axis that is not `known` has neither, and its widths are nominal: never report them.

    Attributes
    ----------
    frequency_hz, redshift : ndarray, shape (channel,), or None
    frame : str
        The FITS SPECSYS, or empty.
    wcs : WCS
        The axis as the file gives it, for writing products.
    lone_width_kms : float
        The width of an image's only channel; NaN if the file does not give it.
    """

    frequency_hz: np.ndarray | None
    redshift: np.ndarray | None
    rest_frequency_hz: float | None
    frame: str
    wcs: WCS
    unknown_channels: int = 0
    lone_width_kms: float = np.nan

    @classmethod
    def unknown(cls, channels: int) -> Self:
        return cls(None, None, None, "", WCS(naxis=1), channels)

    @property
    def known(self) -> bool:
        return self.frequency_hz is not None or self.redshift is not None

    @cached_property
    def _log_frequency(self) -> np.ndarray:
        if self.frequency_hz is not None:
            return np.log(self.frequency_hz)
        assert self.redshift is not None
        return -np.log1p(self.redshift)

    @cached_property
    def width_kms(self) -> np.ndarray:
        """The rest-frame width of each channel; always positive."""
        if not self.known:
            return np.full(self.unknown_channels, _NOMINAL_CHANNEL_KMS)
        if len(self._log_frequency) == 1:
            return np.array([self.lone_width_kms])
        return C_KMS * np.abs(np.gradient(self._log_frequency))

    @property
    def recedes(self) -> bool:
        """Whether later channels have higher redshift."""
        return self.known and bool(self._log_frequency[-1] < self._log_frequency[0])

    @property
    def is_hi(self) -> bool:
        return self.rest_frequency_hz is not None and abs(self.rest_frequency_hz / HI_HZ - 1) < 1e-4

    def frequency_at(self, channel: np.ndarray) -> np.ndarray:
        """Hz at fractional channels; NaN if unknown."""
        return _interpolate(self.frequency_hz, channel)

    def redshift_at(self, channel: np.ndarray) -> np.ndarray:
        """Redshift at fractional channels; NaN if unknown."""
        return _interpolate(self.redshift, channel)

    def wavelength_ratio_at(self, channel: np.ndarray) -> np.ndarray:
        """Give the wavelength at fractional channels over that at the axis's reference pixel."""
        frequency = np.exp(self._log_frequency)
        step = (frequency[-1] - frequency[0]) / max(len(frequency) - 1, 1)
        return (frequency[0] + step * (self.wcs.wcs.crpix[0] - 1)) / _interpolate(
            frequency, channel
        )

    def width_at(self, channel: np.ndarray) -> np.ndarray:
        """Rest-frame km/s per channel at fractional channels."""
        return _interpolate(self.width_kms, channel)

    def cut(self, channels: slice) -> Self:
        return replace(
            self,
            frequency_hz=None if self.frequency_hz is None else self.frequency_hz[channels],
            redshift=None if self.redshift is None else self.redshift[channels],
            wcs=self.wcs[channels],
            unknown_channels=len(range(self.unknown_channels)[channels]),
            lone_width_kms=float(np.median(self.width_kms[channels])),
        )


def _interpolate(values: np.ndarray | None, channel: np.ndarray) -> np.ndarray:
    if values is None:
        return np.full(np.shape(channel), np.nan)
    return np.interp(channel, np.arange(len(values)), values)


def line_width(spectrum: np.ndarray, fraction: float) -> float:
    """Channels between the outermost crossings of `fraction` of the peak, which is positive."""
    return float(line_widths(spectrum[None], fraction)[0])


def line_widths(spectra: np.ndarray, fraction: float) -> np.ndarray:
    """As `line_width`, for shape (n, channel)."""
    padded, rows = np.zeros((len(spectra), spectra.shape[1] + 2)), np.arange(len(spectra))
    padded[:, 1:-1] = spectra
    level = fraction * padded.max(axis=1)
    widths = np.full(len(spectra), spectra.shape[1] + 1.0)
    for side in (padded, padded[:, ::-1]):
        first = np.argmax(side >= level[:, None], axis=1)
        inner, outer = side[rows, first], side[rows, first - 1]
        widths -= first - (inner - level) / (inner - outer)
    return widths
