"""The 3-D mask, written tile by tile without ever holding a cube."""

import gzip
import itertools
import math
from collections import defaultdict
from pathlib import Path

import numpy as np
from astropy.io import fits

from radiosift.cube import Window
from radiosift.io.headers import cube_header
from radiosift.noise.model import moved, overlap
from radiosift.products.findings import Findings
from radiosift.source import Source

_SMALLEST_TILE = np.array([8, 32, 32])
_MOST_TILES = 2**18
_FITS_BLOCK = 2880


def paint(sources: dict[int, Source], window: Window) -> np.ndarray:
    """Labels in a window. Where masks overlap, the lowest label, the most certain source, wins."""
    labels = np.zeros([part.stop - part.start for part in window], np.int32)
    for label, source in sorted(sources.items(), reverse=True):
        shared = [
            part for a, b in zip(window, source.window, strict=True) if (part := overlap(a, b))
        ]
        if len(shared) == len(window):
            here, there = (
                tuple(moved(part, -whole.start) for part, whole in zip(shared, frame, strict=True))
                for frame in (window, source.window)
            )
            labels[here][source.mask[there]] = label
    return labels


def write_mask(findings: Findings, path: Path) -> None:
    """Write a tile-compressed image of source ids, in extension 1.

    astropy compresses only arrays that are whole in memory. Here, all the empty tiles point to
    the same few bytes, so that the cost follows the number of sources.
    """
    shape = np.array(findings.cube.shape)
    tile = _SMALLEST_TILE.copy()
    while math.prod(-(-shape // tile)) > _MOST_TILES:
        tile *= 2
    tile = np.minimum(tile, shape)
    touching: dict[tuple[int, ...], dict[int, Source]] = defaultdict(dict)
    for label, source in enumerate(findings.sources, 1):
        spans = (
            range(p.start // n, (p.stop - 1) // n + 1)
            for p, n in zip(source.window, tile, strict=True)
        )
        for index in itertools.product(*spans):
            touching[index][label] = source

    heap, empty = bytearray(), {}

    def store(labels: np.ndarray) -> tuple[int, int]:
        packed = gzip.compress(labels.astype(">i4").tobytes(), compresslevel=1, mtime=0)
        heap.extend(packed)
        return len(packed), len(heap) - len(packed)

    parts = [
        [slice(start, min(start + n, size)) for start in range(0, size, n)]
        for size, n in zip(shape.tolist(), tile.tolist(), strict=True)
    ]
    rows = []
    for index, (z, y, x) in zip(
        np.ndindex(*map(len, parts)), itertools.product(*parts), strict=True
    ):
        if index in touching:
            rows.append(store(paint(touching[index], (z, y, x))))
            continue
        size = (z.stop - z.start) * (y.stop - y.start) * (x.stop - x.start)
        if size not in empty:
            empty[size] = store(np.zeros(size))
        rows.append(empty[size])

    table = np.array(rows, ">i4")
    header = _table_header(table, len(heap), shape, tile)
    header.extend(cube_header(findings.cube))
    with path.open("wb") as file:
        file.write(fits.PrimaryHDU().header.tostring().encode() + header.tostring().encode())
        file.write(table.tobytes() + heap + bytes(-(table.nbytes + len(heap)) % _FITS_BLOCK))


def _table_header(
    table: np.ndarray, heap_bytes: int, shape: np.ndarray, tile: np.ndarray
) -> fits.Header:
    """The binary table of the FITS standard's tiled image compression."""
    cards: dict[str, object] = {"XTENSION": "BINTABLE", "BITPIX": 8, "NAXIS": 2, "NAXIS1": 8}
    cards |= {"NAXIS2": len(table), "PCOUNT": heap_bytes, "GCOUNT": 1, "TFIELDS": 1}
    cards |= {"TTYPE1": "COMPRESSED_DATA", "TFORM1": f"1PB({table[:, 0].max()})"}
    cards |= {"ZIMAGE": True, "ZCMPTYPE": "GZIP_1", "ZBITPIX": 32, "ZNAXIS": 3}
    for number in (1, 2, 3):
        cards |= {f"ZNAXIS{number}": int(shape[-number]), f"ZTILE{number}": int(tile[-number])}
    return fits.Header(cards | {"EXTNAME": "MASK"})
