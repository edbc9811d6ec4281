"""Sample the residual around each Gaussian, for the network that will judge it."""

import numpy as np

from radiosift.continuum.fit.residual_image import ResidualImage
from radiosift.continuum.noise.local import at_places
from radiosift.continuum.records import DIRECTIONS, FIT, FITTED, RAYS, RING_RADII

_ANGLES = 2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS
_COMPASS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def sample_surroundings(residual_image: ResidualImage, fits: np.ndarray, sign: int) -> np.ndarray:
    """The fits as image_views.FITTED."""
    fitted = np.zeros(len(fits), FITTED)
    fitted[list(FIT.names or ())] = fits
    xy, beam_ring = fits["xy"][:, None], _COMPASS @ np.linalg.cholesky(residual_image.beam).T
    fitted["sign"] = sign
    fitted["rms"] = at_places(residual_image.noise.rms, fits["xy"])
    fitted["excess"] = at_places(residual_image.noise.excess, fits["xy"])
    outline = xy + 0.7 * _COMPASS @ np.linalg.cholesky(fits["ellipse"]).swapaxes(1, 2)
    fitted["on_blank"] = ~_nearest(residual_image.covered, outline).all(axis=1)

    def sample(radius: float, level: int) -> np.ndarray:
        values = _nearest(residual_image.levels[level], (xy + radius * beam_ring) / 2**level)
        return np.clip(values / residual_image.rms(fits["xy"], np.array(level))[:, None], -1e3, 1e3)

    rings = np.stack([sample(radius, 0) for radius in RING_RADII], axis=1)
    spread = np.sqrt(np.mean(rings**2, axis=-1))
    fitted["rings"] = np.stack([rings.min(-1), rings.max(-1), 2 * rings.mean(-1), spread], axis=-1)
    fitted["rays"] = np.stack([sample(*ray) for ray in RAYS], axis=-1)
    return fitted


def _nearest(image: np.ndarray, xy: np.ndarray) -> np.ndarray:
    x, y = (
        np.rint(xy[..., axis]).astype(int).clip(0, image.shape[1 - axis] - 1) for axis in (0, 1)
    )
    return image[y, x]
