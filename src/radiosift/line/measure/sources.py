"""Measure an outlined galaxy on the cube's own pixels."""

from dataclasses import replace

import numpy as np

from radiosift.core.grid import BEAM_PIX, Grid
from radiosift.core.quality import Quality
from radiosift.core.windows import Window, indices, whole, widened, within
from radiosift.line.measure.apertures import aperture, trimmed
from radiosift.line.measure.pixels import measure_pixels, voxel_variance
from radiosift.line.measure.segmentation import GridMask
from radiosift.line.noise.model import NoiseModel
from radiosift.line.source import Candidate, Estimate, Line, Source

# Above this, or beyond the network's view, the pixels measure better than the network.
_PIXEL_SNR, _PIXEL_MAJOR_PIX, _PIXEL_W20_CHANNELS = 60.0, 5 * BEAM_PIX, 44
# They also win where their error is this much smaller, which allows for what a mask misses.
_PIXEL_ADVANTAGE = 0.7
_SMALLEST_PIXEL_SHAPE = 1.2 * BEAM_PIX
_SHAPE = ("major", "minor", "angle", "inclination")


def cube_mask(line: Line, outline: GridMask | None, grid: Grid) -> tuple[Window, np.ndarray]:
    """The source's bounding box and mask, on the cube's own pixels."""
    if outline is None:
        return aperture(line, grid)
    return trimmed(*_on_cube(outline.window, outline.mask, grid))


def measure_source(candidate: Candidate, outline: GridMask | None, noise: NoiseModel) -> Source:
    """A candidate without an outline is too faint to show one."""
    grid, line = noise.grid, candidate.line
    window, mask = cube_mask(line, outline, grid)
    data, touches_blank = _read(window, mask, noise)
    data, rms = data * candidate.sign, noise.rms(window)
    present = mask & ~np.isnan(data)
    flags = edge_flags(window, grid.cube.shape) | Quality.TOUCHES_BLANK * touches_blank
    flags |= Quality.ON_CONTINUUM * noise.has_baseline(window)
    snr = candidate.snr
    if outline is not None:
        flags |= Quality.BLENDED * outline.blended
        measured = measure_pixels(data, mask, rms, window, noise)
        if measured is not None and _prefers_pixels(candidate, measured, grid):
            total = Estimate(
                candidate.sign * measured.integrated_flux.value, measured.integrated_flux.error
            )
            # Subtracting the beam from second moments leaves little of a source that is smaller.
            shape = _SHAPE if measured.major.value < _SMALLEST_PIXEL_SHAPE else ()
            line = replace(
                measured, integrated_flux=total, **{name: getattr(line, name) for name in shape}
            )
            flags |= Quality.FROM_PIXELS
        error = np.sqrt(np.nansum(rms[present] ** 2) * voxel_variance(noise, line.z.value))
        snr = max(snr, data[present].sum() / error) if error else snr
    flags |= Quality.UNRESOLVED * bool(line.major.value < 2 * line.major.error)
    known_rms, inside = np.sort(rms[present & ~np.isnan(rms)]), data[present]
    middle = len(known_rms) // 2
    return Source(
        line=line,
        window=window,
        mask=mask,
        score=candidate.score,
        snr=float(snr),
        peak=candidate.sign * float(inside.max()) if len(inside) else np.nan,
        rms=float(known_rms[middle] / 2 + known_rms[~middle] / 2) if len(known_rms) else np.nan,
        flags=Quality(flags),
    )


def _read(window: Window, mask: np.ndarray, noise: NoiseModel) -> tuple[np.ndarray, bool]:
    """The window's data, and whether any voxel in or beside the mask is blank."""
    outer = widened(window, (1, 1, 1), whole(noise.grid.cube.shape))
    data, inner = noise.line_data(outer), within(window, outer)
    blank = np.isnan(data)
    if not blank.any():
        return data[inner], False
    beside = blank.copy()
    for axis in range(3):
        source, target = blank.swapaxes(0, axis), beside.swapaxes(0, axis)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return data[inner], bool(beside[inner][mask].any())


def _prefers_pixels(candidate: Candidate, measured: Line, grid: Grid) -> bool:
    estimate = candidate.line
    return (
        candidate.snr > _PIXEL_SNR
        or max(estimate.major.value, measured.major.value) > _PIXEL_MAJOR_PIX
        or measured.integrated_flux.relative_error
        < _PIXEL_ADVANTAGE * estimate.integrated_flux.relative_error
        or measured.w20.value > _PIXEL_W20_CHANNELS * grid.binning
    )


def _on_cube(window: Window, mask: np.ndarray, grid: Grid) -> tuple[Window, np.ndarray]:
    """Carry a mask from the grid to the cube's voxels."""
    parts = [grid.cube_channels(window[0])]
    nearest = [indices(parts[0]) // grid.binning - window[0].start]
    for axis in (1, 2):
        step, part, size = grid.step[2 - axis], window[axis], grid.cube.shape[axis]
        start = max(int(np.ceil((part.start - 0.5) * step)), 0)
        stop = size if part.stop == grid.shape[axis] else int(np.ceil((part.stop - 0.5) * step))
        parts.append(slice(start, stop))
        place = np.floor(np.arange(start, stop) / step + 0.5).astype(int)
        nearest.append(np.clip(place, part.start, part.stop - 1) - part.start)
    for axis, taken in enumerate(nearest):
        mask = mask.take(taken, axis)
    return (parts[0], parts[1], parts[2]), mask


def edge_flags(window: Window, shape: tuple[int, int, int]) -> Quality:
    chunk, y, x = (
        part.start == 0 or part.stop == size for part, size in zip(window, shape, strict=True)
    )
    return Quality(Quality.BAND_EDGE * chunk | Quality.SKY_EDGE * (y or x))
