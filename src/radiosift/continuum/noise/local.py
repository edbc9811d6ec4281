"""The background and noise across part of an image, on cells of a few beams.

Both are smooth over tens of beams, which makes them precise and leaves diffuse sources alone. The
noise also follows finer changes, but only where they are significant and show in both signs, as
artefacts do and sources do not.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from radiosift.continuum.noise.maps import enlarge, interpolate
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.core.statistics import RMS_PER_MEDIAN, median_present, shrink

CELL = 8
"""Grid pixels. Cell i is centred on pixel i * CELL."""

# FWHM in cells, of about three beams each.
_BACKGROUND_WIDTH, _NOISE_WIDTH, _FINER_WIDTHS = 18.0, 16.0, (5.0, 2.0)
_RIM_WIDTH = 25.0
# The scatter of a Gaussian rms over a window one cell wide.
_CELL_SCATTER = 0.14
_BLOCK = 4
_CLIP, _CLIPPED_POWER = 2.6, 0.9286
_HIGHEST = 30.0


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


def measure_local_noise(
    image: np.ndarray,
    covered: np.ndarray,
    start: LocalNoise | None = None,
    usable: np.ndarray | None = None,
) -> LocalNoise | None:
    """None if there is no noise to measure. `start` is an earlier estimate, to be refined.

    Of the `covered` pixels, only the `usable` ones are measured.
    """
    values, present = _cells(image), _cells(covered)
    # The noise of a mosaic or a scanned map can soar in a rim that is only a cell deep.
    rim = ~present.all(axis=-1)
    present = present if usable is None else present * _cells(usable)
    start = start or _rough(np.where(present, values, np.nan))
    if start is None:
        return None
    ones = np.ones(values.shape[-1], np.float32)
    counts, rms = present @ ones, start.rms / start.excess
    scaled = (values - start.background[..., None]) * (present / start.rms[..., None])
    quiet = (np.abs(scaled) < _CLIP) * present
    kept, clipped = quiet @ ones, scaled * quiet
    # Cells amid emission say little of the background, even where no single pixel stands out.
    glow = _mean(np.clip(scaled, -_CLIP, _CLIP) @ ones, counts, 2.0, 0.0)
    typical = max(RMS_PER_MEDIAN * float(np.median(np.abs(glow[counts > 0]))), 0.05)
    trust = 1 / (1 + (glow / (2.5 * typical)) ** 6) / start.excess**2
    shift = _mean(trust * (clipped @ ones) * start.rms, trust * kept, _BACKGROUND_WIDTH, 0.0)
    # Clipping hides part of any error in the start, hence the steps of more than one.
    power = _mean(trust * (clipped**2 @ ones) / _CLIPPED_POWER, trust * kept, _NOISE_WIDTH, 1.0)
    smooth = rms * np.maximum(power - (shift / rms) ** 2, 0.25 * power) ** 0.62
    background = start.background + 1.08 * shift

    scaled = (values - background[..., None]) * (present / smooth[..., None])
    sides = [2 * np.clip(sign * scaled, 0, _HIGHEST) ** 2 @ ones for sign in (1, -1)]
    excess = np.ones_like(smooth)
    for width, where in ((_RIM_WIDTH, rim), *((each, True) for each in _FINER_WIDTHS)):
        above, below = (
            _mean(where * side / excess**2, where * counts, width, 1.0) for side in sides
        )
        lower, upper = np.sqrt(np.minimum(above, below)), np.sqrt(np.maximum(above, below))
        change = np.maximum(lower - 1, 0) + np.minimum(upper - 1, 0)
        scatter = _CELL_SCATTER / (width if where is True else np.sqrt(width) / 1.5)
        excess *= np.maximum(1 + where * shrink(change, scatter), 0.3)
    return LocalNoise(background, smooth * excess, excess)


def _cells(image: np.ndarray) -> np.ndarray:
    """Every other pixel, since neighbours say the same, as (y, x, sample)."""
    taken, side = image[1::2, 1::2], CELL // 2
    rows, columns = (-(-(size + side // 2) // side) for size in taken.shape)
    padded = np.zeros((rows * side, columns * side), np.float32)
    padded[side // 2 :, side // 2 :][: taken.shape[0], : taken.shape[1]] = taken
    return padded.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows, columns, -1)


def _rough(values: np.ndarray) -> LocalNoise | None:
    """From medians in blocks of cells, which no source can throw far."""
    rows, columns, _ = values.shape
    padded = np.pad(
        values, ((0, -rows % _BLOCK), (0, -columns % _BLOCK), (0, 0)), constant_values=np.nan
    )
    down, across = padded.shape[0] // _BLOCK, padded.shape[1] // _BLOCK
    blocks = padded.reshape(down, _BLOCK, across, -1).swapaxes(1, 2).reshape(down, across, -1)
    middle = median_present(blocks)
    spread = RMS_PER_MEDIAN * median_present(np.abs(blocks - middle[..., None]))
    # A spread as small as rounding is no noise.
    weights = np.count_nonzero(~np.isnan(blocks), axis=-1) * (spread > 1e-5 * np.abs(middle))
    if not weights.any():
        return None

    def on_cells(blocks: np.ndarray, width: float) -> np.ndarray:
        blocks = np.where(weights > 0, blocks, np.nan)
        around = np.lib.stride_tricks.sliding_window_view(
            np.pad(blocks, 1, constant_values=np.nan), (3, 3)
        )
        steady = np.nan_to_num(median_present(around.reshape(down, across, -1)))
        total, count = (
            np.kron(each, np.ones((_BLOCK, _BLOCK)))[:rows, :columns]
            for each in (steady * weights, weights)
        )
        return _mean(total, count, width, float(np.nanmedian(blocks)))

    rms = np.exp(on_cells(np.log(np.where(spread > 0, spread, 1)), _NOISE_WIDTH))
    # Smoothing would flatten a slope towards the edges, so that is fitted first.
    slope = _slope(middle, weights > 0)
    y, x = np.ogrid[:rows, :columns]
    tilt = (slope[0] * y + slope[1] * x).astype(np.float32)
    centres = np.indices(middle.shape) * _BLOCK + (_BLOCK - 1) / 2
    level = on_cells(middle - np.tensordot(slope, centres, 1), _BACKGROUND_WIDTH)
    return LocalNoise(level + tilt, rms, np.ones_like(rms))


def _slope(blocks: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Per cell, along y and x: the median over pairs of blocks a few apart."""
    blocks = np.where(usable, blocks, np.nan)
    steps = [(each[3:] - each[:-3]).ravel() / (3 * _BLOCK) for each in (blocks, blocks.T)]
    return np.nan_to_num([median_present(np.append(each, [np.nan])) for each in steps])


def _mean(totals: np.ndarray, counts: np.ndarray, width: float, otherwise: float) -> np.ndarray:
    """A Gaussian-weighted mean, which turns to `otherwise` far from any data."""
    down, across = (_weights(size, width) for size in totals.shape)
    total, count = (down @ each.astype(np.float32) @ across for each in (totals, counts))
    return (total + np.float32(1e-3 * otherwise)) / (count + np.float32(1e-3))


@cache
def _weights(size: int, width: float) -> np.ndarray:
    apart = np.subtract.outer(np.arange(size), np.arange(size)) * FWHM_PER_SIGMA / width
    # Far smaller weights would be denormal numbers, on which arithmetic is very slow.
    return np.where(np.abs(apart) < 5, np.exp(-0.5 * apart**2), 0).astype(np.float32)
