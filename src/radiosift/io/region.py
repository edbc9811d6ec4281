"""The part of a cube that `--region` names."""

import re
from dataclasses import dataclass

import numpy as np

from radiosift.cube import Cube
from radiosift.errors import InputError
from radiosift.spectral import C_KMS
from radiosift.windows import Window

_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)?\s*"
_TERM = re.compile(rf"\s*(x|y|z|v|f|ra|dec|l|b)\s*={_NUMBER}:{_NUMBER}", re.IGNORECASE)
_HELP = (
    "Write inclusive ranges such as x=0:499,y=100:,v=300:9000, with x, y or z (pixels), "
    "v (optical km/s), f (MHz), or ra and dec or l and b (degrees)."
)
_SKY_SAMPLES = 512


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
        elif key in "zvf":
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
        raise InputError(f"--region {key}= needs the rest frequency. Add --rest-frequency.")
    return values


def _sky_box(ranges: dict[str, tuple[float, float]], cube: Cube) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the rectangle that encloses ranges of longitude and latitude."""
    names = ("ra", "dec") if cube.sky.wcs.lngtyp == "RA" else ("l", "b")
    if not ranges.keys() <= set(names):
        raise InputError(f"{cube.name} has axes {' and '.join(names)}. Use those in --region.")
    step = -(-max(cube.shape[1:]) // _SKY_SAMPLES)
    y, x = np.mgrid[: cube.shape[1] : step, : cube.shape[2] : step]
    lon, lat = cube.sky.wcs_pix2world(x, y, 0)
    west, east = (
        np.clip(end, 0, 360) if np.isinf(end) else end for end in ranges.get(names[0], (0, 360))
    )
    # Longitude runs upward from the first value, through zero if need be.
    within = ((lon - west) % 360 <= ((east - west) % 360 or 360)) & _between(
        lat, *ranges.get(names[1], (-90, 90))
    )
    if not within.any():
        return np.zeros(cube.shape[1], bool), np.zeros(cube.shape[2], bool)
    rows, columns = (
        _between(np.arange(size), place[within].min() - step + 1, place[within].max() + step - 1)
        for place, size in zip((y, x), cube.shape[1:], strict=True)
    )
    return rows, columns
