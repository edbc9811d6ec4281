"""Sample the residual around each Gaussian, for the network that will judge it."""

import numpy as np

from radiosift.gaussians import FIT
from radiosift.measure.components.scene import Scene
from radiosift.models.image_views import DIRECTIONS, RAYS, RING_RADII, SEEN
from radiosift.noise.image_local import at_places

_ANGLES = 2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS
_COMPASS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def look_around(scene: Scene, fits: np.ndarray, sign: int) -> np.ndarray:
    """The fits as image_views.SEEN."""
    seen = np.zeros(len(fits), SEEN)
    seen[list(FIT.names or ())] = fits
    xy, beam_ring = fits["xy"][:, None], _COMPASS @ np.linalg.cholesky(scene.beam).T
    seen["sign"] = sign
    seen["rms"] = at_places(scene.noise.rms, fits["xy"])
    seen["excess"] = at_places(scene.noise.excess, fits["xy"])
    outline = xy + 0.7 * _COMPASS @ np.linalg.cholesky(fits["ellipse"]).swapaxes(1, 2)
    seen["on_blank"] = ~_nearest(scene.covered, outline).all(axis=1)

    def sample(radius: float, level: int) -> np.ndarray:
        values = _nearest(scene.levels[level], (xy + radius * beam_ring) / 2**level)
        return np.clip(values / scene.rms(fits["xy"], np.array(level))[:, None], -1e3, 1e3)

    rings = np.stack([sample(radius, 0) for radius in RING_RADII], axis=1)
    spread = np.sqrt(np.mean(rings**2, axis=-1))
    seen["rings"] = np.stack([rings.min(-1), rings.max(-1), 2 * rings.mean(-1), spread], axis=-1)
    seen["rays"] = np.stack([sample(*ray) for ray in RAYS], axis=-1)
    return seen


def _nearest(image: np.ndarray, xy: np.ndarray) -> np.ndarray:
    x, y = (
        np.rint(xy[..., axis]).astype(int).clip(0, image.shape[1 - axis] - 1) for axis in (0, 1)
    )
    return image[y, x]
