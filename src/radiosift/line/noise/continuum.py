"""Tell continuum from lines, in spectra that are averaged over about thirty runs of channels.

Continuum is there at both ends of the band, and is nearly straight over a good part of it. A line
may fill most of the band, so it is never enough that most channels are bright.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.legendre import legvander

from radiosift.core.statistics import RMS_PER_MEDIAN, evenly, median_present

SEGMENTS = 32
FEWEST_SEGMENTS = 5

_SIGNIFICANCE = 5.0
_CLIP = 3.0
# As shares of its level: how far smooth continuum, and continuum with ripples, bends.
_SMOOTH, _ROUGH = 0.02, 0.3
# Where the trial lines are pinned to the spectrum, in shares of the band from each end.
_ANCHORS = (0, 0.06, 0.2, 0.4)
# The shares of the band over which continuum must be straight to be believed, and to be smooth.
_LEAST_STRAIGHT, _SMOOTH_STRAIGHT = 0.25, 0.4
_TERMS, _CLIPS = 10, 6
_MOST_PIXELS = 1001
_END_SHARE = 0.1


@dataclass(frozen=True)
class ContinuumFit:
    """How to fit some spectra.

    Attributes
    ----------
    free : ndarray of bool, shape (segment, spectrum)
        The segments that hold no line; none for a spectrum that has no continuum.
    bending : ndarray, shape (spectrum,)
        How far the baseline may depart from a straight line, in units of a segment's noise.
    """

    free: np.ndarray
    bending: np.ndarray

    @classmethod
    def choose(cls, where: np.ndarray, means: np.ndarray) -> tuple[Self, np.ndarray]:
        """The fit, and which spectra are too rough for a straight line.

        The (segment, spectrum) `means` have unit noise, and lie at `where`, from -1 to 1.
        """
        count = len(where)
        line, free, scatter = straight_part(where, means, np.ones(means.shape, bool))
        ends = [free[part].any(axis=0) for part in (slice(_end(count)), slice(-_end(count), None))]
        smooth = (
            (free.sum(axis=0) >= max(_LEAST_STRAIGHT * count, FEWEST_SEGMENTS - 1))
            & (ends[0] | ends[1])
            & (
                np.abs(means[[0, -1]]).mean(axis=0) + 1
                > (1 - _ROUGH) * np.abs(line[[0, -1]]).mean(axis=0)
            )
            & (np.median(np.abs(means - line), axis=0) < np.median(np.abs(means), axis=0))
            & (np.abs(means[[0, -1]]) + _CLIP > (1 - _ROUGH) * np.abs(line[[0, -1]])).all(axis=0)
            & (np.sum(free * line**2, axis=0) > _SIGNIFICANCE**2)
        )
        # The wings of a line are straight too, for a short way at each end.
        smooth &= (free.mean(axis=0) > _SMOOTH_STRAIGHT) | _is_level(means, free)
        running = np.median(
            sliding_window_view(np.pad(means, ((2, 2), (0, 0)), "edge"), FEWEST_SEGMENTS, 0), -1
        )
        level = np.median(means, axis=0)
        sides = np.minimum(*(np.sum(~free & side, axis=0) for side in (means > line, means < line)))
        # Continuum that bends must be the greater part of the spectrum everywhere.
        rough = (
            ((free.mean(axis=0) < _SMOOTH_STRAIGHT) | (sides > count / 10))
            & (np.abs(running - level).max(axis=0) < (1 - _ROUGH) * np.abs(level))
            & (means[[0, -1]] * level > _ROUGH * level**2).all(axis=0)
        )
        # A single hump with lower ends is a line that fills the band.
        middle = np.median(means[count // 4 : -(count // 4)], axis=0)
        rough &= end_means(means).mean(axis=0) * middle > (1 - _ROUGH) * middle**2
        free = np.where(rough, _close(means, running), free & smooth)
        bending = np.where(rough, _ROUGH * np.abs(level), _CLIP * np.maximum(scatter - 1.5, 0))
        return cls(free, bending), rough

    def coefficients(self, where: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Shape (term, spectrum), for `basis`, in the unit of `means`."""
        terms = basis(where, int(np.clip(len(where) // 3, 2, _TERMS)))
        order = np.arange(terms.shape[1])
        spread = np.maximum(self.bending[:, None], 1e-3) * 2 / order.clip(2)
        return least_squares(terms, np.nan_to_num(means), self.free, (order > 1) / spread**2)


def end_means(means: np.ndarray) -> np.ndarray:
    """At the two ends of the band, stacked along the first axis."""
    count = _end(len(means))
    return np.stack([means[:count].mean(axis=0), means[-count:].mean(axis=0)])


def segment_noise(means: np.ndarray) -> float:
    """What a segment adds to the noise of a long sum, from `means` that are NaN in known lines."""
    count = _end(len(means))
    pixels = means.reshape(len(means), -1)
    sums = sliding_window_view(pixels[:, evenly(pixels.shape[1], _MOST_PIXELS)], count, 0).sum(-1)
    # Far enough apart to be independent, however the channels were smoothed.
    steps = np.abs(sums[count + 2 :] - sums[: -count - 2]).ravel()
    return float(RMS_PER_MEDIAN * median_present(steps) / np.sqrt(2 * count))


def at_both_ends(means: np.ndarray) -> np.ndarray:
    """Which spectra, with segments of unit noise along the first axis, may have continuum."""
    ends = np.abs(end_means(means)) * np.sqrt(_end(len(means)))
    return np.asarray((ends.min(axis=0) > _CLIP) & (np.hypot(*ends) > _SIGNIFICANCE))


def straight_part(
    where: np.ndarray, means: np.ndarray, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The line that fits most `allowed` segments of each spectrum, those, and their scatter."""
    line = _best_line(where, means, allowed)
    scatter = np.hypot(1, _SMOOTH * line / 2)
    for _ in range(_CLIPS):
        free = allowed & (np.abs(means - line) < _CLIP * scatter)
        line = basis(where, 2) @ least_squares(basis(where, 2), means, free, np.zeros(2))
        misses = median_present(np.where(free, np.abs(means - line), np.nan), 0)
        scatter = np.fmin(scatter, np.fmax(RMS_PER_MEDIAN * misses, 1))
    return line, free, scatter.mean(axis=0)


def _end(count: int) -> int:
    return max(round(_END_SHARE * count), 1)


def _is_level(means: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Whether the `free` segments are as bright near the middle of the band as near its ends."""
    outward = np.abs(np.linspace(-1, 1, len(means)))
    level, slope = least_squares(basis(outward - 1, 2), means, free, np.zeros(2))
    return np.asarray(np.abs(slope) < np.abs(level))


def basis(where: np.ndarray, terms: int) -> np.ndarray:
    """Shape (place, term)."""
    return legvander(where, terms - 1)


def _close(means: np.ndarray, model: np.ndarray) -> np.ndarray:
    return (means - model) ** 2 < _CLIP**2 * (1 + (_SMOOTH * model) ** 2 / 4)


def _best_line(where: np.ndarray, means: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Of some lines through two segments, the one near most others. The ends count double."""
    weights = (allowed * (1 + where[:, None] ** 2)).astype(np.float32)
    best, best_score = np.zeros_like(means), np.full(means.shape[1], -1.0)
    anchors = np.unique(np.multiply(_ANCHORS, len(where)).astype(int)).tolist()
    for first, last in product(anchors, anchors):
        share = ((where - where[first]) / (where[~last] - where[first] or 1)).astype(np.float32)
        line = means[first] + share[:, None] * (means[~last] - means[first])
        misfit = (means - line) ** 2 / (_CLIP**2 * (1 + (_SMOOTH * line) ** 2))
        score = np.sum(weights * np.maximum(1 - misfit, 0), axis=0)
        np.copyto(best, line, where=score > best_score)
        best_score = np.maximum(best_score, score)
    return best


def least_squares(
    terms: np.ndarray, means: np.ndarray, free: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Least squares over the `free` segments, with a `prior` precision for each term."""
    count = terms.shape[1]
    products = (terms[:, :, None] * terms[:, None]).reshape(len(terms), -1)
    normal = (free.T @ products).reshape(-1, count, count)
    normal[:, range(count), range(count)] += prior + 1e-6
    return np.linalg.solve(normal, ((means * free).T @ terms)[..., None])[..., 0].T
