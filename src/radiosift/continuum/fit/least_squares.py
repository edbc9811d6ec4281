"""Fit many small groups of Gaussians at once, each to its own stamp, in a fixed number of steps.

A Gaussian has six parameters, all measured in its own frame so that they are of one size: the
logarithm of its peak, two shifts, the logarithm of its area, and two stretches.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from radiosift.continuum.noise.correlation import WhitenedStamp
from radiosift.core.gaussians import FOUR_LN2

PEAK, AREA = 0, 3
SHIFT, STRETCH = slice(PEAK + 1, AREA), slice(AREA + 1, None)
# How far each parameter is expected to move in one fit. It steadies faint and blended Gaussians.
SPREAD = np.array([3.0, 0.5, 0.5, 0.6, 0.35, 0.35])

PARAMETERS = len(SPREAD)

_STEPS = 9
# Further down a Gaussian, arithmetic would meet denormal numbers.
_DEEPEST = 25
_LONGEST_STEP = np.array([1.0, 0.3, 0.3, 0.7, 0.5, 0.5])
_POINT_SPREAD = np.r_[SPREAD[:AREA], np.full(PARAMETERS - AREA, 1e-5)]
_BATCH_VALUES = 2**16
# Flattened 2 x 2 matrices.
_EVEN, _PLUS_AND_CROSS = np.array([1.0, 0, 0, 1]), np.array([[1.0, 0, 0, -1], [0, 1, 1, 0]])
_COFACTOR_SIGNS = np.array([[1.0, -1], [-1, 1]])


@dataclass
class Groups:
    """Shapes begin (group, member). `frame` turns offsets from `xy` into FWHM. No peak: unused."""

    peak: np.ndarray
    xy: np.ndarray
    frame: np.ndarray
    moved: np.ndarray

    @classmethod
    def of(cls, peak: np.ndarray, xy: np.ndarray, ellipse: np.ndarray) -> Self:
        frame = _inverse(np.linalg.cholesky(ellipse))
        return cls(peak.copy(), xy.copy(), frame, np.zeros((*peak.shape, PARAMETERS)))

    @property
    def axes(self) -> np.ndarray:
        return _inverse(self.frame)

    @property
    def ellipse(self) -> np.ndarray:
        axes = self.axes
        return axes @ axes.swapaxes(-1, -2)

    def __getitem__(self, rows: np.ndarray | slice) -> "Groups":
        return Groups(self.peak[rows], self.xy[rows], self.frame[rows], self.moved[rows])

    def __setitem__(self, rows: np.ndarray, other: "Groups") -> None:
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(other, field.name)

    def stepped(self, step: np.ndarray) -> "Groups":
        stretch = step[..., STRETCH] / 2
        even = np.sqrt(1 + np.vecdot(stretch, stretch))
        squeeze = even[..., None] * _EVEN - stretch @ _PLUS_AND_CROSS
        squeeze *= np.exp(-step[..., AREA, None] / 2)
        return Groups(
            self.peak * np.exp(step[..., PEAK]),
            self.xy + (self.axes @ step[..., SHIFT, None])[..., 0],
            squeeze.reshape(self.frame.shape) @ self.frame,
            self.moved + step,
        )

    def light(self, offsets: np.ndarray) -> np.ndarray:
        """The sum of each group's Gaussians, shape (group, pixel)."""
        along = self.frame.astype(np.float32) @ offsets.T.astype(np.float32)
        along -= (self.frame @ self.xy[..., None]).astype(np.float32)
        fall = np.float32(FOUR_LN2) * (along[..., 0, :] ** 2 + along[..., 1, :] ** 2)
        return (self.peak[:, None].astype(np.float32) @ np.exp(-np.minimum(fall, _DEEPEST)))[:, 0]

    def derivatives(self, offsets: np.ndarray) -> np.ndarray:
        """Shape (group, member, 6, pixel). The first is also the Gaussian itself."""
        origin = -self.frame @ self.xy[..., None]
        affine = np.concatenate([self.frame, origin], axis=-1).astype(np.float32)
        pixels = np.ones((len(offsets.T) + 1, len(offsets)), np.float32)
        pixels[:2] = offsets.T
        root = np.float32(np.sqrt(FOUR_LN2))
        u, v = ((affine[:, :, axis] * root).reshape(-1, len(pixels)) @ pixels for axis in (0, 1))
        out = np.empty((len(u), PARAMETERS, len(offsets)), np.float32)
        uu, vv = u * u, v * v
        radius2 = uu + vv
        value = np.exp(-np.minimum(radius2, _DEEPEST)) * self.peak.astype(np.float32).reshape(-1, 1)
        out[:, PEAK] = value
        along = value * u
        np.multiply(along, 2 * root, out=out[:, 1])
        np.multiply(value * v, 2 * root, out=out[:, 2])
        np.multiply(value, radius2, out=out[:, AREA])
        np.multiply(value, uu - vv, out=out[:, STRETCH.start])
        np.multiply(along, 2 * v, out=out[:, STRETCH.start + 1])
        return out.reshape(*self.peak.shape, PARAMETERS, -1)


@dataclass(frozen=True)
class Solution:
    """`curvature` is the inverse covariance of all of a group's parameters."""

    groups: Groups
    curvature: np.ndarray
    chi2: np.ndarray
    settled: np.ndarray


def fit_groups(
    start: Groups, points: np.ndarray, data: np.ndarray, present: np.ndarray, stamp: WhitenedStamp
) -> Solution:
    """Fit `data` (group, pixel), in units of the noise. `points` keep their shape."""
    count, members = start.peak.shape
    solution = Solution(
        start[np.arange(count)],
        np.zeros((count, PARAMETERS * members, PARAMETERS * members)),
        np.zeros(count),
        np.ones(count, bool),
    )
    stiffness = np.where(points[..., None], _POINT_SPREAD, SPREAD).reshape(count, -1) ** -2
    batches = count * members * data.shape[1] // _BATCH_VALUES + 1
    for rows in np.array_split(np.arange(count), batches):
        _descend(solution, rows, stiffness, data, present, stamp)
    return solution


def _descend(
    best: Solution,
    rows: np.ndarray,
    stiffness: np.ndarray,
    data: np.ndarray,
    present: np.ndarray,
    stamp: WhitenedStamp,
) -> None:
    """Gauss-Newton steps, shortened whenever one makes things worse."""
    size = stiffness.shape[1]
    trial, lowest = best.groups[rows], np.full(len(rows), np.inf)
    step, diagonal = np.zeros((len(rows), size)), np.arange(size)
    longest, whole = np.tile(_LONGEST_STEP, size // PARAMETERS), np.asarray(present.all(axis=1))
    for _ in range(_STEPS):
        slopes = trial.derivatives(stamp.offsets)
        if len(cut := np.flatnonzero(~whole[rows])):
            slopes[cut] *= present[rows[cut], None, None]
        left = (data[rows] - slopes[:, :, PEAK].sum(axis=1)) @ stamp.whitener
        slopes = (slopes.reshape(-1, data.shape[1]) @ stamp.whitener).reshape(len(rows), size, -1)
        moved, chi2 = trial.moved.reshape(len(rows), -1), np.vecdot(left, left)
        pull = stiffness[rows] * moved
        cost = chi2 + np.vecdot(pull, moved)
        curvature = (slopes @ slopes.swapaxes(1, 2)).astype(float)
        # The slight excess outweighs rounding, which could make a very bright blend singular.
        curvature[:, diagonal, diagonal] *= 1 + 1e-5
        curvature[:, diagonal, diagonal] += stiffness[rows]
        downhill = (slopes @ left[..., None])[..., 0] - pull
        newton = np.linalg.solve(curvature, downhill[..., None])[..., 0]

        better = cost < lowest
        taken = rows[better]
        best.groups[taken] = trial[better]
        best.curvature[taken], best.chi2[taken] = curvature[better], chi2[better]
        going = ~better | (np.vecdot(newton, downhill) > 0.1 + 1e-3 * chi2)
        newton /= np.abs(newton / longest).max(axis=1, keepdims=True, initial=1)
        step = np.where(better[:, None], newton, step / 3)[going]
        rows, lowest = rows[going], np.fmin(cost, lowest)[going]
        if not len(rows):
            return
        trial = best.groups[rows].stepped(step.reshape(len(rows), -1, PARAMETERS))
    best.settled[rows] = False


def _inverse(matrices: np.ndarray) -> np.ndarray:
    determinant = (
        matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] * matrices[..., 1, 0]
    )
    return matrices[..., ::-1, ::-1].mT * (_COFACTOR_SIGNS / determinant[..., None, None])
