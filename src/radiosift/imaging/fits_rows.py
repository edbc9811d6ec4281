"""The rows of a UVFITS or FITS-IDI file, which differ in layout and agree in content."""

import math
import weakref
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from radiosift.errors import InputError
from radiosift.io.formats.mapped import MappedArray

_TYPES = {8: "u1", 16: ">i2", 32: ">i4", -32: ">f4", -64: ">f8"}
_AXES = ("IF", "FREQ", "STOKES", "COMPLEX")
_SYNONYMS = {"BAND": "IF", "SOURCE_ID": "SOURCE", "FREQID": "FREQSEL"}


def _plain(name: str) -> str:
    """`UU---SIN` and `UU-L` are both `UU`."""
    if name.endswith("NCP"):
        raise InputError("its baselines are in the NCP projection. Convert them to SIN.")
    name = name.strip().upper().partition("-")[0]
    return _SYNONYMS.get(name, name)


class VisibilityRows:
    """One HDU of visibilities. The file is mapped here, as astropy would scale it whole.

    Attributes
    ----------
    axes : dict
        For each axis by type, slowest first, its number in the header and its length.
    """

    def __init__(self, path: Path, hdu: Any) -> None:
        self.header = header = hdu.header
        self.is_idi = isinstance(hdu, fits.BinTableHDU)
        key, first = ("MAXIS", 1) if self.is_idi else ("NAXIS", 2)
        self.axes = {
            _plain(header[f"CTYPE{n}"]): (n, header[f"{key}{n}"])
            for n in range(header[key], first - 1, -1)
        }
        self._parameters: list[tuple[str, str, float, float]]
        if self.is_idi:
            layout, self.count = hdu.columns.dtype.newbyteorder(">"), header["NAXIS2"]
            self._parameters = [
                (_plain(each.name), each.name, each.bscale or 1, each.bzero or 0)
                for each in hdu.columns
            ]
        else:
            self._parameters = [
                (
                    _plain(header[f"PTYPE{n}"]),
                    f"p{n}",
                    header.get(f"PSCAL{n}", 1),
                    header.get(f"PZERO{n}", 0),
                )
                for n in range(1, header["PCOUNT"] + 1)
            ]
            kind, size = _TYPES[header["BITPIX"]], math.prod(n for _, n in self.axes.values())
            stored = [(each[1], kind) for each in self._parameters]
            layout, self.count = np.dtype([*stored, ("FLUX", kind, (size,))]), header["GCOUNT"]
        offset = hdu.fileinfo()["datLoc"]
        if offset + self.count * layout.itemsize > path.stat().st_size:
            raise InputError("it is shorter than its header says. Copy it again.")
        file = path.open("rb")
        weakref.finalize(self, file.close)
        self._records = MappedArray(file, offset, (self.count,), layout)

    def length(self, axis: str) -> int:
        return self.axes[axis][1] if axis in self.axes else 1

    def keyword(self, stem: str, axis: str, default: float | None = None) -> float:
        key = f"{stem}{self.axes[axis][0]}"
        return self.header[key] if default is None else self.header.get(key, default)

    def has(self, name: str) -> bool:
        return any(name == each[0] for each in self._parameters)

    def parameter(self, name: str, rows: Any, default: float | None = None) -> np.ndarray:
        """Parameters of one name add up, which is how files keep precision."""
        if default is not None and not self.has(name):
            return np.full(
                len(range(self.count)[rows] if isinstance(rows, slice) else rows), default
            )
        if not self.has(name):
            raise KeyError(name)
        parts = [
            self._rows(itemgetter(key), rows).astype(float) * scale + zero
            for each, key, scale, zero in self._parameters
            if each == name
        ]
        return np.sum(parts, axis=0)

    def _rows(self, select: Callable[[np.ndarray], np.ndarray], rows: Any) -> np.ndarray:
        """Copy some rows, a slice or their numbers, of a view of the records."""
        if isinstance(rows, slice):
            return self._records.copy(lambda whole: select(whole)[rows])
        first = rows.min(initial=self.count)
        return self._rows(select, slice(first, rows.max(initial=-1) + 1))[rows - first]

    def samples(
        self, rows: np.ndarray, band: int, channels: slice, hands: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Visibilities and weights, each of shape (row, channel, hand)."""
        lengths = [length for _, length in self.axes.values()]
        places = [list(self.axes).index(name) + 1 for name in _AXES if name in self.axes]

        def in_band(records: np.ndarray) -> np.ndarray:
            matrix = records["FLUX"].reshape(self.count, *lengths)
            matrix = np.moveaxis(matrix, places, range(1, len(places) + 1))
            return matrix.reshape(self.count, *map(self.length, _AXES))[:, band, channels]

        parts = self._rows(in_band, rows)[:, :, hands].astype(np.float32)
        parts = parts * self.header.get("BSCALE", 1) + self.header.get("BZERO", 0)
        values = np.ascontiguousarray(parts[..., :2], np.float32).view(np.complex64)[..., 0]
        if parts.shape[-1] > 2:
            weights = parts[..., 2]
        elif self.is_idi and self.has("WEIGHT"):
            shape = self.count, self.length("IF"), -1, self.length("STOKES")
            stored = self._rows(lambda records: records["WEIGHT"].reshape(shape)[:, band], rows)
            weights = stored[:, channels if stored.shape[1] > 1 else slice(1)][..., hands]
        else:
            weights = np.ones(1)
        # FITS-IDI's phases have the opposite sign to those of AIPS and CASA.
        values = values.conj() if self.is_idi else values
        return values, np.broadcast_to(weights, values.shape).astype(np.float32)
