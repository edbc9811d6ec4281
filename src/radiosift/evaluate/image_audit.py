"""Check that nothing obvious in an image was left out of both of its tables."""

import numpy as np
from scipy import ndimage

from radiosift.continuum.measure.footprints import read_image
from radiosift.continuum.runs import read_labels
from radiosift.core.neighbours import near_pairs
from radiosift.core.outcomes import OBVIOUS_SNR, Outcome
from radiosift.core.windows import whole
from radiosift.products.continuum.maps import GaussianModel
from radiosift.products.findings import ImageFindings

_NEAR_BEAMS = 2.0


def unexplained_peaks(findings: ImageFindings) -> np.ndarray:
    """List the residual's obvious peaks that are in no mask, and at no rejected candidate.

    The whole image is read at once. Returns rows of x, y and signal-to-noise.
    """
    noise, sources = findings.noise, findings.sources
    window = whole(noise.cube.shape)[1:]
    model = GaussianModel(sources.gaussians, noise.beam).read(*window)
    residual = read_image(noise.cube, *window) - noise.background(*window) - model
    snr = np.nan_to_num(residual / noise.rms(*window))
    peaks = (snr > OBVIOUS_SNR) & (snr == ndimage.maximum_filter(snr, 3))
    y, x = np.nonzero(peaks & (read_labels(sources.runs, *window) == 0))
    outcome = findings.considered["outcome"]
    rejected = findings.considered["xyz"][(outcome != Outcome.LISTED) & (outcome != Outcome.FAINT)]
    reach = _NEAR_BEAMS * max(np.sqrt(np.linalg.eigvalsh(noise.beam)[-1]), 1)
    explained, _ = near_pairs(np.column_stack([x, y]), reach, rejected[:, :2])
    return np.delete(np.column_stack([x, y, snr[y, x]]), explained, axis=0)
