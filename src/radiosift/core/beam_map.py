"""A beam that changes across the sky."""

from dataclasses import dataclass

import numpy as np
from astropy.wcs import WCS

MOST_NODES = 257
"""Along each side of an image."""


@dataclass(frozen=True, eq=False)
class BeamMap:
    """The beam on a lattice that covers an image. It holds for any cut or reduced copy of that.

    Attributes
    ----------
    sky : WCS
        The image's.
    step : ndarray
        The image's pixels from one node to the next, as (x, y). The first is on pixel (0, 0).
    ellipses : ndarray, shape (y, x, 2, 2)
        The FWHM ellipse at each node, in (north, east) degrees.
    """

    sky: WCS
    step: np.ndarray
    ellipses: np.ndarray

    def at(self, sky: WCS, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Interpolate the ellipses, shape (n, 2, 2), at pixels of `sky`, which has its frame."""
        places = self.sky.wcs_world2pix(*sky.wcs_pix2world(x, y, 0), 0)
        return ellipses_at(self.ellipses, np.stack(places, axis=-1) / self.step)


def ellipses_at(ellipses: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Interpolate a map of matrices at places (..., 2). The edge's values go on beyond it."""
    from scipy.ndimage import map_coordinates

    places = np.nan_to_num(xy).reshape(-1, 2).T[::-1]
    planes = np.moveaxis(ellipses.reshape(*ellipses.shape[:2], 4), -1, 0)
    parts = [map_coordinates(each, places, order=1, mode="nearest") for each in planes]
    return np.stack(parts, axis=-1).reshape(*xy.shape[:-1], 2, 2)
