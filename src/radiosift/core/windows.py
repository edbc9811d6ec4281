"""Boxes of voxels, and the arithmetic of their slices."""

from itertools import pairwise

import numpy as np

Window = tuple[slice, slice, slice]
"""(channel, y, x) slices with explicit, in-range starts and stops."""


def indices(part: slice) -> np.ndarray:
    return np.arange(part.start, part.stop)


def moved(part: slice, by: int) -> slice:
    return slice(part.start + by, part.stop + by)


def divided(part: slice, count: int) -> list[slice]:
    """In `count` nearly equal pieces."""
    edges = np.linspace(part.start, part.stop, count + 1).astype(int).tolist()
    return [slice(*ends) for ends in pairwise(edges)]


def overlap(a: slice, b: slice) -> slice | None:
    start, stop = max(a.start, b.start), min(a.stop, b.stop)
    return slice(start, stop) if start < stop else None


def whole(shape: tuple[int, int, int]) -> Window:
    return slice(0, shape[0]), slice(0, shape[1]), slice(0, shape[2])


def widened(window: Window, margins: tuple[int, int, int], bounds: Window) -> Window:
    z, y, x = (
        slice(max(part.start - margin, bound.start), min(part.stop + margin, bound.stop))
        for part, margin, bound in zip(window, margins, bounds, strict=True)
    )
    return z, y, x


def within(inner: Window, outer: Window) -> Window:
    """`inner`, counted from the corner of `outer`."""
    z, y, x = (moved(part, -frame.start) for part, frame in zip(inner, outer, strict=True))
    return z, y, x
