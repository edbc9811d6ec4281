"""gfinder's search (Ward, ICRAR, 2018), kept as a baseline: a patch classifier slid over planes."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from radiosift.core.neighbours import linked_groups, split_by
from radiosift.core.statistics import evenly, robust_rms

PATCH, STRIDE = 16, 8

HIT = np.dtype([("xyz", float, 3), ("heat", float)])
"""A hot cell: its column, row and channel in the heat map."""

_BATCH = 512
_SIGMAS = 4
_BRIGHTEST = 15


def normalised(plane: np.ndarray) -> np.ndarray:
    """A plane in units of its noise, with zero for blanks."""
    plane = np.where(np.isfinite(plane), plane, 0)
    sample = plane[evenly(plane.shape[0], 128), evenly(plane.shape[1], 128)].ravel()
    return np.clip(
        plane / np.nan_to_num(robust_rms(sample), nan=1), -_BRIGHTEST, _BRIGHTEST
    ).astype(np.float32)


def heat_map(
    plane: np.ndarray, classify: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Per STRIDE-pixel cell: the mean probability of the patches that cover it, and its peak."""
    padding = [(0, max(-size % STRIDE, PATCH - size)) for size in plane.shape]
    plane = np.pad(normalised(plane), padding)
    patches = sliding_window_view(plane, (PATCH, PATCH))[::STRIDE, ::STRIDE]
    rows, columns = np.indices(patches.shape[:2]).reshape(2, -1)
    logits = np.concatenate(
        [
            classify(patches[rows[start : start + _BATCH], columns[start : start + _BATCH], None])
            for start in range(0, len(rows), _BATCH)
        ]
    )
    probability = special.expit(logits[:, 1] - logits[:, 0]).reshape(patches.shape[:2])
    heat = sliding_window_view(np.pad(probability, 1, mode="edge"), (2, 2)).mean(axis=(2, 3))
    return heat, plane.reshape(len(heat), STRIDE, -1, STRIDE).max(axis=(1, 3))


def boosted(heat: np.ndarray) -> np.ndarray:
    """Raise each channel of a (channel, y, x) heat map towards 1 by the mean of its neighbours."""
    padded = np.pad(heat, ((1, 1), (0, 0), (0, 0)), mode="reflect")
    return heat + (1 - heat) * (padded[:-2] + padded[2:]) / 2


def hot_cells(heat: np.ndarray, first_channel: int) -> np.ndarray:
    """HIT records for the cells that stand out from their own channel."""
    mean, spread = (statistic(heat, axis=(1, 2), keepdims=True) for statistic in (np.mean, np.std))
    z, y, x = np.nonzero(heat > mean + _SIGMAS * spread)
    hits = np.zeros(len(z), HIT)
    hits["xyz"], hits["heat"] = np.column_stack([x, y, z + first_channel]), heat[z, y, x]
    return hits


def clusters(hits: np.ndarray) -> list[np.ndarray]:
    """Groups of touching hits, with the greatest summed heat first."""
    groups = split_by(hits, linked_groups(hits["xyz"], 1, 1))
    return sorted(groups, key=lambda group: -group["heat"].sum())
