"""A source as the stages pass it on: in the cube's own pixels, channels and unit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from radiosift.core.quality import Quality
from radiosift.core.windows import Window


class Estimate(NamedTuple):
    """A value and its one-sigma error; NaN where unknown."""

    value: float
    error: float

    @property
    def relative_error(self) -> float:
        return self.error / abs(self.value)


@dataclass(frozen=True, kw_only=True)
class Line:
    """The parameters of a line source. Angles are in radians, from +x towards +y.

    Attributes
    ----------
    integrated_flux : Estimate
        The sum of its voxels, for a beam as at its central channel. Negative for absorption.
    w20, w50 : Estimate
        In channels, corrected for the spectral resolution.
    major, minor, angle : Estimate
        The FWHM ellipse, without the beam, in pixels of the search grid, which are square.
    kinematic_angle : Estimate
        Towards the side that is in later channels, on the search grid.
    """

    x: Estimate
    y: Estimate
    z: Estimate
    integrated_flux: Estimate
    w20: Estimate
    w50: Estimate
    major: Estimate
    minor: Estimate
    angle: Estimate
    kinematic_angle: Estimate
    inclination: Estimate

    @property
    def xyz(self) -> np.ndarray:
        return np.array([self.x.value, self.y.value, self.z.value])


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """What the network makes of a peak.

    Attributes
    ----------
    score : float
        The log-odds that it is real, in a sky as crowded as those of training.
    snr : float
        In the best filter of the bank.
    peak_xyz : ndarray
        Where that filter peaks, in the cube's pixels.
    """

    line: Line
    score: float
    snr: float
    sign: int
    peak_xyz: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Source:
    """A measured source.

    Attributes
    ----------
    window : tuple of slice
        The (channel, y, x) bounding box of `mask` in the cube.
    mask_flux : Estimate
        The plain sum inside `mask`, in the unit of the line's `integrated_flux`.
    peak, rms : float
        In the cube's unit.
    """

    line: Line
    window: Window
    mask: np.ndarray
    mask_flux: Estimate
    score: float
    snr: float
    peak: float
    rms: float
    flags: Quality
