"""The lengths of packets, from their headers (ITU-T T.800, B.10; T.814 for HTJ2K).

Only a file without PLT markers needs this. Nothing is decoded.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from radiosift.jpeg2000.access import Bytes, unsupported
from radiosift.jpeg2000.layout import code_block_grids
from radiosift.jpeg2000.markers import Area, Coding, Style

_SOP, _EPH = b"\xff\x91", b"\xff\x92"
_MAY_HAVE_SOP, _HAS_EPH = 2, 4
_BYPASS, _TERMINATE_ALL = 1, 4
_MOST_BIT_PLANES = 300
_BUFFER = 8192


class _Bits:
    """The bits of packet headers, in which the byte after 0xFF holds only seven."""

    def __init__(self, data: Bytes, place: int, end: int) -> None:
        self.place, self._data, self._end = place, data, end
        self._buffer, self._buffer_start = b"", place
        self._byte = self._left = 0

    def _load(self) -> None:
        if self.place - self._buffer_start >= len(self._buffer):
            self._buffer = self._data[self.place : min(self.place + _BUFFER, self._end)]
            self._buffer_start = self.place
            if not self._buffer:
                raise ValueError("a packet header runs past the end")
        self._left = 7 if self._byte == 0xFF else 8
        self._byte = self._buffer[self.place - self._buffer_start]
        self.place += 1

    def one(self) -> int:
        if not self._left:
            self._load()
        self._left -= 1
        return self._byte >> self._left & 1

    def number(self, count: int) -> int:
        value = 0
        while count > self._left:
            value = value << self._left | self._byte & (1 << self._left) - 1
            count -= self._left
            self._load()
        self._left -= count
        return value << count | self._byte >> self._left & (1 << count) - 1

    def end_header(self) -> None:
        if self._byte == 0xFF:
            self._load()
        self._byte = self._left = 0

    def skip(self, marker: bytes, length: int) -> None:
        if self._data[self.place : self.place + 2] == marker:
            self.place += length


class _TagTree:
    """Nodes are made when first visited: at low bit rates most never are."""

    def __init__(self, rows: int, columns: int) -> None:
        self._levels = range((max(rows, columns) - 1).bit_length(), -1, -1)
        self._least: dict[tuple[int, int, int], int] = {}
        self._known: dict[tuple[int, int, int], int] = {}

    def excluding_level(self, bits: _Bits, y: int, x: int, threshold: int) -> int | None:
        """The highest node above a leaf that is not below `threshold`; None if the leaf is."""
        value = 0
        for level in self._levels:
            node = level, y >> level, x >> level
            if node in self._known:
                value = self._known[node]
                continue
            value = max(value, self._least.get(node, 0))
            while value < threshold and not bits.one():
                value += 1
            if value >= threshold:
                self._least[node] = value
                return level
            self._known[node] = value
        return None


class _Subband:
    """What one subband of a precinct remembers from layer to layer."""

    def __init__(self, rows: int, columns: int, style: Style) -> None:
        self._rows, self._columns, self._style = rows, columns, style
        self._inclusion, self._zero_planes = _TagTree(rows, columns), _TagTree(rows, columns)
        self._blocks: dict[tuple[int, int], list[int]] = {}

    def body_length(self, bits: _Bits, layer: int) -> int:
        total = y = 0
        while y < self._rows:
            x, row_level = 0, 32
            while x < self._columns:
                level = None
                if (block := self._blocks.get((y, x))) is not None:
                    total += self._contribution(bits, block) if bits.one() else 0
                elif (level := self._inclusion.excluding_level(bits, y, x, layer + 1)) is None:
                    if self._zero_planes.excluding_level(bits, y, x, _MOST_BIT_PLANES) is not None:
                        raise ValueError("a code-block has too many bit planes")
                    block = self._blocks[y, x] = [0, 3]
                    total += self._contribution(bits, block)
                # No code-block under an excluded node has any bits in this header.
                level = level or 0
                x, row_level = (x >> level) + 1 << level, min(row_level, level)
            y = (y >> row_level) + 1 << row_level
        return total

    def _contribution(self, bits: _Bits, block: list[int]) -> int:
        """`block` holds the coding passes so far, and the bits in a length."""
        passes = 1
        for width in (1, 1, 2, 5, 7):
            passes += (more := bits.number(width))
            if more != (1 << width) - 1:
                break
        while bits.one():
            block[1] += 1
            if block[1] > 32:
                raise ValueError("a code-block is impossibly long")
        segments = _segments(self._style, block[0], passes)
        block[0] += passes
        return sum(bits.number(block[1] + count.bit_length() - 1) for count in segments)


def _segments(style: Style, done: int, passes: int) -> Iterator[int]:
    """The passes in each separately terminated run, which has a length of its own."""
    stop = done + passes
    while done < stop:
        if style.high_throughput:
            run = (passes - 1) // 3 * 3 + 1 if done == 0 else 2
        elif style.modes & _TERMINATE_ALL:
            run = 1
        elif style.modes & _BYPASS:
            run = 10 - done if done < 10 else 2 if done % 3 == 1 else 1
        else:
            run = passes
        yield min(run, stop - done)
        done += run


def measure_packets(
    data: Bytes, bodies: Iterable[tuple[int, int]], area: Area, coding: Coding, packets: np.ndarray
) -> list[np.ndarray]:
    """For each tile-part's (start, stop), the lengths of its packets. `packets` is in file order.

    Raises ValueError if the headers do not add up.
    """
    if coding.layers > 1 and any(style.high_throughput for style in coding.styles.values()):
        raise unsupported("HTJ2K with several layers and no PLT markers")
    waiting = zip(*(packets[key].tolist() for key in "crlp"), strict=True)
    precincts: dict[tuple[int, int, int], list[_Subband]] = {}
    lengths = []
    for start, stop in bodies:
        bits, edges = _Bits(data, start, stop), [start]
        while bits.place < stop and (packet := next(waiting, None)):
            component, resolution, layer, precinct = packet
            key, length = (component, resolution, precinct), 0
            if coding.flags & _MAY_HAVE_SOP:
                bits.skip(_SOP, 6)
            if bits.one():
                if key not in precincts:
                    style = coding.style(component)
                    grids = code_block_grids(area, style, resolution, precinct)
                    precincts[key] = [_Subband(*grid, style) for grid in grids]
                length = sum(band.body_length(bits, layer) for band in precincts[key])
            if layer == coding.layers - 1:
                precincts.pop(key, None)
            bits.end_header()
            if coding.flags & _HAS_EPH:
                bits.skip(_EPH, 2)
            bits.place += length
            edges.append(bits.place)
        if bits.place != stop:
            raise ValueError("its packets do not add up to its length")
        lengths.append(np.diff(edges))
    return lengths
