"""IAU-style names."""

import numpy as np

from radiosift.core.cube import Cube


def source_names(cube: Cube, pixels: dict[str, np.ndarray], lon_lat: np.ndarray) -> np.ndarray:
    """Coordinates are truncated, as the IAU asks. A letter parts sources that share a name.

    A source with no place on the sky is named after its `pixels`.
    """
    wcs, (lon, lat) = cube.sky.wcs, np.nan_to_num(lon_lat)
    sign = np.where(lat < 0, "-", "+")
    if wcs.lngtyp == "RA":
        tenths, arcsec = (lon * 2400).astype(int), (abs(lat) * 3600).astype(int)
        names = _spelled(
            f"RS {'B' if wcs.radesys.startswith('FK4') else 'J'}%06d.%d%s%06d",
            [_sexagesimal(tenths // 10), tenths % 10, sign, _sexagesimal(arcsec)],
        )
    else:
        along, across = ((abs(angle) * 1e3).astype(int) / 1e3 for angle in (lon, lat))
        names = _spelled(f"RS {wcs.lngtyp[:1]}%07.3f%s%06.3f", [along, sign, across])
    if (lost := np.isnan(lon_lat).any(axis=0)).any():
        pattern = "RS" + "".join(f" {axis}%.0f" for axis in pixels)
        names[lost] = _spelled(pattern, [each[lost] for each in pixels.values()])
    return made_unique(names)


def made_unique(names: np.ndarray) -> np.ndarray:
    """Add a letter, from b on, to each name that an earlier source has."""
    spelled = names.tolist()
    if len(taken := set(spelled)) < len(spelled):
        seen: dict[str, int] = {}
        for row, name in enumerate(spelled):
            seen[name] = seen.get(name, 0) + 1
            if seen[name] > 1:
                while (other := name + np.base_repr(seen[name] + 9, 36).lower()) in taken:
                    seen[name] += 1
                spelled[row] = other
    return np.array(spelled, str)


def _sexagesimal(seconds: np.ndarray) -> np.ndarray:
    """The number whose decimal digits are those of hours or degrees, minutes and seconds."""
    return seconds // 3600 * 10_000 + seconds // 60 % 60 * 100 + seconds % 60


def _spelled(pattern: str, parts: list[np.ndarray]) -> np.ndarray:
    rows = zip(*(each.tolist() for each in parts), strict=True)
    return np.array(list(map(pattern.__mod__, rows)), object)
