"""Sizes and fluxes that allow for how large this image's sources tend to be.

A free fit to a faint source has twice the flux error of a fit that knows its size. Holding the
size at the beam's is as bad where sources are resolved. So the distribution of sizes is estimated
from all the fits together (empirical Bayes), and each fit is then weighed against it.
"""

from itertools import pairwise

import numpy as np

from radiosift.gaussians import COMPONENT, determinants, in_beams, shape_axes, shape_matrices
from radiosift.measure.components.fitting import overlaps
from radiosift.measure.components.size_floor import SizeFloor
from radiosift.noise.statistics import evenly
from radiosift.source import Quality

# The logarithm of the area in beams is zero for a point, or else from one of these Gaussians.
_MEANS = np.r_[0, np.geomspace(0.07, 5, 11)]
_WIDTHS = 0.3 * _MEANS
_USUAL_SHARES = np.r_[0.56, np.full(11, 0.04)]
_SNR_BINS = (np.inf, 20.0, 8.0, 5.0)
_BORROWED_SOURCES = 5
_MOST_SOURCES = 3000
# No beam is known better than this, in area.
_AREA_FLOOR = 0.015
# Both measured on the points that are found in mocks. A fit climbs on the noise by this over snr^2.
_CLIMB = 1.6
# Near the limit, sources are found more often where noise has raised them: by how much, and where.
_SELECTION, _LIMIT_SNR, _LIMIT_WIDTH = 0.05, 4.5, 1.7
# Fainter neighbours and the background add this much to the scatter. Measured on mocks.
_ERROR_FACTOR = 1.08
# The typical (major^2 - minor^2) / (major^2 + minor^2) of a resolved source.
_USUAL_STRETCH = 0.45


def settle(
    seen: np.ndarray,
    beam: np.ndarray,
    weights: np.ndarray,
    step: np.ndarray,
    floor: SizeFloor,
    parts: bool,
) -> np.ndarray:
    """Fits of one population as gaussians.COMPONENT, with `step` image pixels to a grid pixel.

    `weights` say how likely each is to be real. `parts` are parts of larger sources.
    """
    snr, slope = seen["snr"].astype(float), seen["total_slope"].clip(0, 1.5) * ~seen["point"]
    area, area_err, resolved = _posterior(seen, weights)
    fitted = np.log(determinants(seen["ellipse"]) / determinants(beam)) / 2
    rows = np.zeros(len(seen), COMPONENT)
    selection = _SELECTION * np.exp(-0.5 * (np.maximum(snr - _LIMIT_SNR, 0) / _LIMIT_WIDTH) ** 2)
    total = seen["total"] * np.exp(slope * (area - fitted) - _CLIMB / snr**2 - selection)
    # The flux of a likely point allows for the chance that it is not one, but its size is zero.
    area *= resolved
    if parts:
        # Gaussians that share a patch of emission are right together, and only as they were fitted.
        shared = np.zeros(len(seen), bool)
        shared[np.concatenate(overlaps(seen)[:2])] = True
        total[shared], area[shared] = seen["total"][shared], np.maximum(fitted[shared], 0)
        resolved[shared] = area[shared] > 0
    rows["total"] = seen["sign"] * total
    rows["total_err"] = _ERROR_FACTOR * total * np.hypot(seen["total_err"], slope * area_err)
    rows["peak"] = rows["total"] * np.exp(-area)
    rows["x"], rows["y"] = (seen["xy"] * step).T
    rows["x_err"], rows["y_err"] = _ERROR_FACTOR * (seen["xy_err"] * step).T
    rows["snr"], rows["rms"] = snr, seen["rms"]
    rows["flags"] = ~resolved * Quality.UNRESOLVED + seen["on_blank"] * Quality.TOUCHES_BLANK

    stretch_err = seen["stretch_err"] * np.exp(area)
    area = floor.above(snr, area, area_err)
    scaling = np.outer(step, step)
    shape = _intrinsic(seen["ellipse"], beam, area, stretch_err) * scaling
    rows["major"], rows["minor"], rows["angle"] = shape_axes(shape)
    beam_width2 = np.sqrt(determinants(beam * scaling))
    width2_err = (
        beam_width2
        * np.exp(area)
        * np.hypot(
            area_err, np.clip(area, _AREA_FLOOR, np.maximum(seen["stretch_err"], _AREA_FLOOR))
        )
    )
    for axis in ("major", "minor"):
        rows[f"{axis}_err"] = np.sqrt(rows[axis] ** 2 + width2_err) - rows[axis]
    difference = np.maximum(rows["major"] ** 2 - rows["minor"] ** 2, 1e-9)
    rows["angle_err"] = np.minimum(beam_width2 * stretch_err / difference, 0.34 * np.pi)
    return rows


def _posterior(seen: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each fit's logarithmic area and its error, and whether it is resolved."""
    measured = seen["area"][:, None]
    noise = seen["area_err"][:, None] ** 2 + _AREA_FLOOR**2
    variance = noise + _WIDTHS**2
    surprise = (measured - _MEANS) ** 2 / variance + np.log(variance)
    chances = np.exp((surprise.min(axis=1, keepdims=True, initial=np.inf) - surprise) / 2)
    shares, prior = _USUAL_SHARES, np.zeros(chances.shape)
    for high, low in pairwise(_SNR_BINS):
        alike = np.flatnonzero((seen["snr"] <= high) & (seen["snr"] > low) & ~seen["point"])
        alike = alike[evenly(len(alike), _MOST_SOURCES)]
        shares = _shares(chances[alike], weights[alike], 0.8 * shares + 0.2 * _USUAL_SHARES)
        prior[seen["snr"] <= high] = shares
    chances *= prior
    chances /= chances.sum(axis=1, keepdims=True)
    resolved = (chances[:, 0] < 0.5) & ~seen["point"]
    means = np.maximum((measured * _WIDTHS**2 + _MEANS * noise) / variance, 0)
    area = ~seen["point"] * np.vecdot(chances, means)
    spread = np.sqrt(
        np.vecdot(chances, (means - area[:, None]) ** 2 + noise * _WIDTHS**2 / variance)
    )
    # For a point the spread comes from a long, thin tail, which a 68% interval mostly leaves out.
    return area, spread * np.where(resolved, 1, 1 - chances[:, 0] * ~seen["point"]), resolved


def _shares(chances: np.ndarray, weights: np.ndarray, borrowed: np.ndarray) -> np.ndarray:
    """The mixture's weights by expectation-maximisation, leaning on those of brighter sources."""
    shares = borrowed
    for _ in range(60):
        shares = shares * (weights / (chances @ shares) @ chances) + _BORROWED_SOURCES * borrowed
        shares /= shares.sum()
    return shares


def _intrinsic(
    ellipses: np.ndarray, beam: np.ndarray, area: np.ndarray, stretch_err: np.ndarray
) -> np.ndarray:
    """The shape without the beam that has this area, and is as thin as the fit can show."""
    to_pixels = np.linalg.cholesky(beam)
    major, minor, angle = shape_axes(in_beams(ellipses, beam))
    usual = _USUAL_STRETCH * np.expm1(area)
    trust = usual**2 / (usual**2 + 2 * stretch_err**2 + 1e-12)
    stretch = np.sqrt((trust * (major**2 - minor**2) / 2) ** 2 + 1.4 * trust * stretch_err**2)
    # At the most, the minor axis is zero.
    stretch = np.minimum(stretch, np.expm1(2 * area) / 2)
    mean = np.sqrt(np.exp(2 * area) + stretch**2) - 1
    axes = {"major": np.sqrt(mean + stretch), "minor": np.sqrt(np.maximum(mean - stretch, 0))}
    return to_pixels @ shape_matrices(axes | {"angle": angle}) @ to_pixels.T
