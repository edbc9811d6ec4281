"""The offset that an image's astrometry gives to all of another run's sources alike."""

import numpy as np

from radiosift.continuum.fit.scan import ImageScan
from radiosift.continuum.forced.neighbours import SAME, overlapping
from radiosift.continuum.records import BRIGHT_SNR
from radiosift.core.gaussians import squared_distance
from radiosift.core.statistics import RMS_PER_MEDIAN

_FEWEST_SOURCES = 3
# The error of a median is this much greater than that of a mean.
_MEDIAN_ERROR = 1.25
_SIGNIFICANCE = 4.0
# A point that is this far from its place, in beams, loses 0.1% of its flux.
_LEAST_BEAMS = 0.02


def common_offset(parts: np.ndarray, scan: ImageScan) -> np.ndarray:
    """Give the (x, y) from held Gaussians to the bright ones that were found; zero if in doubt.

    An offset of a tenth of a beam is usual between epochs, and would take 2% from every flux.
    """
    step = scan.grid.step
    bright = scan.fitted[scan.fitted["snr"] > BRIGHT_SNR]
    bright["xy"] *= step
    bright["ellipse"] *= np.outer(step, step)
    single = parts[parts["flux"] == 1]
    held, found, overlap = overlapping(single, bright)
    held, found = held[overlap > SAME], found[overlap > SAME]
    alone = (np.bincount(held)[held] == 1) & (np.bincount(found)[found] == 1)
    offsets = (bright["xy"][found] - single["xy"][held])[alone]
    if len(offsets) < _FEWEST_SOURCES:
        return np.zeros(2)
    offset = np.median(offsets, axis=0)
    spread = RMS_PER_MEDIAN * np.median(np.abs(offsets - offset), axis=0)
    error = _MEDIAN_ERROR * np.hypot(*spread) / np.sqrt(2 * (len(offsets) - 1))
    clear = np.hypot(*offset) > _SIGNIFICANCE * error
    return offset * (clear and squared_distance(offset, scan.beam) > _LEAST_BEAMS**2)
