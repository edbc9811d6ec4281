"""From candidates to measured sources: one for each galaxy."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from radiosift.grid import BEAM_PIX, Grid
from radiosift.measure.apertures import aperture, trimmed
from radiosift.measure.deblending import Face, deblend, is_outlying_clump
from radiosift.measure.islands import Island, grow_island, is_extended
from radiosift.measure.pixels import measure_pixels, voxel_variance
from radiosift.noise.model import NoiseModel
from radiosift.source import Candidate, Estimate, Line, Quality, Source
from radiosift.windows import Window, indices, whole, widened, within

# Above this signal-to-noise, the outline of a compact or an extended source shows in the data.
_ISLAND_SNR, _EXTENDED_ISLAND_SNR = 14.0, 7.0
# Above this, or beyond the network's view, the pixels measure better than the network.
_PIXEL_SNR, _PIXEL_MAJOR_PIX, _PIXEL_W20_CHANNELS = 60.0, 5 * BEAM_PIX, 44
# They also win where their error is this much smaller, which allows for what a mask misses.
_PIXEL_ADVANTAGE = 0.7
_SMALLEST_PIXEL_SHAPE = 1.2 * BEAM_PIX
_SHAPE = ("major", "minor", "angle", "inclination")
_ISLANDS_AT_ONCE = 16


@dataclass(frozen=True)
class Outline:
    """A candidate that is a galaxy, with its share of an island if it is bright."""

    candidate: Candidate
    window: Window | None = None
    mask: np.ndarray | None = None
    blended: bool = False


def outline_galaxies(
    candidates: list[Candidate], noise: NoiseModel, mapper: Callable[..., Iterable] = map
) -> list[Outline]:
    """Outline the bright candidates, and drop the others that prove to be parts of them."""
    grid = noise.grid
    ordered = sorted(candidates, key=lambda each: -each.snr)
    peaks = grid.from_cube(np.array([each.peak_xyz for each in ordered]).reshape(-1, 3))
    free = np.ones(len(ordered), bool)
    bright = np.array([_is_bright(each) for each in ordered], bool)
    signs = np.array([each.sign for each in ordered])
    numbers = {id(each): number for number, each in enumerate(ordered)}
    outlines: dict[int, Outline] = {}
    grown: dict[int, Island] = {}
    for number, owner in enumerate(ordered):
        if not (bright[number] and free[number]):
            continue
        if number not in grown:
            batch = _far_apart(np.flatnonzero(bright & free), peaks)
            islands = mapper(lambda n: grow_island(ordered[n].line, ordered[n].sign, noise), batch)
            grown = dict(zip(batch, islands, strict=True))
        island = grown.pop(number)
        low, high = np.array([(part.start, part.stop) for part in island.window[::-1]]).T
        near = np.flatnonzero(
            (signs == owner.sign) & np.all((peaks > low - 1) & (peaks < high), axis=1)
        )
        # A large faint disc can prove to hold a bright knot that was outlined before it.
        near = near[free[near] | np.isin(near, list(outlines))]
        inside = sorted({number, *(n for n in near.tolist() if island.holds(peaks[n]))})
        free[inside] = False
        for n in inside:
            outlines.pop(n, None)
        parts = deblend(island, [ordered[n] for n in inside], grid)
        others = [n for n in near.tolist() if n not in inside]
        for part in parts:
            outline = Outline(part.candidate, *trimmed(island.window, part.mask), len(parts) > 1)
            outlines[numbers[id(part.candidate)]] = outline
            face = Face(island, part.mask) if others else None
            for n in others:
                if face and is_outlying_clump(ordered[n], face, noise):
                    free[n] = False
                    outlines.pop(n, None)
    found = [*outlines.values(), *(Outline(ordered[n]) for n in np.flatnonzero(free))]
    return sorted(found, key=lambda each: -each.candidate.score)


def _is_bright(candidate: Candidate) -> bool:
    return candidate.snr > (_EXTENDED_ISLAND_SNR if is_extended(candidate.line) else _ISLAND_SNR)


def _far_apart(numbers: np.ndarray, peaks: np.ndarray) -> list[int]:
    """The first of `numbers`, and the next few that are unlikely to share an island."""
    batch = [int(numbers[0])]
    for number in numbers[1 : 8 * _ISLANDS_AT_ONCE]:
        if (
            len(batch) == _ISLANDS_AT_ONCE
            or np.abs(peaks[batch] - peaks[number]).max(axis=1).min() < 24
        ):
            break
        batch.append(int(number))
    return batch


def cube_mask(outline: Outline, grid: Grid) -> tuple[Window, np.ndarray]:
    """The source's bounding box and mask, on the cube's own pixels."""
    if outline.window is None or outline.mask is None:
        return trimmed(*aperture(outline.candidate.line, grid))
    return trimmed(*_on_cube(outline.window, outline.mask, grid))


def measure_source(outline: Outline, window: Window, mask: np.ndarray, noise: NoiseModel) -> Source:
    """`window` and `mask` are from `cube_mask`."""
    grid, candidate = noise.grid, outline.candidate
    line = candidate.line
    data, touches_blank = _read(window, mask, noise)
    data, rms = data * candidate.sign, noise.rms(window)
    present = mask & ~np.isnan(data)
    flags = edge_flags(window, grid.cube.shape)
    flags |= Quality.BLENDED * outline.blended | Quality.TOUCHES_BLANK * touches_blank
    flags |= Quality.ON_CONTINUUM * noise.has_baseline(window)
    snr = candidate.snr
    if outline.mask is not None:
        measured = measure_pixels(data, mask, rms, window, noise)
        if measured is not None and _prefers_pixels(candidate, measured, grid):
            total = Estimate(candidate.sign * measured.total.value, measured.total.error)
            # Subtracting the beam from second moments leaves little of a source that is smaller.
            shape = _SHAPE if measured.major.value < _SMALLEST_PIXEL_SHAPE else ()
            line = replace(measured, total=total, **{name: getattr(line, name) for name in shape})
            flags |= Quality.FROM_PIXELS
        error = np.sqrt(np.nansum(rms[present] ** 2) * voxel_variance(noise, line.z.value))
        snr = max(snr, data[present].sum() / error) if error else snr
    flags |= Quality.UNRESOLVED * bool(line.major.value < 2 * line.major.error)
    known_rms = rms[present & ~np.isnan(rms)]
    return Source(
        line=line,
        window=window,
        mask=mask,
        score=candidate.score,
        snr=float(snr),
        peak=candidate.sign * float(data[present].max()) if present.any() else np.nan,
        rms=float(np.median(known_rms)) if len(known_rms) else np.nan,
        flags=Quality(flags),
    )


def _read(window: Window, mask: np.ndarray, noise: NoiseModel) -> tuple[np.ndarray, bool]:
    """The window's data, and whether any voxel in or beside the mask is blank."""
    outer = widened(window, (1, 1, 1), whole(noise.grid.cube.shape))
    data, inner = noise.line_data(outer), within(window, outer)
    blank = np.isnan(data)
    return data[inner], bool(blank.any() and ndimage.binary_dilation(blank)[inner][mask].any())


def _prefers_pixels(candidate: Candidate, measured: Line, grid: Grid) -> bool:
    estimate = candidate.line
    return (
        candidate.snr > _PIXEL_SNR
        or max(estimate.major.value, measured.major.value) > _PIXEL_MAJOR_PIX
        or measured.total.relative_error < _PIXEL_ADVANTAGE * estimate.total.relative_error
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
    band, y, x = (
        part.start == 0 or part.stop == size for part, size in zip(window, shape, strict=True)
    )
    return Quality(Quality.BAND_EDGE * band | Quality.SKY_EDGE * (y or x))
