"""The background and noise across part of an image, on cells of a few beams.

Both are smooth over tens of beams, which makes them precise and leaves diffuse sources alone. The
noise also follows finer changes, but only where they are significant and show in both signs, as
artefacts do and sources do not.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from radiosift.continuum.noise.maps import enlarge, interpolate
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.core.statistics import RMS_PER_MEDIAN, median_present, shrink

CELL = 8
"""Grid pixels. Cell i is centred on pixel i * CELL."""

SECOND_DIFFERENCE = np.array([1, -2, 1]) / np.linalg.norm([1, -2, 1])
"""It takes out smooth emission, and leaves the rms of white noise as it was."""

# FWHM in cells, of about three beams each.
BACKGROUND_WIDTH, _FINER_WIDTHS = 18.0, (5.0, 2.0)
_RIM_WIDTH, _RIM_CELLS = 25.0, 6
# The scatter of an rms, times the root of the number of samples that measure it.
_RMS_SCATTER = 0.6
_BLOCK = 4
_CLIP, _CLIPPED_POWER = 2.6, 0.9286
_HIGHEST = 30.0
_SLIGHT, _PRIOR_SAMPLES = 1e-3, 8.0


@dataclass(frozen=True)
class LocalNoise:
    """Maps on cells. `excess` is the factor by which the finer changes have raised `rms`."""

    background: np.ndarray
    rms: np.ndarray
    excess: np.ndarray


def on_pixels(cells: np.ndarray, shape: tuple[int, ...], level: int = 0) -> np.ndarray:
    """A map of cells at each pixel of an image that has been halved `level` times."""
    return enlarge(cells, slice(0, shape[0]), slice(0, shape[1]), np.full(2, CELL / 2**level))


def at_places(cells: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """A map of cells at grid positions, shape (..., 2)."""
    return interpolate(cells, xy / CELL)


def rough_noise(image: np.ndarray, sky: np.ndarray) -> LocalNoise | None:
    """Estimate the noise from fine ripples, which emission hardly raises. None if there is none.

    `image` has no background and is zero where blank. Far from any `sky`, other pixels are used.
    """
    ripples = image[1::2, 1::2]
    for axis in (0, 1):
        # Pixels this far apart are independent.
        ripples = ndimage.correlate1d(
            ripples, np.insert(SECOND_DIFFERENCE, [1, 2], 0), axis, mode="mirror"
        )
    sizes = _cells(np.abs(ripples) * (image[1::2, 1::2] != 0))
    rows, columns, _ = sizes.shape
    padded = np.pad(sizes, ((0, -rows % _BLOCK), (0, -columns % _BLOCK), (0, 0)))
    down, across = padded.shape[0] // _BLOCK, padded.shape[1] // _BLOCK
    blocks = padded.reshape(down, _BLOCK, across, -1).swapaxes(1, 2).reshape(down, across, -1)
    spread = RMS_PER_MEDIAN * median_present(np.where(blocks > 0, blocks, np.nan))
    if np.isnan(spread).all():
        return None
    logs = np.kron(np.nan_to_num(np.log(spread)), np.ones((_BLOCK, _BLOCK)))[:rows, :columns]
    weights = np.count_nonzero(sizes, axis=-1) * (_cells(sky[1::2, 1::2]).mean(axis=-1) + _SLIGHT)
    rms = np.exp(
        _mean(
            logs * weights, weights, BACKGROUND_WIDTH, float(np.log(np.nanmedian(spread))), _SLIGHT
        )
    )
    return LocalNoise(np.zeros_like(rms), rms, np.ones_like(rms))


def measure_local_noise(
    image: np.ndarray, covered: np.ndarray, usable: np.ndarray, start: LocalNoise
) -> LocalNoise:
    """Refine the estimate `start`. Of the `covered` pixels, only the `usable` ones are measured."""
    values, present, usable = (_cells(each[1::2, 1::2]) for each in (image, covered, usable))
    depth = ndimage.distance_transform_cdt(present.all(axis=-1), "taxicab")
    present *= usable
    if not present.any():
        return start
    ones = np.ones(values.shape[-1], np.float32)
    counts, rms = present @ ones, start.rms / start.excess
    scaled = (values - start.background[..., None]) * (present / start.rms[..., None])
    quiet = (np.abs(scaled) < _CLIP) * present
    kept, clipped = quiet @ ones, scaled * quiet
    # Cells amid emission say little of the background, even where no single pixel stands out.
    glow = _mean(np.clip(scaled, -_CLIP, _CLIP) @ ones, counts, 2.0, 0.0)
    typical = max(RMS_PER_MEDIAN * float(np.median(np.abs(glow[counts > 0]))), 0.05)
    trust = 1 / (1 + np.square(glow / (2.5 * typical)) ** 3) / start.excess**2
    shift = _mean(trust * (clipped @ ones) * start.rms, trust * kept, BACKGROUND_WIDTH, 0.0)
    # Clipping hides part of any error in the start, hence the steps of more than one.
    power = _mean(trust * (clipped**2 @ ones) / _CLIPPED_POWER, trust * kept, BACKGROUND_WIDTH, 1.0)
    smooth = rms * np.maximum(power - (shift / rms) ** 2, 0.25 * power) ** 0.62
    background = start.background + 1.08 * shift

    scaled = (values - background[..., None]) * (present / smooth[..., None])
    sides = [2 * np.clip(sign * scaled, 0, _HIGHEST) ** 2 @ ones for sign in (1, -1)]
    excess = np.ones_like(smooth)
    for width, where in ((_RIM_WIDTH, depth == 0), *((each, True) for each in _FINER_WIDTHS)):
        above, below = (
            _mean(where * side / excess**2, where * counts, width, 1.0) for side in sides
        )
        lower, upper = np.sqrt(np.minimum(above, below)), np.sqrt(np.maximum(above, below))
        change = np.maximum(lower - 1, 0) + np.minimum(upper - 1, 0)
        scatter = _RMS_SCATTER / _root_count(where * counts, width)
        excess *= np.maximum(1 + where * shrink(change, scatter), 0.3)
    excess = np.maximum(excess, np.minimum(excess, 1) * _rim_excess(scaled, present, depth))
    return LocalNoise(background, smooth * excess, excess)


def _rim_excess(scaled: np.ndarray, present: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The noise of a mosaic or a scanned map can soar in a rim, so each depth is taken alone.

    The geometric mean of the scatter within cells is blind to sources, and to a level on the rim.
    """
    counts = present.sum(axis=-1)
    mean = scaled.sum(axis=-1) / np.maximum(counts, 1)
    variance = np.vecdot(scaled, scaled) / np.maximum(counts, 1) - mean**2
    counts *= (counts > 2) & (variance > 0)
    logs = np.log(np.where(counts > 0, variance * counts / np.maximum(counts - 1, 1), 1)) / 2
    logs -= np.median(logs[counts > 0]) if counts.any() else 0
    excess, outer = np.zeros_like(logs), np.full_like(logs, np.inf)
    for rim in (depth == each for each in range(_RIM_CELLS)):
        total, count = (_summed(rim * each, _RIM_WIDTH) for each in (counts * logs, counts))
        own = shrink(total / (count + _PRIOR_SAMPLES), 2 * _RMS_SCATTER / np.sqrt(count + 1))
        # It falls inward. The outermost cells are partly blank, and set no limit.
        excess += rim * np.minimum(own, outer)
        outer = np.minimum(own, outer) if depth[rim].any() else outer
    return np.exp(excess.clip(0))


def _cells(taken: np.ndarray) -> np.ndarray:
    """Arrange every other pixel, since neighbours say the same, as (y, x, sample)."""
    side = CELL // 2
    rows, columns = (-(-(size + side // 2) // side) for size in taken.shape)
    padded = np.zeros((rows * side, columns * side), np.float32)
    padded[side // 2 :, side // 2 :][: taken.shape[0], : taken.shape[1]] = taken
    return padded.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows, columns, -1)


def _mean(
    totals: np.ndarray,
    counts: np.ndarray,
    width: float,
    otherwise: float,
    prior: float = _PRIOR_SAMPLES,
) -> np.ndarray:
    """A Gaussian-weighted mean, in which `otherwise` counts for `prior` samples."""
    total, count = _summed(totals, width), _summed(counts, width)
    return (total + np.float32(prior * otherwise)) / (count + np.float32(prior))


def _root_count(counts: np.ndarray, width: float) -> np.ndarray:
    return np.sqrt(_summed(counts, width) + 1)


def _summed(values: np.ndarray, width: float) -> np.ndarray:
    down, across = (_weights(size, width) for size in values.shape)
    return down @ values.astype(np.float32) @ across


@cache
def _weights(size: int, width: float) -> np.ndarray:
    apart = np.subtract.outer(np.arange(size), np.arange(size)) * FWHM_PER_SIGMA / width
    # Far smaller weights would be denormal numbers, on which arithmetic is very slow.
    return np.where(np.abs(apart) < 5, np.exp(-0.5 * apart**2), 0).astype(np.float32)
