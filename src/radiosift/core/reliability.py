"""How likely each candidate is to be real, in this cube.

Noise gives candidates of both signs, so the negative ones count the false positives. Their scores
fall off exponentially, which carries the count out to where no negative is seen. The number of
real sources is whatever the positives then need.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from radiosift.errors import InputError

LOWEST_SCORE = -2.0
"""Candidates below this are dropped. The false ones above it measure the false rate."""
LEAST_PROBABILITY = 0.3

_ONSETS, _ONSET_WIDTH = np.array([-20.0, 5.0, 12.0]), 1.2
# How many negatives it takes to outweigh the model card's count and slope.
_COUNT_PRIOR, _SLOPE_PRIOR = 4.0, 40.0
# What a population is taken to hold when no other candidate belongs to it.
_UNSEEN_SOURCES = 0.3
# A negative beyond the score that noise reaches this rarely is not Gaussian noise.
_RARE = 0.05
# So many such negatives, and any that are this bright, are put down to absorption.
_ABSORBERS, _ABSORPTION_SNR = 2, 10.0


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """Measured on validation cubes.

    Attributes
    ----------
    false_per_voxel : float
        False candidates above the lowest score that is kept, per voxel of the search grid.
    false_slope, true_slope : float
        Above that score, the numbers of false and true candidates fall as exp(-slope * score).
    false_per_negative : float
        False positive candidates for each negative one. A network that was taught only positive
        sources gives more, since it favours a peak with positive neighbours.
    error_factors : dict
        For each estimate, what turns its Laplace scale into a 68% interval.
    error_trends : dict
        For a line finder: some signal-to-noise ratios under "snr", and at each of them a further
        factor on each estimate's error, and on the concentration of each angle.
    population_shares : list
        For a line finder that knows several populations, their shares of its training sources.
    """

    false_per_voxel: float
    false_slope: float
    true_slope: float
    false_per_negative: float = 1.3
    error_factors: dict[str, float]
    error_trends: dict[str, list[float]] = field(default_factory=dict)
    population_shares: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class FalseRate:
    """False candidates as a sum of (count, slope) exponentials in score, above LOWEST_SCORE."""

    terms: tuple[tuple[float, float], ...]

    @classmethod
    def fit(cls, scores: np.ndarray, snr: np.ndarray, voxels: float, prior: Calibration) -> Self:
        """From the negative candidates in `voxels` of the search grid."""
        excess = scores[snr < _ABSORPTION_SNR] - LOWEST_SCORE
        expected = max(prior.false_per_voxel * voxels, 0.1)
        count = (len(excess) + _COUNT_PRIOR) / (1 + _COUNT_PRIOR / expected)
        rare = np.log(max(count, 1) / _RARE) / prior.false_slope
        slope = (np.sum(excess < rare) + _SLOPE_PRIOR) / (
            excess[excess < rare].sum() + _SLOPE_PRIOR / prior.false_slope
        )
        terms = [(float(prior.false_per_negative * count), float(slope))]
        beyond = np.sort(excess[excess >= rare] - rare)[:-_ABSORBERS]
        if len(beyond):
            tail_slope = min(1 / max(beyond.mean(), 1), slope)
            terms.append((min(len(beyond) * np.exp(tail_slope * rare), count), tail_slope))
        return cls(tuple(terms))

    def log_density(self, scores: np.ndarray) -> np.ndarray:
        excess = scores - LOWEST_SCORE
        return np.logaddexp.reduce([np.log(n * slope) - slope * excess for n, slope in self.terms])


def probabilities(
    scores: np.ndarray, false: FalseRate, prior: Calibration, *, leave_out: bool = False
) -> np.ndarray:
    """For scores in descending order. The result descends too.

    With `leave_out`, a candidate does not count towards the number of sources like itself. In a
    small cube, the only faint candidate would otherwise vouch for itself.
    """

    # Real sources usually go on below the noise, but need not: a cubelet may hold one bright
    # galaxy and nothing else. So they are a mixture of populations that set in at several scores.
    def log_shapes(places: np.ndarray) -> np.ndarray:
        return -prior.true_slope * places - np.logaddexp(
            0, (_ONSETS[:, None] - places) / _ONSET_WIDTH
        )

    steps = np.arange(LOWEST_SCORE + 0.05, 200, 0.1)
    norms = np.logaddexp.reduce(log_shapes(steps), axis=1, keepdims=True) + np.log(0.1)
    log_ratios = log_shapes(scores) - norms - false.log_density(scores)
    ratios = np.exp(log_ratios - np.maximum(log_ratios.max(axis=0) - 50, 0))
    counts = np.full(len(_ONSETS), len(scores) / len(_ONSETS))
    # Expectation-maximisation of the number of sources in each population.
    for _ in range(400):
        counts, previous = counts * (ratios @ (1 / (1 + counts @ ratios))), counts
        if np.abs(counts - previous).max() < 1e-3:
            break
    odds = counts[:, None] * ratios
    if leave_out:
        others = np.maximum(counts[:, None] - odds / (1 + odds.sum(axis=0)), 0)
        odds = np.maximum(others, np.minimum(counts[:, None], _UNSEEN_SOURCES)) * ratios
    return np.maximum.accumulate((1 - 1 / (1 + odds.sum(axis=0)))[::-1])[::-1]


def check_reliability(reliability: float) -> None:
    if not 0 < reliability <= 1:
        raise InputError(f"--reliability is a share from 0 to 1, such as 0.9; not {reliability}.")


def reliable_count(probability: np.ndarray, reliability: float) -> int:
    """The length of the longest leading part of a descending list that is `reliability` pure."""
    purity = np.cumsum(probability) / np.arange(1, len(probability) + 1)
    return int(np.count_nonzero((purity >= reliability) & (probability >= LEAST_PROBABILITY)))
