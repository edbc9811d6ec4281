"""What the background map has taken of a large, faint target."""

import numpy as np

from radiosift.continuum.forced.samples import Samples
from radiosift.continuum.forced.weights import variances
from radiosift.continuum.noise.maps import enlarge
from radiosift.core.gaussians import determinants

LARGE_BEAMS = 3.0
"""The map takes under 1% of a target that is narrower than this."""

# A Gaussian has this share of its flux where it is below this share of its peak.
_OUTSKIRTS = 0.005
# The sky is measured out to so many of the target's radii beyond its box.
_SKY_RADII = 0.6
_CLIP_SIGMA, _LEAST_SKY = 3.0, 0.5


def absorbed(
    low: np.ndarray,
    high: np.ndarray,
    large: np.ndarray,
    samples: Samples,
    covariance: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Give what the map has over a plane through the sky around a box, and that plane's variance.

    The sky is what the `large` targets' GAUSSIAN records leave. If there is little, both are zero.
    """
    margin = int(_SKY_RADII * np.sqrt(np.prod(high - low)) / 2)
    y, x = samples.around(low - margin, high + margin)
    corner, shape = np.array([x.start, y.start]), (y.stop - y.start, x.stop - x.start)
    rms = enlarge(samples.noise.rms_map, y, x, samples.noise.step / samples.stride)
    residual = samples.read(y, x) - samples.model(y, x)
    # Each is drawn with a peak of 1.
    level = large.copy()
    level["flux"] = np.sqrt(determinants(level["ellipse"]) / determinants(samples.beam))
    covered = samples.drawn(level, corner, shape) > _OUTSKIRTS
    sky = ~covered & (np.abs(residual) < _CLIP_SIGMA * rms)
    if sky.sum() < _LEAST_SKY * np.prod(high - low):
        return np.zeros((high - low)[::-1]), 0.0
    down, across = np.nonzero(sky)
    terms = np.column_stack([np.ones(len(down)), across, down])
    # One row for each of the plane's coefficients, as weights on the sky's pixels.
    solving = np.linalg.pinv(terms.T @ terms) @ terms.T
    plane = solving @ (residual + samples.background(y, x))[sky]
    weights = np.zeros(shape)
    weights[sky] = [1, *((low + high) / 2 - corner)] @ solving
    x, y = map(slice, low.tolist(), high.tolist())
    down, across = np.ogrid[y, x]
    under = plane[0] + plane[1] * (across - corner[0]) + plane[2] * (down - corner[1])
    return samples.background(y, x) - under, float(variances(weights, covariance))
