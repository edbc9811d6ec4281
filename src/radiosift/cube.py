"""The one type that every reader returns and every stage reads."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from astropy import units as u
from astropy.wcs import WCS

from radiosift.beam import Beam
from radiosift.sampling import low_pass_97
from radiosift.spectral import C_KMS, SpectralAxis

Window = tuple[slice, slice, slice]
"""(channel, y, x) slices with explicit, in-range starts and stops."""

_BOLTZMANN_JY_M2_PER_K = 1380.649


class Store(Protocol):
    """Pixels in some format."""

    @property
    def shape(self) -> tuple[int, int, int]: ...

    def read(self, window: Window) -> np.ndarray:
        """A new float32 array, NaN where data are missing. Safe to call from several threads."""


@dataclass(frozen=True)
class ArrayStore:
    """Pixels held in memory, shape (channel, y, x)."""

    array: np.ndarray

    @property
    def shape(self) -> tuple[int, int, int]:
        channels, rows, columns = self.array.shape
        return channels, rows, columns

    def read(self, window: Window) -> np.ndarray:
        return self.array[window].astype(np.float32, order="C")


@dataclass(frozen=True, kw_only=True)
class Cube:
    """A lazy (channel, y, x) cube with its coordinates, unit and beam.

    Attributes
    ----------
    sky : WCS
        Two celestial axes; x is longitude.
    unit : Unit or None
        The unit of the pixels, if it is a known kind of brightness.
    beam : Beam or None
        The typical beam.
    channel_beam_area_deg2 : ndarray, shape (channel,), or None
        Where channels have their own beams.
    repairs : tuple of str
        What the reader changed or assumed.
    """

    store: Store
    sky: WCS
    spectral: SpectralAxis
    unit: u.UnitBase | None
    beam: Beam | None
    channel_beam_area_deg2: np.ndarray | None = field(default=None, repr=False)
    name: str = "cube"
    repairs: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.store.shape

    def read(
        self, window: Window = (slice(None), slice(None), slice(None)), level: int = 0
    ) -> np.ndarray:
        """Read part of low-pass wavelet level `level`, as float32 with NaN for missing data.

        The window counts pixels of that level, whose pixel i is centred on full-resolution pixel
        i * 2**level. Channels are never reduced.
        """
        shape = self.level_shape(level)
        z, y, x = (slice(*part.indices(n)[:2]) for part, n in zip(window, shape, strict=True))
        if level == 0:
            return self.store.read((z, y, x))
        _, rows, columns = self.level_shape(level - 1)
        wanted_y, wanted_x = _mirrored_support(y, rows), _mirrored_support(x, columns)
        y0, x0 = wanted_y.min(), wanted_x.min()
        finer = self.read(
            (z, slice(y0, wanted_y.max() + 1), slice(x0, wanted_x.max() + 1)), level - 1
        )[:, wanted_y - y0][:, :, wanted_x - x0]
        missing = ~np.isfinite(finer)
        finer[missing] = 0
        coarse = low_pass_97(low_pass_97(finer, 1), 2)
        coarse[missing[:, 4:-4:2, 4:-4:2]] = np.nan
        return coarse

    def level_shape(self, level: int) -> tuple[int, int, int]:
        channels, rows, columns = self.shape
        return channels, -(-rows // 2**level), -(-columns // 2**level)

    def north_east_per_pixel(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Matrices, shape (n, 2, 2), that turn a pixel step (dx, dy) into (north, east) degrees."""
        lon, lat = np.radians(self.sky.wcs_pix2world(x, y, 0))
        columns = []
        for dx, dy in ((1, 0), (0, 1)):
            lon2, lat2 = np.radians(self.sky.wcs_pix2world(x + dx, y + dy, 0))
            north = np.sin(lat2) * np.cos(lat) - np.cos(lat2) * np.sin(lat) * np.cos(lon2 - lon)
            columns.append(np.stack([north, np.cos(lat2) * np.sin(lon2 - lon)], axis=-1))
        return np.degrees(np.stack(columns, axis=-1))

    @cached_property
    def pixel_matrix(self) -> np.ndarray:
        """(north, east) degrees per (dx, dy), in the projection plane where the beam is defined."""
        return self.sky.pixel_scale_matrix[::-1]

    @cached_property
    def beam_pix(self) -> np.ndarray | None:
        """The beam's FWHM ellipse matrix in (x, y) pixels."""
        if self.beam is None:
            return None
        to_pixels = np.linalg.inv(self.pixel_matrix)
        return to_pixels @ self.beam.matrix @ to_pixels.T

    @cached_property
    def jy_per_pixel(self) -> np.ndarray:
        """Per channel, the Jy that a pixel of value 1 holds; NaN if the file cannot say."""
        pixel_deg2 = abs(np.linalg.det(self.pixel_matrix))
        channels = np.arange(self.shape[0])
        if self.unit is None:
            return np.full(len(channels), np.nan)
        if self.unit.is_equivalent(u.Jy / u.beam):
            return self.unit.to(u.Jy / u.beam) / self.pixels_per_beam
        if self.unit.is_equivalent(u.K):
            wavelength_m = C_KMS * 1e3 / self.spectral.frequency_at(channels)
            jy_per_sr = self.unit.to(u.K) * 2 * _BOLTZMANN_JY_M2_PER_K / wavelength_m**2
            return jy_per_sr * pixel_deg2 * np.radians(1) ** 2
        if self.unit.is_equivalent(u.Jy / u.sr):
            return np.full(len(channels), self.unit.to(u.Jy / u.deg**2) * pixel_deg2)
        return np.full(len(channels), self.unit.to(u.Jy / u.pix))

    @cached_property
    def jy_per_beam(self) -> np.ndarray:
        """Per channel, the Jy/beam of a pixel of value 1; NaN if the file cannot say."""
        if self.unit is not None and self.unit.is_equivalent(u.Jy / u.beam):
            return np.full(self.shape[0], self.unit.to(u.Jy / u.beam))
        return self.jy_per_pixel * self.pixels_per_beam

    @cached_property
    def pixels_per_beam(self) -> np.ndarray:
        """The beam area of each channel; NaN without a beam."""
        area = self.channel_beam_area_deg2
        if area is None:
            area = np.full(self.shape[0], np.nan if self.beam is None else self.beam.area_deg2)
        return area / abs(np.linalg.det(self.pixel_matrix))


def _mirrored_support(coarse: slice, length: int) -> np.ndarray:
    """The finer pixels that a wavelet step needs, reflected at the ends as JPEG2000 does."""
    period = max(2 * length - 2, 1)
    wrapped = np.arange(2 * coarse.start - 4, 2 * coarse.stop + 3) % period
    return np.minimum(wrapped, period - wrapped)
