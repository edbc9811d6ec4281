"""Which stored axis is which, and the celestial coordinates."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS, FITSFixedWarning

from radiosift.errors import InputError
from radiosift.windows import Window

_LONGITUDE = re.compile(r"RA(-|$)|[GES]LON")
_LATITUDE = re.compile(r"DEC(-|$)|[GES]LAT")
_SPECTRAL = re.compile(r"FREQ|VELO|FELO|VRAD|VOPT|ZOPT|WAVE")
_AXIS_UNITS = {
    "M/S": "m/s",
    "KM/S": "km/s",
    "HZ": "Hz",
    "KHZ": "kHz",
    "MHZ": "MHz",
    "GHZ": "GHz",
    "DEG": "deg",
    "DEGREE": "deg",
    "DEGREES": "deg",
}
_FRAME_KEYS = ("RADESYS", "RADECSYS", "EQUINOX", "EPOCH", "LONPOLE", "LATPOLE")


@dataclass(frozen=True)
class Axes:
    """One-based FITS axis numbers, and the plane taken along every other axis."""

    spectral: int
    latitude: int
    longitude: int
    lengths: tuple[int, ...]
    planes: dict[int, int]

    @property
    def _order(self) -> tuple[int, int, int]:
        return self.spectral, self.latitude, self.longitude

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return self.lengths[::-1]

    @property
    def shape(self) -> tuple[int, int, int]:
        channels, rows, columns = (self.lengths[axis - 1] for axis in self._order)
        return channels, rows, columns

    def index(self, window: Window) -> tuple[slice | int, ...]:
        """The index into the stored array that selects `window`."""
        chosen: dict[int, slice | int] = dict(zip(self._order, window, strict=True))
        chosen.update(self.planes)
        return tuple(chosen[axis] for axis in range(len(self.lengths), 0, -1))

    def arrange(self, selected: np.ndarray) -> np.ndarray:
        """View the result of `index` as (channel, y, x)."""
        stored = sorted(self._order, reverse=True)
        return selected.transpose([stored.index(axis) for axis in self._order])


def find_axes(header: fits.Header, notes: list[str]) -> Axes:
    lengths = tuple(int(header[f"NAXIS{axis}"]) for axis in range(1, header["NAXIS"] + 1))
    if min(lengths) < 1:
        raise InputError("holds no image. Give a cube, not a table or visibilities.")
    types = {axis: axis_type(header, axis) for axis in range(1, len(lengths) + 1)}
    longitude, latitude, spectral = (
        next((axis for axis, name in types.items() if pattern.match(name)), 0)
        for pattern in (_LONGITUDE, _LATITUDE, _SPECTRAL)
    )
    listed = ", ".join(repr(name) for name in types.values())
    if not (longitude and latitude):
        raise InputError(f"has no pair of sky axes (its CTYPEs are {listed}). Add them.")
    if not spectral or lengths[spectral - 1] < 2:
        raise InputError(
            f"has no spectral axis of two or more channels (its CTYPEs are {listed}). "
            "Give a spectral-line cube."
        )
    planes = {}
    for axis in sorted(types.keys() - {longitude, latitude, spectral}):
        planes[axis] = 0
        if lengths[axis - 1] > 1:
            planes[axis] = _stokes_i(header, axis, lengths[axis - 1])
            notes.append(f"axis {axis}: took Stokes I of {lengths[axis - 1]} planes")
    return Axes(spectral, latitude, longitude, lengths, planes)


def _stokes_i(header: fits.Header, axis: int, length: int) -> int:
    pixels = np.arange(1, length + 1) - header.get(f"CRPIX{axis}", 1)
    codes = header.get(f"CRVAL{axis}", 1) + pixels * header.get(f"CDELT{axis}", 1)
    if axis_type(header, axis) != "STOKES" or 1 not in codes:
        raise InputError(
            f"has {length} planes along axis {axis}, and none is Stokes I. "
            "Extract the one you want."
        )
    return int(np.argmax(codes == 1))


def axis_type(header: fits.Header, axis: int) -> str:
    return str(header.get(f"CTYPE{axis}", "")).strip().upper()


def axis_unit(header: fits.Header, axis: int, notes: list[str]) -> str:
    """CUNIT in the standard's spelling: wcslib takes a capital S for siemens."""
    written = str(header.get(f"CUNIT{axis}") or "").strip()
    meant = _AXIS_UNITS.get(written.upper(), written)
    if meant != written:
        notes.append(f"CUNIT{axis}: read {written!r} as {meant!r}")
    return meant


def quiet_wcs(cards: dict[str, object]) -> WCS:
    """Build a WCS, letting wcslib translate old conventions such as NCP and EPOCH."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FITSFixedWarning)
            wcs = WCS(fits.Header(cards))
            wcs.wcs.set()
    except ValueError as error:
        cause = str(error).strip().splitlines()[-1]
        raise InputError(f"has unusable coordinates ({cause}). Correct its header.") from None
    return wcs


def sky_wcs(header: fits.Header, axes: Axes, notes: list[str]) -> WCS:
    """The two sky axes alone, longitude first, so that no other axis can spoil them."""
    renumbered = {axes.longitude: 1, axes.latitude: 2}
    cards: dict[str, object] = {key: header[key] for key in _FRAME_KEYS if key in header}
    for old, new in renumbered.items():
        cards[f"CTYPE{new}"] = axis_type(header, old)
        cards[f"CUNIT{new}"] = axis_unit(header, old, notes) or "deg"
        names = {f"{key}{old}": f"{key}{new}" for key in ("CRVAL", "CRPIX", "CDELT", "CROTA")}
        names |= {key: f"PV{new}_{key.split('_')[1]}" for key in header[f"PV{old}_*"]}
        for old2, new2 in renumbered.items():
            names[f"PC{old:02}_{old2:02}"] = names[f"PC{old:03}{old2:03}"] = f"PC{new}_{new2}"
            names |= {f"{key}{old}_{old2}": f"{key}{new}_{new2}" for key in ("PC", "CD")}
        cards |= {name: header[key] for key, name in names.items() if key in header}
    if not cards.keys() & {"CDELT1", "CD1_1", "CD1_2", "PC1_1"}:
        raise InputError("gives no pixel size. Add CDELT or CD keywords to its header.")
    return quiet_wcs(cards)
