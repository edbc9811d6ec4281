"""The part of a cube that `--region` names."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from radiosift.core.cube import Cube
from radiosift.core.spectral_axis import C_KMS
from radiosift.core.windows import Window
from radiosift.errors import InputError

_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)?\s*"
_TERM = re.compile(rf"\s*(x|y|z|v|f|ra|dec|l|b)\s*={_NUMBER}:{_NUMBER}", re.IGNORECASE)
_HELP = (
    "Write inclusive ranges such as x=0:499,y=100:,v=300:9000, with x, y or z (pixels), "
    "v (optical km/s), f (MHz), or ra and dec or l and b (degrees)."
)
_SKY_SAMPLES = 128


@dataclass(frozen=True)
class Region:
    """A rectangle of pixels, and one or more runs of channels."""

    channels: tuple[slice, ...]
    y: slice
    x: slice

    @property
    def window(self) -> Window:
        """The bounding box."""
        return slice(self.channels[0].start, self.channels[-1].stop), self.y, self.x


def parse_region(text: str | None, cube: Cube) -> Region:
    """Spectral ranges add up, so two of them can leave the Milky Way out. None is everything."""
    channels, rows, columns = cube.shape
    inside = {"y": np.ones(rows, bool), "x": np.ones(columns, bool)}
    spectral, sky = [], {}
    for term in text.split(",") if text else []:
        if not (found := _TERM.fullmatch(term)):
            raise InputError(f"Cannot read {term.strip()!r} in --region. {_HELP}")
        key, low, high = found[1].lower(), float(found[2] or "-inf"), float(found[3] or "inf")
        if key in inside:
            inside[key] &= _between(np.arange(len(inside[key])), low, high)
        elif key in ("z", "v", "f"):
            spectral.append(_between(_spectral_values(key, cube), low, high))
        else:
            sky[key] = low, high
    if sky:
        on_rows, on_columns = _sky_box(sky, cube)
        inside = {"y": inside["y"] & on_rows, "x": inside["x"] & on_columns}
    wanted = np.any(spectral, axis=0) if spectral else np.ones(channels, bool)
    parts = [_runs(each) for each in (wanted, inside["y"], inside["x"])]
    if not all(parts):
        raise InputError(f"--region {text} holds no part of {cube.name}. See `radiosift info`.")
    return Region(parts[0], parts[1][0], parts[2][0])


def _between(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return (values >= min(low, high)) & (values <= max(low, high))


def _runs(inside: np.ndarray) -> tuple[slice, ...]:
    edges = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2)
    return tuple(slice(start, stop) for start, stop in edges.tolist())


def _spectral_values(key: str, cube: Cube) -> np.ndarray:
    channels = np.arange(cube.shape[0])
    values = {
        "z": channels,
        "v": cube.spectral.redshift_at(channels) * C_KMS,
        "f": cube.spectral.frequency_at(channels) / 1e6,
    }[key]
    if np.isnan(values).any():
        lacking = "rest frequency" if cube.spectral.known else "spectral axis"
        raise InputError(
            f"--region {key}= cannot be placed, since {cube.name} gives no {lacking}. "
            "Give channels, as z=." + " `find` also takes --rest-frequency." * cube.spectral.known
        )
    return values


def _sky_box(ranges: dict[str, tuple[float, float]], cube: Cube) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the rectangle that encloses ranges of longitude and latitude."""
    names = {"RA": ("ra", "dec"), "GLON": ("l", "b")}.get(cube.sky.wcs.lngtyp, ("x", "y"))
    if not ranges.keys() <= set(names):
        raise InputError(f"{cube.name} has axes {' and '.join(names)}. Use those in --region.")
    west, span = _arc(*ranges.get(names[0], (0, 360)))
    south, north = sorted(np.clip(ranges.get(names[1], (-90, 90)), -90, 90))

    def holds(x: np.ndarray | int, y: np.ndarray | int) -> np.ndarray:
        lon, lat = cube.sky.wcs_pix2world(x, y, 0)
        return ((lon - west) % 360 <= span) & (lat >= south) & (lat <= north)

    # Some pixels of the region: those on a lattice, and for one that slips through, its middle.
    rows, columns = (np.arange(length) for length in cube.shape[1:])
    step = -(-max(cube.shape[1:]) // _SKY_SAMPLES)
    lattice = np.reshape(np.meshgrid(columns[::step], rows[::step]), (2, -1))
    lon, lat = cube.sky.wcs_pix2world(*lattice, 0)
    middle = west + span / 2, (south + north) / 2
    through = [
        cube.sky.wcs_world2pix(*at, 0) for at in (middle, (middle[0], lat), (lon, middle[1]))
    ]
    seeds = np.rint(np.column_stack([lattice, *map(np.array, through)]))
    x, y = seeds[:, np.all((seeds.T >= 0) & (cube.shape[:0:-1] > seeds.T), axis=1)].astype(int)
    found = holds(x, y)
    return (
        _extended(y[found], rows, lambda row: holds(columns, row).any()),
        _extended(x[found], columns, lambda column: holds(column, rows).any()),
    )


def _arc(first: float, second: float) -> tuple[float, float]:
    """The start and length of a range of longitude: 350:10 crosses zero, and 20:10 is 10:20."""
    first, second = (np.clip(end, 0, 360) if np.isinf(end) else end for end in (first, second))
    if 0 <= first - second < 180:
        return second, first - second
    return first, (second - first) % 360 or 360


def _extended(known: np.ndarray, lines: np.ndarray, meets: Callable[[int], object]) -> np.ndarray:
    """Which rows or columns meet a region, given some that do."""
    if not len(known):
        return np.zeros(len(lines), bool)
    first = bisect_left(lines, True, hi=known.min(), key=lambda line: bool(meets(line)))
    stop = bisect_left(lines, True, lo=known.max(), key=lambda line: not meets(line))
    return (lines >= first) & (lines < stop)
