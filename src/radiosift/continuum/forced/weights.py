"""Weights on the pixels whose sum gives a flux, and the variance of such a sum.

Radio noise is correlated about as the beam is. The best weights for a source are then its shape
without the beam. Some of the beam is left in, so that no flux leans on a single pixel.
"""

import numpy as np
from scipy import fft

from radiosift.continuum.forced.neighbours import TERM, with_background
from radiosift.continuum.noise.correlation import LAG
from radiosift.core.gaussians import peak_of, profile, shape_axes, shape_matrices

# How much of the beam the weights may keep. All of it is right for white noise.
_KEPT = (0.3, 0.55, 1.0)
# It only keeps the fit of two Gaussians that coincide from failing.
_RIDGE = 1e-7
# A sum has full weight on the brightest pixels that hold this share of the model's flux.
_FULL_WEIGHT_SHARE = 0.9
LEAST_SEEN = 0.3
"""A source that has data under less than this share of its light gets no flux."""
_BACKGROUND_BEAMS, _CLEAR_GAIN = 2.7, 0.7


def narrowed(ellipses: np.ndarray, beam: np.ndarray, kept: float) -> np.ndarray:
    """Take all but the share `kept` of the beam out of some FWHM ellipses."""
    major, minor, angle = shape_axes(ellipses - beam)
    return shape_matrices({"major": major, "minor": minor, "angle": angle}) + kept * beam


def best_weights(beam: np.ndarray, covariance: np.ndarray) -> tuple[float, bool]:
    """Choose what gives a point the least error in this noise.

    That is the share of the beam that its weights keep, and whether a background is fitted too.
    """
    point = np.zeros(1, TERM)
    point["xy"], point["ellipse"] = 0.25, beam
    reach = min(round(_BACKGROUND_BEAMS * np.sqrt(beam.diagonal().max())), LAG)
    pixels = np.mgrid[-reach : reach + 1, -reach : reach + 1][::-1].reshape(1, 2, -1).mT

    def variance(kept: float, terms: np.ndarray) -> float:
        weights = fitted_weights(terms[None], 1, pixels, np.ones(pixels.shape[:2]), beam, kept)
        return float(variances(weights.reshape(2 * reach + 1, -1), covariance))

    blind = with_background(point, np.zeros(1, int))
    # It costs precision in plain noise, so it must clearly pay.
    if variance(_KEPT[0], blind) < _CLEAR_GAIN * variance(_KEPT[0], point):
        return min(_KEPT, key=lambda kept: variance(kept, blind)), True
    return min(_KEPT, key=lambda kept: variance(kept, point)), False


def fitted_weights(
    terms: np.ndarray,
    own: int,
    pixels: np.ndarray,
    present: np.ndarray,
    beam: np.ndarray,
    kept: float,
) -> np.ndarray:
    """Give weights, shape (target, own, pixel), that respond to one of the first `own` terms alone.

    `terms` is (target, term), `pixels` is (target, pixel, xy), and `present` is (target, pixel).
    """
    offsets = pixels[:, None] - terms["xy"][:, :, None]
    factors = present[:, None].astype(float)
    if terms["powers"].any():
        factors = factors * np.prod(offsets ** terms["powers"][:, :, None], axis=-1)
    models = factors * profile(offsets, terms["ellipse"][:, :, None])
    models *= peak_of(np.ones(terms.shape), terms["ellipse"], beam)[..., None]
    probes = factors * profile(offsets, narrowed(terms["ellipse"], beam, kept)[:, :, None])
    response = probes @ models.mT
    diagonal = np.arange(terms.shape[1])
    response[:, diagonal, diagonal] *= 1 + _RIDGE
    # A neighbour may lie wholly on blank pixels.
    response[:, diagonal, diagonal] += 1e-30
    return np.linalg.inv(response)[:, :own] @ probes


def summing_weights(model: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Give weights that sum the pixels under a model of unit flux, and allow for what they miss.

    They are NaN if too little of it has data.
    """
    levels = np.sort(model, axis=None)[::-1]
    enclosed = np.cumsum(levels, dtype=float)
    full = levels[np.searchsorted(enclosed, _FULL_WEIGHT_SHARE * enclosed[-1])]
    weights = np.minimum(model / max(full, 1e-30), 1).astype(float)
    response = np.sum(weights * model * present)
    if response <= LEAST_SEEN * np.sum(weights * model):
        return np.full(model.shape, np.nan)
    return weights * present / response


def variances(weights: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Give the variance of noise that is summed with weights of shape (..., y, x)."""
    shape = [fft.next_fast_len(max(size + LAG, len(covariance))) for size in weights.shape[-2:]]
    # What the noise has in common out to LAG is a level, which some weights cancel.
    level = max(np.mean([covariance[[0, -1]], covariance[:, [0, -1]].T]), 0)
    power = np.abs(fft.rfft2(covariance - level, shape))
    # The half plane holds its first column once, and so a last one at the highest frequency.
    power[:, 1 : (shape[1] + 1) // 2] *= 2
    varying = np.sum(np.abs(fft.rfft2(weights, shape)) ** 2 * power, (-2, -1)) / np.prod(shape)
    common = np.minimum(weights.sum((-2, -1)) ** 2, covariance.size * np.sum(weights**2, (-2, -1)))
    return varying + level * common
