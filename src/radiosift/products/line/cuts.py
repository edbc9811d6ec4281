"""Position-velocity cuts."""

import numpy as np

from radiosift.products.line.cutouts import SourceCutout


def position_velocity(values: np.ndarray, cutout: SourceCutout, step_xy: np.ndarray) -> np.ndarray:
    """Sample a cube shaped like the cutout along a line through the source's centre.

    Returns shape (channel, offset), with the centre in the middle column and NaN off the cutout.
    """
    _, rows, columns = values.shape
    reach = int(max(rows, columns) / 2 / np.hypot(*step_xy))
    centre = cutout.source.line.xyz[:2] - [cutout.window[2].start, cutout.window[1].start]
    places = centre + np.arange(-reach, reach + 1)[:, None] * step_xy
    last = np.array([columns, rows]) - 1
    inside = ((places >= -0.5) & (places <= last + 0.5)).all(axis=1)
    places = np.clip(places, 0, last)
    (x0, y0), (x1, y1) = np.floor(places).astype(int).T, np.ceil(places).astype(int).T
    dx, dy = (places % 1).T
    below, above = (values[:, y, x0] * (1 - dx) + values[:, y, x1] * dx for y in (y0, y1))
    return np.where(inside, below * (1 - dy) + above * dy, np.nan).astype(np.float32)
