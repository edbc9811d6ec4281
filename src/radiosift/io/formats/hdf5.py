"""HDF5 images: the IDIA schema of CARTA, casacore's of LOFAR, and Starlink's NDF."""

import math
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from astropy.io import fits

from radiosift.core.cube import Cube
from radiosift.errors import InputError
from radiosift.io.formats.casa_header import Record, casa_header
from radiosift.io.formats.ndf import hdf5_watch, read_ndf
from radiosift.io.formats.stores import watched
from radiosift.io.notes import other_images
from radiosift.io.wcs.axes import Index
from radiosift.io.wcs.from_header import VISIBILITIES, MakeCube, reading, set_shape

# Deflate never shrinks anything by more than half of this.
_MOST_COMPRESSION = 2064
_SMALL_BYTES, _LARGEST_VIRTUAL_BYTES = 2**26, 2**44


def open_hdf5(path: Path, make: MakeCube) -> Cube:
    with reading(path, "HDF5"), ExitStack() as opened:
        # Locking fails on read-only and cluster file systems.
        file = opened.enter_context(h5py.File(path, "r", locking=False))
        for name in ("0/DATA", "map", "DATA_ARRAY", "DATA_ARRAY/DATA"):
            if isinstance(array := file.get(name), h5py.Dataset):
                _check_declared_size(array, path.stat().st_size)
        if "0/DATA" in file:
            others = [f"group {key}" for key in file if key != "0" and f"{key}/DATA" in file]
            notes = other_images("group 0", others, "export the one that you want as FITS")
            cube = _read_idia(file["0"], path.name, notes, make)
        elif "coordinfo" in file and "map" in file:
            cube = _read_casacore(file, path.name, make)
        elif "DATA_ARRAY" in file:
            cube = read_ndf(file, path.name, make)
        elif "Data/visdata" in file:
            raise InputError(f"{VISIBILITIES} Convert it to UVFITS first.")
        else:
            raise InputError("is HDF5, but not an IDIA, LOFAR or NDF image. Export it as FITS.")
        # HDF5 closes the file when the cube lets go of its pixels.
        opened.pop_all()
        return cube


def _check_declared_size(array: h5py.Dataset, file_bytes: int) -> None:
    """HDF5 lets a file of a few kilobytes declare any size, and fills what was never written."""
    declared = math.prod(array.shape or ()) * array.dtype.itemsize
    if array.is_virtual:
        file_bytes = max(file_bytes, _LARGEST_VIRTUAL_BYTES // _MOST_COMPRESSION)
    if declared > max(_MOST_COMPRESSION * file_bytes, _SMALL_BYTES):
        raise InputError(
            f"declares {declared:,} bytes of pixels, far more than it can hold. Export it again."
        )


def _read_idia(group: h5py.Group, name: str, notes: list[str], make: MakeCube) -> Cube:
    """The attributes are FITS cards, and the pixels are already scaled."""
    header, data = fits.Header(), group["DATA"]
    for key, stored in group.attrs.items():
        value = _plain(stored)
        if isinstance(value, str):
            usable = value.isascii() and value.isprintable()
        else:
            usable = isinstance(value, int | float) and bool(np.isfinite(value))
        if usable and re.fullmatch(r"[A-Z0-9_-]{1,8}", key):
            header[key] = value
    set_shape(header, data.shape)
    return make(
        watched(data.__getitem__, hdf5_watch(data)),
        header,
        name=name,
        notes=notes,
        chunks=data.chunks,
    )


def _read_casacore(file: h5py.File, name: str, make: MakeCube) -> Cube:
    data = file["map"]
    keywords = _record(file["coordinfo"]) | _record(file.get("unitinfo"))
    keywords["imageinfo"] = _record(file.get("imageinfo"))
    mask = None
    if default := _record(file.get("maskinfo")).get("Image_defaultmask"):
        mask = file[f"masks/{default}"]

    def fetch(index: Index) -> np.ndarray:
        return data[index] if mask is None else np.where(mask[index], data[index], np.nan)

    header, beams = casa_header(keywords, data.shape)
    return make(
        watched(fetch, hdf5_watch(data)), header, name=name, beam_table=beams, chunks=data.chunks
    )


def _record(group: h5py.Group | None) -> Record:
    if group is None:
        return {}
    inner = {key: _record(each) for key, each in group.items() if isinstance(each, h5py.Group)}
    return {key: _plain(value) for key, value in group.attrs.items()} | inner


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_plain(each) for each in value]
    if isinstance(value, bytes):
        return value.decode("ascii", "replace").replace("__empty__", "")
    if isinstance(value, np.void):
        # casacore's mark of an empty array.
        return []
    return value.item() if isinstance(value, np.generic) else value
