"""Compact sources that are seen against large emission, however much brighter that is.

Gaussians that describe the emission would absorb them. So they are fitted first, on stamps that
are blind to anything smooth, and taken out of the image.
"""

import numpy as np
from scipy import ndimage

from radiosift.continuum.fit.fitting import refit
from radiosift.continuum.fit.levels import filtered
from radiosift.continuum.fit.residual_image import ResidualImage
from radiosift.continuum.fit.surroundings import sample_surroundings
from radiosift.continuum.noise.correlation import WhitenedStamp
from radiosift.continuum.noise.local import CELL
from radiosift.continuum.records import (
    AREA_FLOOR,
    CLEAR_SNR,
    EXTENDED_BEAMS,
    FIT,
    MODEL_ERROR,
    STRONG_SNR,
)
from radiosift.core.gaussians import in_beams, peak_of, shape_axes


def take_foreground(residual_image: ResidualImage) -> np.ndarray:
    """Remove the compact sources of the upward sign that lie on smooth emission, as records.FIT.

    A knot in a jet or a hot spot at the end of a lobe stays, since what is under it is not smooth.
    """
    amid = residual_image.covered & ~residual_image.sky
    if not amid[::CELL, ::CELL].any():
        return np.zeros(0, FIT)
    stamp, beam = residual_image.wide.without_smooth(), residual_image.beam
    islands = ndimage.label(amid[::CELL, ::CELL])[0]
    found = [_peaks(residual_image, stamp, box) for box in ndimage.find_objects(islands)]
    xy, first = np.unique(np.vstack([each[:, :2] for each in found]), True, axis=0)
    xy, (heights, snr) = xy.astype(int), np.vstack(found)[first, 2:].T
    pixels, present = residual_image.cut(xy, np.zeros(len(xy), int), stamp)
    taken = present.all(axis=1) & amid[*xy.T[::-1]]
    # A source that dwarfs what is under it, or lies in its own bowl, is fitted as any other.
    taken &= np.median(pixels, axis=1) > AREA_FLOOR * heights
    if not taken.any():
        return np.zeros(0, FIT)
    seeds = np.zeros((taken.sum(), 1), FIT)
    seeds["xy"], seeds["seed_snr"] = xy[taken, None], snr[taken, None]
    seeds["ellipse"] = residual_image.local_beam.at(seeds["xy"])
    nothing = seeds.copy()
    seeds["integrated_flux"] = heights[taken, None] / peak_of(np.ones(1), seeds["ellipse"], beam)
    fits = refit(residual_image, nothing, seeds, stamp)[0][:, 0]

    shapes = in_beams(fits["ellipse"], residual_image.local_beam.at(fits["xy"]))
    compact = shape_axes(shapes - np.eye(2))[0] < 2 * EXTENDED_BEAMS
    # Chance seldom doubles chi-squared, and no beam is known exactly.
    smooth = fits["misfit"] < 2 + (MODEL_ERROR * fits["snr"]) ** 2 / stamp.usual_chi2
    fits = fits[compact & smooth & (fits["snr"] > STRONG_SNR)]
    fits["stale"] = False
    residual_image.remove(fits)
    return fits


def _peaks(
    residual_image: ResidualImage, stamp: WhitenedStamp, cells: tuple[slice, ...]
) -> np.ndarray:
    """List the clear peaks around some cells, as rows of x, y, height and signal-to-noise."""
    reach, beam = int(stamp.offsets.max()), residual_image.beam
    y, x = (slice(max(each.start - 2, 0) * CELL, (each.stop + 1) * CELL) for each in cells)
    heights = filtered(residual_image.image[y, x], stamp.matched_filter(beam))
    snr = heights * residual_image.weights[0][y, x] / stamp.peak_error(beam)
    inner = np.s_[reach:-reach, reach:-reach]
    peaks = (snr > CLEAR_SNR) & (snr == ndimage.maximum_filter(snr, reach))
    rows, columns = np.add(np.nonzero(peaks[inner]), reach)
    values = heights[rows, columns], snr[rows, columns]
    return np.column_stack([columns + x.start, rows + y.start, *values])


def describe_foreground(residual_image: ResidualImage, fits: np.ndarray) -> np.ndarray:
    """Give those fits as records.FITTED, once everything else is fitted."""
    fitted = sample_surroundings(residual_image, fits)
    fitted["foreground"], fitted["unseen"] = True, False
    return fitted
