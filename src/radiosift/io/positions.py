"""Places in a cube, from a user's table."""

import numpy as np
from astropy import units as u
from astropy.coordinates import Angle
from astropy.table import QTable

from radiosift.cube import Cube
from radiosift.errors import InputError
from radiosift.io.tables import column, find_column
from radiosift.spectral import C_KMS

_SKY_NAMES = {
    "RA": (("ra", "raj2000", "ra_deg"), ("dec", "dej2000", "decj2000", "dec_deg")),
    "GLON": (("l", "glon"), ("b", "glat")),
}
KMS = u.km / u.s


def pixel_positions(table: QTable, cube: Cube, name: str) -> np.ndarray:
    """(x, y, z) for each row, shape (n, 3); NaN beyond the band. `name` is for messages.

    World coordinates are preferred, since pixel ones may belong to another cube.
    """
    try:
        return np.column_stack([*_sky(table, cube), _channel(table, cube)])
    except ValueError as error:
        raise InputError(f"{name} cannot be used: {error}") from None


def _sky(table: QTable, cube: Cube) -> tuple[np.ndarray, np.ndarray]:
    longitudes, latitudes = _SKY_NAMES.get(cube.sky.wcs.lngtyp, ((), ()))
    lon, lat = find_column(table, *longitudes), find_column(table, *latitudes)
    if lon and lat:
        hours = cube.sky.wcs.lngtyp == "RA"
        return cube.sky.wcs_world2pix(_degrees(table, lon, hours), _degrees(table, lat, False), 0)
    x, y = find_column(table, "x"), find_column(table, "y")
    if x and y:
        return column(table, x), column(table, y)
    world = f"{longitudes[0]} and {latitudes[0]}, or " if longitudes else ""
    raise ValueError(f"it needs columns {world}x and y.")


def _degrees(table: QTable, name: str, hours: bool) -> np.ndarray:
    if table[name].dtype.kind in "US":
        return Angle(np.asarray(table[name], str), u.hourangle if hours else u.deg).deg
    return column(table, name, u.deg)


def _channel(table: QTable, cube: Cube) -> np.ndarray:
    axis = cube.spectral
    for names, unit, values in (
        (("frequency", "freq"), u.Hz, axis.frequency_hz),
        (
            ("velocity", "cz", "v_opt"),
            KMS,
            None if axis.redshift is None else axis.redshift * C_KMS,
        ),
        (("redshift",), None, axis.redshift),
    ):
        if (name := find_column(table, *names)) and values is not None:
            order = np.argsort(values)
            return np.interp(column(table, name, unit), values[order], order, np.nan, np.nan)
    # Next to sky coordinates a bare z is as likely to be a redshift, so only x and y vouch for it.
    if name := find_column(table, "channel") or (
        find_column(table, "x") and find_column(table, "z")
    ):
        return column(table, name)
    raise ValueError(
        "it needs a column frequency (Hz), velocity (optical km/s), redshift or channel. "
        "A column z is taken for the channel only beside x and y."
    )
