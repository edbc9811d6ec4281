"""Describe any smooth picture by round Gaussians on lattices, from coarse to fine."""

import numpy as np
from scipy import ndimage

from radiosift.core.beam import gaussian_area
from radiosift.core.gaussians import add_gaussians, determinants, peak_of, shape_axes
from radiosift.core.sampling import FWHM_PER_SIGMA

_SIGNIFICANCE = 4.0
# As shares of a Gaussian's FWHM: the distance to the next, and the smoothing that sets its flux.
_SPACING, _SMOOTHING = 0.7, 0.5
_PASSES = 3


def on_lattices(picture: np.ndarray, rms: float, beam: np.ndarray, least: float) -> np.ndarray:
    """Give the x, y, flux and FWHM without the beam of each Gaussian, as shape (4, n).

    Fluxes have either sign, and are the peaks that points would have. A Gaussian is used only if it
    is significant against the noise `rms`, and holds a flux of `least` or more.
    """
    left, found = picture.astype(np.float32), []
    narrowest = float(shape_axes(beam)[1])
    octaves = int(np.log2(max(max(picture.shape) / narrowest / 4, 1)))
    for width in [*(narrowest * 2.0 ** np.arange(octaves, -1, -1)), 0.0]:
        apparent, ellipse = np.hypot(width, narrowest), beam + width**2 * np.eye(2)
        spacing, smoothing = max(int(_SPACING * apparent), 1), _SMOOTHING * apparent
        nodes = np.s_[spacing // 2 :: spacing, spacing // 2 :: spacing]
        y, x = np.indices(picture.shape)[:, *nodes]
        per_level = spacing**2 / gaussian_area(beam)
        quieter = determinants(beam) / determinants(beam + 2 * smoothing**2 * np.eye(2))
        limit = max(_SIGNIFICANCE * rms * quieter**0.25 * per_level, least)
        flux = np.zeros(x.shape)
        # Neighbours overlap and blur each other, which further passes make up for.
        for _ in range(_PASSES):
            smooth = ndimage.gaussian_filter(left, smoothing / FWHM_PER_SIGMA, mode="constant")
            more = smooth[nodes] * per_level
            used = (flux != 0) | (np.abs(more) > limit)
            if not used.any():
                break
            flux[used] += more[used]
            ellipses = np.broadcast_to(ellipse, (int(used.sum()), 2, 2))
            peaks = peak_of(more[used], ellipses, beam)
            floor = 1e-3 * peak_of(np.array(limit), ellipse, beam)
            add_gaussians(left, np.column_stack([x[used], y[used]]), -peaks, ellipses, floor)
        found.append(np.array([x, y, flux, np.full(x.shape, width)])[:, flux != 0])
    return np.hstack(found)
