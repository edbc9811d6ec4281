"""Lines of longitude and latitude for the sky map."""

from typing import Any

import numpy as np

from radiosift.core.cube import Cube
from radiosift.products.report.encoding import listed

_SEXAGESIMAL = [n * 60**power / 3600 for power in range(3) for n in (1, 2, 5, 10, 15, 30)]
_HOURLY = [15 * step for step in _SEXAGESIMAL[:14]] + [45.0]
_DECIMAL = [n * 10.0**power for power in range(-4, 1) for n in (1, 2, 5)] + [10.0, 30.0]
_MOST_LINES = 5
_POINTS = 48


def graticule(cube: Cube) -> list[dict[str, Any]]:
    """Each line's axis (0 for longitude), label and path in pixels."""
    _, rows, columns = cube.shape
    x, y = np.meshgrid(np.linspace(-1, columns, 17), np.linspace(-1, rows, 17))
    world = np.array(cube.sky.wcs_pix2world(x.ravel(), y.ravel(), 0))
    world = world[:, np.isfinite(world).all(axis=0)]
    if not (cube.has_sky and world.size):
        return []
    middle = world[0, world.shape[1] // 2]
    world[0] = middle + (world[0] - middle + 180) % 360 - 180
    spans = np.column_stack([world.min(axis=1), world.max(axis=1)])
    equatorial = cube.sky.wcs.lngtyp == "RA"
    lines = []
    for axis, (low, high) in enumerate(spans):
        steps = (_HOURLY, _SEXAGESIMAL)[axis] if equatorial else _DECIMAL
        step = next((each for each in steps if (high - low) / each <= _MOST_LINES), steps[-1])
        for value in step * np.arange(np.ceil(low / step), np.floor(high / step) + 1):
            path = np.full((2, _POINTS), value)
            path[1 - axis] = np.linspace(spans[1 - axis, 0], spans[1 - axis, 1], _POINTS)
            x, y = cube.sky.wcs_world2pix(*path, 0)
            label = _label(value, step, axis, equatorial)
            lines.append({"axis": axis, "label": label, "x": listed(x), "y": listed(y)})
    return lines


def _label(degrees: float, step: float, axis: int, equatorial: bool) -> str:
    if axis == 0:
        degrees = round(degrees, 8) % 360
    if not equatorial:
        return f"{round(degrees, 8) + 0:.8g}\N{DEGREE SIGN}"
    per_degree, marks = (240, "hms") if axis == 0 else (3600, "\N{DEGREE SIGN}'\"")
    seconds = round(abs(degrees) * per_degree)
    sign = "" if axis == 0 else "\N{MINUS SIGN}" if degrees < 0 else "+"
    label = f"{sign}{seconds // 3600}{marks[0]}{seconds // 60 % 60:02}{marks[1]}"
    return label + (f"{seconds % 60:02}{marks[2]}" if round(step * per_degree) < 60 else "")
