"""Join segments that a valley parts, but that are too close for their sizes to be two sources.

The measure is Ashman's D in three dimensions: the distance between two centres, in units of both
spreads. The two halves of a rotating disc, however faint its middle, are about 2.8 apart.
"""

import numpy as np

from radiosift.core.neighbours import chained
from radiosift.line.evidence.deblending import Partition

_CLOSE = 3.3
# Lines that are no further apart than this on the sky show no rotation, and are left apart.
_SAME_PLACE = 0.4
# Emission must join the two, at this share of the fainter's peak. Between pieces that are this
# alike in flux and this faint, such a bridge would not show.
_BRIDGE, _ALIKE, _FAINT_SNR = 0.05, 0.2, 40.0
# A piece of something is not this many times wider in velocity than the whole.
_WIDER = 2.5
# What is larger than its neighbour, with less than this share of its flux, is that one's skirt.
_SKIRT = 0.01
_LEAST_SNR, _MOST_DETACHED = 5.0, 500


def associate(
    parts: Partition, places: np.ndarray, height: np.ndarray, with_bridges: bool
) -> Partition:
    """`places`, shape (3, n), and `height` are those of the blocks that `parts` divides."""
    while True:
        flux, centre, spread = moments(parts.owner, places, height)
        faint = np.flatnonzero(parts.snr > _LEAST_SNR)
        faint = faint[np.argsort(-parts.snr[faint], kind="stable")[:_MOST_DETACHED]]
        pairs = faint[np.array(np.triu_indices(len(faint), 1))]
        unseen = (flux[pairs].min(axis=0) > _ALIKE * flux[pairs].max(axis=0)) & (
            parts.snr[pairs].min(axis=0) < _FAINT_SNR
        )
        bridged = (parts.valley > _BRIDGE) | (parts.snr[parts.touching].min(axis=0) < _FAINT_SNR)
        a, b = np.hstack([parts.touching[:, bridged & with_bridges], pairs[:, unseen]])
        small, large = np.where(flux[a] < flux[b], [a, b], [b, a])
        # A much fainter piece must lie within the other, however far it spreads itself.
        ratio = flux[small, None, None] / flux[large, None, None]
        weight = np.minimum(2 * ratio, 1)
        gap, both = centre[a] - centre[b], spread[large] + weight * spread[small]
        on_sky = distance(gap[:, 1:], both[:, 1:, 1:])
        joins = (
            (distance(gap, both) < _CLOSE)
            & ((on_sky > _SAME_PLACE) | (gap[:, 0] ** 2 < both[:, 0, 0]))
            & (spread[small, 0, 0] < _WIDER**2 * spread[large, 0, 0])
        )
        volume = np.linalg.det(spread)
        joins |= (ratio[:, 0, 0] < _SKIRT) & (volume[small] > volume[large])
        if not joins.any():
            return parts
        merged = chained(len(flux), a[joins], b[joins])
        pairs, snr = merged[parts.touching], np.sqrt(np.bincount(merged, parts.snr**2))
        apart = pairs[0] != pairs[1]
        parts = Partition(merged[parts.owner], snr, pairs[:, apart], parts.valley[apart])


def moments(owner: np.ndarray, places: np.ndarray, height: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each segment's flux, centre and covariance, with shapes (n,), (n, 3) and (n, 3, 3)."""
    flux = np.maximum(np.bincount(owner, height), np.finfo(np.float32).tiny)
    centre = np.array([np.bincount(owner, height * each) for each in places]) / flux
    offsets, spread = places - centre[:, owner], np.empty((len(flux), 3, 3))
    for a, b in zip(*np.triu_indices(3), strict=True):
        spread[:, a, b] = spread[:, b, a] = (
            np.bincount(owner, height * offsets[a] * offsets[b]) / flux
        )
    return flux, centre.T, spread + np.eye(3) / 12


def distance(gap: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return np.sqrt(np.sum(gap * np.linalg.solve(covariance, gap[..., None])[..., 0], axis=1))
