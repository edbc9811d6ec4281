"""Try two points in place of each thin Gaussian. Two that are a beam apart make only one peak."""

import numpy as np

from radiosift.gaussians import shape_axes, squared_distance
from radiosift.measure.components.fitting import refit
from radiosift.measure.components.scene import Scene

_LEAST_SNR = 6.0
# In beams.
_LENGTHS, _GREATEST_WIDTH, _LEAST_SEPARATION = (0.65, 3.5), 0.6, 0.6
# The two have as many parameters as the one. Pairs that are one source are joined again later.
_LEAST_GAIN = -2.0
_LEAST_DISTINCT = 3.0


def split_pairs(scene: Scene, fits: np.ndarray) -> np.ndarray:
    to_pixels = np.linalg.cholesky(scene.beam)
    to_beams = np.linalg.inv(to_pixels)
    length, width, angle = shape_axes(to_beams @ fits["ellipse"] @ to_beams.T - np.eye(2))
    tried = np.flatnonzero(
        (fits["snr"] > _LEAST_SNR)
        & (fits["pair_gain"] == 0)
        & (fits["level"] == 0)
        & (length > _LENGTHS[0])
        & (length < _LENGTHS[1])
        & (width**2 < _GREATEST_WIDTH**2 + 3 / fits["snr"].clip(1))
    )
    if not len(tried):
        return fits
    arm = 0.4 * length[tried, None] * np.column_stack([np.cos(angle), np.sin(angle)])[tried]
    start = fits[tried, None].repeat(2, axis=1)
    start["xy"] += np.stack([arm, -arm], axis=1) @ to_pixels.T
    start["total"] /= 2
    start["ellipse"], start["point"] = scene.beam, True
    pairs, gain = refit(scene, fits[tried, None], start, scene.wide)
    fits = fits.copy()
    fits["pair_gain"][tried], pairs["pair_gain"] = gain, gain[:, None]
    apart = squared_distance(pairs["xy"][:, 0] - pairs["xy"][:, 1], scene.beam)
    split = (
        (gain > _LEAST_GAIN)
        & (apart > _LEAST_SEPARATION**2)
        & (pairs["distinct"].min(axis=1) > _LEAST_DISTINCT)
    )
    scene.exchange(fits[tried[split]], pairs[split].ravel())
    return np.concatenate([np.delete(fits, tried[split]), pairs[split].ravel()])
