"""Pixels that are joined. SciPy's labelling takes longer to import than an image to flood."""

import numpy as np

from radiosift.core.neighbours import chained


def flood(high: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """In each of a stack of pictures, the `high` pixels that are joined to a high seed.

    Pixels that touch at a corner are joined.
    """
    count, rows, columns = high.shape
    # A dry border parts the rows and the pictures, so that the stack can be read as one line.
    framed = np.zeros((count, rows + 1, columns + 1), bool)
    framed[:, 1:, 1:] = high
    pixels = np.flatnonzero(framed)
    if not len(pixels):
        return high
    first = np.flatnonzero(np.diff(pixels, prepend=-2) > 1)
    lengths = np.diff(first, append=len(pixels))
    starts = pixels[first]
    stops, pairs = starts + lengths, []
    # Of two runs that touch, one is the first that the other touches in that row.
    for step in (-columns - 1, columns + 1):
        other = np.minimum(np.searchsorted(stops, starts + step), len(first) - 1)
        touches = (starts[other] <= stops + step) & (stops[other] >= starts + step)
        pairs.append([np.flatnonzero(touches), other[touches]])
    groups = chained(len(first), *np.concatenate(pairs, axis=1))
    seeded = np.zeros(len(first), bool)
    seeded[groups[np.logical_or.reduceat(seeds[high], first)]] = True
    wet = np.zeros_like(high)
    wet[high] = np.repeat(seeded[groups], lengths)
    return wet
