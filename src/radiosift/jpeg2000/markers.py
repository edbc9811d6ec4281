"""The marker segments of a codestream (ITU-T T.800, annex A)."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from radiosift.jpeg2000.access import Bytes, damaged, truncated, unsupported

MOST_COMPONENTS = 16384
MOST_TILES = 65535
MOST_TILE_PIXELS = 2**28
MOST_SEGMENTS = 100_000
MOST_ORDER_CHANGES = 64

START = b"\xff\x4f\xff\x51"
SOC, SOD, EOC = b"\xff\x4f", b"\xff\x93", b"\xff\xd9"
LRCP, RLCP, RPCL, PCRL, CPRL = range(5)

_HIGH_THROUGHPUT = 0x40
_SIZE = struct.Struct(">H8IH")


class Marker(IntEnum):
    CAP = 0xFF50
    SIZ = 0xFF51
    COD = 0xFF52
    COC = 0xFF53
    TLM = 0xFF55
    PLT = 0xFF58
    QCD = 0xFF5C
    QCC = 0xFF5D
    RGN = 0xFF5E
    POC = 0xFF5F
    PPM = 0xFF60
    PPT = 0xFF61
    COM = 0xFF64
    SOT = 0xFF90
    SOD = 0xFF93


class Segment(NamedTuple):
    marker: int
    start: int
    stop: int


class Area(NamedTuple):
    """Half-open bounds in pixels."""

    x0: int
    y0: int
    x1: int
    y1: int

    def at_level(self, level: int) -> "Area":
        return Area(*(-(-edge >> level) for edge in self))

    @property
    def shape(self) -> tuple[int, int]:
        return self.y1 - self.y0, self.x1 - self.x0


def pack_segment(marker: Marker, contents: bytes) -> bytes:
    return struct.pack(">HH", marker, len(contents) + 2) + contents


def read_segments(data: Bytes, place: int, end: int, part: str) -> tuple[list[Segment], int]:
    """The segments of one header, and the place of the SOT or SOD marker that ends it."""
    segments: list[Segment] = []
    while len(segments) < MOST_SEGMENTS:
        if place + 2 > end:
            raise truncated(part)
        marker, length = struct.unpack(">HH", data[place : place + 4].ljust(4, b"\xff"))
        if marker in (Marker.SOT, Marker.SOD):
            return segments, place
        if 0xFF30 <= marker <= 0xFF3F:
            length = 0
        elif marker < 0xFF50 or length < 2:
            raise damaged(part, f"byte {place:,} should start a marker")
        if marker in (Marker.PPM, Marker.PPT):
            raise unsupported("packed packet headers (PPM or PPT markers)")
        segments.append(Segment(marker, place + 4, place + 2 + length))
        place += 2 + length
    raise unsupported(f"more than {MOST_SEGMENTS:,} markers in {part}")


@dataclass(frozen=True)
class Size:
    """The image and its tiles. A depth is the bits less one, plus 128 if samples are signed."""

    capabilities: int
    area: Area
    tile_shape: tuple[int, int]
    depths: bytes

    @classmethod
    def parse(cls, contents: bytes) -> Self:
        capabilities, x1, y1, x0, y0, width, height, *corner, count = _SIZE.unpack_from(contents)
        each = contents[_SIZE.size :]
        if len(each) != 3 * count or not all((x1, y1, width, height, 0 < count <= MOST_COMPONENTS)):
            raise ValueError("the image size is impossible")
        if capabilities & 0x8000 and capabilities & 0x0FFF:
            raise unsupported("Part 2 extensions, such as a transform along the channels")
        if {*each[1::3], *each[2::3]} != {1}:
            raise unsupported("subsampled components")
        if x0 or y0 or any(corner):
            raise unsupported("an image offset")
        size = cls(capabilities, Area(0, 0, x1, y1), (height, width), each[::3])
        if size.tiles > MOST_TILES or max(depth & 0x7F for depth in size.depths) > 37:
            raise ValueError("the number of tiles or of bits is impossible")
        if min(width, x1) * min(height, y1) > MOST_TILE_PIXELS:
            raise unsupported(f"tiles of more than {MOST_TILE_PIXELS:,} pixels")
        return size

    def pack(self) -> bytes:
        x0, y0, x1, y1 = self.area
        fixed = (self.capabilities, x1, y1, x0, y0, *self.tile_shape[::-1], x0, y0)
        each = b"".join(bytes([depth, 1, 1]) for depth in self.depths)
        return pack_segment(Marker.SIZ, _SIZE.pack(*fixed, len(self.depths)) + each)

    @property
    def tiles_across(self) -> int:
        return -(-self.area.x1 // self.tile_shape[1])

    @property
    def tiles(self) -> int:
        return self.tiles_across * -(-self.area.y1 // self.tile_shape[0])

    def tile_area(self, tile: int) -> Area:
        height, width = self.tile_shape
        y0, x0 = tile // self.tiles_across * height, tile % self.tiles_across * width
        return Area(x0, y0, min(x0 + width, self.area.x1), min(y0 + height, self.area.y1))


class Style(NamedTuple):
    """How one component is transformed and cut up. Sizes are powers of two, given as exponents."""

    levels: int
    block_width: int
    block_height: int
    modes: int
    reversible: int
    precincts: bytes

    @classmethod
    def parse(cls, flags: int, contents: bytes) -> Self:
        levels, width, height, modes, wavelet = contents[:5]
        precincts = contents[5:] if flags & 1 else b"\xff" * (levels + 1)
        halvable = all(size & 15 and size >> 4 for size in precincts[1:])
        if levels > 32 or width + height > 8 or len(precincts) != levels + 1 or not halvable:
            raise ValueError("the coding style is impossible")
        if wavelet > 1:
            raise unsupported("a custom wavelet")
        if modes & 0x80:
            raise unsupported("a mixture of HTJ2K and Part 1 code-blocks")
        return cls(levels, width + 2, height + 2, modes, wavelet, precincts)

    def pack(self, discard: int = 0) -> bytes:
        levels = self.levels - discard
        fixed = (levels, self.block_width - 2, self.block_height - 2, self.modes, self.reversible)
        return bytes(fixed) + self.precincts[: levels + 1]

    @property
    def high_throughput(self) -> bool:
        return bool(self.modes & _HIGH_THROUGHPUT)


class Progression(NamedTuple):
    """A range of packets, and their order."""

    first_resolution: int
    first_component: int
    layers: int
    resolutions: int
    components: int
    order: int


@dataclass(frozen=True)
class Coding:
    """What the headers say about one tile. In the dictionaries, None stands for any component."""

    flags: int = 0
    order: int = LRCP
    layers: int = 0
    colour_transform: int = 0
    styles: dict[int | None, Style] = field(default_factory=dict)
    steps: dict[int | None, bytes] = field(default_factory=dict)
    shifts: dict[int | None, bytes] = field(default_factory=dict)
    changes: tuple[Progression, ...] = ()

    def style(self, component: int) -> Style:
        return self.styles.get(component) or self.styles[None]

    def steps_after(self, component: int, discard: int) -> bytes:
        """The quantisation of the subbands that remain."""
        steps = self.steps.get(component) or self.steps[None]
        bands = 1 + 3 * (self.style(component).levels - discard)
        return steps[: 1 + {0: bands, 1: 2}.get(steps[0] & 31, 2 * bands)]

    def updated(self, data: Bytes, segments: Iterable[Segment], components: int) -> Self:
        """This coding, overridden by the segments of a header."""
        found: dict[int, list[bytes]] = {marker: [] for marker in _CODING_MARKERS}
        for marker, start, stop in segments:
            if marker in found:
                found[marker].append(data[start:stop])
        if not any(found.values()):
            return self
        width = 1 if components < 257 else 2

        def by_component(marker: Marker) -> dict[int | None, bytes]:
            return {int.from_bytes(each[:width]): each[width:] for each in found[marker]}

        new = self
        for cod in found[Marker.COD]:
            flags, order, layers, transform = struct.unpack_from(">BBHB", cod)
            if order > CPRL or not layers or transform > (components >= 3) or flags > 7:
                raise ValueError("the coding style is impossible")
            new = replace(new, flags=flags, order=order, layers=layers, colour_transform=transform)
            new = replace(new, styles={None: Style.parse(flags, cod[5:])})
        for qcd in found[Marker.QCD]:
            new = replace(new, steps={None: qcd})
        styles = {c: Style.parse(coc[0], coc[1:]) for c, coc in by_component(Marker.COC).items()}
        new = replace(
            new,
            styles=new.styles | styles,
            steps=new.steps | by_component(Marker.QCC),
            shifts=new.shifts | by_component(Marker.RGN),
            changes=_changes(b"".join(found[Marker.POC]), width) or new.changes,
        )
        if None not in new.styles or not new.steps.get(None):
            raise ValueError("a COD or QCD marker is missing")
        return new


_CODING_MARKERS = (Marker.COD, Marker.COC, Marker.QCD, Marker.QCC, Marker.RGN, Marker.POC)


def _changes(contents: bytes, width: int) -> tuple[Progression, ...]:
    entries = struct.iter_unpack(">BBHBBB" if width == 1 else ">BHHBHB", contents)
    changes = [Progression(*entry) for entry in entries]
    if len(changes) > MOST_ORDER_CHANGES:
        raise unsupported(f"more than {MOST_ORDER_CHANGES} changes of packet order")
    if any(change.order > CPRL for change in changes):
        raise ValueError("a packet order is impossible")
    return tuple(each._replace(components=each.components or 256) for each in changes)


def unpack_lengths(packed: bytes) -> np.ndarray:
    """The packet lengths of PLT markers: seven bits a byte, with the top bit set if more follow."""
    digits = np.frombuffer(packed, np.uint8).astype(np.int64)
    last = np.flatnonzero(digits < 128)
    sizes = np.diff(last, prepend=-1)
    if not len(last) or sizes.max() > 5:
        return np.zeros(0, np.int64)
    remaining = np.repeat(last, sizes) - np.arange(last[-1] + 1)
    return np.add.reduceat((digits[: last[-1] + 1] & 127) << 7 * remaining, last - sizes + 1)


def pack_lengths(lengths: Iterable[int]) -> bytes:
    """PLT segments, none of which splits a length."""
    segments = [bytearray()]
    for length in lengths:
        if len(segments[-1]) > 65000:
            segments.append(bytearray())
        shifts = range((length.bit_length() - 1) // 7 * 7, 0, -7)
        segments[-1] += bytes([*(length >> shift & 127 | 128 for shift in shifts), length & 127])
    return b"".join(pack_segment(Marker.PLT, bytes([n]) + each) for n, each in enumerate(segments))


def pack_tile_part(tile: int, part: int, parts: int, header: bytes, body_length: int) -> bytes:
    """Everything of a tile-part that comes before its packets."""
    length = 14 + len(header) + body_length
    return pack_segment(Marker.SOT, struct.pack(">HIBB", tile, length, part, parts)) + header + SOD
