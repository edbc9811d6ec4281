"""How likely each candidate is to be real, in this cube.

Noise gives candidates of both signs, so the negative ones count the false positives. Their scores
fall off exponentially, which carries the count out to where no negative is seen. The number of
real sources is whatever the positives then need.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.detect.judging import LOWEST_SCORE
from radiosift.errors import InputError
from radiosift.models.card import Calibration

LEAST_PROBABILITY = 0.3

# How many negatives it takes to outweigh the model card's count and slope.
_COUNT_PRIOR, _SLOPE_PRIOR = 4.0, 40.0
# A negative beyond the score that noise reaches this rarely is not Gaussian noise.
_RARE = 0.05
# So many such negatives, and any that are this bright, are put down to absorption.
_ABSORBERS, _ABSORPTION_SNR = 2, 10.0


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
        terms = [(float(count), float(slope))]
        beyond = np.sort(excess[excess >= rare] - rare)[:-_ABSORBERS]
        if len(beyond):
            tail_slope = min(1 / max(beyond.mean(), 1), slope)
            terms.append((min(len(beyond) * np.exp(tail_slope * rare), count), tail_slope))
        return cls(tuple(terms))

    def log_density(self, scores: np.ndarray) -> np.ndarray:
        excess = scores - LOWEST_SCORE
        return np.logaddexp.reduce([np.log(n * slope) - slope * excess for n, slope in self.terms])


def probabilities(scores: np.ndarray, false: FalseRate, prior: Calibration) -> np.ndarray:
    """For scores in descending order. The result descends too."""
    slope = prior.true_slope
    log_ratio = np.log(slope) - slope * (scores - LOWEST_SCORE) - false.log_density(scores)
    ratio = np.exp(np.minimum(np.maximum.accumulate(log_ratio[::-1])[::-1], 50))
    real = float(len(scores))
    probability = ratio
    # Expectation-maximisation of the number of real sources.
    for _ in range(200):
        probability = real * ratio / (1 + real * ratio)
        real, previous = float(probability.sum()), real
        if abs(real - previous) < 1e-4:
            break
    return probability


def check_reliability(reliability: float) -> None:
    if not 0 < reliability <= 1:
        raise InputError(f"--reliability is a share from 0 to 1, such as 0.9; not {reliability}.")


def reliable_count(probability: np.ndarray, reliability: float) -> int:
    """The length of the longest leading part of a descending list that is `reliability` pure."""
    purity = np.cumsum(probability) / np.arange(1, len(probability) + 1)
    return int(np.count_nonzero((purity >= reliability) & (probability >= LEAST_PROBABILITY)))
