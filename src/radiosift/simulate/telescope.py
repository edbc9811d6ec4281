"""How a telescope samples the sky, and what its beam and noise look like."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from astropy.io import fits
from scipy import fft, special

from radiosift.core.beam import ellipse_axes, ellipse_matrix, gaussian_area
from radiosift.core.spectral_axis import HI_HZ


@dataclass(frozen=True, kw_only=True)
class Telescope:
    """Spatial frequencies are in cycles per beam FWHM.

    Attributes
    ----------
    beam_pix : float
        The geometric mean of the beam's two full widths.
    frequency_hz : float
        At the middle of the band.
    noise_power : float
        Noise power follows the beam's transform to this power: 1 to 1.2 in real cubes, 2 for
        white noise smoothed by the beam, and 0 for white noise.
    cutoff, hole : float
        The frequencies of the longest and shortest baselines.
    floor : float
        White noise power, relative to the peak of the noise spectrum.
    ripple : float
        The depth of the rings in the baseline density, which give the dirty beam its sidelobes.
    """

    beam_pix: float = 2.5
    beam_ratio: float = 1.0
    beam_pa_deg: float = 0.0
    pixel_arcsec: float = 2.8
    channel_hz: float = 30e3
    frequency_hz: float = 1.38e9
    rest_frequency_hz: float = HI_HZ
    rms_jy: float = 1e-3
    noise_power: float = 1.1
    cutoff: float = 1.4
    hole: float = 0.0
    floor: float = 1e-4
    ripple: float = 0.0
    hanning: bool = False

    @property
    def beam_axes_pix(self) -> tuple[float, float]:
        return self.beam_pix * self.beam_ratio**0.5, self.beam_pix / self.beam_ratio**0.5

    @property
    def beam_matrix(self) -> np.ndarray:
        """The FWHM ellipse in (x, y) pixels; east is to the left."""
        return ellipse_matrix(*self.beam_axes_pix, np.radians(90 + self.beam_pa_deg))

    def with_beam(self, matrix: np.ndarray) -> Self:
        """The telescope whose `beam_matrix` this is."""
        major, minor, angle = ellipse_axes(matrix)
        return replace(
            self,
            beam_pix=(major * minor) ** 0.5,
            beam_ratio=major / minor,
            beam_pa_deg=np.degrees(angle) - 90,
        )

    def frequencies(self, channels: int) -> np.ndarray:
        return self.frequency_hz + (np.arange(channels) - channels // 2) * self.channel_hz

    def header(self, shape: tuple[int, int, int]) -> fits.Header:
        channels, rows, columns = shape
        pixel_deg = self.pixel_arcsec / 3600
        cards: dict[str, object] = {"SIMPLE": True, "BITPIX": -32, "NAXIS": 3}
        cards |= {"NAXIS1": columns, "NAXIS2": rows, "NAXIS3": channels}
        axes = [
            ("RA---SIN", "deg", 180.0, columns // 2 + 1, -pixel_deg),
            ("DEC--SIN", "deg", -30.0, rows // 2 + 1, pixel_deg),
            ("FREQ", "Hz", self.frequency_hz, channels // 2 + 1, self.channel_hz),
        ]
        for number, values in enumerate(axes, 1):
            keys = (f"{key}{number}" for key in ("CTYPE", "CUNIT", "CRVAL", "CRPIX", "CDELT"))
            cards |= dict(zip(keys, values, strict=True))
        major, minor = self.beam_axes_pix
        cards |= {"BMAJ": major * pixel_deg, "BMIN": minor * pixel_deg, "BPA": self.beam_pa_deg}
        cards |= {"BUNIT": "Jy/beam", "RESTFRQ": self.rest_frequency_hz}
        cards |= {"SPECSYS": "BARYCENT", "RADESYS": "ICRS"}
        return fits.Header(cards | {"ORIGIN": "radiosift simulate"})


class Response:
    """A telescope's beams and noise on the half-plane Fourier grid of one image size.

    Attributes
    ----------
    clean, dirty : ndarray
        Turn the transform of an image in Jy/pixel into that of one in Jy/beam.
    coverage : ndarray
        The dirty beam over the clean one.
    noise : ndarray
        Turns the transform of unit white noise into that of unit-rms telescope noise.
    multiplicity : ndarray
        Weights that make a sum over the half plane a mean over the whole.
    """

    def __init__(self, telescope: Telescope, shape: tuple[int, int]) -> None:
        self.ky, self.kx = fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])
        (xx, xy), (_, yy) = telescope.beam_matrix
        k = np.sqrt(xx * self.kx**2 + 2 * xy * self.kx * self.ky + yy * self.ky**2)
        gaussian = np.exp(-((np.pi * k) ** 2) / (4 * np.log(2)))
        coverage = special.expit((telescope.cutoff - k) / 0.03)
        coverage *= 1 + telescope.ripple * np.sin(2 * np.pi * k / 0.3)
        if telescope.hole:
            coverage *= 1 - 0.9 * np.exp(-((k / telescope.hole) ** 2))
        self.multiplicity = np.where((self.kx == 0) | (self.kx == 0.5), 1, 2) / np.prod(shape)
        self.clean = (gaussian * gaussian_area(telescope.beam_matrix)).astype(np.float32)
        self.dirty = self._unit_mean(gaussian * coverage)
        self.coverage = (coverage * (self.dirty[0, 0] / self.clean[0, 0] / coverage[0, 0])).astype(
            np.float32
        )
        power = gaussian**telescope.noise_power * coverage + telescope.floor
        self.noise = np.sqrt(self._unit_mean(power))

    def _unit_mean(self, values: np.ndarray) -> np.ndarray:
        return (values / np.sum(values * self.multiplicity)).astype(np.float32)
