"""Which catalogue row is which true galaxy."""

import numpy as np
from astropy.table import QTable
from scipy.spatial import KDTree

from radiosift.spectral import C_KMS


def match(xyz: np.ndarray, truth: QTable) -> np.ndarray:
    """For each position, shape (n, 3) and best first, its row in `truth`, or -1 if it is false.

    A match lies within hypot(1.2 beams, the galaxy's radius) on the sky and W20 / 2 + 3 channels.
    Each galaxy is matched once: a second row on it is false.
    """
    matched = np.full(len(xyz), -1)
    if not len(truth):
        return matched
    centres = np.column_stack([truth[name] for name in "xyz"])
    radius_pix = truth["diameter"].value / 2 / truth.meta["pixel_arcsec"]
    reach_pix = np.hypot(1.2 * truth.meta["beam_pix"], radius_pix)
    reach_channels = truth["w20"].value / channel_widths_kms(truth) / 2 + 3
    taken = np.zeros(len(truth), bool)
    tree = KDTree(centres[:, :2])
    for row, position in enumerate(xyz):
        near = np.array(tree.query_ball_point(position[:2], reach_pix.max()), int)
        offset = centres[near] - position
        sky = np.hypot(offset[:, 0], offset[:, 1]) / reach_pix[near]
        spectral = np.abs(offset[:, 2]) / reach_channels[near]
        free = (sky <= 1) & (spectral <= 1) & ~taken[near]
        if free.any():
            matched[row] = near[free][np.argmin(np.hypot(sky, spectral)[free])]
            taken[matched[row]] = True
    return matched


def channel_widths_kms(truth: QTable) -> np.ndarray:
    if "channel_kms" in truth.colnames:
        return np.asarray(truth["channel_kms"])
    return C_KMS * abs(truth.meta["channel_hz"]) / truth["frequency"].value


def depth(is_true: np.ndarray, purity: float = 0.95) -> int:
    """The true rows in the longest leading part of a list that is `purity` true."""
    found = np.cumsum(is_true)
    pure = found >= purity * np.arange(1, len(found) + 1) - 1e-9
    return int(found[pure].max(initial=0))
