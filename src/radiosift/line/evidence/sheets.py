"""Sheets: emission that crosses the whole field in a few channels, as the Milky Way's does.

A sheet touches every source and every trace of continuum that shares one of its channels. Those
stick out of it along the spectrum, and are no part of it.
"""

import numpy as np

# A sheet reaches across this share of both axes of the field.
_ACROSS = 0.8
# It ends where it covers less than this share of its greatest area.
_THIN = 0.05


def protrusions(places: np.ndarray, live: np.ndarray) -> list[np.ndarray]:
    """The connected pieces that stick far out of a sheet, as indices into its (3, n) `places`.

    There are none if the blocks are no sheet. `live` maps where the field has data.
    """
    field = np.array([np.count_nonzero(live.any(axis=axis)) for axis in (1, 0)])
    if np.any(np.ptp(places[1:], axis=1) < _ACROSS * field):
        return []
    area = np.bincount(places[0])
    first, last = _run_around(area > _THIN * area.max(), int(area.argmax()))
    beyond = np.maximum(first - places[0], places[0] - last)
    reach = (last - first) / 2 + 2
    if beyond.max() <= reach:
        return []
    from scipy import ndimage

    outside = np.flatnonzero(beyond > 0)
    mask = np.zeros((len(area), *live.shape), bool)
    mask[*places[:, outside]] = True
    piece = ndimage.label(mask)[0][*places[:, outside]]
    return [outside[piece == each] for each in np.unique(piece[beyond[outside] > reach])]


def _run_around(flags: np.ndarray, middle: int) -> tuple[int, int]:
    """The first and the last of the run of true `flags` that holds `middle`."""
    gaps = np.flatnonzero(~np.r_[False, flags, False]) - 1
    return int(gaps[gaps < middle].max()) + 1, int(gaps[gaps > middle].min()) - 1
