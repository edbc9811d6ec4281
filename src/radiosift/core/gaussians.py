"""The arithmetic of elliptical Gaussians, and the pixels that they make."""

import numpy as np

FOUR_LN2 = 4 * np.log(2)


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
    return to_beams @ ellipses @ to_beams.mT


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
