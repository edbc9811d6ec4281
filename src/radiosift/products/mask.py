"""Masks of source ids. The 3-D one is written tile by tile, without ever holding a cube."""

import gzip
import itertools
import math
from collections import defaultdict
from pathlib import Path

import numpy as np
from astropy.io import fits

from radiosift.io.headers import Headers, content_cards, cube_header
from radiosift.products.findings import Findings
from radiosift.products.images import FITS_BLOCK, write_image
from radiosift.source import Source
from radiosift.windows import Window

# About the shape of a faint galaxy, so that few empty voxels are compressed with one.
_SMALLEST_TILE = np.array([32, 16, 16])
_MOST_TILES = 2**18


def paint(sources: dict[int, Source], window: Window) -> np.ndarray:
    """Labels in a window. Where masks overlap, the lowest label, the most certain source, wins."""
    labels = np.zeros([part.stop - part.start for part in window], np.int32)
    for label, source in sorted(sources.items(), reverse=True):
        here, there = [], []
        for outer, own in zip(window, source.window, strict=True):
            start = max(outer.start, own.start)
            stop = max(min(outer.stop, own.stop), start)
            here.append(slice(start - outer.start, stop - outer.start))
            there.append(slice(start - own.start, stop - own.start))
        np.copyto(labels[tuple(here)], label, where=source.mask[tuple(there)])
    return labels


class Labels:
    """The 3-D mask, painted on demand from the sources that meet a window."""

    def __init__(self, sources: list[Source]) -> None:
        self._sources = sources
        edges = [[(part.start, part.stop) for part in each.window] for each in sources]
        self._starts, self._stops = np.array(edges, int).reshape(-1, 3, 2).T

    def read(self, window: Window) -> np.ndarray:
        starts, stops = np.array([(part.start, part.stop) for part in window]).T[:, :, None]
        near = np.flatnonzero(((self._starts < stops) & (self._stops > starts)).all(axis=0))
        return paint({index + 1: self._sources[index] for index in near.tolist()}, window)


def write_sky_mask(findings: Findings, path: Path) -> None:
    """The 2-D mask: on each line of sight, the id of the most certain source."""
    labels = np.zeros(findings.cube.shape[1:], np.int32)
    for label, source in reversed(list(enumerate(findings.sources, 1))):
        labels[source.window[1:]][source.mask.any(axis=0)] = label
    write_image(path, labels, Headers(findings.cube).sky() | content_cards())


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
            for p, n in zip(source.window, tile.tolist(), strict=True)
        )
        for index in itertools.product(*spans):
            touching[index][label] = source

    heap = bytearray()

    def store(labels: np.ndarray) -> tuple[int, int]:
        packed = gzip.compress(labels.astype(">i4").tobytes(), compresslevel=1, mtime=0)
        heap.extend(packed)
        return len(packed), len(heap) - len(packed)

    lengths = [np.diff(np.r_[0:size:n, size]) for size, n in zip(shape, tile, strict=True)]
    sizes = math.prod(np.ix_(*lengths), start=np.array(1))
    table = np.zeros((*sizes.shape, 2), ">i4")
    for size in np.unique(sizes):
        table[sizes == size] = store(np.zeros(size))
    for index, sources in touching.items():
        z, y, x = (
            slice(i * n, min((i + 1) * n, size))
            for i, n, size in zip(index, tile.tolist(), shape.tolist(), strict=True)
        )
        if (labels := paint(sources, (z, y, x))).any():
            table[index] = store(labels)

    table = table.reshape(-1, 2)
    header = _table_header(table, len(heap), shape, tile)
    header.extend(cube_header(findings.cube))
    with path.open("wb") as file:
        file.write(fits.PrimaryHDU().header.tostring().encode() + header.tostring().encode())
        file.write(table.tobytes() + heap + bytes(-(table.nbytes + len(heap)) % FITS_BLOCK))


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
