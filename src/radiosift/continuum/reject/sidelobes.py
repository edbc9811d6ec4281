"""Recognise the sidelobes of a source that was not cleaned, or was badly calibrated.

Errors of amplitude, and the dirty beam itself, are symmetric about a source. Errors of phase are
antisymmetric. Sources on the sky are neither, apart from the two lobes of a triple.
"""

import numpy as np

from radiosift.continuum.noise.maps import interpolate
from radiosift.continuum.records import BRIGHT_SNR
from radiosift.core.gaussians import squared_distance

_MOST_SOURCES = 12
# A sidelobe is at most this share of its source, and its twin at least this share of itself.
_GREATEST_SHARE, LEAST_LIKENESS = 0.5, 0.6
_REACHES_BEAMS = (12.0, 30.0, 80.0, np.inf)
# Far more twins than a row of hot spots, or chance, would give.
_LEAST_TWINS, _LEAST_TWIN_SHARE = 10, 0.45
_NEAR_BEAMS = np.array(
    [(r * np.cos(a), r * np.sin(a)) for r in (2, 3, 4, 5) for a in np.arange(12) * np.pi / 12]
)
_GREATEST_ODD_SHARE = 0.35


def sidelobes(fitted: np.ndarray, image: np.ndarray, beam: np.ndarray) -> np.ndarray:
    """Which of an image's Gaussians, of both signs, are part of a pattern around a brighter one."""
    found = np.zeros(len(fitted), bool)
    own = interpolate(image, fitted["xy"])
    # A symmetric radio galaxy has twins too, but not as many negative peaks as a pattern has.
    negative = fitted["sign"] < 0
    for source in np.argsort(-fitted["snr"])[:_MOST_SOURCES]:
        if fitted["snr"][source] < BRIGHT_SNR:
            break
        offset = fitted["xy"] - fitted["xy"][source]
        opposite = fitted["xy"][source] - offset
        testable = np.all((opposite >= 0) & (opposite <= np.array(image.shape[::-1]) - 1), axis=1)
        testable &= np.abs(own) < _GREATEST_SHARE * abs(own[source])
        theirs = np.abs(interpolate(image, opposite))
        twin = testable & (theirs > LEAST_LIKENESS * np.abs(own))
        twin &= np.abs(own) > LEAST_LIKENESS * theirs
        distance = np.sqrt(squared_distance(offset, beam))
        for reach in _REACHES_BEAMS:
            near = distance < reach
            twins = np.sum(near & twin)
            common = twins >= max(_LEAST_TWINS, _LEAST_TWIN_SHARE * np.sum(near & testable))
            if common and 8 * np.sum(near & twin & negative) >= twins:
                found |= near & twin
    return found


def in_dirty_beam(fitted: np.ndarray, image: np.ndarray, beam: np.ndarray) -> np.ndarray:
    """Which Gaussians cannot be trusted because the "noise" is the brightest one's dirty beam.

    True noise has no symmetry. If it is missing around the source, what looks like noise further
    out is sidelobes, whose peaks are far higher than those of Gaussian noise.
    """
    if not np.any(fitted["snr"] > BRIGHT_SNR):
        return np.zeros(len(fitted), bool)
    source = fitted[np.argmax(fitted["snr"])]
    offsets = _NEAR_BEAMS @ np.linalg.cholesky(beam).T
    here, opposite = (interpolate(image, source["xy"] + side * offsets) for side in (1, -1))
    odd, even = np.std(here - opposite) / np.sqrt(2), np.std(here + opposite) / 2
    noiseless = odd < _GREATEST_ODD_SHARE * np.min(fitted["rms"] / fitted["excess"].clip(1)) < even
    return noiseless & (fitted["integrated_flux"] < _GREATEST_SHARE * source["integrated_flux"])
