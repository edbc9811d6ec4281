"""The sky positions in a table, as pixels of a cube."""

from typing import Any

import numpy as np
from astropy import units as u
from astropy.coordinates import FK4, FK5, ICRS, Galactic, SkyCoord
from astropy.table import QTable
from astropy.wcs.utils import wcs_to_celestial_frame

from radiosift.core.cube import Cube
from radiosift.io.tables.cells import degrees
from radiosift.io.tables.reading import column, column_unit, filled, find_column, text_cells

_RA, _DEC = ("ra", "rightascension", "alpha"), ("dec", "de", "decl", "declination", "delta")
_FIRST_ROWS = 100


def _equatorial(*endings: str) -> tuple[list[str], list[str]]:
    lon, lat = ([name + ending for name in names for ending in endings] for names in (_RA, _DEC))
    return lon, lat


# Names of longitude and latitude, and the frame that they imply.
_SYSTEMS = (
    (*_equatorial("icrs"), ICRS()),
    (*_equatorial("j2000", "2000"), FK5()),
    (*_equatorial("b1950", "1950"), FK4()),
    # VizieR's and Selavy's names follow the plain ones.
    (*_equatorial("", "deg", "degcont"), None),
    (["glon", "l", "gl"], ["glat", "b", "gb"], Galactic()),
)


def sky_pixels(table: QTable, cube: Cube) -> tuple[np.ndarray, bool]:
    """Give (x, y) for each row, shape (n, 2), and whether they came from world coordinates.

    They are NaN where the projection does not reach.
    """
    if cube.has_sky:
        for values in table.itercols():
            if isinstance(values, SkyCoord):
                return _project(values, cube), True
        if headings := sky_headings(table):
            lon, lat, frame = headings
            world = world_degrees(table, *headings)
            for name, values in zip((lon, lat), world, strict=True):
                filled(values, name)
            return _world_pixels(table, cube, lon, world, frame), True
    if (pixels := _given_pixels(table)) is None:
        world_names = "ra and dec, l and b, or " if cube.has_sky else ""
        raise ValueError(
            f"it needs columns {world_names}x and y, and has {', '.join(table.colnames[:12])}."
        )
    return pixels, False


def _given_pixels(table: QTable) -> np.ndarray | None:
    x, y = find_column(table, "x", "xposn"), find_column(table, "y", "yposn")
    if not (x and y):
        return None
    return np.column_stack([filled(column(table, name, u.pix), name) for name in (x, y)])


def sky_headings(table: QTable) -> tuple[str, str, Any] | None:
    """Give the columns of longitude and latitude, and the frame that they imply, if they do.

    Columns that are there but empty are passed over.
    """
    for longitudes, latitudes, frame in _SYSTEMS:
        lon = find_column(table, *longitudes)
        # Often only the right ascension's heading names the equinox.
        bare = () if isinstance(frame, Galactic) else _DEC
        lat = find_column(table, *latitudes, *bare)
        if lon and lat:
            parts = (table[:_FIRST_ROWS], table)
            if not len(table) or any(
                np.isfinite(world_degrees(part, lon, lat, frame)).any() for part in parts
            ):
                return lon, lat, frame
    return None


def world_degrees(
    table: QTable, lon: str, lat: str, frame: Any, rows_before: int = 0
) -> np.ndarray:
    """Give degrees, shape (2, n), and NaN for blanks. `rows_before` is for messages."""
    world = np.array(
        [
            _degrees(table, lon, not isinstance(frame, Galactic), rows_before),
            _degrees(table, lat, False, rows_before),
        ]
    )
    for name, values, most in zip((lon, lat), world, (360, 90), strict=True):
        if (beyond := np.abs(values) > most).any():
            row = rows_before + np.argmax(beyond) + 1
            raise ValueError(
                f"column {name!r} has {values[beyond][0]:g} in row {row}, which "
                f"is beyond {most} degrees. Give degrees, or sexagesimal such as 12:30:00."
            )
    return world


def _degrees(table: QTable, name: str, hours: bool, rows_before: int) -> np.ndarray:
    if table[name].dtype.kind not in "USO":
        return column(table, name, u.deg)
    unit = column_unit(table, name)
    scale = unit.to(u.deg) if unit is not None and unit.is_equivalent(u.deg) else 1.0
    values = np.empty(len(table))
    for row, cell in enumerate(text_cells(table, name)):
        try:
            values[row] = degrees(cell, hours, scale)
        except ValueError:
            raise ValueError(
                f"column {name!r} has {cell[:40]!r} in row {rows_before + row + 1}, "
                "which is no angle. Give degrees, or sexagesimal such as 12:30:00."
            ) from None
    return values


def declared_frame(table: QTable) -> Any:
    """The equatorial frame that the metadata name, or None."""
    meta = {str(key).lower(): value for key, value in table.meta.items()}
    system = str(meta.get("frame") or meta.get("radesys") or "").upper()
    year = float(str(meta.get("equinox") or 0).lstrip("JB"))
    if system == "ICRS":
        return ICRS()
    if system == "FK4" or (system != "FK5" and 0 < year < 1984):
        return FK4(equinox=f"B{year or 1950}")
    return FK5(equinox=f"J{year or 2000}") if system == "FK5" or year else None


def _world_pixels(table: QTable, cube: Cube, lon: str, world: np.ndarray, frame: Any) -> np.ndarray:
    if frame is None and (frame := declared_frame(table)) is None:
        frame = _undeclared_frame(table, cube, lon, world)
    pixels = _project(SkyCoord(*world, unit=u.deg, frame=frame), cube)
    may_be_hours = column_unit(table, lon) is None and not isinstance(frame, Galactic)
    if may_be_hours and np.all(np.abs(world[0]) <= 24) and not _any_inside(pixels, cube):
        as_hours = SkyCoord(15 * world[0], world[1], unit=u.deg, frame=frame)
        if _any_inside(_project(as_hours, cube), cube):
            raise ValueError(f"column {lon!r} seems to be in hours. If so, name it '{lon} (h)'.")
    return pixels


def _undeclared_frame(table: QTable, cube: Cube, lon: str, world: np.ndarray) -> Any:
    """A bare RA is modern, but for a cube of another equinox it may as well be the cube's."""
    if cube.sky.wcs.lngtyp != "RA":
        return ICRS()
    own = wcs_to_celestial_frame(cube.sky)
    if cube.sky.wcs.radesys == "ICRS" or cube.sky.wcs.equinox == 2000:
        return own
    as_own, as_modern = (
        _project(SkyCoord(*world, unit=u.deg, frame=frame), cube) for frame in (own, ICRS())
    )
    given = _given_pixels(table)
    if not _any_inside(as_modern, cube) or (given is not None and np.allclose(given, as_own, 0, 1)):
        return own
    if _any_inside(as_own, cube):
        raise ValueError(
            f"the cube's equinox is {cube.sky.wcs.equinox:g}, and column {lon!r} does not give "
            "its own. Name the columns RAJ2000 and DEJ2000, or RAB1950 and DEB1950."
        )
    return ICRS()


def _project(places: SkyCoord, cube: Cube) -> np.ndarray:
    if not len(places):
        return np.zeros((0, 2))
    if cube.sky.wcs.lngtyp not in ("RA", "GLON"):
        raise ValueError(f"the cube's longitude is {cube.sky.wcs.lngtyp}. Give columns x and y.")
    there = places.transform_to(wcs_to_celestial_frame(cube.sky), merge_attributes=False).spherical
    return np.column_stack(cube.sky.wcs_world2pix(there.lon.deg, there.lat.deg, 0))


def _any_inside(pixels: np.ndarray, cube: Cube) -> bool:
    return bool(np.all((pixels > -0.5) & (pixels < np.array(cube.shape[:0:-1]) - 0.5), 1).any())
