"""Place sources in one space, in which near means alike, and say how unusual each is."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from radiosift.models.embedder_layout import EMBEDDING, FINENESS
from radiosift.morphology import shapes
from radiosift.ranking.features import MEASURED, PROFILE, SHAPE
from radiosift.ranking.outliers import Outliers, find_outliers

# The spread that each kind of feature is given, where the embedding's is 1.
_WEIGHTS = ((SHAPE, 0.7), (PROFILE, 0.9), (MEASURED, 0.5), (slice(FINENESS, FINENESS + 1), 0.3))
_STRUCTURE_WEIGHT = 0.4
_FURTHEST_DEVIATIONS = 4.0
_MAIN_ISLAND = [
    SHAPE.start + shapes.NAMES.index(f"{name}_{level}")
    for level in (0.05, 0.2, 0.4, 0.6)
    for name in ("area", "main_share")
]
# Half would give the island's width in beams. A little less also rewards a sprawling source.
_AREA_POWER = 0.28
# Outliers alone favour the plainest sources and flawed cut-outs as much as the intricate ones.
_OUTLIER_SHARE = 0.25
# But a source with a local outlier factor well beyond this is like no other, however small it is.
_LONELY_FACTOR, _LONELY_WEIGHT = 1.8, 6.0


class Space:
    """Made from `Features.values`. A blank source is not `usable`, and comes last in any order.

    Attributes
    ----------
    points : ndarray, shape (source, feature)
    structure : ndarray
        How many beams the source's main island spans, as a standardised logarithm.
    """

    def __init__(self, values: np.ndarray) -> None:
        self.usable = np.isfinite(values[:, FINENESS])
        values = values[self.usable]
        log_area = 2 * values[:, _MAIN_ISLAND].mean(axis=1, keepdims=True)
        structure = _standardised(values[:, [FINENESS]] + _AREA_POWER * log_area)
        blocks = [_with_unit_spread(values[:, EMBEDDING]), _STRUCTURE_WEIGHT * _tamed(structure)]
        for part, weight in _WEIGHTS:
            blocks.append(weight * _with_unit_spread(_tamed(_standardised(values[:, part]))))
        self.points = self._for_all(np.hstack(blocks, dtype=np.float32))
        self.structure = self._for_all(structure.sum(axis=1))

    @cached_property
    def outliers(self) -> Outliers:
        found = find_outliers(self.points[self.usable])
        isolation, local, distance, cell = map(self._for_all, found[:4])
        return Outliers(isolation, local, distance, cell, found.map_side)

    @cached_property
    def oddness(self) -> np.ndarray:
        """Structure and the three outlier scores together, as a normal deviate."""
        outlying = _normal(np.sum([_normal(each[self.usable]) for each in self.outliers[:3]], 0))
        structure = _normal(self.structure[self.usable])
        alone = np.log(np.maximum(self.outliers.local_outlier[self.usable] / _LONELY_FACTOR, 1))
        blend = (1 - _OUTLIER_SHARE) * structure + _OUTLIER_SHARE * outlying
        return self._for_all(_normal(blend + _LONELY_WEIGHT * alone))

    @cached_property
    def unusual(self) -> np.ndarray:
        """The share of sources that are less odd."""
        return self._for_all(_shares(self.oddness[self.usable]))

    @cached_property
    def typical_distance(self) -> float:
        return float(np.sqrt(2 * (self.points**2).sum() / max(self.usable.sum(), 1))) or 1.0

    def similarity(self, row: int) -> np.ndarray:
        """1 for the source itself, and about 0.37 for one taken at random."""
        distance = np.linalg.norm(self.points - self.points[row], axis=1)
        return np.exp(-distance / self.typical_distance) * self.usable

    def _for_all(self, values: np.ndarray) -> np.ndarray:
        full = np.zeros((len(self.usable), *values.shape[1:]), values.dtype)
        full[self.usable] = values
        return full


def _standardised(values: np.ndarray) -> np.ndarray:
    """Without the columns that never vary, and with the mean where a value is missing."""
    columns = np.ma.masked_invalid(values.astype(float))
    spread = np.ma.filled(columns.std(axis=0), 0) if len(values) else np.zeros(values.shape[1])
    columns = columns[:, spread > 1e-5]
    if not columns.size:
        return np.zeros((len(values), 0))
    return ((columns - columns.mean(axis=0)) / spread[spread > 1e-5]).filled(0)


def _tamed(deviates: np.ndarray) -> np.ndarray:
    return deviates.clip(-_FURTHEST_DEVIATIONS, _FURTHEST_DEVIATIONS)


def _with_unit_spread(values: np.ndarray) -> np.ndarray:
    if not values.size:
        return values
    centred = values - values.mean(axis=0)
    return centred / max(np.sqrt(centred.var(axis=0).sum()), 1e-3)


def _shares(values: np.ndarray) -> np.ndarray:
    return (rankdata(values) - 0.5) / max(len(values), 1)


def _normal(values: np.ndarray) -> np.ndarray:
    return ndtri(_shares(values))
