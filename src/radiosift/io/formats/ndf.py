"""Starlink NDFs of version 5, which are HDF5 files."""

from dataclasses import replace

import h5py
import numpy as np
from astropy.io import fits

from radiosift.core.cube import Cube
from radiosift.core.file_watch import FileWatch
from radiosift.errors import InputError, import_extra
from radiosift.io.formats.stores import SampleFormat, watched
from radiosift.io.wcs.axes import Index
from radiosift.io.wcs.from_header import MakeCube, set_shape

# With a WCS component, nothing else is taken from the FITS extension, which goes stale.
_FROM_EXTENSION = ("BMAJ", "BMIN", "BPA", "BUNIT", "OBJECT", "TELESCOP")


def read_ndf(file: h5py.File, name: str, make: MakeCube) -> Cube:
    array = file["DATA_ARRAY"]
    data, notes = _values(array), []
    if "FIRST_DATA" in _parts(array) or data.dtype.kind not in "iuf":
        raise InputError("is a delta-compressed NDF. Expand it with Starlink's `ndfcopy`.")
    header = _fits_cards(_lines(file["MORE/FITS"]) if "MORE/FITS" in file else [])
    if "WCS/DATA" in file:
        kept = {key: header[key] for key in _FROM_EXTENSION if key in header}
        header = _wcs_header(_lines(file["WCS/DATA"]), data.shape)
        header.update(kept)
        notes.append("coordinates: taken from the WCS component")
    set_shape(header, data.shape)
    if "UNITS" in file:
        header["BUNIT"] = _lines(file["UNITS"])[0].strip()
    bad = _bad_value(data.dtype)
    bits = int(np.ravel(file["QUALITY/BADBITS"][()])[0]) if "QUALITY/BADBITS" in file else 0
    quality = _values(file["QUALITY/QUALITY"]) if bits else None

    def fetch(index: Index) -> np.ndarray:
        return data[index] if quality is None else np.where(quality[index] & bits, bad, data[index])

    samples = SampleFormat(blank=bad)
    if "SCALE" in _parts(array):
        samples = replace(samples, scale=float(array["SCALE"][()]), zero=float(array["ZERO"][()]))
    if data.dtype.kind != "f":
        step = abs(samples.scale)
        samples = replace(samples, step=lambda _: step)
    return make(watched(fetch, hdf5_watch(data)), header, name=name, samples=samples, notes=notes)


def hdf5_watch(array: h5py.Dataset) -> FileWatch:
    return FileWatch(array.file.id.get_vfd_handle())


def _parts(array: h5py.Group | h5py.Dataset) -> list[str]:
    return list(array) if isinstance(array, h5py.Group) else []


def _values(array: h5py.Group | h5py.Dataset) -> h5py.Dataset:
    return array["DATA"] if isinstance(array, h5py.Group) else array


def _bad_value(dtype: np.dtype) -> float:
    if dtype.kind == "f":
        return float(np.finfo(dtype).min)
    return np.iinfo(dtype).min if dtype.kind == "i" else np.iinfo(dtype).max


def _lines(text: h5py.Dataset) -> list[str]:
    """With their trailing spaces, which matter in a line that is continued."""
    width = text.dtype.itemsize
    return [line.decode("ascii", "replace").ljust(width) for line in np.ravel(text[()])]


def _fits_cards(lines: list[str]) -> fits.Header:
    return fits.Header.fromstring("".join(line[:80].ljust(80) for line in lines))


def _wcs_header(lines: list[str], shape: tuple[int, ...]) -> fits.Header:
    """The component is a dump of an AST FrameSet; '+' starts the continuation of a line."""
    ast = import_extra("starlink.Ast", "ndf", "An NDF")
    text = "".join(line[1:] if line[0] == "+" else "\n" + line[1:] for line in lines)
    frames = ast.Channel([line.rstrip() for line in text.split("\n") if line.strip()]).read()
    # The user may have left a pixel frame current.
    for number in (frames.Current, *range(frames.Nframe, 0, -1)):
        if "SKY" in frames.getframe(number).Domain:
            frames.Current = number
            break
    else:
        return fits.Header()
    channel = ast.FitsChan(None, None, "Encoding=FITS-WCS,FitsDigits=17")
    for axis, length in enumerate(shape[::-1], 1):
        channel[f"NAXIS{axis}"] = length
    if not channel.write(frames):
        raise InputError("has coordinates that FITS cannot hold. Regrid it with `wcsalign`.")
    return _fits_cards(list(channel))
