"""JPEG2000 files as cubes."""

import io
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.io import fits

from radiosift.core.cube import Cube, pixel_wcs
from radiosift.core.spectral_axis import SpectralAxis
from radiosift.errors import InputError
from radiosift.io.notes import Caution
from radiosift.io.wcs.axes import find_axes, has_polarisations
from radiosift.io.wcs.from_header import describe_cube, reading
from radiosift.jpeg2000.access import FileBytes
from radiosift.jpeg2000.cache import BlockCache
from radiosift.jpeg2000.reading import Reader
from radiosift.jpeg2000.store import Jpeg2000Store, naming

_CARD = 80
_MOST_CARDS = 200_000


def open_jpeg2000(path: Path, *, for_copying: bool = False, stokes: int = 1) -> Cube:
    """Open a JPEG2000 file or a bare codestream.

    With `for_copying`, nothing is cached, and samples whose scale is unknown stay as they are
    stored. Otherwise they are moved so that empty sky is zero. The file holds one polarisation,
    which must be `stokes` if that is not I.
    """
    with naming(str(path)):
        reader = Reader(FileBytes(path))
        cache = BlockCache(0, 0) if for_copying else BlockCache()
        cube = _describe(Jpeg2000Store(reader, str(path), cache), path.name)
        if reader.manifest is None:
            zero, scale, cube = _scale(reader, cube, for_copying)
            cube = replace(cube, store=Jpeg2000Store(reader, str(path), cache, zero, scale))
    if stokes != 1:
        with reading(path, "FITS"):
            if cube.header is None or has_polarisations(cube.header):
                raise InputError("does not say which polarisation it holds. Leave out --stokes.")
            find_axes(cube.header, [], stokes)
        repairs = tuple(each for each in cube.repairs if "only polarisation" not in each)
        cube = replace(cube, stokes=stokes, repairs=repairs)
    bits = 8 * path.stat().st_size / math.prod(cube.shape)
    return replace(cube, labels=reader.labels, bits_per_voxel=bits)


def _describe(store: Jpeg2000Store, name: str) -> Cube:
    unknown = SpectralAxis.unknown(store.shape[0])
    bare = Cube(store=store, sky=pixel_wcs(), spectral=unknown, unit=None, beam=None, name=name)
    if store.reader.header is None:
        return replace(bare, repairs=("header: there is none, so coordinates are unknown",))
    try:
        with reading("it", "FITS"):
            cube, channels = _from_header(store, store.reader.header, name)
    except InputError as error:
        cause = str(error).partition(". ")[0].rstrip(".")
        return replace(bare, repairs=(Caution(f"header: ignored, because {cause}"),))
    if channels == store.shape[0]:
        return cube
    # The file holds some of a longer cube's channels, and does not say which.
    note = f"header: describes {channels} channels, not {store.shape[0]}; ignored its spectral axis"
    return replace(cube, spectral=unknown, header=None, repairs=(*cube.repairs, Caution(note)))


def _from_header(store: Jpeg2000Store, text: bytes, name: str) -> tuple[Cube, int]:
    """The cube, and the channels that its header counts."""
    lines = text.decode("ascii", "replace").replace("\0", "").split("\n")
    cards = [line[at : at + _CARD] for line in lines for at in range(0, len(line), _CARD)]
    if len(cards) > _MOST_CARDS:
        raise InputError(f"has over {_MOST_CARDS:,} cards")
    header = fits.Header.fromstring("".join(card.ljust(_CARD) for card in cards))
    if not 0 < header["NAXIS"] < 100:
        raise InputError("holds no image")
    notes: list[str] = []
    axes = find_axes(header, notes)
    if axes.shape[1:] != store.shape[1:] or axes.longitude > axes.latitude:
        raise InputError("describes other rows and columns than the codestream has")
    table = None
    if store.reader.beams is not None:
        table = fits.open(io.BytesIO(store.reader.beams), lazy_load_hdus=False)[1]
    lengths = tuple(
        store.shape[0] if axis == axes.spectral else length
        for axis, length in enumerate(axes.lengths, 1)
    )
    cube = describe_cube(store, header, replace(axes, lengths=lengths), table, name, notes)
    return cube, axes.shape[0]


def _scale(reader: Reader, cube: Cube, as_stored: bool) -> tuple[float, float, Cube]:
    """The zero and scale of a stranger's samples, which span the data's least to greatest value."""
    low, high = ((cube.header or {}).get(key) for key in ("DATAMIN", "DATAMAX"))
    if isinstance(low, int | float) and isinstance(high, int | float) and low < high:
        scale = (high - low) / 2**reader.bits
        zero = (low + high) / 2 if reader.signed else low
        level, noise = reader.sky_level()
        # The writer may have used another range, and then the sky would not come out at zero.
        if abs(level + zero / scale) < noise:
            note = "scale: taken from DATAMIN and DATAMAX"
            return zero, scale, replace(cube, repairs=(*cube.repairs, note))
    note = "scale: the file stores none, so values are its own samples"
    if cube.header is not None:
        cube.header.remove("BUNIT", ignore_missing=True)
    level = 0.0 if as_stored else reader.sky_level()[0]
    if level:
        note += f", less the sky's level of {np.float32(level):.7g}"
    return -level, 1.0, replace(cube, unit=None, repairs=(*cube.repairs, note))
