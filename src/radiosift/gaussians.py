"""Sources in an image, as tables of elliptical Gaussians, and the pixels that they make."""

import enum

import numpy as np

FOUR_LN2 = 4 * np.log(2)
EXTENDED_BEAMS = 0.75
"""A source that is shorter than this is compact."""

_SHARED = [
    *(
        (name + ending, float)
        for name in ("x", "y", "total", "major", "minor", "angle")
        for ending in ("", "_err")
    ),
    ("peak", float),
    ("rms", float),
    ("snr", float),
    ("probability", float),
    ("kind", np.int8),
    ("flags", np.int32),
]
COMPONENT = np.dtype([*_SHARED, ("source", np.int64)])
"""One fitted Gaussian, in the image's own pixels and unit. NaN is unknown.

`total` is the peak that it would have if it were a point, so it is in Jy when the image is in
Jy/beam. `major` and `minor` are FWHM without the beam, and `angle` is in radians from +x towards
+y. `source` is the row of the source that it is part of, or -1 if that is not in the catalogue.
"""
SOURCE = np.dtype([*_SHARED, ("components", np.int32), ("extent", float)])
"""A physical source: the sum and the moments of its components. `extent` is its greatest length."""


SINGLE = np.dtype(
    [
        ("xy", float, 2),
        ("ellipse", float, (2, 2)),
        ("total", float),
        ("xy_err", np.float32, 2),
        *(
            (name, np.float32)
            for name in (
                "snr",
                "seed_snr",
                "distinct",
                "misfit",
                "pair_gain",
                "area",
                "area_err",
                "total_slope",
                "total_err",
                "stretch_err",
            )
        ),
        ("level", np.int8),
        ("point", bool),
        ("stale", bool),
    ]
)
FIT = np.dtype([*SINGLE.descr, ("whole", SINGLE)])
"""A Gaussian while the search fits it, on the search grid. `ellipse` includes the beam.

snr, distinct
    Its amplitude over the error, with its neighbours' amplitudes fixed, and with them free.
seed_snr
    That of the peak from which it started, in a filter of fixed shape.
misfit
    Chi-squared over what noise alone would give.
pair_gain
    How much lower chi-squared is for two points than for one Gaussian; zero if not tried.
area, area_err
    The logarithm of its area in beams, as the data alone have it.
total_slope, total_err
    How the logarithm of `total` follows `area`, and its error for a given area.
stretch_err
    The error of the logarithm of its axis ratio.
whole
    For each of a pair of points, the one Gaussian that they replaced.
level, point, stale
    The level that it was fitted on, whether its shape is held as the beam's, and whether it is
    due to be fitted again.
"""


class Kind(enum.IntEnum):
    COMPACT = 0
    EXTENDED = 1
    ARTEFACT = 2


def shape_matrices(rows: np.ndarray | dict[str, np.ndarray]) -> np.ndarray:
    """The FWHM ellipse matrix of each row, shape (n, 2, 2), without the beam."""
    cos, sin = np.cos(rows["angle"]), np.sin(rows["angle"])
    long, short = rows["major"] ** 2, rows["minor"] ** 2
    across = (long - short) * cos * sin
    parts = [long * cos**2 + short * sin**2, across, across, long * sin**2 + short * cos**2]
    return np.stack(parts, axis=-1).reshape(*across.shape, 2, 2)


def shape_axes(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Invert `shape_matrices`; the angle is in [0, pi), and an imaginary axis is zero."""
    a, b, c = matrices[..., 0, 0], matrices[..., 0, 1], matrices[..., 1, 1]
    mean, half_gap = (a + c) / 2, np.hypot((a - c) / 2, b)
    return (
        np.sqrt(np.maximum(mean + half_gap, 0)),
        np.sqrt(np.maximum(mean - half_gap, 0)),
        np.arctan2(2 * b, a - c) / 2 % np.pi,
    )


def determinants(matrices: np.ndarray) -> np.ndarray:
    return matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] ** 2


def in_beams(ellipses: np.ndarray, beam: np.ndarray) -> np.ndarray:
    """In the frame where the beam is a circle of unit FWHM, whose axes are its Cholesky factor."""
    to_beams = np.linalg.inv(np.linalg.cholesky(beam))
    return to_beams @ ellipses @ to_beams.T


def peak_of(total: np.ndarray, ellipse: np.ndarray, beam: np.ndarray) -> np.ndarray:
    return total * np.sqrt(determinants(beam) / determinants(ellipse))


def squared_distance(offsets: np.ndarray, ellipses: np.ndarray) -> np.ndarray:
    """Of `offsets` (..., xy), in units of the FWHM of `ellipses` (..., 2, 2)."""
    dx, dy = offsets[..., 0], offsets[..., 1]
    xx, xy, yy = ellipses[..., 0, 0], ellipses[..., 0, 1], ellipses[..., 1, 1]
    return (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / determinants(ellipses)


def profile(offsets: np.ndarray, ellipses: np.ndarray) -> np.ndarray:
    """A Gaussian of unit peak."""
    return np.exp(-FOUR_LN2 * np.minimum(squared_distance(offsets, ellipses), 15))


def add_gaussians(
    image: np.ndarray,
    xy: np.ndarray,
    peaks: np.ndarray,
    ellipses: np.ndarray,
    floor: np.ndarray | float,
) -> None:
    """Add Gaussians with FWHM `ellipses` to `image`, each out to where it falls below `floor`."""
    rows, columns = image.shape
    depth = np.log(np.maximum(np.abs(peaks) / floor, 2))
    widest = np.maximum(ellipses[:, 0, 0], ellipses[:, 1, 1])
    reach = np.minimum(np.sqrt(widest * depth / FOUR_LN2), max(rows, columns))
    # Stamps come in a few sizes, so that all those of one size are made at once.
    halves = np.ceil(1.25 ** np.ceil(np.log(np.maximum(reach, 2)) / np.log(1.25))).astype(int)
    inverse = (FOUR_LN2 * ellipses / determinants(ellipses)[:, None, None]).astype(np.float32)
    centres = np.rint(xy).astype(int)
    for half in np.unique(halves).tolist():
        steps, alike = np.arange(-half, half + 1), np.flatnonzero(halves == half)
        for batch in np.array_split(
            alike, min(len(alike) * len(steps) ** 2 // 2**18 + 1, len(alike))
        ):
            x, y = (centres[batch, axis, None] + steps for axis in (0, 1))
            dx = (x - xy[batch, :1]).astype(np.float32)[:, None]
            dy = (y - xy[batch, 1:]).astype(np.float32)[:, :, None]
            yy, across, _, xx = inverse[batch].reshape(-1, 4).T[:, :, None, None]
            stamps = np.exp(np.maximum(2 * across * dx * dy - xx * dx**2 - yy * dy**2, -30))
            stamps *= (peaks[batch, None] * ((x >= 0) & (x < columns))).astype(np.float32)[:, None]
            stamps *= ((y >= 0) & (y < rows))[:, :, None]
            places = y.clip(0, rows - 1)[:, :, None] * columns + x.clip(0, columns - 1)[:, None]
            np.add.at(image.reshape(-1), places.ravel(), stamps.ravel())
