"""Fit Gaussians to the scene: those that overlap together, each on the level that suits its size.

Groups are small and stamps are of fixed size, so the time for an island, however large, follows
the number of its Gaussians. Groups see each other through the residual, from sweep to sweep.
"""

import numpy as np

from radiosift.continuum.fit.least_squares import (
    AREA,
    PARAMETERS,
    PEAK,
    SHIFT,
    SPREAD,
    STRETCH,
    Groups,
    Solution,
    fit_groups,
)
from radiosift.continuum.fit.levels import LEVELS, blur
from radiosift.continuum.fit.residual_image import ResidualImage
from radiosift.continuum.noise.correlation import WhitenedStamp
from radiosift.continuum.records import CLEAR_SNR
from radiosift.core.gaussians import determinants, peak_of, profile, shape_axes, shape_matrices
from radiosift.core.neighbours import near_pairs

# In pixels of a level: the FWHM that each stamp can hold, and how far a group may spread.
_NARROW_FWHM, _WIDE_FWHM, _GREATEST_FWHM, _GREATEST_SPREAD = 4.2, 6.5, 11.0, 7.5
_GROUP_SIZES = (1, 2, 4)
_BRIGHT_SNR = 30.0
_LEAST_OVERLAP = 0.05
_LEAST_DISTINCT = 2.5


def sweep(residual_image: ResidualImage, fits: np.ndarray) -> np.ndarray:
    """Fit the stale Gaussians and those that they overlap, and drop any that are not needed."""
    fits = fits.copy()
    major = shape_axes(fits["ellipse"])[0]
    widths = np.hypot(major[:, None], np.sqrt(blur(np.arange(LEVELS))[:, 0, 0]))
    too_wide = widths[:, :-1] > _WIDE_FWHM * 2 ** np.arange(LEVELS - 1)
    too_wide[:, 0] &= major > 1.4 * shape_axes(residual_image.local_beam.at(fits["xy"]))[0]
    level = np.count_nonzero(too_wide, axis=1) * ~fits["point"]
    a, b, overlap = overlaps(fits)
    due = fits["stale"].copy()
    due[a[fits["stale"][b]]] = due[b[fits["stale"][a]]] = True
    alike = (level[a] == level[b]) & due[a] & due[b]
    order = np.argsort(-overlap[alike], kind="stable")
    members = _group(fits["xy"] / 2.0 ** level[:, None], a[alike][order], b[alike][order])
    members = members[due[members[:, 0]]]
    fits["level"][due] = level[due]

    sizes, first = np.count_nonzero(members >= 0, axis=1), members[:, 0]
    narrow = (sizes == 1) & (major[first] < _NARROW_FWHM) & (fits["snr"][first] < _BRIGHT_SNR)
    batches = [[(members[narrow, :1], residual_image.narrow)], []]
    for fewer, size in zip((0, *_GROUP_SIZES), _GROUP_SIZES, strict=False):
        chosen = (sizes > fewer) & (sizes <= size) & ~narrow
        batches[0].append((members[chosen & (level[first] == 0), :size], residual_image.wide))
        batches[1].append((members[chosen & (level[first] > 0), :size], residual_image.coarse))
    keep = np.ones(len(fits), bool)
    # Broad Gaussians are fitted to what the compact ones leave, lest both take the same flux.
    for stage in batches:
        before = fits.copy()
        for rows, stamp in stage:
            if len(rows):
                used = rows >= 0
                # An unused place holds the group's first Gaussian, with no flux.
                old = fits[np.where(used, rows, rows[:, :1])]
                old["integrated_flux"] *= used
                new, _ = refit(residual_image, old, old, stamp)
                fits[rows[used]] = new[used]
                weakest = np.where(used, new["distinct"], np.inf).argmin(axis=1)
                doubtful = rows[np.arange(len(rows)), weakest]
                keep[doubtful] = fits["distinct"][doubtful] > _LEAST_DISTINCT
        done = np.concatenate([rows[rows >= 0] for rows, _ in stage])
        if len(done):
            residual_image.exchange(before[done], fits[done[keep[done]]])
    fits["stale"] |= due & (fits["level"] == 0) & (major < _NARROW_FWHM) & _outgrown(fits)
    fits["stale"][a[~keep[b]]] = fits["stale"][b[~keep[a]]] = True
    return fits[keep]


def refit(
    residual_image: ResidualImage, old: np.ndarray, start: np.ndarray, stamp: WhitenedStamp
) -> tuple[np.ndarray, np.ndarray]:
    """Fit groups, shape (group, member), to the residual plus `old`. Also the fall in chi2."""
    level = old["level"][:, 0].astype(int)
    scale = 2.0 ** level[:, None, None]
    middle = (old["xy"].min(axis=1) + old["xy"].max(axis=1)) / 2
    centres = np.rint(middle / scale[:, 0]).astype(int)
    rms, smoothing = residual_image.rms(middle, level)[:, None], blur(level)[:, None]

    def on_stamp(fits: np.ndarray) -> Groups:
        ellipse = fits["ellipse"] + smoothing
        peak = peak_of(fits["integrated_flux"], ellipse, residual_image.beam) / rms
        return Groups.of(
            peak, fits["xy"] / scale - centres[:, None], ellipse / scale[..., None] ** 2
        )

    left, present = residual_image.cut(centres, level, stamp)
    left /= rms.astype(np.float32)
    before = on_stamp(old)
    data = left + before.light(stamp.offsets) * present
    first = before if start is old else on_stamp(start)
    solution = fit_groups(first, start["point"], data, present, stamp)

    found, new = solution.groups, start.copy()
    if len(cut := np.flatnonzero(~present.all(axis=1))):
        models = found[cut].light(stamp.offsets)
        solution.curvature[cut] /= stamp.cut_variance(models, present[cut])[:, None, None]
    fitted = found.ellipse * scale[..., None] ** 2
    new["xy"] = (
        found.xy.clip(-stamp.offsets.max(), stamp.offsets.max()) + centres[:, None]
    ) * scale
    beams = residual_image.local_beam.at(new["xy"])
    bounded = _bounded(fitted - smoothing, beams, _GREATEST_FWHM * scale[..., 0])
    new["ellipse"] = np.where(start["point"][..., None, None], beams, bounded)
    new["integrated_flux"] = (
        found.peak * rms / peak_of(np.ones(1), new["ellipse"] + smoothing, residual_image.beam)
    )
    new["misfit"] = solution.chi2[:, None] / stamp.usual_chi2
    _note_errors(new, solution, fitted, scale, beams)
    grown = np.abs(found.moved[..., AREA:]).max(axis=-1) > 0.5
    new["stale"] = (grown | ~solution.settled[:, None]) & (new["snr"] > CLEAR_SNR)
    return new, np.sum((left @ stamp.whitener) ** 2, axis=1) - solution.chi2


def _note_errors(
    fits: np.ndarray, solution: Solution, fitted: np.ndarray, scale: np.ndarray, beam: np.ndarray
) -> None:
    """`fitted` is each ellipse with its level's smoothing."""
    count, members = fits.shape
    own, amplitudes = np.arange(members), solution.curvature[:, PEAK::PARAMETERS, PEAK::PARAMETERS]
    fits["snr"] = np.sqrt(amplitudes[:, own, own])
    fits["distinct"] = np.linalg.inv(amplitudes)[:, own, own] ** -0.5
    whole = np.linalg.inv(solution.curvature).reshape(
        count, members, PARAMETERS, members, PARAMETERS
    )
    covariance = whole[:, own, :, own].swapaxes(0, 1)
    axes = solution.groups.axes
    fits["xy_err"] = scale * np.sqrt(np.sum(axes @ covariance[..., SHIFT, SHIFT] * axes, axis=-1))

    # A change of area on a smoothed level is a larger one without the smoothing.
    leverage = np.sqrt(determinants(fitted) / determinants(fits["ellipse"]))
    variance, shared = covariance[..., AREA, AREA], covariance[..., PEAK, AREA]
    fits["integrated_flux_err"] = np.sqrt(
        np.maximum(covariance[..., PEAK, PEAK] - shared**2 / variance, 0)
    )
    fits["integrated_flux_slope"] = (1 + shared / variance) / leverage
    fits["stretch_err"] = leverage * np.sqrt(
        np.trace(covariance[..., STRETCH, STRETCH], 0, -2, -1) / 2
    )
    # The fit was held near its start. This is what the data would say without that.
    held = SPREAD[AREA] ** -2
    free = 1 / np.maximum(1 / variance - held, 0.25)
    onward = solution.groups.moved[..., AREA] * free * held
    area = np.log(determinants(fits["ellipse"]) / determinants(beam)) / 2
    fits["area"], fits["area_err"] = area + leverage * onward, leverage * np.sqrt(free)


def _bounded(ellipses: np.ndarray, beam: np.ndarray, greatest: np.ndarray) -> np.ndarray:
    """Noise may make a source a little narrower than the beam, but not much."""
    least = 0.5 * beam
    major, minor, angle = shape_axes(ellipses - least)
    axes = {"major": np.minimum(major, greatest), "minor": np.minimum(minor, greatest)}
    return least + shape_matrices(axes | {"angle": angle})


def _outgrown(fits: np.ndarray) -> np.ndarray:
    return (shape_axes(fits["ellipse"])[0] > _NARROW_FWHM) & (fits["snr"] > 4.5)


def overlaps(fits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair that overlaps, once, and by how much."""
    major = shape_axes(fits["ellipse"])[0]
    a, b = near_pairs(fits["xy"], 1.6 * major, fits["xy"])
    once = (major[a] > major[b]) | ((major[a] == major[b]) & (a < b))
    a, b = a[once], b[once]
    overlap = profile(fits["xy"][a] - fits["xy"][b], fits["ellipse"][a] + fits["ellipse"][b])
    enough = overlap > _LEAST_OVERLAP
    return a[enough], b[enough], overlap[enough]


def _group(xy: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Join pairs in order, while a group fits a stamp. One row per group, padded with -1."""
    groups: dict[int, list[int]] = {}
    places = (xy[:, 0] + 1j * xy[:, 1]).tolist()
    for one, other in zip(a.tolist(), b.tolist(), strict=True):
        these, those = groups.get(one, [one]), groups.get(other, [other])
        if (
            these is not those
            and len(these) + len(those) <= _GROUP_SIZES[-1]
            and all(abs(places[i] - places[j]) < _GREATEST_SPREAD for i in these for j in those)
        ):
            joined = these + those
            groups |= dict.fromkeys(joined, joined)
    members = np.full((len(xy), _GROUP_SIZES[-1]), -1)
    members[:, 0] = np.arange(len(xy))
    for member, group in groups.items():
        members[member, : len(group)] = group if member == group[0] else -1
    return members[members[:, 0] >= 0]
