"""Measure at a given place, where the search found nothing."""

import numpy as np

from radiosift.core.beam import gaussian_area
from radiosift.core.quality import LIMIT_SIGMA, Quality
from radiosift.line.measure.apertures import aperture, trimmed
from radiosift.line.measure.sources import edge_flags
from radiosift.line.measure.sums import MaskSums
from radiosift.line.noise.model import NoiseModel
from radiosift.line.pyramid import KERNEL_FWHM, WIDTHS
from radiosift.line.source import Estimate, Line, Source

_UNKNOWN = Estimate(np.nan, np.nan)


def measure_at(xyz: np.ndarray, channels: float, noise: NoiseModel) -> Source:
    """A point source's flux over `channels` around `xyz`. It is unbiased, so may be negative."""
    grid, zero = noise.grid, Estimate(0.0, np.nan)
    place = dict(zip("xyz", (Estimate(float(value), np.nan) for value in xyz), strict=True))
    unknown = dict.fromkeys(("integrated_flux", "w50", "kinematic_angle", "inclination"), _UNKNOWN)
    # A little wider than the beam, so that the mask holds the wings of the weights below.
    spread = Estimate(float(KERNEL_FWHM[1]), np.nan)
    outline = Line(
        **place, **unknown, w20=Estimate(channels, np.nan), major=spread, minor=spread, angle=zero
    )
    window, mask = aperture(outline, grid)
    z, y, x = np.ogrid[window]
    mask &= np.abs(z - xyz[2]) <= max(channels / 2, 0.5)
    window, mask = trimmed(window, mask)
    z, y, x = np.ogrid[window]
    dx, dy = (x - xyz[0]) / grid.step[0], (y - xyz[1]) / grid.step[1]
    (xx, xy), (_, yy) = np.linalg.inv(grid.beam)
    beam = 0.5 ** (4 * (xx * dx**2 + 2 * xy * dx * dy + yy * dy**2))
    # These weights are a filter of the search, whose noise has been measured.
    weights = 0.5 ** (4 * (dx**2 + dy**2) / KERNEL_FWHM[1] ** 2)
    data, rms = noise.line_data(window), noise.rms(window)
    present = mask & ~np.isnan(data) & ~np.isnan(rms)
    seen = np.sum(weights * beam * present) / len(data)
    flags = Quality.FORCED | edge_flags(window, grid.cube.shape)
    flags |= Quality.TOUCHES_BLANK * bool((present != mask).any())
    total, peak, typical_rms = _UNKNOWN, np.nan, np.nan
    if seen > 0.2 * np.sum(weights * beam):
        chunk = noise.chunk_at(xyz[2] / grid.binning)
        peak, typical_rms = (
            data[present].max(),
            np.sqrt(np.average(rms[present] ** 2, weights=(weights * present)[present])),
        )
        per_sum = (
            _boxcar_rms(chunk.filter_rms[1], len(data) / grid.binning) * chunk.unit * grid.binning
        )
        error = typical_rms * per_sum * weights.sum() * np.sqrt(present.sum() / mask.sum())
        area = gaussian_area(grid.beam) * grid.step.prod()
        total = Estimate(np.sum((weights * data)[present]) / seen * area, error / seen * area)
    snr = total.value / total.error
    line = Line(
        **place,
        **unknown | {"integrated_flux": total},
        **dict.fromkeys(("w20", "major", "minor", "angle"), _UNKNOWN),
    )
    return Source(
        line=line,
        window=window,
        mask=mask,
        mask_flux=MaskSums.gather(window, mask, 1, noise, None).total(),
        score=np.nan,
        snr=float(snr),
        peak=float(peak),
        rms=float(typical_rms),
        flags=Quality(flags | Quality.UPPER_LIMIT * bool(snr < LIMIT_SIGMA)),
    )


def _boxcar_rms(measured: np.ndarray, channels: float) -> float:
    """The noise of a sum over any number of grid channels, from that of the measured boxcars."""
    return float(np.sqrt(channels * np.interp(channels, WIDTHS, measured**2 / WIDTHS)))
