"""MIRIAD images: a folder of items, the smallest of which share the file `header`."""

import math
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from radiosift.core.cube import Cube
from radiosift.io.formats.mapped import MappedArray
from radiosift.io.wcs.axes import Index
from radiosift.io.wcs.from_header import MakeCube, reading, set_shape

_NUMBER_TYPES = {2: ">i4", 3: ">i2", 4: ">f4", 5: ">f8", 8: ">i8"}
_TEXT_TYPE = 1
_MASK_BITS = 31
_KEPT = (
    *("bunit", "object", "telescop", "specsys", "vobs", "cellscal"),
    *("epoch", "obstime", "bpa", "lonpole", "latpole"),
)
# The fiducial point of the projection, which FITS keeps in these terms of the longitude axis.
_FIDUCIAL = ("xyzero", "phi0", "theta0")
_ANGLES = ("RA", "DEC", "GLON", "GLAT", "ELON", "ELAT")


def open_miriad(path: Path, make: MakeCube) -> Cube:
    with reading(path, "MIRIAD"):
        small = _small_items((path / "header").read_bytes())
        items = {name: _value(item) for name, item in small.items()}
        shape = tuple(items[f"naxis{axis}"] for axis in range(items["naxis"], 0, -1))
        size = math.prod(shape)
        pixels, mask = _Item(path, "image", small, ">f4", shape), None
        if "mask" in small or (path / "mask").exists():
            mask = _Item(path, "mask", small, ">i4", (-(-size // _MASK_BITS),))

        def fetch(index: Index) -> np.ndarray:
            data = pixels.values[index]
            return data if mask is None else np.where(_good(mask, shape, index), data, np.nan)

        return make(fetch, _header(items, shape), name=path.resolve().name)


class _Item:
    """An array of four-byte numbers, which follows four bytes that give its type."""

    def __init__(
        self, path: Path, name: str, small: dict[str, bytes], dtype: str, shape: tuple[int, ...]
    ) -> None:
        self.values: np.ndarray | MappedArray
        if name in small:
            self.values = np.frombuffer(small[name], dtype, math.prod(shape), 4).reshape(shape)
        else:
            file = (path / name).open("rb")
            weakref.finalize(self, file.close)
            self.values = MappedArray(file, 4, shape, dtype)


def _good(mask: _Item, shape: tuple[int, ...], index: Index) -> np.ndarray:
    places = [
        np.arange(length, dtype=np.int64)[at] for length, at in zip(shape, index, strict=True)
    ]
    offsets = np.zeros((), np.int64)
    for axis, place in enumerate(places):
        offsets = np.add.outer(offsets, place * math.prod(shape[axis + 1 :]))
    good = np.empty(offsets.shape, bool)
    for row, target in zip(offsets, good, strict=True):
        word, bit = np.divmod(row, _MASK_BITS)
        first = word.min()
        target[...] = mask.values[first : word.max() + 1][word - first] >> bit & 1
    return good


def _small_items(data: bytes) -> dict[str, bytes]:
    """Each has a name in 15 bytes and a length in one, and is padded to a multiple of 16."""
    items, at = {}, 0
    while at + 16 <= len(data):
        name, size = data[at : at + 15].partition(b"\0")[0], data[at + 15]
        items[name.decode("ascii", "replace")] = data[at + 16 : at + 16 + size]
        at += 16 + size + -size % 16
    return items


def _value(item: bytes) -> Any:
    kind = int.from_bytes(item[:4])
    if kind == _TEXT_TYPE:
        return "".join(chr(code) for code in item[4:] if 32 <= code < 127).strip()
    if kind not in _NUMBER_TYPES:
        return None
    dtype = np.dtype(_NUMBER_TYPES[kind])
    return np.frombuffer(item, dtype, 1, max(4, dtype.itemsize))[0].item()


def _header(items: dict[str, Any], shape: tuple[int, ...]) -> fits.Header:
    """MIRIAD keeps angles in radians, frequencies in GHz and velocities in km/s."""
    header = fits.Header({"CELLSCAL": "1/F"})
    set_shape(header, shape)
    header.update({name: items[name] for name in _KEPT if items.get(name) is not None})
    header.update({name: math.degrees(items[name]) for name in ("bmaj", "bmin") if name in items})
    if "restfreq" in items:
        header["RESTFRQ"] = 1e9 * items["restfreq"]
    for axis in range(1, 8):
        if not (kind := items.get(f"ctype{axis}")):
            continue
        family = kind.upper().partition("-")[0]
        unit, factor = "", 1.0
        if family in _ANGLES:
            unit, factor = "deg", math.degrees(1)
        elif family.startswith("FREQ"):
            unit, factor = "Hz", 1e9
        elif family.startswith(("VELO", "FELO", "VRAD", "VOPT")):
            unit, factor = "m/s", 1e3
        header.update({f"CTYPE{axis}": kind, f"CUNIT{axis}": unit})
        for name, scale in (("crval", factor), ("cdelt", factor), ("crpix", 1)):
            if f"{name}{axis}" in items:
                header[f"{name}{axis}"] = scale * items[f"{name}{axis}"]
        if kind.upper() in ("FREQ-LSR", "FREQ-HEL"):
            # The frame in the name is that of vobs.
            header["SPECSYS"] = "TOPOCENT"
        if family in _ANGLES[::2]:
            header.update(
                {f"PV{axis}_{n}": items[key] for n, key in enumerate(_FIDUCIAL) if key in items}
            )
        if family in _ANGLES[1::2]:
            header.update(
                {f"PV{axis}_{n}": items[f"pv{n}"] for n in range(30) if f"pv{n}" in items}
            )
            if items.get("llrot"):
                header[f"CROTA{axis}"] = math.degrees(items["llrot"])
    return header
