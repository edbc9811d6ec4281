"""What radiosift adds to a standard file: a version, scales and checksums of every byte."""

import json
import struct
import zlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from radiosift.errors import InputError
from radiosift.jpeg2000.access import Bytes, damaged, truncated
from radiosift.jpeg2000.boxes import pack_box, read_boxes

FORMAT_VERSION = 2

FORMAT_UUID = bytes.fromhex("7C1B0A52E3D54F0B9A6E52F1D0C84A01")
BEAMS_UUID = bytes.fromhex("7C1B0A52E3D54F0B9A6E52F1D0C84A02")
EXTRAS_UUID = bytes.fromhex("7C1B0A52E3D54F0B9A6E52F1D0C84A03")
MANIFEST_UUID = bytes.fromhex("7C1B0A52E3D54F0B9A6E52F1D0C84A04")
COMMENT = b"\0\x01radiosift"
"""In the codestream, so that one whose boxes are lost is not taken for a stranger's."""

BLOCK = np.dtype(
    [
        ("zero", "<f4"),
        ("scale", "<f4"),
        ("crc", "<u4"),
        ("extras_crc", "<u4"),
        ("extras_start", "<u8"),
        ("extras_length", "<u4"),
    ]
)

_FORMAT = struct.Struct(">HQQI")
FORMAT_BOX_BYTES = 8 + 16 + _FORMAT.size + 4
_FORMAT_BOX_WITHIN = 256
_MOST_MANIFEST_BYTES = 2**30
_CHUNK = 2**24


class Part(NamedTuple):
    """A stretch of the file that is neither a block's packets nor its extras."""

    name: str
    start: int
    stop: int
    crc: int


@dataclass(frozen=True)
class Manifest:
    """Attributes
    ----------
    shape : tuple of int
        The cube's. The codestream may have a few more rows and columns.
    blocks : ndarray of BLOCK, shape (tile, channel)
    extras_start : int
        Where the blocks' `extras_start` count from.
    """

    shape: tuple[int, int, int]
    parts: list[Part]
    blocks: np.ndarray
    extras_start: int

    def pack(self, place: int) -> tuple[bytes, bytes]:
        """The manifest's box, which ends the file at `place`; and the box that points to it."""
        text = json.dumps({"shape": self.shape, "parts": self.parts, "extras": self.extras_start})
        packed = zlib.compress(text.encode() + b"\n" + self.blocks.tobytes())
        box = pack_box(b"uuid", MANIFEST_UUID, packed)
        fields = _FORMAT.pack(FORMAT_VERSION, place + len(box), place, zlib.crc32(box))
        return box, _format_box(fields)

    @classmethod
    def find(cls, data: Bytes) -> Self | None:
        """The manifest, once the file's length and its parts have passed; None if not our file."""
        # Search, not walk: the length of a box before ours may be what is damaged.
        place = data[0:_FORMAT_BOX_WITHIN].find(FORMAT_UUID) - 8
        if place < 0:
            return None
        box = data[place : place + FORMAT_BOX_BYTES]
        if len(box) < FORMAT_BOX_BYTES:
            raise truncated("the format box")
        if box != _format_box(box[24:-4]):
            raise _mismatch("the format box")
        version, length, start, crc = _FORMAT.unpack(box[24:-4])
        if version > FORMAT_VERSION:
            raise InputError(
                f"has format version {version}, and this radiosift reads up to "
                f"{FORMAT_VERSION}. Upgrade radiosift."
            )
        if len(data) < length:
            # This names the box that is cut, unless the cut falls between two.
            last = read_boxes(data)[-1]
            raise truncated(f"{last.name}, after {len(data):,} of its {length:,} bytes")
        check(data, Part("the manifest", start, length, crc))
        try:
            raw = zlib.decompressobj().decompress(data[start + 24 : length], _MOST_MANIFEST_BYTES)
            text, _, table = raw.partition(b"\n")
            fields = json.loads(text)
            channels, rows, columns = map(int, fields["shape"])
            parts = [Part(str(name), *map(int, numbers)) for name, *numbers in fields["parts"]]
            blocks = np.frombuffer(table, BLOCK).reshape(-1, channels)
            manifest = cls((channels, rows, columns), parts, blocks, int(fields["extras"]))
        except (ValueError, TypeError, KeyError, RecursionError, zlib.error):
            raise damaged("the manifest", "it cannot be unpacked") from None
        for part in parts:
            check(data, part)
        return manifest


def check(data: Bytes, part: Part) -> None:
    crc = 0
    for start in range(part.start, min(part.stop, len(data)), _CHUNK):
        crc = zlib.crc32(data[start : min(start + _CHUNK, part.stop)], crc)
    if crc != part.crc:
        raise _mismatch(part.name)


def check_bytes(contents: bytes, crc: int, part: str) -> None:
    if zlib.crc32(contents) != crc:
        raise _mismatch(part)


def _mismatch(part: str) -> InputError:
    return damaged(part, "the checksum does not match")


def _format_box(fields: bytes) -> bytes:
    return pack_box(b"uuid", FORMAT_UUID, fields, struct.pack(">I", zlib.crc32(fields)))
