"""The spectra of sources."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.core.cube import Cube
from radiosift.core.spectral_axis import C_KMS
from radiosift.io.tables.writing import write_ecsv
from radiosift.products.brightness import product_factor, product_unit
from radiosift.products.columns import Column, described_table, table_meta
from radiosift.products.findings import LineFindings
from radiosift.products.line.cutouts import SourceCutout


class Spectrum(NamedTuple):
    """Sums of pixels, in the products' unit, for each channel of a cutout.

    Attributes
    ----------
    aperture, error : ndarray
        Over the mask's outline on the sky; NaN in a channel with no data.
    in_mask, pixels : ndarray
        Over the mask itself, and the number of pixels in that sum.
    flux_scale : ndarray
        What `jy_per_sum` is to be multiplied by at this source.
    """

    id: np.ndarray
    channel: np.ndarray
    aperture: np.ndarray
    error: np.ndarray
    in_mask: np.ndarray
    pixels: np.ndarray
    flux_scale: np.ndarray


def measure_spectrum(cutout: SourceCutout) -> Spectrum:
    z, y, x = cutout.box
    values = cutout.data[:, y, x][:, cutout.outline]
    present = ~np.isnan(values)
    count, size = present.sum(axis=1), max(values.shape[1], 1)
    variance = (cutout.rms[:, cutout.outline] ** 2).sum(axis=1, where=present, dtype=float) / size
    error = np.sqrt(variance * cutout.correlation.over_sky(cutout.outline))
    aperture = values.sum(axis=1, where=present, dtype=float)
    aperture[count == 0] = error[count == 0] = np.nan
    in_mask, pixels = np.zeros(len(values)), np.zeros(len(values), int)
    in_mask[z] = cutout.masked.sum(axis=(1, 2), dtype=float)
    pixels[z] = cutout.present.sum(axis=(1, 2))
    channels = np.arange(cutout.window[0].start, cutout.window[0].stop)
    ids, scale = (np.full(len(values), each) for each in (cutout.id, cutout.flux_scale))
    return Spectrum(ids, channels, aperture, error, in_mask, pixels, scale)


def jy_per_sum(cube: Cube) -> np.ndarray:
    """Per channel, what turns a spectrum into Jy; NaN if the file cannot say."""
    return cube.jy_per_pixel / product_factor(cube)


def channel_columns(cube: Cube, channel: np.ndarray) -> dict[str, Column]:
    axis = cube.spectral
    return {
        "channel": (channel, None, "Zero-based channel of the cube"),
        "frequency": (axis.frequency_at(channel), u.Hz, "Observed frequency"),
        "velocity": (C_KMS * axis.redshift_at(channel), u.km / u.s, "Optical velocity"),
    }


def spectrum_table(spectra: list[Spectrum], cube: Cube) -> QTable:
    """One row for each channel of each source. What the cube cannot say is masked."""
    empty = Spectrum(*(np.zeros(0, kind) for kind in (int, int, float, float, float, int, float)))
    joined = Spectrum(*map(np.concatenate, zip(empty, *spectra, strict=True)))
    jy = jy_per_sum(cube)[joined.channel] * joined.flux_scale
    columns: dict[str, Column] = {"id": (joined.id, None, "The source")}
    columns |= channel_columns(cube, joined.channel) | {
        "flux_density": (joined.aperture * jy, u.Jy, "Inside the mask's outline on the sky"),
        "flux_density_err": (joined.error * jy, u.Jy, "One-sigma error of flux_density"),
        "flux_density_mask": (joined.in_mask * jy, u.Jy, "Inside the 3-D mask"),
        "pixels": (joined.pixels, None, "Pixels of the 3-D mask in this channel"),
        "sum": (joined.aperture, product_unit(cube), "Of the pixels in the outline; needs no beam"),
    }
    return described_table(columns, table_meta(cube))


class SpectrumWriter:
    """spectra.ecsv."""

    sky_margin = 0

    def __init__(self, findings: LineFindings, folder: Path) -> None:
        self._cube, self._path = findings.cube, folder / "spectra.ecsv"
        self._spectra: list[Spectrum] = []

    def add(self, cutout: SourceCutout) -> None:
        self._spectra.append(measure_spectrum(cutout))

    def finish(self) -> None:
        self._spectra.sort(key=lambda spectrum: spectrum.id[0])
        write_ecsv(spectrum_table(self._spectra, self._cube), self._path)
