"""Make the Gaussians of each source add up to its flux in the catalogue."""

import numpy as np

from radiosift.core.quality import Quality


def scaled_to_sources(
    rows: np.ndarray, parts: np.ndarray, held: np.ndarray | float = 0.0
) -> np.ndarray:
    """Scale the Gaussians of sources that were summed from pixels, so that they add up to them.

    `held` is the flux of each source that other components hold.
    """
    owners, flux = parts["source"], np.nan_to_num(parts["integrated_flux"])
    loose = parts["flags"] & Quality.FROM_PIXELS > 0
    loose |= np.bincount(owners, loose, len(rows))[owners] == 0
    loose &= rows["flags"][owners] & Quality.FROM_PIXELS > 0
    missing = np.nan_to_num(rows["integrated_flux"] - held - np.bincount(owners, flux, len(rows)))
    scalable = np.bincount(owners, flux * loose, len(rows))
    factor = 1 + loose * (missing / np.where(scalable == 0, np.inf, scalable))[owners]
    scaled = parts.copy()
    for name in ("integrated_flux", "peak"):
        scaled[name] *= factor
    return scaled
