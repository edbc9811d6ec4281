"""Obvious emission that runs into a complex source is part of it, unless chance explains it.

No training set holds every shape, so this does not rest on the association model.
"""

import numpy as np

from radiosift.continuum.associate.groups import TOUCHING_GAP, Groups
from radiosift.core.neighbours import chained
from radiosift.core.outcomes import OBVIOUS_SNR

COMPLEX = 4
"""Fewer Gaussians than this could be one plain galaxy, or a triple."""

# A cut-out says little of the density, so it leans on a survey's: one obvious source in so many
# beams, with counts that fall as 1 / flux. That counts for as much as this many such areas.
_BEAMS_PER_SOURCE, _BORROWED_AREAS = 500.0, 4.0
# A complex source has a part as bright as a given neighbour about this often.
_USUAL_PARTS = 0.2


def odds_against_chance(
    groups: Groups, a: np.ndarray, b: np.ndarray, gap: np.ndarray
) -> np.ndarray:
    """Give log-odds for each of `Groups.pairs`, or minus infinity if the two do not meet."""
    island = groups.pieces.island[groups.top]
    meet = (gap < TOUCHING_GAP) | (island[a] == island[b]) & (island[a] >= 0)
    # Two complex lobes can be close for their size, though no parts of them are.
    meet |= (np.minimum(groups.count[a], groups.count[b]) >= COMPLEX) & groups.overlap(a, b)
    meet &= groups.snr[b] > OBVIOUS_SNR
    # The emission's own parts are no evidence of the field's density.
    cluster = chained(len(groups), a[meet], b[meet])
    order = np.lexsort((groups.brighter, cluster))
    ahead = np.argsort(order) - np.searchsorted(cluster[order], cluster)
    others = (groups.brighter - ahead)[b] + _BORROWED_AREAS * OBVIOUS_SNR / groups.snr[b]
    density = others / (groups.pieces.beams + _BORROWED_AREAS * _BEAMS_PER_SOURCE)
    area = np.pi * (np.sum((groups.xy[a] - groups.xy[b]) ** 2, axis=1) + 1)
    applies = meet & (np.maximum(groups.count[a], groups.count[b]) >= COMPLEX)
    return np.where(applies, np.log(_USUAL_PARTS / (density * area)), -np.inf)
