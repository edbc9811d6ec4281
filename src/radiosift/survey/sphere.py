"""Places as unit vectors, shape (n, 3), which know no wrap in longitude and no pole."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from scipy.spatial import KDTree

from radiosift.core.gaussians import shape_matrices

ARCSEC_PER_RADIAN = u.rad.to(u.arcsec)
_CENTRES_AT_ONCE = 10_000


def unit_vectors(lon_deg: np.ndarray, lat_deg: np.ndarray) -> np.ndarray:
    lon, lat = np.radians(lon_deg), np.radians(lat_deg)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def north_and_east(places: np.ndarray) -> np.ndarray:
    """Give the two directions at each place, shape (n, 2, 3)."""
    x, y, z = places.T
    lon = np.arctan2(y, x)
    cos, sin = np.cos(lon), np.sin(lon)
    return np.array([[-z * cos, -z * sin, np.hypot(x, y)], [-sin, cos, 0 * z]]).transpose(2, 0, 1)


def offsets_arcsec(centres: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Give how far north and east each place lies of its centre, shape (n, 2)."""
    return ARCSEC_PER_RADIAN * np.einsum("nij,nj->ni", north_and_east(centres), places)


def bearing_of_north(centres: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Give what turns a position angle at each place into one at its centre, in radians."""
    north, east = offsets_arcsec(centres, north_and_east(places)[:, 0]).T
    return np.arctan2(east, north)


def ellipses(major: np.ndarray, minor: np.ndarray, angle_rad: np.ndarray) -> np.ndarray:
    """Give matrices in north and east whose eigenvalues are the squared axes."""
    return shape_matrices({"major": major, "minor": minor, "angle": angle_rad})


def change_frame(
    lon_deg: np.ndarray, lat_deg: np.ndarray, old: Any, new: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the new longitudes and latitudes, and what position angles gain, in degrees."""
    here = SkyCoord(lon_deg, lat_deg, unit=u.deg, frame=old)
    ahead = here.directional_offset_by(0 * u.deg, 1 * u.arcsec)
    here, ahead = (each.transform_to(new, merge_attributes=False) for each in (here, ahead))
    return here.spherical.lon.deg, here.spherical.lat.deg, here.position_angle(ahead).deg


def make_tree(places: np.ndarray) -> KDTree:
    # These options build it in a third of the time.
    return KDTree(places, leafsize=32, balanced_tree=False, compact_nodes=False)


def pairs_within(
    centres: np.ndarray, radii_arcsec: np.ndarray, tree: KDTree
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Give indices (centre, place) within each centre's radius. A centre is in only one lot."""
    # Neighbours go together, so that each lot visits only a part of the tree.
    order = make_tree(centres).indices
    for start in range(0, len(order), _CENTRES_AT_ONCE):
        some = order[start : start + _CENTRES_AT_ONCE]
        found = tree.query_ball_point(centres[some], radii_arcsec[some] / ARCSEC_PER_RADIAN)
        counts = np.fromiter(map(len, found), int)
        yield np.repeat(some, counts), np.fromiter(chain.from_iterable(found), int)
