"""A cube of Gaussian lines in filtered noise, made without radiosift's simulator."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from astropy import constants
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable
from scipy import ndimage

FWHM = np.sqrt(8 * np.log(2))
RMS_JY, PIXEL_ARCSEC, FREQUENCY_HZ = 1e-3, 0.5, 2.3e11


@dataclass(frozen=True)
class PlainGaussians:
    """Half are points and half are 0.3 to 1 beam wide; N(>S) goes as S^-1.5 from `faintest`."""

    seed: int
    shape: tuple[int, int, int] = (240, 448, 448)
    count: int = 220
    faintest: float = 4.0
    beam_pix: float = 4.0
    channel_kms: float = 12.0

    @cached_property
    def _sources(self) -> np.ndarray:
        """Rows of x, y, z, ideal signal-to-noise, size in pixels and line FWHM in channels."""
        rng = np.random.default_rng([self.seed, 0])
        width = 100 * 8 ** rng.random(self.count) / self.channel_kms
        size = self.beam_pix * rng.uniform(0.3, 1, self.count) * (rng.random(self.count) < 0.5)
        x, y = (rng.uniform(8, side - 9, self.count) for side in self.shape[:0:-1])
        z = rng.uniform(width, self.shape[0] - 1 - width)
        snr = self.faintest * (1 - rng.random(self.count)) ** (-1 / 1.5)
        return np.column_stack([x, y, z, snr, size, width])

    @cached_property
    def _fluxes(self) -> np.ndarray:
        """In Jy times channels. The noise's power spectrum is the beam's transform."""
        *_, snr, size, width = self._sources.T
        spread = np.sqrt(1 + 2 * (size / self.beam_pix) ** 2)
        return snr * RMS_JY * spread * np.sqrt(2 * np.sqrt(np.pi) * width / FWHM)

    @property
    def truth(self) -> QTable:
        x, y, z, snr, size, width = self._sources.T
        kms, count = self.channel_kms * u.km / u.s, self.count
        columns = {"x": x, "y": y, "z": z, "snr": snr, "flux": self._fluxes * u.Jy * kms}
        columns |= {"w20": width * np.sqrt(np.log2(5)) * kms, "w50": width * kms}
        columns |= {"major": size * PIXEL_ARCSEC * u.arcsec}
        columns |= {"diameter": 2 * columns["major"], "frequency": [FREQUENCY_HZ] * count * u.Hz}
        meta = {"beam_pix": self.beam_pix, "pixel_arcsec": PIXEL_ARCSEC}
        return QTable(columns, meta=meta | {"channel_hz": self._header()["CDELT3"]})

    def hdu(self) -> fits.PrimaryHDU:
        white = np.random.default_rng([self.seed, 1]).standard_normal(self.shape, np.float32)
        sigma = self.beam_pix / FWHM / np.sqrt(2)
        data = ndimage.gaussian_filter(white, sigma, mode="wrap", truncate=5, axes=(1, 2))
        data *= RMS_JY / data.std()
        for (x, y, z, _, size, width), flux in zip(self._sources, self._fluxes, strict=True):
            seen = np.hypot(size, self.beam_pix)
            parts = list(map(_profile, (z, y, x), (width, seen, seen), self.shape))
            peak = flux * (self.beam_pix / seen) ** 2 / (np.sqrt(2 * np.pi) * width / FWHM)
            window, profiles = zip(*parts, strict=True)
            data[window] += peak * np.einsum("k,j,i->kji", *profiles)
        return fits.PrimaryHDU(data, self._header())

    def write(self, path: Path, *, overwrite: bool = False) -> None:
        self.hdu().writeto(path, overwrite=overwrite)

    def _header(self) -> fits.Header:
        pixel, beam = PIXEL_ARCSEC / 3600, self.beam_pix * PIXEL_ARCSEC / 3600
        step = FREQUENCY_HZ * self.channel_kms / constants.c.to_value("km/s")
        cards = {"BUNIT": "Jy/beam", "BMAJ": beam, "BMIN": beam, "BPA": 0.0, "RADESYS": "ICRS"}
        cards |= {"RESTFRQ": FREQUENCY_HZ, "SPECSYS": "LSRK"}
        axes = [("RA---SIN", "deg", 53.0, -pixel), ("DEC--SIN", "deg", -28.0, pixel)]
        for number, axis in enumerate([*axes, ("FREQ", "Hz", FREQUENCY_HZ, step)], 1):
            keys = (f"{key}{number}" for key in ("CTYPE", "CUNIT", "CRVAL", "CDELT", "CRPIX"))
            cards |= dict(zip(keys, (*axis, self.shape[-number] / 2), strict=True))
        return fits.Header(cards)


def _profile(centre: float, fwhm: float, length: int) -> tuple[slice, np.ndarray]:
    part = slice(max(int(centre - 2 * fwhm), 0), min(int(centre + 2 * fwhm) + 2, length))
    return part, np.exp(-0.5 * (FWHM * (np.arange(part.start, part.stop) - centre) / fwhm) ** 2)
