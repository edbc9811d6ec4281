"""A quick way through the usual kind of tile-compressed FITS image."""

import math
import zlib
from functools import cache
from typing import IO

import numpy as np
from astropy.io import fits
from numpy.lib.stride_tricks import sliding_window_view

from radiosift.io.formats.fits_layout import HduExtent
from radiosift.io.formats.stores import mapped
from radiosift.io.wcs.axes import Index

# These three are fixed by the FITS standard, version 4, section 10.2.
_DITHERS, _DITHER_STARTS, _EXACT_ZERO = 10_000, 500, -2147483646
_USUAL_SETTINGS = {"ZCMPTYPE": "RICE_1", "ZVAL1": 32, "ZVAL2": 4}
_USUAL_COLUMNS = {"COMPRESSED_DATA", "GZIP_COMPRESSED_DATA", "ZSCALE", "ZZERO"}


class RiceRows:
    """Floating-point pixels as fpack writes them by default: each row a quantised, Rice-coded tile.

    astropy spends ten times as long around a short row as on it, and one thread at a time.
    """

    @staticmethod
    def reads(part: HduExtent, hdu: fits.CompImageHDU) -> bool:
        *others, width = hdu.tile_shape
        return (
            all(part.header.get(key, usual) == usual for key, usual in _USUAL_SETTINGS.items())
            and {"ZSCALE", "ZZERO"} <= set(hdu.compressed_data.names) <= _USUAL_COLUMNS
            and part.header["ZBITPIX"] < 0
            and math.prod(others) == 1
            # A longer row may run out of dithers and start again elsewhere.
            and width == hdu.shape[-1] <= _DITHERS - _DITHER_STARTS
        )

    def __init__(self, file: IO[bytes], part: HduExtent, hdu: fits.CompImageHDU) -> None:
        header, table = part.header, hdu.compressed_data
        self._file, self._width = file, hdu.shape[-1]
        self._heap_start = part.start + header.get("THEAP", header["NAXIS1"] * header["NAXIS2"])
        self._heap_bytes = part.end - self._heap_start
        self._columns = {name: np.array(table[name]) for name in table.names}
        self._tiles = np.arange(len(table)).reshape(hdu.shape[:-1])
        self._dtype = np.dtype(f">f{-header['ZBITPIX'] // 8}")
        self._dithering = header.get("ZQUANTIZ", "NO_DITHER")
        self._seed, self._blank = int(header.get("ZDITHER0", 1)), header.get("ZBLANK")

    def __call__(self, index: Index) -> np.ndarray:
        *outer, across = index
        tiles = self._tiles[tuple(outer)]
        heap = mapped(self._file, self._heap_start, (self._heap_bytes,), np.dtype("u1"))
        out = np.empty((*tiles.shape, *np.arange(self._width)[across].shape), np.float32)
        # A plane at a time, since the arithmetic is in double precision.
        for plane in np.ndindex(tiles.shape[:-1]):
            out[plane] = self._rows(heap, tiles[plane], across)
        return out

    def _rows(self, heap: np.ndarray, tiles: np.ndarray, across: slice | int) -> np.ndarray:
        from imagecodecs import rcomp_decode

        counts, raw = np.zeros((len(tiles), self._width), np.int32), []
        for row, (length, start) in enumerate(self._columns["COMPRESSED_DATA"][tiles].tolist()):
            if length:
                coded = heap[start : start + length].tobytes()
                counts[row] = rcomp_decode(coded, shape=(self._width,), dtype=np.int32, nblock=32)
            else:
                raw.append(row)
        values = counts = counts[:, across]
        if self._dithering != "NO_DITHER":
            first = _dithers()[(tiles + self._seed - 1) % _DITHERS] * _DITHER_STARTS
            runs = sliding_window_view(_dithers(), self._width)[:, across]
            values = counts - runs[first.astype(int)].astype(float) + 0.5
        with np.errstate(all="ignore"):
            values = (values.T * self._columns["ZSCALE"][tiles] + self._columns["ZZERO"][tiles]).T
        if self._dithering == "SUBTRACTIVE_DITHER_2":
            values[counts == _EXACT_ZERO] = 0
        if self._blank is not None:
            values[counts == self._blank] = np.nan
        # Rows that cannot be quantised, such as constant ones, are gzipped as they are.
        for row in raw:
            length, start = self._columns["GZIP_COMPRESSED_DATA"][tiles[row]].tolist()
            size = self._width * self._dtype.itemsize
            whole = zlib.decompressobj(wbits=31).decompress(heap[start : start + length].data, size)
            values[row] = np.frombuffer(whole, self._dtype, self._width)[across]
        return values


@cache
def _dithers() -> np.ndarray:
    """The standard's sequence of random numbers."""
    seed, modulus, numbers = 1, 2**31 - 1, []
    for _ in range(_DITHERS):
        seed = 16807 * seed % modulus
        numbers.append(seed / modulus)
    return np.array(numbers, np.float32)
