"""A quick way through the usual kind of tile-compressed FITS image."""

import math
import zlib
from functools import cache
from typing import IO

import numpy as np
from astropy.io import fits
from numpy.lib.stride_tricks import sliding_window_view

from radiosift.io.formats.fits_layout import HduExtent
from radiosift.io.formats.mapped import MappedArray
from radiosift.io.wcs.axes import Index

# These three are fixed by the FITS standard, version 4, section 10.2.
_DITHERS, _DITHER_STARTS, _EXACT_ZERO = 10_000, 500, -2147483646
_USUAL_SETTINGS = {"ZCMPTYPE": "RICE_1", "ZVAL1": 32, "ZVAL2": 4}
_USUAL_COLUMNS = {"COMPRESSED_DATA", "GZIP_COMPRESSED_DATA", "ZSCALE", "ZZERO"}


class RiceRows:
    """Floating-point pixels as fpack writes them by default: each row a quantised, Rice-coded tile.

    astropy takes nearly three times as long over short rows, and runs one thread at a time.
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
        self._width = hdu.shape[-1]
        heap_start = part.start + header.get("THEAP", header["NAXIS1"] * header["NAXIS2"])
        self._heap = MappedArray(file, heap_start, (part.end - heap_start,), "u1")
        self._columns = {name: np.array(table[name]) for name in table.names}
        self._tiles = np.arange(len(table)).reshape(hdu.shape[:-1])
        self._dtype = np.dtype(f">f{-header['ZBITPIX'] // 8}")
        self._dithering = header.get("ZQUANTIZ", "NO_DITHER")
        self._seed, self._blank = int(header.get("ZDITHER0", 1)), header.get("ZBLANK")

    def __call__(self, index: Index) -> np.ndarray:
        *outer, across = index
        tiles = self._tiles[tuple(outer)]
        out = np.empty((*tiles.shape, *np.arange(self._width)[across].shape), np.float32)
        # A plane at a time, since the arithmetic is in double precision.
        for plane in np.ndindex(tiles.shape[:-1]):
            out[plane] = self._rows(tiles[plane], across)
        return out

    def _rows(self, tiles: np.ndarray, across: slice | int) -> np.ndarray:
        from imagecodecs import rcomp_decode

        counts, raw = np.zeros((len(tiles), self._width), np.int32), []
        lengths, starts = self._columns["COMPRESSED_DATA"][tiles].astype(int).T
        coded = lengths > 0
        first = int(starts[coded].min()) if coded.any() else 0
        heap = self._heap[first : (starts + lengths)[coded].max(initial=0)]
        for row, (length, start) in enumerate(
            zip(lengths.tolist(), (starts - first).tolist(), strict=True)
        ):
            if length:
                tile = heap[start : start + length].tobytes()
                counts[row] = rcomp_decode(tile, shape=(self._width,), dtype=np.int32, nblock=32)
            else:
                raw.append(row)
        values = counts = counts[:, across]
        if self._dithering != "NO_DITHER":
            offsets = _dithers()[(tiles + self._seed - 1) % _DITHERS] * _DITHER_STARTS
            runs = sliding_window_view(_dithers(), self._width)[:, across]
            values = counts - runs[offsets.astype(int)].astype(float) + 0.5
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
            whole = zlib.decompressobj(wbits=31).decompress(
                self._heap[start : start + length].data, size
            )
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
