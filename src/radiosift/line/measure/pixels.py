"""Measure a bright source from the pixels in its mask."""

import math

import numpy as np

from radiosift.core.gaussians import shape_axes
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.core.spectral_axis import line_width, line_widths
from radiosift.line.measure.sums import MaskSums
from radiosift.line.noise.model import NoiseModel
from radiosift.line.source import Estimate, Line

_DRAWS = 24
# Noise also moves the mask's edge, which adds to the scatter of moments.
_MASK_JITTER = 1.2
_EDGE_SIGMA_KMS = 10.0
# The standard deviation of any smoothing of a spectrum is at most this share of its W20.
_MOST_BLUR = 0.08
# The axis ratio of an edge-on gas disc.
_THICKNESS = 0.15
# What a mask's edge, and an uncleaned skirt, leave uncertain however high the signal-to-noise.
_LEAST_RELATIVE_ERROR = 0.015
# The noise also decides where a mask ends: this over the signal-to-noise, as a share of the flux.
_UNSEEN = 1.3


def measure_pixels(sums: MaskSums, snr: float, noise: NoiseModel) -> Line | None:
    """The flux is positive, whatever the source's sign. None if the sum has the other sign."""
    grid, spectrum, spectrum_variance = noise.grid, sums.spectrum, sums.spectrum_variance
    z, y, x = (np.arange(part.start, part.stop, dtype=float) for part in sums.window)
    (total, error), sky_total = sums.total(), sums.maps[0].sum()
    if min(total, sky_total) <= 0:
        return None
    (image, first), variances = sums.maps / sky_total, sums.map_variances / sky_total**2
    image_variance = variances[0]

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
    middle = centre_z - z[0]
    lever = first - middle * image
    towards = np.array([np.sum(lever * dx), np.sum(lever * dy)])
    lever_variance = np.maximum(np.tensordot([middle**2, -2 * middle, 1], variances, 1), 0)
    kinematic = np.arctan2(towards[1], towards[0])
    sideways = dy * np.cos(kinematic) - dx * np.sin(kinematic)
    spread = np.sqrt(np.sum(lever_variance * sideways**2)) / max(np.hypot(*towards), 1e-12)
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
            total, math.hypot(error, _LEAST_RELATIVE_ERROR * total, _UNSEEN / snr * total)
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
    spectra, gap = spectrum + draws, 1
    # Noise spikes raise the peak and so narrow the line: smooth until they are small.
    while np.std(spectra[1:, np.argmax(spectra[0])]) > 0.04 * spectra[0].max():
        if gap**2 / 2 + blur2 > max(_MOST_BLUR * line_width(spectra[0], 0.2), 1) ** 2:
            break
        padded = np.pad(spectra, ((0, 0), (gap, gap)))
        spectra, blur2 = (
            spectra / 2 + (padded[:, : -2 * gap] + padded[:, 2 * gap :]) / 4,
            blur2 + gap**2 / 2,
        )
        gap = max(int(np.sqrt(blur2)), 1)
    # A line's edges are as soft as they are seen to be, and those of a disc are never much sharper.
    seen = np.subtract(*(line_widths(spectra[:1], share)[0] for share in (0.2, 0.5))) / 1.235
    edge = min(_EDGE_SIGMA_KMS / grid.cube.spectral.width_at(np.array(z)), seen)
    edge = np.sqrt(max(edge**2, seen**2 - blur2))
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
