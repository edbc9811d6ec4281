"""The spectra of sources."""

import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.core.cube import Cube
from radiosift.core.spectral_axis import C_KMS
from radiosift.core.windows import indices
from radiosift.io.tables.writing import write_ecsv_parts
from radiosift.products.brightness import product_factor, product_unit
from radiosift.products.columns import Column, described_table, table_meta
from radiosift.products.findings import LineFindings
from radiosift.products.line.cutouts import SourceCutout

_KINDS = (int, int, float, float, float, int, float)
_MOST_HELD_BYTES, _BATCH_BYTES = 2**23, 2**20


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


class SpectrumSums:
    """The sums for the source whose tiles are being read."""

    def __init__(self) -> None:
        self._sums: np.ndarray | float = 0.0

    def add(self, cutout: SourceCutout) -> Spectrum | None:
        """Give the source's spectrum after its last tile."""
        z, y, x = cutout.box
        values = cutout.data[:, y, x][:, cutout.outline]
        present, sums = ~np.isnan(values), np.zeros((7, len(values)))
        sums[0] = values.sum(axis=1, where=present, dtype=float)
        sums[1] = (cutout.rms[:, cutout.outline] ** 2).sum(axis=1, where=present, dtype=float)
        sums[2], sums[3], sums[4] = present.sum(axis=1), values.shape[1], cutout.sky_variance
        sums[5, z] = cutout.masked.sum(axis=(1, 2), dtype=float)
        sums[6, z] = cutout.present.sum(axis=(1, 2))
        sums += self._sums
        self._sums = 0.0 if cutout.is_last else sums
        if not cutout.is_last:
            return None
        aperture, squares, count, size, variance, in_mask, pixels = sums
        error = np.sqrt(squares / np.maximum(size, 1) * variance)
        aperture[count == 0] = error[count == 0] = np.nan
        ids, scale = (np.full(len(values), each) for each in (cutout.id, cutout.flux_scale))
        channels = indices(cutout.window[0])
        return Spectrum(ids, channels, aperture, error, in_mask, pixels.astype(int), scale)


def measure_spectrum(tiles: Iterable[SourceCutout]) -> Spectrum:
    """Measure one source."""
    (spectrum,) = filter(None, map(SpectrumSums().add, tiles))
    return spectrum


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
    empty = Spectrum(*(np.zeros(0, kind) for kind in _KINDS))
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
        self._sums = SpectrumSums()
        # Sources come in the order of the cube and are written in that of the catalogue.
        self._kept = tempfile.SpooledTemporaryFile(_MOST_HELD_BYTES, dir=str(folder))  # noqa: SIM115
        weakref.finalize(self, self._kept.close)
        self._places = np.zeros((len(findings.sources), 2), int)

    def add(self, cutout: SourceCutout) -> None:
        if spectrum := self._sums.add(cutout):
            start = self._kept.tell()
            self._places[cutout.row] = start, self._kept.write(np.array(spectrum, float).data)

    def finish(self) -> None:
        batches = np.array_split(self._places, self._places[:, 1].sum() // _BATCH_BYTES + 1)
        tables = (
            spectrum_table([self._read(*each) for each in batch], self._cube) for batch in batches
        )
        with self._kept:
            write_ecsv_parts(tables, self._path)

    def _read(self, start: int, size: int) -> Spectrum:
        self._kept.seek(start)
        rows = np.frombuffer(self._kept.read(size)).reshape(len(_KINDS), -1)
        return Spectrum(*map(np.ndarray.astype, rows, _KINDS))
