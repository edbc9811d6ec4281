"""Weights on the pixels whose sum gives a flux, and the variance of such a sum.

Radio noise is correlated about as the beam is. The best weights for a source are then its shape
without the beam. Some of the beam is left in, so that no flux leans on a single pixel.
"""

import numpy as np

from radiosift.continuum.noise.correlation import LAG
from radiosift.core.gaussians import peak_of, profile, shape_axes, shape_matrices

# How much of the beam the weights may keep. All of it is right for white noise.
_KEPT = (0.3, 0.55, 1.0)
# It only keeps the fit of two Gaussians that coincide from failing.
_RIDGE = 1e-7
# A sum has full weight on the brightest pixels that hold this share of the model's flux.
_FULL_WEIGHT_SHARE = 0.9
_LEAST_SEEN = 0.3


def narrowed(ellipses: np.ndarray, beam: np.ndarray, kept: float) -> np.ndarray:
    """Take all but the share `kept` of the beam out of some FWHM ellipses."""
    major, minor, angle = shape_axes(ellipses - beam)
    return shape_matrices({"major": major, "minor": minor, "angle": angle}) + kept * beam


def best_share_kept(beam: np.ndarray, correlation: np.ndarray) -> float:
    """Choose the share of the beam whose weights give a point the least error in this noise."""
    offsets = np.moveaxis(np.mgrid[-LAG : LAG + 1, -LAG : LAG + 1][::-1], 0, -1) + 0.25
    weights = np.array([profile(offsets, kept * beam) for kept in _KEPT])
    weights /= np.sum(weights * profile(offsets, beam), axis=(1, 2), keepdims=True)
    return _KEPT[np.argmin(variances(weights, correlation))]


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
    if response <= _LEAST_SEEN * np.sum(weights * model):
        return np.full(model.shape, np.nan)
    return weights * present / response


def variances(weights: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """Give the variance of unit noise summed with weights of shape (..., y, x)."""
    reach = [min(size - 1, LAG) for size in weights.shape[-2:]]
    shape = [size + far for size, far in zip(weights.shape[-2:], reach, strict=True)]
    lagged = np.fft.irfft2(np.abs(np.fft.rfft2(weights, shape)) ** 2, shape)
    y, x = (np.arange(-far, far + 1) for far in reach)
    return np.sum(
        lagged[..., y[:, None], x] * correlation[LAG + y[:, None], LAG + x], axis=(-2, -1)
    )
