"""A mock image: sources, noise and artefacts, made a strip of rows at a time."""

import os
from collections.abc import Iterator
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
from radiosift.io import open_cube
from radiosift.simulate.continuum import blobs
from radiosift.simulate.continuum.faults import CalibrationErrors, FieldArtefacts, ImageArtefacts
from radiosift.simulate.continuum.shapes import Group
from radiosift.simulate.continuum.sky import Sky
from radiosift.simulate.mock import TRUTH_FORMAT, write_parts
from radiosift.simulate.telescope import Response, Telescope

_STRIP_PIXELS = 2**23
_SEEDED_ROWS = 32
# The noise filter and the dirty beam have died away at this distance.
_HALO_BEAMS = 10
_EDGE_BEAMS = 2
_FAINTEST_RMS = 0.005


@dataclass(frozen=True, kw_only=True)
class MockImage:
    """A recipe for an image. The same recipe always gives the same pixels.

    Attributes
    ----------
    shape : tuple of int
        (y, x).
    channels : int
        Of a multi-frequency image, whose mean over channels has the telescope's noise.
    edge_gain : float
        The primary beam at the middle of each edge. Truth has the fluxes before it.
    """

    shape: tuple[int, int]
    telescope: Telescope
    groups: tuple[Group, ...] = ()
    artefacts: ImageArtefacts = field(default_factory=ImageArtefacts)
    channels: int = 1
    edge_gain: float = 1.0
    seed: int = 0

    @cached_property
    def header(self) -> fits.Header:
        header = self.telescope.header((self.channels, *self.shape))
        del header["RESTFRQ"]
        return header

    @cached_property
    def truth(self) -> QTable:
        """One row per physical source, in the catalogue's conventions; `snr` is the ideal one."""
        x, y = self._sky.centre.T
        table = self._sky.truth(self._field.rms(x, y) * self._calibration.noise_factor_at(x, y))
        table["flux"] /= self._field.falling(self.edge_gain, x, y)
        table["ra"], table["dec"] = WCS(self.header).celestial.wcs_pix2world(x, y, 0) * u.deg
        table.meta["format_version"] = TRUTH_FORMAT
        return table

    @cached_property
    def pixels(self) -> np.ndarray:
        """In Jy/beam, shape (y, x), or (channel, y, x) if there are several channels."""
        planes = np.concatenate(list(self.strips())).reshape(self.channels, *self.shape)
        return planes if self.channels > 1 else planes[0]

    def hdu(self) -> fits.PrimaryHDU:
        return fits.PrimaryHDU(self.pixels.reshape(self.channels, *self.shape), self.header)

    def cube(self) -> Cube:
        return open_cube(self.hdu())

    def write(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a FITS file whole or not at all, holding only a strip at a time."""
        write_parts(Path(path), self.header, self.strips(), overwrite)

    def rms(self) -> np.ndarray:
        """The true noise, shape (y, x), without stripes or sidelobes."""
        return self._rms(slice(0, self.shape[0]))

    def primary_beam(self) -> np.ndarray:
        return self._field.falling(self.edge_gain, *self._grid(slice(0, self.shape[0])))

    def sources(self) -> np.ndarray:
        """Every source through the restoring beam, and nothing else."""
        rows, columns = self.shape
        return blobs.paint(self._blobs, slice(0, rows), slice(0, columns), self._faintest)

    def sidelobes(self) -> np.ndarray:
        """The calibration artefacts, and nothing else."""
        return self._calibration.pattern(*(slice(0, side) for side in self.shape))

    def stamp(self, row: int) -> tuple[np.ndarray, tuple[int, int]]:
        """One row of the truth alone, in Jy/beam, and its first (y, x), perhaps off the image."""
        first, last = self._sky.shapes.bounds[row : row + 2]
        return blobs.stamp(self._blobs[first:last], self._faintest)

    def strips(self) -> Iterator[np.ndarray]:
        """Consecutive runs of rows, one channel after another."""
        rows, columns = self.shape
        step = max(_STRIP_PIXELS // columns, 64)
        for channel, frequency in enumerate(self.telescope.frequencies(self.channels)):
            sources = self._sky.observed(frequency / self.telescope.frequency_hz)
            for start in range(0, rows, step):
                yield self._observe(sources, channel, slice(start, min(start + step, rows)))

    @property
    def _faintest(self) -> float:
        return _FAINTEST_RMS * self.telescope.rms_jy

    @cached_property
    def _field(self) -> FieldArtefacts:
        return FieldArtefacts(
            self.artefacts, np.random.default_rng([self.seed, 1]), self.telescope, self.shape
        )

    @cached_property
    def _sky(self) -> Sky:
        rng, sides = np.random.default_rng([self.seed, 2]), np.array(self.shape[::-1]) - 1
        margin = np.minimum(_EDGE_BEAMS * self.telescope.beam_pix, sides / 4)

        def places(count: int) -> np.ndarray:
            chosen = rng.uniform(margin, sides - margin, (count, 2))
            while (blank := self._field.blank(*chosen.T)).any():
                chosen[blank] = rng.uniform(margin, sides - margin, (blank.sum(), 2))
            return chosen

        return Sky(self.groups, self.telescope, rng, places, self._field.rms)

    @cached_property
    def _blobs(self) -> np.ndarray:
        return self._sky.observed()

    @cached_property
    def _calibration(self) -> CalibrationErrors:
        sky, rms = self._sky, self._field.rms(*self._sky.centre.T)
        spoilt = (sky.flux * sky.shapes.peaks > self.artefacts.spoilt_above * rms) | (
            sky.kind == "bright"
        )
        return CalibrationErrors(
            self.artefacts, self.seed, self.telescope.beam_pix, sky.centre[spoilt], rms[spoilt]
        )

    def _grid(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(self.shape[1]), np.arange(rows.start, rows.stop)[:, None]

    def _rms(self, rows: slice) -> np.ndarray:
        factor = self._calibration.noise_factor(rows, slice(0, self.shape[1]))
        return self._field.rms(*self._grid(rows)) * factor

    def _white(self, channel: int, start: int, shape: tuple[int, int]) -> np.ndarray:
        """Seeded by blocks of rows, so that strips agree where their haloes overlap."""
        first, skipped = divmod(start, _SEEDED_ROWS)
        blocks = [
            np.random.default_rng([self.seed, 3, channel, block]).standard_normal(
                (_SEEDED_ROWS, shape[1]), np.float32
            )
            for block in range(first, (start + shape[0]) // _SEEDED_ROWS + 1)
        ]
        return np.vstack(blocks)[skipped : skipped + shape[0]]

    def _observe(self, sources: np.ndarray, channel: int, rows: slice) -> np.ndarray:
        halo, width = int(_HALO_BEAMS * self.telescope.beam_pix), self.shape[1]
        height, grid = rows.stop - rows.start, self._grid(rows)
        padded = (
            fft.next_fast_len(height + 2 * halo, True),
            fft.next_fast_len(width + 2 * halo, True),
        )
        inner = slice(halo, halo + height), slice(halo, halo + width)
        response, rms = Response(self.telescope, padded), self._rms(rows)
        spectrum = fft.rfft2(self._white(channel, rows.start, padded))
        image = fft.irfft2(spectrum * self._field.noise_filter(response), padded)[inner]
        image = (image * self.channels**0.5 + self._field.background(*grid)) * rms

        top = rows.start - halo
        sky = blobs.paint(
            sources, slice(top, top + padded[0]), slice(-halo, padded[1] - halo), self._faintest
        )
        if self.artefacts.clean_depth:
            left = np.minimum(sky, np.float32(self.artefacts.clean_depth * self.telescope.rms_jy))
            sky += fft.irfft2(fft.rfft2(left) * (response.coverage - 1), padded)
        image += sky[inner] + self._calibration.pattern(rows, slice(0, width))
        image[self._field.blank(*grid)] = self.artefacts.pad_value
        return image
