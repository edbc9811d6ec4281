"""Measure a bright source from the pixels in its mask."""

import numpy as np

from radiosift.core.gaussians import shape_axes
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.core.spectral_axis import line_widths
from radiosift.core.windows import Window
from radiosift.line.noise.model import NoiseModel
from radiosift.line.pyramid import KERNEL_FWHM, WIDTHS
from radiosift.line.source import Estimate, Line

_DRAWS = 24
# Noise also moves the mask's edge, which adds to the scatter of moments.
_MASK_JITTER = 1.2
_EDGE_SIGMA_KMS = 10.0
# The axis ratio of an edge-on gas disc.
_THICKNESS = 0.15
# What a mask's edge, and an uncleaned skirt, leave uncertain however high the signal-to-noise.
_LEAST_RELATIVE_ERROR = 0.015


def voxel_variance(noise: NoiseModel, z: float) -> float:
    """What a voxel of unit rms adds to the variance of a large sum, given its correlations."""
    grid = noise.grid
    chunk = noise.chunk_at(z / grid.binning)
    level, boxcar = 2, 3
    kernel_area = 4 * np.pi * (KERNEL_FWHM[level] / FWHM_PER_SIGMA) ** 2
    # The kernel is not much wider than the beam, so it misses some of the correlation.
    kernel_area *= 1 + np.trace(grid.beam) / (4 * KERNEL_FWHM[level] ** 2)
    per_grid_voxel = (
        chunk.filter_rms[level, boxcar] ** 2 / WIDTHS[boxcar] * kernel_area * chunk.unit**2
    )
    return float(per_grid_voxel * grid.voxel.prod())


def measure_pixels(
    data: np.ndarray, mask: np.ndarray, rms: np.ndarray, window: Window, noise: NoiseModel
) -> Line | None:
    """`data` is positive for the source and NaN where missing. None if its sum is not positive."""
    grid, cube = noise.grid, noise.grid.cube
    z, y, x = (np.arange(part.start, part.stop, dtype=float) for part in window)
    present = mask & ~np.isnan(data)
    # Sum in Jy where channels differ in their beams, and give the result for the middle one.
    jy = np.nan_to_num(cube.jy_per_pixel[window[0]], nan=1)
    values = np.where(present, data, 0) * jy[:, None, None].astype(np.float32)
    variance = np.where(present, np.nan_to_num(rms), 0) ** 2 * np.float32(
        voxel_variance(noise, z.mean())
    )
    spectrum = values.sum(axis=(1, 2), dtype=float)
    spectrum_variance = variance.sum(axis=(1, 2), dtype=float) * jy**2
    flagged = mask.any(axis=(1, 2)) & ~present.any(axis=(1, 2))
    if flagged.all() or spectrum.sum() <= 0:
        return None
    spectrum[flagged] = np.interp(z[flagged], z[~flagged], spectrum[~flagged])
    total, sky_total = spectrum.sum(), values.sum(dtype=float)
    image, image_variance = (
        values.sum(axis=0, dtype=float) / sky_total,
        variance.sum(axis=0) * (jy.mean() / sky_total) ** 2,
    )

    def sky_mean(quantity: np.ndarray) -> Estimate:
        mean = np.sum(image * quantity)
        return Estimate(
            mean, _MASK_JITTER * np.sqrt(np.sum(image_variance * (quantity - mean) ** 2))
        )

    centre_x, centre_y = sky_mean(x), sky_mean(y[:, None])
    centre_z = spectrum @ z / total
    dx, dy = (x - centre_x.value) / grid.step[0], (y[:, None] - centre_y.value) / grid.step[1]
    major, minor, angle, inclination = _shape(
        [sky_mean(q) for q in (dx * dx, dx * dy, dy * dy)], grid.beam
    )
    lever = np.tensordot(z - centre_z, values, 1) / sky_total
    towards = np.array([np.sum(lever * dx), np.sum(lever * dy)])
    lever_variance = np.tensordot((z - centre_z) ** 2, variance, 1) * (jy.mean() / sky_total) ** 2
    kinematic = np.arctan2(towards[1], towards[0])
    sideways = dy * np.cos(kinematic) - dx * np.sin(kinematic)
    spread = np.sqrt(np.sum(lever_variance * sideways**2)) / max(np.hypot(*towards), 1e-12)
    middle_jy = np.interp(centre_z, z, jy)
    w20, w50 = _widths(spectrum, spectrum_variance, noise, centre_z)
    return Line(
        x=_within(centre_x, x),
        y=_within(centre_y, y),
        z=_within(
            Estimate(
                centre_z, _MASK_JITTER * np.sqrt(spectrum_variance @ (z - centre_z) ** 2) / total
            ),
            z,
        ),
        integrated_flux=Estimate(
            total / middle_jy,
            np.hypot(np.sqrt(spectrum_variance.sum()), _LEAST_RELATIVE_ERROR * total) / middle_jy,
        ),
        w20=w20,
        w50=w50,
        major=major,
        minor=minor,
        angle=angle,
        kinematic_angle=Estimate(kinematic, min(np.hypot(spread, np.radians(3)), 0.68 * np.pi)),
        inclination=inclination,
    )


def _within(estimate: Estimate, places: np.ndarray) -> Estimate:
    return Estimate(float(np.clip(estimate.value, places[0], places[-1])), float(estimate.error))


def _scatter(value: float, draws: np.ndarray, least: float) -> Estimate:
    return Estimate(float(value), float(np.hypot(np.sqrt(np.mean((draws - value) ** 2)), least)))


def _shape(
    moments: list[Estimate], beam: np.ndarray
) -> tuple[Estimate, Estimate, Estimate, Estimate]:
    """Major axis, minor axis, angle and inclination from the second moments xx, xy and yy."""
    values, errors = np.array(moments).T
    draws = np.random.default_rng(0).standard_normal((_DRAWS + 1, 3))
    draws[0] = 0
    xx, xy, yy = FWHM_PER_SIGMA**2 * (values + errors * draws).T
    major, minor, angle = shape_axes(np.array([[xx, xy], [xy, yy]]).transpose(2, 0, 1) - beam)
    ratio2 = (minor / np.maximum(major, 1e-9)) ** 2
    tilt = np.arccos(np.sqrt(np.clip((ratio2 - _THICKNESS**2) / (1 - _THICKNESS**2), 0, 1)))
    angle = angle[0] + (angle - angle[0] + np.pi / 2) % np.pi - np.pi / 2
    least = _LEAST_RELATIVE_ERROR * major[0]
    return (
        _scatter(major[0], major[1:], least),
        _scatter(minor[0], minor[1:], least),
        _scatter(angle[0], angle[1:], np.radians(1)),
        # Real discs are warped and lopsided, so their outlines give the tilt only so well.
        _scatter(tilt[0], tilt[1:], np.radians(5)),
    )


def _widths(
    spectrum: np.ndarray, variance: np.ndarray, noise: NoiseModel, z: float
) -> tuple[Estimate, Estimate]:
    """W20 and W50 in channels, less the broadening by the instrument and by our smoothing."""
    grid = noise.grid
    # Hanning smoothing raises the variance of wide sums 2.67 times, and blurs by 0.5 channel^2.
    correlation = np.clip(noise.correlation(z), 1, 4)
    blur2 = 1 / 12 + 0.3 * (correlation - 1)
    draws = np.random.default_rng(0).standard_normal((_DRAWS + 1, len(spectrum))) * np.sqrt(
        variance
    )
    draws[0] = 0
    spectra, padded = spectrum + draws, np.zeros((len(draws), len(spectrum) + 2))
    # Noise spikes raise the peak and so narrow the line: smooth until they are small.
    for _ in range(grid.binning**2):
        if np.std(spectra[1:, np.argmax(spectra[0])]) < 0.04 * spectra[0].max():
            break
        padded[:, 1:-1] = spectra
        spectra, blur2 = padded[:, 1:-1] / 2 + (padded[:, :-2] + padded[:, 2:]) / 4, blur2 + 0.5
    edge = _EDGE_SIGMA_KMS / grid.cube.spectral.width_at(np.array(z))
    broadening = np.sqrt(edge**2 + blur2) - edge
    estimates = []
    # Per sigma of an edge, the width of a Gaussian line and of a double-horned one.
    for fraction, gaussian, horned in ((0.2, 3.59, 2.6), (0.5, 2.355, 1.2)):
        widths = line_widths(spectra[spectra.max(axis=1) > 0], fraction)
        narrow = np.exp(-max(widths[0] / (gaussian * np.sqrt(edge**2 + blur2)) - 1, 0))
        correction = min(broadening * (horned + narrow * (gaussian - horned)), 0.6 * widths[0])
        widths -= correction
        estimates.append(_scatter(widths[0], widths[1:], 0.15 + 0.2 * correction))
    return estimates[0], estimates[1]
