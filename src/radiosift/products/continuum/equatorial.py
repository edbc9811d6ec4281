"""Places in J2000 coordinates, and shapes, as other programs' formats give them."""

import numpy as np
from astropy import units as u

from radiosift.core.cube import Cube
from radiosift.core.gaussians import shape_matrices
from radiosift.core.quality import Quality
from radiosift.products.columns import Places


def j2000_places(cube: Cube, x: np.ndarray, y: np.ndarray) -> Places:
    """ICRS and FK5 J2000 differ by some 0.02 arcsec, and either is kept as it is."""
    places, wcs = Places.at(cube, x, y), cube.sky.wcs
    if wcs.lngtyp == "RA" and (
        wcs.radesys == "ICRS" or (wcs.radesys, wcs.equinox) == ("FK5", 2000)
    ):
        return places
    from astropy.coordinates import SkyCoord
    from astropy.wcs.utils import wcs_to_celestial_frame

    here = SkyCoord(*places.lon_lat * u.deg, frame=wcs_to_celestial_frame(cube.sky))
    moved = here.icrs
    turn = moved.position_angle(here.directional_offset_by(0 * u.deg, 1 * u.arcsec).icrs).rad
    cos, sin = np.cos(turn), np.sin(turn)
    north_east = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1) @ places.north_east
    return Places(cube, np.array([moved.ra.deg, moved.dec.deg]), north_east, places.xy)


def deconvolved(cube: Cube, rows: np.ndarray) -> np.ndarray:
    """Give the ellipses of sources or Gaussians, in pixels, without the beam at their places."""
    ellipses = np.nan_to_num(shape_matrices(rows))
    resolved = ellipses.any(axis=(1, 2)) & (rows["flags"] & Quality.UNRESOLVED == 0)
    excess = cube.beam_pix_at(rows["x"], rows["y"]) - cube.beam_pix
    return np.where(resolved[:, None, None], ellipses - excess, 0)


def sexagesimal(ra: float, dec: float, ra_decimals: int, dec_decimals: int) -> tuple[str, str]:
    """Spell degrees as HH:MM:SS.ss and +DD:MM:SS.ss, or as dashes if they are unknown."""
    if not np.isfinite(ra + dec):
        return "--", "--"
    steps = 10**ra_decimals
    hours = _spelled(round(ra * 240 * steps) % (86_400 * steps), ra_decimals)
    degrees = _spelled(round(abs(dec) * 3600 * 10**dec_decimals), dec_decimals)
    return hours, f"{'-' if dec < 0 else '+'}{degrees}"


def _spelled(steps: int, decimals: int) -> str:
    seconds, fraction = divmod(steps, 10**decimals)
    whole = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{whole}.{fraction:0{decimals}}" if decimals else whole
