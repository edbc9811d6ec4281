"""Divide significant blocks among sources: by watershed, then across every shallow valley."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiosift.core.neighbours import chained
from radiosift.core.outcomes import OBVIOUS_SNR
from radiosift.line.evidence.smoothing import THRESHOLD

VALLEY = 0.45
"""Two peaks may be two sources if the way between them falls below this share of the fainter."""


@dataclass(frozen=True)
class Partition:
    """Attributes
    ----------
    owner : ndarray
        The segment of each block, from 0.
    snr : ndarray
        Of each segment.
    touching : ndarray, shape (2, n)
        The pairs of segments that touch.
    valley : ndarray, shape (n,)
        For each pair, the height of the highest pass between them, over the fainter's peak.
    """

    owner: np.ndarray
    snr: np.ndarray
    touching: np.ndarray
    valley: np.ndarray

    def detached(self) -> Self:
        """As if no segments touched."""
        return replace(self, touching=self.touching[:, :0], valley=self.valley[:0])


def deblend(
    places: np.ndarray, height: np.ndarray, error: np.ndarray, chi2: np.ndarray, valley: float
) -> Partition:
    """Segment n blocks of one sign, at (3, n) indices in C order. `height` is positive.

    A `valley` of NaN keeps whatever is connected together.
    """
    basin, a, b, saddle = _watershed(places, height)
    count = int(basin.max()) + 1
    # Noise raises the highest point of a plateau, so a peak counts only for what is sure of it.
    peak, best = (
        _greatest(basin, values, count) for values in (height - THRESHOLD * error, height / error)
    )
    chi2, owner = np.bincount(basin, chi2, count), np.arange(count)
    while True:
        snr = np.maximum(np.sqrt(chi2), best)
        pass_of = np.full(len(peak), len(a))
        for ends in (a, b):
            np.minimum.at(pass_of, ends, np.arange(len(a)))
        touching = pass_of < len(a)
        highest = np.append(saddle, 0)[pass_of]
        joins = pass_of[touching & ~((highest <= valley * peak) & (snr >= OBVIOUS_SNR))]
        if not len(joins):
            pairs, first = np.unique(np.sort([a, b], axis=0), axis=1, return_index=True)
            return Partition(owner[basin], snr, pairs, saddle[first] / peak[pairs].min(axis=0))
        merged = chained(len(peak), a[joins], b[joins])
        count = int(merged.max()) + 1
        peak, best = _greatest(merged, peak, count), _greatest(merged, best, count)
        chi2, owner, a, b = np.bincount(merged, chi2, count), merged[owner], merged[a], merged[b]
        a, b, saddle = (each[a != b] for each in (a, b, saddle))


def _watershed(places: np.ndarray, height: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each block's basin; and the two basins and the height of each pass, highest first."""
    shape = tuple(places.max(axis=1) + 2)
    flat, own = np.ravel_multi_index(tuple(places), shape), np.arange(len(height), dtype=np.int32)
    number = np.full(np.prod(shape), -1, np.int32)
    number[flat] = own
    pairs = []
    uphill, top = own.copy(), height.copy()
    for stride in (1, shape[2], shape[1] * shape[2]):
        other = number[flat + stride]
        first, second = own[other >= 0], other[other >= 0]
        pairs.append((first, second))
        # On a plateau, the way up is towards the later block.
        for here, there, compare in (
            (first, second, np.greater_equal),
            (second, first, np.greater),
        ):
            higher = compare(height[there], top[here])
            uphill[here[higher]], top[here[higher]] = there[higher], height[there[higher]]
    while not np.array_equal(further := uphill[uphill], uphill):
        uphill = further
    basin = (np.cumsum(uphill == own) - 1)[uphill]
    first, second = np.hstack(
        [np.array(pair)[:, basin[pair[0]] != basin[pair[1]]] for pair in pairs]
    )
    saddle = np.minimum(height[first], height[second])
    order = np.argsort(-saddle, kind="stable")
    return basin, basin[first[order]], basin[second[order]], saddle[order]


def _greatest(group: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    greatest = np.zeros(count, values.dtype)
    np.maximum.at(greatest, group, values)
    return greatest
