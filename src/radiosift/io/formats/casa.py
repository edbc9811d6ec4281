"""CASA images. Their tiles are read directly, because casacore would write a lock file."""

import math
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from radiosift.core.cube import Cube
from radiosift.errors import InputError, import_extra
from radiosift.io.formats.casa_header import casa_header
from radiosift.io.formats.mapped import MappedArray
from radiosift.io.wcs.axes import Index
from radiosift.io.wcs.from_header import MakeCube, reading

_DTYPES = {"float": "f4", "double": "f8", "bool": "u1"}


def open_casa(path: Path, make: MakeCube) -> Cube:
    with reading(path, "CASA"):
        table = _read_table(path)
        keywords = table.desc.keywords.as_dict()
        if "coords" not in keywords:
            raise InputError("is a CASA table, but holds no image. Give an image.")
        pixels, mask = _Tiles(path, table), None
        if name := keywords.get("Image_defaultmask"):
            mask = _Tiles(path / Path(name).name, _read_table(path / Path(name).name))
            if mask.shape != pixels.shape:
                raise ValueError("its mask has another shape")

        def fetch(index: Index) -> np.ndarray:
            return pixels[index] if mask is None else np.where(mask[index], pixels[index], np.nan)

        header, beams = casa_header(keywords, pixels.shape)
        return make(fetch, header, name=path.resolve().name, beam_table=beams, chunks=pixels.tile)


def _read_table(path: Path) -> Any:
    return import_extra(
        "casa_formats_io.casa_low_level_io.table", "casa", "A CASA image"
    ).CASATable.read(str(path))


class _Tiles:
    """The one array of a table. Tiles, and pixels within them, run in the same axis order."""

    def __init__(self, path: Path, table: Any) -> None:
        (manager,) = table.column_set.data_managers.values()
        kind = table.desc.column_description[0].value_type
        if kind not in _DTYPES:
            raise InputError(f"holds {kind} values. Give an image of real numbers.")
        self.shape = tuple(int(length) for length in manager.cube_shapes[0][::-1])
        self.tile = tuple(int(length) for length in manager.tile_shapes[0][::-1])
        self._dtype = np.dtype(("<", ">")[bool(manager.big_endian)] + _DTYPES[kind])
        self._bits, size = kind == "bool", math.prod(self.tile)
        counts = (-(-length // tile) for length, tile in zip(self.shape, self.tile, strict=True))
        layout = (*counts, -(-size // 8) if self._bits else size)
        file = (path / f"table.f{manager.seqnr}_TSM0").open("rb")
        weakref.finalize(self, file.close)
        self._tiles = MappedArray(file, 0, layout, self._dtype)

    def __getitem__(self, index: Index) -> np.ndarray:
        spans = [slice(at, at + 1) if isinstance(at, int) else at for at in index]
        tiles, inside, crop = [], [], []
        for span, side in zip(spans, self.tile, strict=True):
            first, last = span.start // side, (span.stop - 1) // side
            part = slice(span.start - first * side, span.stop - first * side)
            tiles.append(slice(first, last + 1))
            # Within one tile, cropping can come before the copy.
            inside.append(part if first == last else slice(None))
            crop.append(slice(None) if first == last else part)
        axes = len(spans)

        def cropped(block: np.ndarray) -> np.ndarray:
            return block.reshape(block.shape[:-1] + self.tile)[
                (slice(None),) * axes + tuple(inside)
            ]

        if self._bits:
            packed, count = self._tiles[tuple(tiles)], math.prod(self.tile)
            block = cropped(np.unpackbits(packed, axis=-1, count=count, bitorder="little"))
        else:
            block = self._tiles.copy(lambda whole: cropped(whole[tuple(tiles)]))
        joined = block.transpose(np.arange(2 * axes).reshape(2, axes).T.ravel()).reshape(
            np.multiply(block.shape[:axes], block.shape[axes:])
        )
        return joined[tuple(crop)][tuple(0 if isinstance(at, int) else slice(None) for at in index)]
