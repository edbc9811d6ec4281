"""A mock cube: galaxies, noise and artefacts, made a few channels at a time."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable
from astropy.wcs import WCS
from scipy import fft

from radiosift.core.cube import Cube
from radiosift.core.spectral_axis import C_KMS
from radiosift.io import open_cube
from radiosift.io.destination import check_fits_name, staged
from radiosift.simulate.artefacts import Artefacts, Faults
from radiosift.simulate.population import Galaxy, Population
from radiosift.simulate.real_noise import RealNoise
from radiosift.simulate.stamps import Stamp, render, true_ellipse_pix, true_widths_kms, undo_deposit
from radiosift.simulate.telescope import Response, Telescope

TRUTH_FORMAT = 1

_SLAB_VOXELS = 2**22
# Imaging cleans down to a few times the noise; what is fainter keeps the dirty beam.
_CLEAN_DEPTH = 3.0
_HANNING_RMS = np.sqrt(0.375)
_TRUTH_UNITS = {
    "x": None,
    "y": None,
    "z": None,
    "snr": None,
    "flux_hz": u.Jy * u.Hz,
    "w20": u.km / u.s,
    "w50": u.km / u.s,
    "diameter": u.arcsec,
    "major": u.arcsec,
    "minor": u.arcsec,
    "pa": u.deg,
    "pa_kin": u.deg,
    "inclination": u.deg,
}


def write_parts(
    path: Path, header: fits.Header, parts: Iterable[np.ndarray], overwrite: bool
) -> None:
    """Write a FITS file whole or not at all, from consecutive parts of its pixels."""
    check_fits_name(path)
    with (
        staged(path, overwrite) as partial,
        fits.StreamingHDU(str(partial), header) as stream,
    ):
        for part in parts:
            stream.write(part)


@dataclass(frozen=True)
class Placed:
    """A rendered galaxy, its flux in Jy times channels, and its row of the truth table."""

    stamp: Stamp
    flux: float
    truth: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class Mock:
    """A recipe for a cube. The same recipe always gives the same pixels.

    Attributes
    ----------
    shape : tuple of int
        (channel, y, x).
    extra : tuple of Galaxy
        Galaxies placed by hand, beside those drawn from `population`.
    noise : RealNoise or None
        Noise from a real cube, in place of the telescope's. All of it is held in memory.
    """

    shape: tuple[int, int, int]
    telescope: Telescope = field(default_factory=Telescope)
    population: Population = field(default_factory=Population)
    artefacts: Artefacts = field(default_factory=Artefacts)
    extra: tuple[Galaxy, ...] = ()
    noise: RealNoise | None = field(default=None, repr=False)
    seed: int = 0

    @cached_property
    def truth(self) -> QTable:
        """One row per galaxy, in the catalogue's conventions; `snr` is the ideal one."""
        rows = np.array([placed.truth for placed in self._galaxies]).reshape(-1, len(_TRUTH_UNITS))
        table = QTable(rows, names=list(_TRUTH_UNITS), units=list(_TRUTH_UNITS.values()))
        table.add_column(np.arange(1, len(table) + 1), name="id", index=0)
        world = WCS(self.telescope.header(self.shape)).wcs_pix2world(rows[:, :3], 0)
        table["ra"], table["dec"] = world.T[:2] * u.deg
        table["frequency"] = world[:, 2] * u.Hz
        table["velocity"] = (
            (self.telescope.rest_frequency_hz / world[:, 2] - 1) * C_KMS * u.km / u.s
        )
        table["flux"] = table["flux_hz"] / table["frequency"] * C_KMS * u.km / u.s
        table.meta = {
            "format_version": TRUTH_FORMAT,
            "beam_pix": float(self.telescope.beam_pix),
            "pixel_arcsec": float(self.telescope.pixel_arcsec),
            "channel_hz": float(self.telescope.channel_hz),
        }
        return table

    def hdu(self) -> fits.PrimaryHDU:
        """The whole cube, in memory."""
        return fits.PrimaryHDU(
            np.concatenate(list(self.slabs())), self.telescope.header(self.shape)
        )

    def cube(self) -> Cube:
        """In memory, for `find`."""
        return open_cube(self.hdu())

    def write(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a FITS file whole or not at all, holding only a few channels at a time."""
        write_parts(Path(path), self.telescope.header(self.shape), self.slabs(), overwrite)

    @property
    def continuum_xy(self) -> np.ndarray:
        """The pixels of the continuum sources, shape (n, 2)."""
        return np.column_stack(self._faults.continuum_places[::-1])

    def slabs(self) -> Iterator[np.ndarray]:
        """The cube in Jy/beam, as consecutive runs of channels."""
        channels, rows, columns = self.shape
        pad = int(self.telescope.hanning)
        step = max(_SLAB_VOXELS // (rows * columns), 8)
        for start in range(0, channels, step):
            stop = min(start + step, channels)
            slab = self._observe(start - pad, stop + pad)
            if pad:
                slab = 0.5 * slab[1:-1] + 0.25 * (slab[:-2] + slab[2:])
            if self.noise is not None:
                slab += self._real_noise[start:stop]
            slab[np.isnan(self._faults.channel_noise[start:stop])] = np.nan
            yield slab

    @property
    def _channel_kms(self) -> float:
        return C_KMS * abs(self.telescope.channel_hz) / self.telescope.frequency_hz

    @property
    def _raw_rms(self) -> float:
        """The noise before any Hanning smoothing, which an ideal filter can undo."""
        return float(self.telescope.rms_jy / (_HANNING_RMS if self.telescope.hanning else 1))

    @cached_property
    def _faults(self) -> Faults:
        rng = np.random.default_rng([self.seed, 1])
        return Faults(self.artefacts, rng, self.telescope, self.shape, self._channel_kms)

    @cached_property
    def _real_noise(self) -> np.ndarray:
        assert self.noise is not None
        noise = self.noise.pixels(self.shape, np.random.default_rng([self.seed, 4]))
        noise *= self._faults.channel_noise[:, None, None] * np.float32(self.telescope.rms_jy)
        return np.multiply(noise, self._faults.sky_noise, out=noise)

    @cached_property
    def _response(self) -> Response:
        return Response(self.telescope, self.shape[1:])

    @cached_property
    def _galaxies(self) -> list[Placed]:
        telescope, rng = self.telescope, np.random.default_rng([self.seed, 2])
        drawn = self.population.draw(rng, self.shape, telescope.beam_pix, self._channel_kms)
        placed = (self._place(galaxy) for group in (self.extra, drawn) for galaxy in group)
        return [each for each in placed if np.isfinite(each.flux * each.truth[3])]

    def _place(self, galaxy: Galaxy) -> Placed:
        telescope = self.telescope
        z, y, x = galaxy.centre
        frequency = telescope.frequency_hz + (z - self.shape[0] // 2) * telescope.channel_hz
        stamp = render(galaxy, telescope, -C_KMS * telescope.channel_hz / frequency)
        flux_per_snr = self._raw_rms * self._faults.sky_noise[round(y), round(x)] / stamp.snr
        if galaxy.snr is not None:
            flux = galaxy.snr * flux_per_snr
        else:
            flux = (galaxy.flux_hz or 0) / abs(telescope.channel_hz)
        major, minor, angle = true_ellipse_pix(galaxy)
        truth = (
            *(x, y, z, flux / flux_per_snr, flux * abs(telescope.channel_hz)),
            *true_widths_kms(galaxy.cloud),
            *np.multiply([galaxy.diameter_pix, major, minor], telescope.pixel_arcsec),
            (np.degrees(angle) - 90) % 180,
            (np.degrees(galaxy.angle_rad) - 90) % 360,
            galaxy.cloud.inclination_deg,
        )
        return Placed(stamp, flux, truth)

    def _unit_noise(self, channel: int) -> np.ndarray:
        """One plane of the telescope's noise; zero if real noise takes its place."""
        if self.noise is not None:
            return np.zeros(self.shape[1:], np.float32)
        rng = np.random.default_rng([self.seed, 3, channel + 1])
        white = rng.standard_normal(self.shape[1:], np.float32)
        return fft.irfft2(fft.rfft2(white) * self._response.noise, self.shape[1:])

    def _observe(self, start: int, stop: int) -> np.ndarray:
        """Channels before Hanning smoothing; the range may overhang the band by one."""
        channels, rows, columns = self.shape
        faults, response, rms = self._faults, self._response, self.telescope.rms_jy
        window = (slice(start, stop), slice(0, rows), slice(0, columns))
        dirty, clean = np.zeros((2, stop - start, rows, columns), np.float32)
        for placed in self._galaxies:
            peak = abs(placed.flux) * placed.stamp.peak / rms
            cleaned = 0 if self.artefacts.uncleaned else max(1 - _CLEAN_DEPTH / peak, 0)
            placed.stamp.add_to(dirty, window, placed.flux * (1 - cleaned))
            if cleaned:
                placed.stamp.add_to(clean, window, placed.flux * cleaned)
        sharpen = undo_deposit(response)
        dirty_beam, clean_beam = response.dirty * sharpen, response.clean * sharpen
        for index, number in enumerate(range(start, stop)):
            channel = min(max(number, 0), channels - 1)
            plane = self._unit_noise(number)
            plane *= self._raw_rms * np.nan_to_num(faults.channel_noise[channel], nan=1)
            faults.add_interference(channel, plane, rms)
            plane *= faults.sky_noise
            sky = fft.rfft2(dirty[index]) * dirty_beam
            if faults.has_continuum:
                sky += fft.rfft2(rms * faults.continuum(channel)) * response.dirty
            if clean[index].any():
                sky += fft.rfft2(clean[index]) * clean_beam
            dirty[index] = plane + fft.irfft2(sky, (rows, columns))
        return dirty
