"""Where the HDUs of a FITS file lie. astropy trusts sizes that a damaged file gets wrong."""

import gzip
import math
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from astropy.io import fits

from radiosift.errors import InputError

_BLOCK, _CARD = 2880, 80
_MOST_HEADER_BLOCKS = 6000
_MOST_HDUS = 10_000
_CHUNK = 2**20
_POSSIBLE: dict[str, Sequence[int]] = {
    "BITPIX": (8, 16, 32, 64, -32, -64),
    "NAXIS": range(100),
    "ZNAXIS": range(100),
    "TFIELDS": range(1000),
}

NOT_FITS = (
    "is not a FITS file, or any other known kind of image. "
    "Give FITS (.fits, .gz, .fz), JPEG2000, HDF5, CASA, MIRIAD or NDF."
)


class HduExtent(NamedTuple):
    """One HDU: its place in the file, its header, and the bytes that its data take."""

    number: int
    header: fits.Header
    start: int
    end: int


def parts(file: IO[bytes]) -> Iterator[HduExtent]:
    start = 0
    for number in range(_MOST_HDUS):
        file.seek(start)
        if not (text := _header_text(file, number)):
            return
        header = fits.Header.fromstring(text)
        start, size = start + len(text), _data_size(header)
        yield HduExtent(number, header, start, start + size)
        start += size + -size % _BLOCK


def is_gzip(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_unpacked(path: Path) -> IO[bytes]:
    """The file, or for gzip, which cannot be read by section, an unpacked temporary copy."""
    if not is_gzip(path):
        return path.open("rb")
    copy = tempfile.TemporaryFile()  # noqa: SIM115 - the cube owns it
    try:
        with gzip.open(path) as packed:
            _unpack(packed, copy, path.stat().st_size)
        copy.flush()
    except BaseException as error:
        copy.close()
        if isinstance(error, EOFError | gzip.BadGzipFile | zlib.error):
            raise InputError("is a truncated or damaged gzip file. Copy it again.") from None
        raise
    return copy


def _unpack(packed: gzip.GzipFile, copy: IO[bytes], packed_size: int) -> None:
    """Only what the headers describe is unpacked, and only if there is room for it."""
    folder = tempfile.gettempdir()
    for number in range(_MOST_HDUS):
        if not (text := _header_text(packed, number)):
            break
        copy.write(text)
        size = _data_size(fits.Header.fromstring(text))
        # Deflate never shrinks anything by more than this.
        if size > 1032 * packed_size:
            raise InputError(f"is truncated: its header describes {size:,} bytes. Copy it again.")
        if size > (free := shutil.disk_usage(folder).free):
            raise InputError(
                f"unpacks to {size:,} bytes, and {folder} has {free:,} free. "
                "Set TMPDIR to a larger disk, or gunzip it."
            )
        left = size + -size % _BLOCK
        while left and (chunk := packed.read(min(left, _CHUNK))):
            left -= copy.write(chunk)
    # The checksum is tested on reaching the end.
    packed.read(_CHUNK)


def _header_text(file: IO[bytes] | gzip.GzipFile, number: int) -> bytes:
    """The next header; empty where no extension follows."""
    blocks = [file.read(_BLOCK)]
    if not blocks[0].startswith(b"XTENSION" if number else b"SIMPLE"):
        if number:
            return b""
        raise InputError(NOT_FITS)
    while len(blocks[-1]) == _BLOCK and len(blocks) < _MOST_HEADER_BLOCKS:
        if any(blocks[-1].startswith(b"END     ", at) for at in range(0, _BLOCK, _CARD)):
            return b"".join(blocks)
        blocks.append(file.read(_BLOCK))
    raise ValueError("it has no END card")


def _data_size(header: fits.Header) -> int:
    for key, possible in _POSSIBLE.items():
        if header.get(key, possible[0]) not in possible:
            raise ValueError(f"{key} is impossible")
    lengths = [header[f"NAXIS{axis}"] for axis in range(1, header["NAXIS"] + 1)]
    extra, groups = header.get("PCOUNT", 0), header.get("GCOUNT", 1)
    if not all(isinstance(each, int) and each >= 0 for each in (*lengths, extra, groups)):
        raise ValueError("an axis has an impossible length")
    if header.get("GROUPS") is True and lengths[:1] == [0]:
        lengths = lengths[1:]
    return abs(header["BITPIX"]) // 8 * groups * (math.prod(lengths) + extra) if lengths else 0
