"""Splice separately encoded blocks into one file, holding only a few at a time."""

import os
import shutil
import struct
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO

import numpy as np

from radiosift.errors import InputError
from radiosift.jpeg2000 import manifest, markers
from radiosift.jpeg2000.boxes import HEADER_UUID, SIGNATURE, long_box_head, pack_box
from radiosift.jpeg2000.codecs import SMALLEST_SIDE, Encoded, Encoder
from radiosift.jpeg2000.codestream import Codestream
from radiosift.jpeg2000.manifest import BLOCK, Manifest, Part
from radiosift.jpeg2000.markers import Area, Marker, Size, pack_segment
from radiosift.jpeg2000.samples import to_samples

TILE_SIDE = 1024

_SIGNED_16_BITS = 0x8F
_MOST_PARTS, _FEWEST_CHANNELS_IN_A_PART = 254, 16
_LENGTHS_IN_A_MARKER = 10_000
_BRANDS = {
    ".jpx": b"jpx \0\0\0\0jpx jp2 ",
    ".jp2": b"jp2 \0\0\0\0jp2 ",
    ".jph": b"jph \0\0\0\0jph ",
}
SUFFIXES = tuple(_BRANDS)
# One feature, number 5: an unrestricted Part 1 codestream.
_READER_REQUIREMENTS = bytes.fromhex("01808000010005800000")
_GREYSCALE = bytes.fromhex("01000000000011")


@dataclass(frozen=True)
class Metadata:
    """The contents of the header and beam boxes, and the label boxes; each may be empty."""

    header: bytes = b""
    beams: bytes = b""
    labels: bytes = b""

    @property
    def size(self) -> int:
        return len(self.header) + len(self.beams) + len(self.labels)


def plan_size(shape: tuple[int, int, int], tile_side: int) -> Size:
    """The image is widened where its last tiles would be too narrow for the wavelet."""
    if shape[0] > markers.MOST_COMPONENTS:
        raise InputError(
            f"has {shape[0]:,} channels, and JPEG2000 holds at most {markers.MOST_COMPONENTS:,}. "
            "Split it with `radiosift extract --region z=FIRST:LAST`."
        )
    rows, columns = (max(n, (n - 1) // tile_side * tile_side + SMALLEST_SIDE) for n in shape[1:])
    depths = bytes([_SIGNED_16_BITS]) * shape[0]
    return Size(0, Area(0, 0, columns, rows), (tile_side, tile_side), depths)


def write_file(
    file: IO[bytes],
    suffix: str,
    shape: tuple[int, int, int],
    size: Size,
    encoder: Encoder,
    blocks: Iterator[Encoded],
    metadata: Metadata,
) -> None:
    """`blocks` gives every channel of the first tile, then every channel of the next."""
    parts: dict[int, Part] = {}

    def put(name: str, contents: bytes, place: int | None = None) -> int:
        """Append a part, or fill in one that was reserved."""
        place = file.tell() if place is None else file.seek(place)
        file.write(contents)
        file.seek(0, os.SEEK_END)
        parts[place] = Part(name, place, place + len(contents), zlib.crc32(contents))
        return place

    put("the opening boxes", _opening_boxes(suffix, size))
    format_place = file.tell()
    file.write(bytes(manifest.FORMAT_BOX_BYTES))
    if metadata.header:
        put("the FITS header", pack_box(b"uuid", HEADER_UUID, metadata.header))
    if metadata.beams:
        put("the beam table", pack_box(b"uuid", manifest.BEAMS_UUID, metadata.beams))

    channels = shape[0]
    each = max(-(-channels // _MOST_PARTS), _FEWEST_CHANNELS_IN_A_PART)
    firsts = range(0, channels, each)
    main = _main_header(size, encoder)
    lengths = np.zeros(size.tiles * len(firsts), [("tile", ">u2"), ("length", ">u4")])
    start = put("the codestream header", long_box_head(b"jp2c", 0) + main + _pack_tlm(lengths))
    table = np.zeros((size.tiles, channels), BLOCK)
    with tempfile.SpooledTemporaryFile(2**24) as extras:
        previous, extras_place = b"", 0
        for entry, (tile, number) in enumerate(np.ndindex(size.tiles, len(firsts))):
            first = firsts[number]
            group = list(islice(blocks, min(each, channels - first)))
            listed = markers.pack_lengths(n for block in group for n in block.lengths)
            body = sum(len(block.packets) for block in group)
            head = markers.pack_tile_part(tile, number, len(firsts), listed, body)
            put(f"the packet list of tile {tile}, from channel {first}", head)
            lengths[entry] = tile, len(head) + body
            for channel, block in enumerate(group, first):
                file.write(block.packets)
                # Most cubes have the same blanks in every channel.
                if block.extras and block.extras != previous:
                    previous, extras_place = block.extras, extras.tell()
                    extras.write(previous)
                checks = zlib.crc32(block.packets), zlib.crc32(block.extras)
                where = extras_place, len(block.extras)
                table[tile, channel] = block.zero, block.scale, *checks, *where
        stop = put("the end of the codestream", markers.EOC) + len(markers.EOC)
        box_head = long_box_head(b"jp2c", stop - start - 16)
        put("the codestream header", box_head + main + _pack_tlm(lengths), start)
        # Grok refuses a file that has label boxes before its codestream.
        if metadata.labels:
            put("the labels", metadata.labels)
        if extras.tell():
            head = long_box_head(b"uuid", 16 + extras.tell()) + manifest.EXTRAS_UUID
            put("the box of blanks", head)
        extras_start = file.tell()
        extras.seek(0)
        shutil.copyfileobj(extras, file)
    last, format_box = Manifest(shape, list(parts.values()), table, extras_start).pack(file.tell())
    file.write(last)
    file.seek(format_place)
    file.write(format_box)


def _opening_boxes(suffix: str, size: Size) -> bytes:
    image = struct.pack(">IIH4B", *size.area.shape, len(size.depths), _SIGNED_16_BITS, 7, 1, 0)
    return (
        SIGNATURE
        + pack_box(b"ftyp", _BRANDS[suffix])
        + (pack_box(b"rreq", _READER_REQUIREMENTS) if suffix == ".jpx" else b"")
        + pack_box(b"jp2h", pack_box(b"ihdr", image), pack_box(b"colr", _GREYSCALE))
    )


def _main_header(size: Size, encoder: Encoder) -> bytes:
    """Every block is coded alike, so any block's header serves for the whole file."""
    empty = to_samples(np.zeros((SMALLEST_SIDE, SMALLEST_SIDE), np.float32), 1, SMALLEST_SIDE)
    model = Codestream(encoder.codestream(empty))
    style, capabilities = model.segment(Marker.COD), model.segment(Marker.CAP)
    return b"".join(
        [
            markers.SOC,
            replace(size, capabilities=model.size.capabilities).pack(),
            pack_segment(Marker.CAP, capabilities) if capabilities else b"",
            # With one precinct for each resolution, a block's packets are in this order already.
            pack_segment(Marker.COD, style[:1] + bytes([markers.CPRL]) + style[2:]),
            pack_segment(Marker.QCD, model.segment(Marker.QCD)),
            pack_segment(Marker.COM, manifest.COMMENT),
        ]
    )


def _pack_tlm(lengths: np.ndarray) -> bytes:
    runs = range(0, len(lengths), _LENGTHS_IN_A_MARKER)
    return b"".join(
        pack_segment(Marker.TLM, bytes([n, 0x60]) + lengths[at:][:_LENGTHS_IN_A_MARKER].tobytes())
        for n, at in enumerate(runs)
    )
