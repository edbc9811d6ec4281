"""Sample the residual around each Gaussian, for the network that will judge it."""

import numpy as np

from radiosift.continuum.fit.levels import blur
from radiosift.continuum.fit.residual_image import ResidualImage
from radiosift.continuum.noise.local import at_places
from radiosift.continuum.noise.maps import interpolate
from radiosift.continuum.records import DIRECTIONS, FIT, FITTED, RAYS, RING_RADII
from radiosift.core.gaussians import peak_of

LEAST_SHOWN = 0.3
"""The pixels bear a Gaussian out if they show this share of it."""

_ANGLES = 2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS
COMPASS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def sample_surroundings(residual_image: ResidualImage, fits: np.ndarray) -> np.ndarray:
    """The fits as records.FITTED."""
    fitted = np.zeros(len(fits), FITTED)
    fitted[list(FIT.names or ())] = fits
    xy, beam_ring = fits["xy"][:, None], COMPASS @ np.linalg.cholesky(residual_image.beam).T
    fitted["sign"], fitted["patch"], fitted["basin"] = residual_image.sign, -1, -1
    for level, image in enumerate(residual_image.originals):
        if not len(own := fits[fits["level"] == level]):
            continue
        peak = peak_of(own["integrated_flux"], own["ellipse"] + blur(level), residual_image.beam)
        shown = interpolate(image, own["xy"] / 2**level)
        fitted["unseen"][fits["level"] == level] = shown < LEAST_SHOWN * peak
    # On bright emission, a compact one must also rise above some side of its surroundings.
    outline = xy + 0.7 * COMPASS @ np.linalg.cholesky(fits["ellipse"]).swapaxes(1, 2)
    beside = nearest(residual_image.image, 2 * outline - xy)
    peak = peak_of(fits["integrated_flux"], fits["ellipse"], residual_image.beam)
    rise = interpolate(residual_image.image, fits["xy"]) - beside.min(axis=1)
    fitted["unseen"] |= (fits["level"] == 0) & (rise < LEAST_SHOWN * peak)
    fitted["ridge"] = beside.max(axis=1) / peak
    # The pixels cannot speak for a centre that lies beyond them.
    last = np.array(residual_image.image.shape[::-1]) - 1
    fitted["unseen"] &= nearest(residual_image.covered, fits["xy"])
    fitted["unseen"] &= np.all((fits["xy"] >= 0) & (fits["xy"] <= last), axis=1) | (
        fits["level"] > 0
    )
    fitted["rms"] = at_places(residual_image.noise.rms, fits["xy"])
    fitted["excess"] = at_places(residual_image.noise.excess, fits["xy"])
    blank = ~nearest(residual_image.covered, outline)
    fitted["on_blank"] = blank.any(axis=1)
    fitted["beyond"] = 2 * blank.mean(axis=1) >= 1
    fitted["beyond"] &= ~nearest(residual_image.covered, fits["xy"])

    rms = [residual_image.rms(fits["xy"], np.array(level))[:, None] for level in (0, 1, 2)]

    def sample(radius: float, level: int) -> np.ndarray:
        values = nearest(residual_image.levels[level], (xy + radius * beam_ring) / 2**level)
        return np.clip(values / rms[level], -1e3, 1e3)

    rings = np.stack([sample(radius, 0) for radius in RING_RADII], axis=1)
    spread = np.sqrt(np.mean(rings**2, axis=-1))
    fitted["rings"] = np.stack([rings.min(-1), rings.max(-1), 2 * rings.mean(-1), spread], axis=-1)
    fitted["rays"] = np.stack([sample(*ray) for ray in RAYS], axis=-1)
    return fitted


def nearest(image: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Give the pixels that are nearest to places of shape (..., 2)."""
    x, y = (
        np.rint(xy[..., axis]).astype(int).clip(0, image.shape[1 - axis] - 1) for axis in (0, 1)
    )
    return image[y, x]
