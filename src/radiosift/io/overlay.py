"""A second FITS file, such as a noise map or a primary beam, seen on a cube's own voxels."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from astropy.wcs import WCS
from astropy.wcs.utils import pixel_to_pixel

from radiosift.cube import ArrayStore, Cube, Store
from radiosift.errors import InputError
from radiosift.io.axes import Axes, sky_wcs
from radiosift.io.brightness import read_unit
from radiosift.io.opening import open_cube
from radiosift.windows import Window


class Overlay:
    """An image or cube on any sky grid, interpolated on the sky and taken at the nearest channel.

    Attributes
    ----------
    unit : Unit or None
        If it is a kind of brightness.
    """

    def __init__(self, path: Path, cube: Cube) -> None:
        self._cube = cube
        self._store: Store
        image = _read_image(path)
        if image is None:
            other = open_cube(path)
            self._store, self._sky, self.unit = other.store, other.sky, other.unit
            self._channels = _nearest_channels(other, cube, path)
        else:
            data, header = image
            self._store, self.unit = ArrayStore(data[None]), read_unit(header, [])
            self._sky = _celestial(header, cube, data.shape, path)
            self._channels = np.zeros(cube.shape[0], int)
        _, rows, columns = cube.shape
        y, x = np.meshgrid(np.linspace(0, rows - 1, 9), np.linspace(0, columns - 1, 9))
        there = np.array(pixel_to_pixel(cube.sky, self._sky, x, y))
        self._aligned = self._store.shape[1:] == (rows, columns) and np.allclose(
            there, [x, y], atol=0.01
        )
        if not self._inside(*there).any():
            raise InputError(f"{path} does not overlap {cube.name} on the sky. Check the file.")
        self._last: tuple[tuple[slice, slice], np.ndarray] | None = None

    def read(self, window: Window) -> np.ndarray:
        """Values for each voxel of the window; NaN where the file has none, or none above zero."""
        channels = self._channels[window[0]]
        taken = slice(int(channels.min()), int(channels.max()) + 1)
        if self._aligned:
            planes = self._store.read((taken, window[1], window[2]))
        else:
            planes = self._interpolated(taken, window[1], window[2])
        return np.where(planes > 0, planes, np.nan)[channels - taken.start]

    def _inside(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        _, rows, columns = self._store.shape
        return (x >= -0.5) & (x <= columns - 0.5) & (y >= -0.5) & (y <= rows - 0.5)

    def _interpolated(self, channels: slice, rows: slice, columns: slice) -> np.ndarray:
        from scipy.ndimage import map_coordinates

        # A tile is read a few channels at a time, so the same places are asked for many times.
        last = self._last
        if last is None or last[0] != (rows, columns):
            y, x = np.mgrid[rows, columns]
            last = self._last = (
                (rows, columns),
                np.array(pixel_to_pixel(self._cube.sky, self._sky, x, y)),
            )
        inside = self._inside(*last[1])
        out = np.full((channels.stop - channels.start, *inside.shape), np.nan, np.float32)
        if inside.any():
            places = last[1][::-1, inside]
            low = np.maximum(places.min(axis=1).astype(int), 0)
            high = np.minimum(places.max(axis=1).astype(int) + 2, self._store.shape[1:])
            planes = self._store.read((channels, slice(low[0], high[0]), slice(low[1], high[1])))
            for plane, target in zip(planes, out, strict=True):
                target[inside] = map_coordinates(
                    plane, places - low[:, None], order=1, mode="nearest"
                )
        return out


@dataclass(frozen=True)
class DividedStore:
    """A cube's pixels over an overlay's."""

    cube: Cube
    divisor: Overlay

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.cube.shape

    def read(self, window: Window) -> np.ndarray:
        return self.cube.read(window) / self.divisor.read(window)


def _read_image(path: Path) -> tuple[np.ndarray, fits.Header] | None:
    """The file's one plane; None if it has more, or if the cube reader has a better complaint."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=AstropyWarning),
            fits.open(path) as hdus,
        ):
            hdu = next(each for each in hdus if each.is_image and len(each.shape) >= 2)
            if np.prod(hdu.shape[:-2]) > 1:
                return None
            return np.array(hdu.data, np.float32).reshape(hdu.shape[-2:]), hdu.header
    except (OSError, StopIteration, TypeError, ValueError):
        return None


def _celestial(header: fits.Header, cube: Cube, shape: tuple[int, ...], path: Path) -> WCS:
    if "CTYPE1" not in header and shape == cube.shape[1:]:
        return cube.sky
    try:
        sky = sky_wcs(header, Axes(0, 2, 1, shape[::-1], {}), [])
        if not sky.has_celestial:
            raise InputError("has no sky coordinates. Add them to its header.")
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    return sky


def _nearest_channels(other: Cube, cube: Cube, path: Path) -> np.ndarray:
    for name in ("frequency_hz", "redshift"):
        theirs, ours = getattr(other.spectral, name), getattr(cube.spectral, name)
        if theirs is not None and ours is not None:
            order = np.argsort(theirs)
            return order[np.rint(np.interp(ours, theirs[order], np.arange(len(order)))).astype(int)]
    raise InputError(
        f"{path} and {cube.name} share no kind of spectral axis. Add --rest-frequency."
    )
