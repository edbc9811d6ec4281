"""The flux of a point at a given place, whether or not anything was found there."""

import numpy as np

from radiosift.continuum.fit.residual_image import ResidualImage
from radiosift.continuum.records import CLEAR_SNR
from radiosift.core.gaussians import peak_of, profile, squared_distance
from radiosift.core.neighbours import near_pairs

OWN_BEAMS = 0.6
"""A Gaussian that is nearer to a target than this share of its FWHM is the target itself."""


def force_points(residual_image: ResidualImage, fits: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Give the flux at each place and its error, shape (place, 2), or NaN if it is blank.

    Each is measured on its own, without the light of its clear neighbours.
    """
    beam, stamp = residual_image.beam, residual_image.narrow
    # Fainter Gaussians may well be noise, and noise must stay in for the flux to be unbiased.
    unsure, clear = fits[fits["snr"] < CLEAR_SNR], fits[fits["snr"] >= CLEAR_SNR]
    centres, level = np.rint(xy).astype(int), np.zeros(len(xy), int)
    residual_image.exchange(unsure, fits[:0])
    data, present = residual_image.cut(centres, level, stamp)
    residual_image.exchange(fits[:0], unsure)
    target, near = near_pairs(xy, np.sqrt(np.trace(beam)), clear["xy"])
    itself = squared_distance(clear["xy"][near] - xy[target], beam) < OWN_BEAMS**2
    target, own = target[itself], clear[near[itself]]
    light = profile(stamp.offsets + (centres[target] - own["xy"])[:, None], own["ellipse"][:, None])
    light *= peak_of(own["integrated_flux"], own["ellipse"], beam)[:, None] * present[target]
    np.add.at(data, target, light)
    model = (profile(stamp.offsets - (xy - centres)[:, None], beam) * present) @ stamp.whitener
    middle = present[:, len(stamp.offsets) // 2]
    weight = np.where(middle, np.vecdot(model, model), np.nan)
    total = np.vecdot(model, data @ stamp.whitener) / weight
    return np.column_stack([total, residual_image.rms(xy, level) / np.sqrt(weight)])
