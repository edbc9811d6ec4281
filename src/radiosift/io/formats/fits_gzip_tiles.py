"""A quick way through a mask like our own, whose gzipped tiles are nearly all empty."""

import math
import zlib
from itertools import product
from typing import IO

import numpy as np
from astropy.io import fits

from radiosift.io.formats.fits_layout import HduExtent
from radiosift.io.formats.mapped import MappedArray
from radiosift.io.wcs.axes import Index

# There is a kind of empty tile for each size, and the edges make up to eight sizes.
_MOST_KINDS = 64


class GzipTiles:
    """Tiles of 32-bit integers. astropy would decode each empty one again."""

    @staticmethod
    def reads(part: HduExtent, hdu: fits.CompImageHDU) -> bool:
        header = part.header
        plain = not {"ZBLANK", "BLANK"} & set(header)
        kind = header.get("ZCMPTYPE"), header["ZBITPIX"], hdu.compressed_data.names
        return plain and kind == ("GZIP_1", 32, ["COMPRESSED_DATA"])

    def __init__(self, file: IO[bytes], part: HduExtent, hdu: fits.CompImageHDU) -> None:
        header, self._shape, self._tile = part.header, hdu.shape, tuple(map(int, hdu.tile_shape))
        heap_start = part.start + header.get("THEAP", header["NAXIS1"] * header["NAXIS2"])
        self._heap = MappedArray(file, heap_start, (part.end - heap_start,), "u1")
        counts = [-(-size // side) for size, side in zip(self._shape, self._tile, strict=True)]
        self._places = np.array(hdu.compressed_data["COMPRESSED_DATA"], int).reshape(*counts, 2)
        self._empty: set[bytes] = set()

    def __call__(self, index: Index) -> np.ndarray:
        spans = [slice(at, at + 1) if isinstance(at, int) else at for at in index]
        out = np.zeros([span.stop - span.start for span in spans], np.int32)
        numbers = [
            range(span.start // side, (span.stop - 1) // side + 1)
            for span, side in zip(spans, self._tile, strict=True)
        ]
        lengths, starts = self._places[np.ix_(*numbers)].reshape(-1, 2).T
        # Many tiles may point to the same bytes, or each to its own copy of them.
        _, first, inverse = np.unique(starts, return_index=True, return_inverse=True)
        packed = self._bytes(starts[first], lengths[first])
        for number, which in zip(product(*numbers), inverse.tolist(), strict=True):
            if packed[which] not in self._empty:
                self._paste(packed[which], number, spans, out)
        return out[tuple(0 if isinstance(at, int) else slice(None) for at in index)]

    def _bytes(self, starts: np.ndarray, lengths: np.ndarray) -> list[bytes]:
        """Read tiles, which are in the order of the heap; neighbouring ones together."""
        found = []
        breaks = np.flatnonzero(starts[1:] != (starts + lengths)[:-1]) + 1
        for at, sizes in zip(np.split(starts, breaks), np.split(lengths, breaks), strict=True):
            heap, ends = self._heap[at[0] : at[-1] + sizes[-1]].tobytes(), np.cumsum(sizes).tolist()
            found += [heap[start:stop] for start, stop in zip([0, *ends], ends, strict=False)]
        return found

    def _paste(
        self, packed: bytes, number: tuple[int, ...], spans: list[slice], out: np.ndarray
    ) -> None:
        shape, there, here = [], [], []
        for n, side, size, span in zip(number, self._tile, self._shape, spans, strict=True):
            low, high = max(n * side, span.start), min((n + 1) * side, span.stop)
            shape.append(min(side, size - n * side))
            there.append(slice(low - n * side, high - n * side))
            here.append(slice(low - span.start, high - span.start))
        whole = zlib.decompressobj(wbits=47).decompress(packed, 4 * math.prod(shape) + 1)
        values = np.frombuffer(whole, ">i4").reshape(shape)
        if values.any():
            out[tuple(here)] = values[tuple(there)]
        elif len(self._empty) < _MOST_KINDS:
            self._empty.add(packed)
