"""Divide connected emission along its deep valleys."""

import numpy as np

from radiosift.core.neighbours import chained

# A valley parts two peaks if it is under this share of the lower, and this many sigma below it.
_VALLEY_SHARE, _VALLEY_SNR = 0.4, 3.5


def basins(snr: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Label the `mask` of a picture that is in units of its noise.

    Returns
    -------
    labels : ndarray, shape (y, x)
        Each pixel's basin, from 0, and -1 outside the mask.
    islands : ndarray, shape (basin,)
        Basins that touch share a number.
    """
    y, x = np.nonzero(mask)
    own, heights = np.arange(len(y)), snr[y, x]
    index = np.full(np.add(mask.shape, 2), -1, np.int32)
    index[y + 1, x + 1] = own
    steps = [(dy, dx) for dy in (0, 1, 2) for dx in (0, 1, 2)]
    around = np.array([index[y + dy, x + dx] for dy, dx in steps])
    uphill = around[np.append(heights, [-np.inf])[around].argmax(axis=0), own]
    basin = chained(len(own), own, uphill)
    peaks = np.full(basin.max(initial=-1) + 1, -np.inf)
    np.maximum.at(peaks, basin, heights)

    step, pixel = np.nonzero((around > own) & (basin[around] != basin))
    other = around[step, pixel]
    saddles = np.minimum(heights[pixel], heights[other])
    order = np.argsort(-saddles, kind="stable")
    a, b, saddles = basin[pixel[order]], basin[other[order]], saddles[order]
    highest = np.sort(np.unique(np.minimum(a, b) * len(peaks) + np.maximum(a, b), True)[1])
    a, b, saddles = a[highest], b[highest], saddles[highest]
    joined = _shallow(peaks.tolist(), a.tolist(), b.tolist(), saddles.tolist())
    merged = chained(len(peaks), a[joined], b[joined])

    labels = np.full(mask.shape, -1, np.int32)
    labels[y, x] = merged[basin]
    return labels, chained(merged.max(initial=-1) + 1, merged[a], merged[b])


def _shallow(peaks: list[float], a: list[int], b: list[int], saddles: list[float]) -> list[int]:
    """Take saddles from the highest down, and list those that join their two sides."""
    leader, joined = list(range(len(peaks))), []

    def top(basin: int) -> int:
        while leader[basin] != basin:
            leader[basin] = leader[leader[basin]]
            basin = leader[basin]
        return basin

    for number, saddle in enumerate(saddles):
        lower, higher = sorted((top(a[number]), top(b[number])), key=peaks.__getitem__)
        if saddle > min(_VALLEY_SHARE * peaks[lower], peaks[lower] - _VALLEY_SNR):
            leader[lower] = higher
            joined.append(number)
    return joined
