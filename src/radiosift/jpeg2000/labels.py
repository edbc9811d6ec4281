"""Source positions as JPX regions of interest (ITU-T T.801, annex M)."""

import struct
from collections.abc import Iterator, Sequence

import numpy as np

from radiosift.jpeg2000.access import Bytes, damaged
from radiosift.jpeg2000.boxes import Box, pack_box

_REGION = struct.Struct(">3B4I")
_CODESTREAM, _CHANNEL = 1, 2
_ELLIPSE = 1
_HALF_SIDE = 50


def read_labels(data: Bytes, boxes: Sequence[Box]) -> np.ndarray:
    """Zero-based (x, y, channel) of each label, shape (n, 3), in the file's order."""
    return np.array(list(_labels(data, boxes, [])), float).reshape(-1, 3)


def _labels(
    data: Bytes, boxes: Sequence[Box], channels: list[int]
) -> Iterator[tuple[int, int, int]]:
    """A number list gives the channel of the regions beside it and below it."""
    numbers = next((box for box in boxes if box.kind == b"nlst"), None)
    if numbers is not None:
        channels = _channels(numbers.read(data)) or channels
    for box in boxes:
        if box.kind == b"roid" and channels:
            # A source that is listed in several channels is one source.
            middle = channels[len(channels) // 2]
            yield from ((x, y, middle) for x, y in _centres(box.read(data)))
        elif box.children:
            yield from _labels(data, box.children, channels)


def _channels(contents: bytes) -> list[int]:
    if len(contents) % 4:
        raise damaged("a label", "its list of channels is cut short")
    entries = np.frombuffer(contents, ">u4")
    return np.sort(entries[entries >> 24 == _CHANNEL] & 0xFFFFFF).tolist()


def _centres(contents: bytes) -> Iterator[tuple[int, int]]:
    if not contents or len(contents) != 1 + contents[0] * _REGION.size:
        raise damaged("a label", "its list of regions has the wrong length")
    for _, shape, _, x, y, width, height in _REGION.iter_unpack(contents[1:]):
        yield (x, y) if shape == _ELLIPSE else (x + width // 2, y + height // 2)


def pack_labels(xyz: np.ndarray, names: Sequence[str]) -> bytes:
    """Boxes in gfinder's layout, for positions in the cube, rounded to whole voxels."""
    boxes = []
    for (x, y, z), name in zip(np.rint(xyz).astype(int).tolist(), names, strict=True):
        # A corner cannot be negative, so near the low edges the box shrinks to keep its centre.
        dx, dy = min(x, _HALF_SIDE), min(y, _HALF_SIDE)
        region = _REGION.pack(0, 0, 0, x - dx, y - dy, 2 * dx or 1, 2 * dy or 1)
        place = pack_box(
            b"asoc",
            pack_box(b"nlst", struct.pack(">2I", _CODESTREAM << 24, _CHANNEL << 24 | z)),
            pack_box(b"roid", b"\x01", region),
        )
        inner = pack_box(b"asoc", pack_box(b"lbl ", b"region"), place)
        boxes.append(pack_box(b"asoc", pack_box(b"lbl ", name.encode()), inner))
    return b"".join(boxes)
