"""How far each source lies from the rest, by three methods, and the groups that they form."""

from typing import NamedTuple

import numpy as np
from minisom import MiniSom
from sklearn.cluster import HDBSCAN
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import LocalOutlierFactor

FEWEST_SOURCES = 4
"""Among fewer, nothing is usual."""

UNGROUPED = 0

# Each method learns from a sample, so that its time grows only as the number of sources.
_NEIGHBOUR_SAMPLE, _GROUP_SAMPLE, _MAP_STEPS = 10_000, 4000, 6000
_COMPONENTS, _GROUP_COMPONENTS = 24, 5
_FEW_LEFT_OVER, _NEARLY_ALL = 0.1, 0.9
_NEIGHBOURS, _TREES = 35, 150
# A map with a cell for every few sources would give the odd ones their own prototypes.
_SOURCES_PER_CELL, _LARGEST_MAP = 12, 8


class Outliers(NamedTuple):
    """For each source; larger is further out. `cell` counts along the rows of a square map."""

    isolation: np.ndarray
    local_outlier: np.ndarray
    map_distance: np.ndarray
    cell: np.ndarray
    map_side: int


def find_outliers(points: np.ndarray) -> Outliers:
    if len(points) < FEWEST_SOURCES or not np.ptp(points, axis=0).any():
        zeros = np.zeros(len(points))
        return Outliers(zeros, zeros, zeros, zeros.astype(int), 1)
    reduced = _reduced(points, _COMPONENTS)
    forest = IsolationForest(n_estimators=_TREES, random_state=0).fit(reduced)
    side = int(np.clip(np.sqrt(len(points) / _SOURCES_PER_CELL), 1, _LARGEST_MAP))
    cell, distance = pairwise_distances_argmin_min(reduced, _prototypes(reduced, side))
    return Outliers(-forest.score_samples(reduced), _local_factors(reduced), distance, cell, side)


def find_groups(points: np.ndarray) -> np.ndarray:
    """HDBSCAN's groups, numbered from 1 with the largest first; UNGROUPED for the rest."""
    sample = _sample(len(points), _GROUP_SAMPLE)
    smallest = max(len(sample) // 150, 4)
    if len(points) < 2 * smallest or not np.ptp(points, axis=0).any():
        return np.full(len(points), UNGROUPED)
    reduced = _reduced(points, _GROUP_COMPONENTS)
    # Distinct kinds leave few sources over. Where shapes vary smoothly, the broadest groups are
    # one that says nothing, so the densest are taken.
    for method in ("eom", "leaf"):
        clusterer = HDBSCAN(smallest, min_samples=4, cluster_selection_method=method, copy=True)
        labels = clusterer.fit_predict(reduced[sample])
        if (
            np.mean(labels < 0) < _FEW_LEFT_OVER
            and np.mean(labels == np.median(labels)) < _NEARLY_ALL
        ):
            break
    labels = labels[pairwise_distances_argmin_min(reduced, reduced[sample])[0]]
    numbers = np.argsort(np.argsort(-np.bincount(labels[labels >= 0]), kind="stable")) + 1
    return np.r_[numbers, UNGROUPED][labels]


def _sample(count: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)[:most]


def _reduced(points: np.ndarray, most: int) -> np.ndarray:
    components = min(most, len(points) - 1, points.shape[1])
    return PCA(components, svd_solver="covariance_eigh").fit_transform(points)


def _prototypes(points: np.ndarray, side: int) -> np.ndarray:
    if side == 1:
        return np.median(points, axis=0, keepdims=True)
    sample = points[_sample(len(points), _MAP_STEPS)]
    grid = MiniSom(
        side,
        side,
        points.shape[1],
        sigma=side / 3,
        learning_rate=0.3,
        decay_function="linear_decay_to_zero",
        random_seed=0,
    )
    grid.pca_weights_init(sample)
    grid.train(sample, min(_MAP_STEPS, 10 * len(sample)))
    return grid.get_weights().reshape(side**2, -1).astype(points.dtype)


def _local_factors(points: np.ndarray) -> np.ndarray:
    """Copies of one cut-out would be infinitely dense, so they count once."""
    distinct, copies = np.unique(points.round(4), axis=0, return_inverse=True)
    if len(distinct) < FEWEST_SOURCES:
        return np.ones(len(points))
    sample = _sample(len(distinct), _NEIGHBOUR_SAMPLE)
    method = LocalOutlierFactor(min(_NEIGHBOURS, len(sample) // 2), novelty=True)
    factors = np.empty(len(distinct))
    factors[sample] = method.fit(distinct[sample]).negative_outlier_factor_
    if len(rest := np.delete(np.arange(len(distinct)), sample)):
        factors[rest] = method.score_samples(distinct[rest])
    return -factors[copies.ravel()]
