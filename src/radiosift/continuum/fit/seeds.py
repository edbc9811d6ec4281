"""Where the residual calls for another Gaussian, and on which scale."""

import numpy as np

from radiosift.continuum.fit.levels import LEVELS, blur
from radiosift.continuum.fit.residual_image import ResidualImage
from radiosift.continuum.fit.surroundings import LEAST_SHOWN
from radiosift.continuum.noise.local import at_places
from radiosift.continuum.noise.maps import interpolate
from radiosift.continuum.records import FIT
from radiosift.core.gaussians import determinants, peak_of, squared_distance
from radiosift.core.neighbours import near_pairs

LEAST_SNR = 3.3

_LEAST_COARSE_SNR = 3.7
# No source is a Gaussian, and no beam is known, to better than this share of the peak.
_DYNAMIC_RANGE, _COARSE_DYNAMIC_RANGE = 0.04, 0.015
# The first look leaves fainter peaks in, so that the noise is measured with its own.
_FIRST_SNR = 4.5
# A peak that keeps more of its height two levels coarser is a bump on something broader.
_GREATEST_PEDESTAL = 0.6
# The peak between pixels may be this much higher than the best pixel.
_BETWEEN_PIXELS = 1.2


def first_seeds(residual_image: ResidualImage) -> np.ndarray:
    """Compact peaks that stand out from their surroundings. Bumps on diffuse emission do not."""
    seeds = _peaks(residual_image, residual_image.significance(1)[0], 0, _FIRST_SNR)
    around = residual_image.pedestal(seeds["xy"], 2)
    own_share = np.sqrt(determinants(seeds["ellipse"]) / determinants(seeds["ellipse"] + blur(2)))
    peaks = peak_of(seeds["integrated_flux"], seeds["ellipse"], residual_image.beam)
    contrast = (1 - around / peaks) / (1 - own_share)
    # The filter rings around a bright source of the other sign, where the pixels have no peak.
    shown = (
        interpolate(each, seeds["xy"]) for each in (residual_image.residual, residual_image.image)
    )
    own = np.minimum(*shown) > LEAST_SHOWN * peaks
    return seeds[own & (contrast * seeds["snr"] > LEAST_SNR)]


def best_seeds(residual_image: ResidualImage, unsettled: np.ndarray) -> np.ndarray:
    """Peaks on every level. Of those that overlap, only the most significant.

    None is put beside the `unsettled` fits, which may yet explain it.
    """
    maps = residual_image.significance()
    levels = [level for level in range(LEVELS) if min(maps[level].shape) >= 8 or not level]
    peaks = [
        _peaks(residual_image, maps[n], n, _LEAST_COARSE_SNR if n else LEAST_SNR) for n in levels
    ]
    seeds = np.concatenate([*peaks, unsettled])
    waiting = np.arange(len(seeds)) >= len(seeds) - len(unsettled)
    width = np.sqrt(np.trace(seeds["ellipse"], axis1=1, axis2=2))
    a, b = near_pairs(seeds["xy"], width, seeds["xy"])
    both = seeds["ellipse"][a] + seeds["ellipse"][b]
    rivals = (a != b) & (squared_distance(seeds["xy"][a] - seeds["xy"][b], both) < 0.6)
    # A broad peak must be clearly the better, since faint points are far more common.
    merit = seeds["snr"] - 0.3 * (seeds["level"] > 0)
    merit[waiting] = np.inf
    waiting[np.where(merit[a] < merit[b], a, b)[rivals]] = True
    return seeds[~waiting]


def _peaks(residual_image: ResidualImage, snr: np.ndarray, level: int, least: float) -> np.ndarray:
    y, x = np.divmod(np.flatnonzero(snr > least / _BETWEEN_PIXELS), snr.shape[1])
    if not len(y):
        return np.zeros(0, FIT)

    def beside(dx: int, dy: int) -> np.ndarray:
        return snr[_moved(y, dy, snr.shape[0]), _moved(x, dx, snr.shape[1])]

    for steps in (((1, 0), (-1, 0)), ((0, 1), (0, -1)), ((1, 1), (-1, -1), (1, -1), (-1, 1))):
        highest = snr[y, x] >= np.max([beside(*step) for step in steps], axis=0)
        y, x = y[highest], x[highest]
    # Where the image has the other sign, a peak is only what a poor fit has left.
    upward = residual_image.originals[level][y, x] > 0
    y, x = y[upward], x[upward]
    height, xy = snr[y, x].astype(float), np.column_stack([x, y]).astype(float)
    for axis, (dx, dy) in enumerate(((1, 0), (0, 1))):
        ahead, behind = (
            np.log(np.maximum(beside(side * dx, side * dy) / snr[y, x], 0.3)) for side in (1, -1)
        )
        shift = 0.5 * (behind - ahead) / np.minimum(ahead + behind, -1e-6)
        xy[:, axis] += shift
        height *= np.exp(shift * (ahead - behind) / 4)

    seeds = np.zeros(len(xy), FIT)
    seeds["xy"], seeds["level"], seeds["stale"] = xy * 2**level, level, True
    beams = residual_image.local_beam.at(seeds["xy"])
    seeds["ellipse"] = beams + blur(level)
    rms = at_places(residual_image.noise.rms, seeds["xy"]) * residual_image.gains[level]
    seeds["integrated_flux"] = (
        height * rms / peak_of(np.ones(1), beams + 2 * blur(level), residual_image.beam)
    )
    doubt = _COARSE_DYNAMIC_RANGE * (
        residual_image.originals[level][y, x] - residual_image.levels[level][y, x]
    )
    if not level:
        # Errors in a beam's shape show as a ring around a source, where the model itself is faint.
        near, far = (
            np.abs(
                interpolate(residual_image.originals[n], xy / 2**n)
                - interpolate(residual_image.levels[n], xy / 2**n)
            )
            for n in (1, 2)
        )
        doubt = _DYNAMIC_RANGE * (2 * near + 0.1 * far)
    seeds["snr"] = seeds["seed_snr"] = height / np.hypot(1, doubt / rms)
    if level + 2 < LEVELS:
        broader = residual_image.pedestal(seeds["xy"], level + 2)
        pedestal = broader / rms
        seeds = seeds[(pedestal < _GREATEST_PEDESTAL * height) & (height - pedestal > 0.7 * least)]
    return seeds[seeds["snr"] > least]


def _moved(places: np.ndarray, step: int, size: int) -> np.ndarray:
    """Step by one pixel or none, but not off the image. This is far quicker than `clip`."""
    if step > 0:
        return np.minimum(places + step, size - 1)
    return np.maximum(places + step, 0) if step else places
