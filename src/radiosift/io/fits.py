"""FITS files, read by section."""

import gzip
import math
import mmap
import shutil
import tempfile
import threading
import warnings
import weakref
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from radiosift.cube import ArrayStore, Cube, Store
from radiosift.errors import InputError
from radiosift.io.axes import Axes, find_axes, sky_wcs
from radiosift.io.brightness import read_beams, read_unit
from radiosift.io.spectral_axis import read_spectral_axis
from radiosift.windows import Window

_DTYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}

HEADER_ERRORS = (OSError, ValueError, TypeError, KeyError, IndexError, fits.VerifyError)
"""What astropy raises on a header that is not as it should be."""


class MappedStore:
    """An uncompressed image HDU.

    Each read maps the file afresh. One lasting map would count every page that was ever touched
    as this process's memory, which batch systems enforce.
    """

    def __init__(self, file: IO[bytes], offset: int, header: fits.Header, axes: Axes) -> None:
        self._file, self._offset, self._axes = file, offset, axes
        self._dtype = np.dtype(_DTYPES[header["BITPIX"]])
        self._scale, self._zero = header.get("BSCALE", 1), header.get("BZERO", 0)
        self._blank = header.get("BLANK") if self._dtype.kind != "f" else None
        self.shape = axes.shape
        self.end = offset + math.prod(axes.stored_shape) * self._dtype.itemsize
        weakref.finalize(self, file.close)

    def read(self, window: Window) -> np.ndarray:
        mapped = mmap.mmap(self._file.fileno(), self.end, access=mmap.ACCESS_READ)
        stored = np.ndarray(self._axes.stored_shape, self._dtype, mapped, self._offset)
        raw = self._axes.arrange(stored[self._axes.index(window)])
        scaled = self._scale != 1 or self._zero != 0
        with np.errstate(over="ignore", invalid="ignore"):
            data = (raw * float(self._scale) + float(self._zero) if scaled else raw).astype(
                np.float32, order="C"
            )
        if self._blank is not None:
            data[raw == self._blank] = np.nan
        return data


@dataclass(frozen=True)
class TiledStore:
    """A tile-compressed image HDU."""

    hdu: fits.CompImageHDU
    axes: Axes
    lock: threading.Lock

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.axes.shape

    def read(self, window: Window) -> np.ndarray:
        with self.lock:
            section = self.hdu.section[self.axes.index(window)]
        return self.axes.arrange(section).astype(np.float32, order="C")


def open_fits(path: Path) -> Cube:
    """Open the first image in a FITS file, which may be gzipped or tile-compressed."""
    file = _open_plain(path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AstropyWarning)
            return _read(file, path)
    except HEADER_ERRORS as error:
        file.close()
        if isinstance(error, InputError):
            raise InputError(f"{path} {error}") from None
        cause = " ".join(str(error).split())
        raise InputError(
            f"{path} has a truncated or damaged FITS header ({cause}). Copy or export it again."
        ) from None


def cube_from_hdu(hdu: fits.PrimaryHDU | fits.ImageHDU) -> Cube:
    try:
        if hdu.data is None:
            raise InputError("holds no image.")
        notes: list[str] = []
        axes = find_axes(hdu.header, notes)
        whole = (slice(None), slice(None), slice(None))
        store = ArrayStore(axes.arrange(hdu.data[axes.index(whole)]))
        return describe_cube(store, hdu.header, axes, None, "cube", notes)
    except InputError as error:
        raise InputError(f"The HDU {error}") from None


def _open_plain(path: Path) -> IO[bytes]:
    """The file, or for gzip, which cannot be read by section, an unpacked temporary copy."""
    try:
        with path.open("rb") as probe:
            zipped = probe.read(2) == b"\x1f\x8b"
        if not zipped:
            return path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Check the path.") from None
    copy = tempfile.TemporaryFile()  # noqa: SIM115 - the store owns it
    try:
        with gzip.open(path) as packed:
            shutil.copyfileobj(packed, copy)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        copy.close()
        raise InputError(f"{path} is a truncated or damaged gzip file. Copy it again.") from None
    copy.seek(0)
    return copy


def _read(file: IO[bytes], path: Path) -> Cube:
    if file.read(6) != b"SIMPLE":
        raise InputError("is not a FITS file. Give a cube in FITS (.fits, .gz, .fz) or JPEG2000.")
    size = file.seek(0, 2)
    file.seek(0)
    # A second, read-only handle, because astropy takes a temporary file's mode as "update".
    hdus = fits.open(open(file.fileno(), "rb", closefd=False), memmap=False)  # noqa: SIM115
    hdu = next((each for each in hdus if each.is_image and each.header.get("NAXIS", 0) >= 2), None)
    if hdu is None:
        raise InputError("holds no image. Give a cube, not a table or visibilities.")
    notes: list[str] = []
    axes = find_axes(hdu.header, notes)
    place = hdu.fileinfo()
    store: Store
    if isinstance(hdu, fits.CompImageHDU):
        store, end = TiledStore(hdu, axes, threading.Lock()), place["datLoc"] + place["datSpan"]
        weakref.finalize(store, file.close)
    else:
        store = MappedStore(file, place["datLoc"], hdu.header, axes)
        end = store.end
    if size < end:
        raise InputError(
            f"is truncated: its header describes {end:,} bytes and it has {size:,}. Copy it again."
        )
    beams = next((each for each in hdus if each.name == "BEAMS"), None)
    return describe_cube(store, hdu.header, axes, beams, path.name, notes)


def describe_cube(
    store: Store,
    header: fits.Header,
    axes: Axes,
    beam_table: fits.BinTableHDU | None,
    name: str,
    notes: list[str],
) -> Cube:
    beam, areas = read_beams(header, beam_table, axes.shape[0], notes)
    return Cube(
        store=store,
        sky=sky_wcs(header, axes, notes),
        spectral=read_spectral_axis(header, axes.spectral, axes.shape[0], notes),
        unit=read_unit(header, notes),
        beam=beam,
        channel_beam_area_deg2=areas,
        name=name,
        repairs=tuple(notes),
        header=header,
        beam_table=beam_table,
    )
