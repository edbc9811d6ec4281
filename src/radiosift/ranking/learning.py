"""Learn what one user finds interesting: a Gaussian process that starts from oddness."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from radiosift.io.tables.verdicts import HIGHEST_SCORE, LOWEST_SCORE
from radiosift.ranking.space import Space

REVIEW_SCALE = LOWEST_SCORE, HIGHEST_SCORE

MOST_EXAMPLES = 5000
"""Time grows as the cube of this."""

# Interest runs from 0 to 1. These are its prior, and that prior's doubts.
_PRIOR_MEAN, _PRIOR_SLOPE = 0.25, 0.15
_AMPLITUDE, _MEAN_SIGMA, _SLOPE_SIGMA, _NOISE = 0.5, 0.25, 0.1, 0.16
_LENGTH = 1.5
_CURIOSITY = 0.5
_SHORTLIST, _PAIRS_AT_ONCE = 2000, 2**18


class Posterior(NamedTuple):
    """For every source.

    Attributes
    ----------
    expected : ndarray
        Its score, on roughly the scale of the examples.
    acquisition : ndarray
        Its interest plus some of the doubt in that. The highest is the best one to ask about.
    examples : int
        How many scores were learned from.
    """

    expected: np.ndarray
    acquisition: np.ndarray
    examples: int


def learn(
    space: Space, rows: np.ndarray, scores: np.ndarray, scale: tuple[float, float] = REVIEW_SCALE
) -> Posterior:
    """`scale` has the scores of the least and the most interesting sources."""
    kept = np.flatnonzero(space.usable[rows])[-MOST_EXAMPLES:]
    rows, scores = rows[kept], scores[kept]
    low, high = scale
    interest, sigma = _PRIOR_MEAN + _PRIOR_SLOPE * space.oddness, np.zeros(len(space.points))
    if len(rows):
        # Whether a source is worth a look matters more than the step from good to excellent.
        share = (scores - low) / (high - low)
        target = share**2 / (share**2 + (1 - share) ** 2)
        covariance = _Covariance(space, rows)
        # SciPy would hold the interpreter's lock meanwhile, and stall the review page.
        root = np.linalg.cholesky(covariance(rows) + _NOISE**2 * np.eye(len(rows)))
        root = np.asfortranarray(root, np.float32)
        misses = (target - interest[rows]).astype(np.float32)
        weights = cho_solve((root, True), misses, check_finite=False)
        step = max(_PAIRS_AT_ONCE // len(rows), 32)
        for at in range(0, len(interest), step):
            interest[at : at + step] += covariance(slice(at, at + step)) @ weights
        # Doubt costs far more, and matters only for the sources that might be shown next.
        shortlist = np.argsort(-interest)
        shortlist = shortlist[~np.isin(shortlist, rows)][:_SHORTLIST]
        for at in range(0, len(shortlist), step):
            part = shortlist[at : at + step]
            known = solve_triangular(root, covariance(part).T, lower=True, check_finite=False)
            prior = _AMPLITUDE**2 + _MEAN_SIGMA**2 + (_SLOPE_SIGMA * space.oddness[part]) ** 2
            sigma[part] = np.sqrt(np.maximum(prior - (known**2).sum(axis=0), 0))
    interest[~space.usable] = interest.min(initial=0) - 1
    return Posterior(low + (high - low) * interest, interest + _CURIOSITY * sigma, len(rows))


class _Covariance:
    """Between any sources and the examples."""

    def __init__(self, space: Space, rows: np.ndarray) -> None:
        self._space, self._examples = space, space.points[rows]
        self._squares = (self._examples**2).sum(axis=1)
        self._slopes = (_SLOPE_SIGMA**2 * space.oddness[rows]).astype(np.float32)

    def __call__(self, rows: np.ndarray | slice) -> np.ndarray:
        points = self._space.points[rows]
        squares = points @ (-2 * self._examples.T) + self._squares
        squares += np.einsum("ij,ij->i", points, points)[:, None]
        near = np.exp(np.sqrt(np.abs(squares)) / (-_LENGTH * self._space.typical_distance))
        oddness = self._space.oddness[rows, None].astype(np.float32)
        return _AMPLITUDE**2 * near + _MEAN_SIGMA**2 + oddness * self._slopes
