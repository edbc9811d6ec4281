"""Sky coordinates on a lattice of pixels, from which the page draws a grid at any zoom."""

from typing import Any

import numpy as np

from radiosift.core.cube import Cube
from radiosift.products.report.encoding import as_text

# Between such nodes, straight lines are right to a small part of a pixel.
_DEGREES_PER_CELL, _FEWEST_CELLS, _MOST_CELLS = 0.25, 8, 64


def graticule(cube: Cube) -> dict[str, Any] | None:
    """The nodes run from edge to edge of the field. Each has two doubles, in degrees."""
    if not cube.has_sky:
        return None
    _, rows, columns = cube.shape
    width = max(rows, columns) * np.sqrt(abs(np.linalg.det(cube.sky.pixel_scale_matrix)))
    nodes = int(np.clip(width / _DEGREES_PER_CELL, _FEWEST_CELLS, _MOST_CELLS)) + 1
    x, y = np.meshgrid(*(np.linspace(0, size, nodes) - 0.5 for size in (columns, rows)))
    world = np.stack(cube.sky.wcs_pix2world(x, y, 0), axis=-1)
    return {
        "nodes": nodes,
        "hours": cube.sky.wcs.lngtyp == "RA",
        "bytes": as_text(world.astype("<f8").tobytes()),
    }
