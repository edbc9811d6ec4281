"""The statistics of light curves, as the LOFAR Transients and VAST pipelines define them."""

import numpy as np


def variability(
    target: np.ndarray, flux: np.ndarray, error: np.ndarray, count: int
) -> dict[str, np.ndarray]:
    """Summarise measurements of targets 0 to `count` - 1. What too few cannot give is NaN.

    V is the sample standard deviation over the mean. eta is the reduced chi-squared about the
    weighted mean, and `p_steady` the chance that a steady source has one so high.
    """
    from scipy.special import chdtrc

    usable = np.isfinite(flux) & (error > 0)
    target, flux, weight = target[usable], flux[usable], error[usable] ** -2.0
    epochs = np.bincount(target, minlength=count)

    def total(values: np.ndarray) -> np.ndarray:
        return np.where(epochs > 0, np.bincount(target, values, count), np.nan)

    freedom = np.where(epochs > 1, epochs - 1, np.nan)
    mean, weighted = total(flux) / epochs, total(weight * flux) / total(weight)
    deviation = np.sqrt(total((flux - mean[target]) ** 2) / freedom)
    chi2 = total(weight * (flux - weighted[target]) ** 2)
    least, greatest = np.full((2, count), np.nan)
    np.fmin.at(least, target, flux)
    np.fmax.at(greatest, target, flux)
    return {
        "epochs": epochs,
        "flux_mean": mean,
        "flux_weighted": weighted,
        "flux_weighted_err": total(weight) ** -0.5,
        "flux_min": least,
        "flux_max": greatest,
        "V": deviation / np.where(mean == 0, np.nan, mean),
        "eta": chi2 / freedom,
        "p_steady": chdtrc(freedom, chi2),
    }
