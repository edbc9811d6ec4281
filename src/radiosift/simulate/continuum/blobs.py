"""Elliptical Gaussians, of which every mock source is a sum.

A blob is six numbers: x, y, the xx, xy and yy of its FWHM ellipse matrix, and a weight. Sums of
Gaussians pass through the beam exactly, and thousands can be drawn at once.
"""

import numpy as np
from numpy.typing import ArrayLike

from radiosift.core.sampling import FWHM_PER_SIGMA

PLACE, SHAPE, WEIGHT = slice(0, 2), slice(2, 5), 5

_FALL = 4 * np.log(2)
_BATCH_PIXELS = 2**17


def blob(
    place: ArrayLike, major: ArrayLike, minor: ArrayLike, angle_rad: ArrayLike, weight: ArrayLike
) -> np.ndarray:
    """Blobs along a new last axis; `place` is x + iy, and the arguments broadcast."""
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    long, short = np.square(major), np.square(minor)
    shape = long * cos**2 + short * sin**2, (long - short) * cos * sin
    parts = np.real(place), np.imag(place), *shape, long + short - shape[0], weight
    return np.stack(np.broadcast_arrays(*parts), axis=-1, dtype=float)


def axes(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Major and minor FWHM, and the angle from +x towards +y, of rows of (xx, xy, yy)."""
    xx, xy, yy = shapes.T
    mean, gap = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return np.sqrt(mean + gap), np.sqrt(np.maximum(mean - gap, 0)), np.arctan2(2 * xy, xx - yy) / 2


def spread(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """What offsets from the centroid add to a source's (xx, xy, yy)."""
    return FWHM_PER_SIGMA**2 * np.stack([x * x, x * y, y * y], axis=-1)


def observed(blobs: np.ndarray, beam: np.ndarray) -> np.ndarray:
    """Blobs after the beam, a 2x2 FWHM matrix. Weights in Jy become peaks in Jy/beam."""
    seen = blobs.copy()
    seen[:, SHAPE] += beam[0, 0], beam[0, 1], beam[1, 1]
    xx, xy, yy = seen[:, SHAPE].T
    seen[:, WEIGHT] *= np.sqrt((beam[0, 0] * beam[1, 1] - beam[0, 1] ** 2) / (xx * yy - xy**2))
    return seen


def reach(blobs: np.ndarray, faintest: float) -> np.ndarray:
    """The half side of a box beyond which a blob is under `faintest`, and 1% of its peak."""
    contrast = np.maximum(np.abs(blobs[:, WEIGHT]) / faintest, 100)
    return np.sqrt(np.maximum(blobs[:, 2], blobs[:, 4]) * np.log(contrast) / _FALL)


def _profiles(blobs: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Shape (blob, row, column), at pixels that are common to all blobs or given for each."""
    dx = (columns - blobs[:, :1]).astype(np.float32)[:, None, :]
    dy = (rows - blobs[:, 1:2]).astype(np.float32)[:, :, None]
    xx, xy, yy, peak = blobs[:, 2:].T.astype(np.float32)[:, :, None, None]
    scale = np.float32(-_FALL) / (xx * yy - xy**2)
    exponent = (-2 * scale * xy * dy) * dx
    exponent += scale * yy * dx**2
    exponent += scale * xx * dy**2
    # Subnormal numbers are slow.
    return peak * np.exp(np.maximum(exponent, -30, out=exponent), out=exponent)


def stamp(blobs: np.ndarray, faintest: float) -> tuple[np.ndarray, tuple[int, int]]:
    """The sum of blobs on the pixels that it touches, and the (y, x) of the first."""
    half = reach(blobs, faintest)[:, None]
    x0, y0 = np.floor((blobs[:, PLACE] - half).min(axis=0)).astype(int)
    x1, y1 = (blobs[:, PLACE] + half).max(axis=0) + 1
    return _profiles(blobs, np.arange(y0, y1), np.arange(x0, x1)).sum(axis=0), (int(y0), int(x0))


def paint(blobs: np.ndarray, rows: slice, columns: slice, faintest: float) -> np.ndarray:
    """The sum of blobs on a box of pixels."""
    low, high = np.array([[columns.start, rows.start], [columns.stop, rows.stop]])
    half = reach(blobs, faintest)[:, None]
    near = np.all((blobs[:, PLACE] + half > low - 1) & (blobs[:, PLACE] - half < high), axis=1)
    # A few box sizes, so that blobs can be drawn in batches.
    blobs, halves = blobs[near], np.ceil(1.2 ** np.ceil(np.log(half[near, 0]) / np.log(1.2)))
    # What falls outside the box lands on a border, which is cut off.
    width, height = high - low + 2
    canvas = np.zeros(height * width, np.float32)
    for size in np.unique(halves).astype(int):
        alike, steps = blobs[halves == size], np.arange(-size, size + 1)
        for batch in np.array_split(alike, 1 + len(alike) * len(steps) ** 2 // _BATCH_PIXELS):
            x, y = np.rint(batch[:, PLACE].T).astype(int)[:, :, None] + steps
            down, across = (
                np.clip(y - low[1] + 1, 0, height - 1),
                np.clip(x - low[0] + 1, 0, width - 1),
            )
            index = (down * width)[:, :, None] + across[:, None, :]
            np.add.at(canvas, index.ravel(), _profiles(batch, y, x).ravel())
    return canvas.reshape(height, width)[1:-1, 1:-1]


def amplitudes(blobs: np.ndarray, starts: np.ndarray, kx: np.ndarray, ky: np.ndarray) -> np.ndarray:
    """Fourier amplitudes, shape (source, k), of the sums of blobs that begin at `starts`."""
    small = blobs.astype(np.float32)
    powers = np.stack([kx * kx, 2 * kx * ky, ky * ky]) * (-(np.pi**2) / _FALL)
    size = small[:, WEIGHT, None] * np.exp(np.maximum(small[:, SHAPE] @ np.float32(powers), -30))
    phase = small[:, PLACE] @ (2 * np.pi * np.stack([kx, ky])).astype(np.float32)
    return np.hypot(*(np.add.reduceat(size * part(phase), starts) for part in (np.cos, np.sin)))
