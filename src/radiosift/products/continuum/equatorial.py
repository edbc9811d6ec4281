"""Places in J2000 coordinates, for the formats that know no others."""

import numpy as np
from astropy import units as u

from radiosift.core.cube import Cube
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
