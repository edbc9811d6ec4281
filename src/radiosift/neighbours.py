"""Which points lie near which. SciPy's tree takes longer to import than a small image to search."""

import numpy as np


def near_pairs(
    centres: np.ndarray, radii: np.ndarray | float, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The indices (centre, point) of every point within a centre's radius. Both are (n, 2)."""
    if not len(centres) or not len(points):
        return np.zeros(0, int), np.zeros(0, int)
    radii = np.broadcast_to(radii, len(centres))
    low, height = points.min(axis=0), max(float(np.median(radii)), 1e-6)
    width, top = np.ptp(points, axis=0) + 1
    # Sorted along strips, the points in a box are one run for each strip that it crosses.
    keys = (points[:, 1] - low[1]) // height * width + points[:, 0] - low[0]
    order = np.argsort(keys)
    x, y = (centres - low).T
    first, last = (np.clip(y + side * radii, 0, top) // height for side in (-1, 1))
    centre, strip = _runs(first.astype(int), last.astype(int) + 1)
    start, stop = (
        np.searchsorted(
            keys[order], strip * width + np.clip(x + side * radii, -0.25, width - 0.5)[centre], end
        )
        for side, end in ((-1, "left"), (1, "right"))
    )
    run, place = _runs(start, stop)
    centre, point = centre[run], order[place]
    offset = points[point] - centres[centre]
    near = offset[:, 0] ** 2 + offset[:, 1] ** 2 <= radii[centre] ** 2
    return centre[near], point[near]


def _runs(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges joined end to end: which range each value is from, and the value."""
    lengths = stops - starts
    owners = np.repeat(np.arange(len(starts)), lengths)
    return owners, np.arange(len(owners)) + (stops - np.cumsum(lengths))[owners]
