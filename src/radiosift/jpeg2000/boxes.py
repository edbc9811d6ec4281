"""The boxes of the JP2 family of files (ITU-T T.800, annex I)."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from radiosift.jpeg2000.access import Bytes, damaged, truncated, unsupported

SIGNATURE = b"\0\0\0\x0cjP  \r\n\x87\n"
HEADER_UUID = bytes.fromhex("2437E6C0F2B211E2B7780800200C9A66")
"""FITS cards, joined by newlines, follow this in gfinder's files and in ours."""

MOST_BOXES = 1_000_000
MOST_DEPTH = 32
MOST_METADATA_BYTES = 2**26

# An old writer gave its uuid boxes this type by mistake.
_UUID_TYPES = (b"uuid", b"\x04\x83\xf5\xa4")


@dataclass(frozen=True, slots=True)
class Box:
    """`start` and `stop` bound the contents. Only association boxes have children."""

    kind: bytes
    start: int
    stop: int
    children: tuple["Box", ...] = ()

    @property
    def name(self) -> str:
        return _name(self.kind)

    def read(self, data: Bytes) -> bytes:
        if self.stop - self.start > MOST_METADATA_BYTES:
            raise unsupported(f"over {MOST_METADATA_BYTES >> 20} MiB of metadata in {self.name}")
        return data[self.start : self.stop]


def read_boxes(data: Bytes) -> tuple[Box, ...]:
    return tuple(_walk(data, 0, len(data), 0, iter(range(MOST_BOXES))))


def _walk(data: Bytes, place: int, end: int, depth: int, allowed: Iterator[int]) -> Iterator[Box]:
    if depth > MOST_DEPTH:
        raise unsupported(f"boxes nested more than {MOST_DEPTH} deep")
    while place < end:
        if next(allowed, None) is None:
            raise unsupported(f"more than {MOST_BOXES:,} boxes")
        head = data[place : place + 16].ljust(16, b"\xff")
        length, kind, long_length = struct.unpack(">I4sQ", head)
        start = place + (16 if length == 1 else 8)
        stop = {0: end, 1: place + long_length}.get(length, place + length)
        if max(start, stop) > end and not depth:
            raise truncated(_name(kind))
        if not start <= stop <= end:
            raise damaged(_name(kind), "its length is impossible")
        inner = _walk(data, start, stop, depth + 1, allowed) if kind == b"asoc" else ()
        yield Box(kind, start, stop, tuple(inner))
        place = stop


def _name(kind: bytes) -> str:
    return "the codestream" if kind == b"jp2c" else f"the {kind.decode('latin-1')!a} box"


def find_uuid(data: Bytes, boxes: tuple[Box, ...], uuid: bytes) -> bytes | None:
    """What follows `uuid` in the first box that has it."""
    for box in boxes:
        if box.kind in _UUID_TYPES and data[box.start : min(box.start + 16, box.stop)] == uuid:
            return box.read(data)[16:]
    return None


def pack_box(kind: bytes, *contents: bytes) -> bytes:
    return struct.pack(">I4s", 8 + sum(map(len, contents)), kind) + b"".join(contents)


def long_box_head(kind: bytes, length: int) -> bytes:
    """The start of a box whose `length` bytes of contents may pass 4 GiB."""
    return struct.pack(">I4sQ", 1, kind, 16 + length)
