"""Peaks of a bank of matched filters: the places that the network is asked about."""

import itertools

import numpy as np

from radiosift.core.grid import BEAM_PIX
from radiosift.core.neighbours import neighbours
from radiosift.core.outcomes import OBVIOUS_SNR
from radiosift.line.pyramid import (
    KERNEL_FWHM,
    SPACING,
    STRIDES,
    WIDTHS,
    Level,
    Sky,
    boxcars,
    levels,
)

REACH = 32
"""How many pixels away data can affect a peak."""

PEAK = np.dtype(
    [
        ("xyz", float, 3),  # on the grid
        ("sign", np.int8),
        ("snr", np.float32),
        ("margin", np.float32),  # snr above the filter's threshold
        ("level", np.int8),
        ("boxcar", np.int8),
    ]
)

# In sigma, by (level, boxcar): lowest for the filters that suit common galaxies.
_LEVELS, _BOXCARS = np.ogrid[: len(SPACING), : len(WIDTHS)]
THRESHOLDS = 3.8 + 0.08 * (_LEVELS - 1.8) ** 2 + 0.045 * (_BOXCARS - 4.3) ** 2

# Per level, how far on the sky another filter's peak is the same source.
_RADIUS = 1 + 0.45 * np.hypot(BEAM_PIX, KERNEL_FWHM)
_STRIP_VOXELS = 2**18
# One source gives a peak in each filter, and so not this many in a cube of this side on the grid.
_CROWD, _CELL = 2 * THRESHOLDS.size, 16
_NEIGHBOURS = sorted(itertools.product((-1, 0, 1), repeat=3), key=lambda step: np.abs(step).sum())[
    1:
]


def find_peaks(
    block: Level, first_channel: int, sky: Sky, filter_rms: np.ndarray, least_margin: float
) -> np.ndarray:
    """PEAK records of both signs, for a normalised block. Those outside `sky` may be wrong."""
    found = [np.zeros(0, PEAK)]
    block = block.around(sky, REACH, 1)
    for number, whole in enumerate(levels(block.data, block.y0, block.x0)):
        level = whole.around(sky, _RADIUS[number] + SPACING[number], SPACING[number])
        limits = (THRESHOLDS[number] + least_margin) * filter_rms[number]
        for boxcar, (places, values) in enumerate(_exceeding(level, limits)):
            z, y, x, values = _local_extremes(places, values, level.data.shape)
            peaks = np.zeros(len(values), PEAK)
            peaks["xyz"][:, 0] = (x + level.x0) * SPACING[number]
            peaks["xyz"][:, 1] = (y + level.y0) * SPACING[number]
            peaks["xyz"][:, 2] = first_channel + z * STRIDES[boxcar] + (WIDTHS[boxcar] - 1) / 2
            peaks["sign"], peaks["level"], peaks["boxcar"] = np.sign(values), number, boxcar
            peaks["snr"] = np.abs(values) / filter_rms[number, boxcar]
            peaks["margin"] = peaks["snr"] - THRESHOLDS[number, boxcar]
            found.append(peaks)
    return _best_filters(_without_crowds(np.concatenate(found)))


def _without_crowds(peaks: np.ndarray) -> np.ndarray:
    """On bright, extended emission every ripple of the noise is a peak. Keep one in each cell."""
    if len(peaks) < _CROWD:
        return peaks
    places = (peaks["xyz"] // _CELL).astype(int).T
    cell = np.ravel_multi_index(tuple(places), tuple(places.max(axis=1) + 1))
    _, cell, count = np.unique(cell, return_inverse=True, return_counts=True)
    strongest = np.zeros(len(count), np.float32)
    np.maximum.at(strongest, cell, peaks["snr"])
    crowded = (count > _CROWD) & (strongest > OBVIOUS_SNR)
    return np.asarray(peaks[~crowded[cell] | (peaks["snr"] == strongest[cell])])


def _exceeding(level: Level, limits: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each boxcar, the flat indices and the values of the sums that exceed its limit."""
    channels, rows, columns = level.data.shape
    height = max(_STRIP_VOXELS // (channels * columns), 1)
    hits: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}
    for row in range(0, rows, height):
        strip = np.ascontiguousarray(level.data[:, row : row + height]).reshape(channels, -1)
        for boxcar, sums in enumerate(boxcars(strip)):
            limit = np.float32(limits[boxcar])
            flat = ((sums > limit) | (sums < -limit)).ravel().nonzero()[0]
            z, pixel = np.divmod(flat, sums.shape[1])
            places = (z * rows + row) * columns + pixel
            hits.setdefault(boxcar, []).append((places, sums[z, pixel]))
    return [
        (np.concatenate([hit[0] for hit in each]), np.concatenate([hit[1] for hit in each]))
        for each in hits.values()
    ]


def _local_extremes(
    places: np.ndarray, values: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, ...]:
    """(z, y, x, value) of the listed voxels that no listed neighbour of the same sign exceeds."""
    z, y, x = np.unravel_index(places, shape)
    # One spare row and column keep a step off the edge from landing on the far side.
    strides = np.array([(shape[1] + 1) * (shape[2] + 1), shape[2] + 1, 1])
    keys = z * strides[0] + y * strides[1] + x
    alive = order = np.argsort(keys)
    ordered = keys[order]
    for step in _NEIGHBOURS:
        wanted = keys[alive] + strides @ step
        other = order[np.minimum(np.searchsorted(ordered, wanted), len(order) - 1)]
        alive = alive[(keys[other] != wanted) | (values[other] / values[alive] <= 1)]
    return z[alive], y[alive], x[alive], values[alive]


def _best_filters(peaks: np.ndarray) -> np.ndarray:
    """Drop each peak that another filter shows more strongly at the same place."""
    radius, half_width = _RADIUS[peaks["level"]], WIDTHS[peaks["boxcar"]] / 2
    a, b = neighbours(peaks["xyz"], radius, WIDTHS[-1] / 2 + 1)
    a, b = a[a < b], b[a < b]
    offset = peaks["xyz"][a] - peaks["xyz"][b]
    same = (
        (np.hypot(offset[:, 0], offset[:, 1]) <= np.minimum(radius[a], radius[b]))
        & (np.abs(offset[:, 2]) <= np.maximum(half_width[a], half_width[b]) + 0.5)
        & (peaks["sign"][a] == peaks["sign"][b])
    )
    weaker, stronger = np.where(peaks["margin"][a] < peaks["margin"][b], [a, b], [b, a])[:, same]
    # A wide peak that only echoes a bright line must not hide a fainter line beside it.
    narrower = half_width[stronger] < half_width[weaker]
    echo = np.isin(stronger, weaker[narrower]) & (half_width[stronger] > 2 * half_width[weaker])
    return np.delete(peaks, weaker[~echo])
