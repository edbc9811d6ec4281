"""The flux of a point at a given place, whether or not anything was found there."""

import numpy as np

from radiosift.continuum.fit.residual_image import ResidualImage
from radiosift.core.gaussians import profile
from radiosift.core.neighbours import near_pairs

# Fainter Gaussians may well be noise, and noise must stay in for the flux to be unbiased.
_CERTAIN_SNR = 5.0


def force_points(residual_image: ResidualImage, fits: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Shape (place, 2): the total and its error, without the light of neighbours. NaN if blank."""
    unsure = fits["snr"] < _CERTAIN_SNR
    unsure[near_pairs(xy, 0.7 * np.sqrt(np.trace(residual_image.beam) / 2), fits["xy"])[1]] = True
    residual_image.exchange(fits[unsure], fits[:0])
    centres, level, stamp = np.rint(xy).astype(int), np.zeros(len(xy), int), residual_image.narrow
    data, present = residual_image.cut(centres, level, stamp)
    residual_image.exchange(fits[:0], fits[unsure])
    shapes = profile(stamp.offsets - (xy - centres)[:, None], residual_image.beam)
    model = (shapes * present) @ stamp.whitener
    middle = present[:, len(stamp.offsets) // 2]
    weight = np.where(middle, np.vecdot(model, model), np.nan)
    total = np.vecdot(model, data @ stamp.whitener) / weight
    return np.column_stack([total, residual_image.rms(xy, level) / np.sqrt(weight)])
