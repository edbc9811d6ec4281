"""What the finder network sees of a candidate, and the layout of its answer.

A view has 48 channels. Each holds the 13 x 13 pixels around the candidate, 11 x 11 means of 3 x 3
pixels that reach 6.6 beams out, and the channel's gain. All lengths are in grid pixels and
channels of the view, and all offsets are from its middle. The view of a broad line is binned
along the spectrum.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

VERSION = 2
"""Of the views and their context. Each model is shown those of the version that it was taught."""
WIDEST_BOXCAR = {1: 32, 2: 16}
"""By version: a view is binned until its peak's boxcar has at most this many channels."""

CHANNELS = 48
FINE, COARSE, CELL = 13, 11, 3
SIDE = COARSE * CELL
FEATURES = FINE**2 + COARSE**2 + 1
LIMIT = 127 / 16
"""Values are clipped here, so that training can store them in a byte."""

CONTEXT = (
    "beam_plus",
    "beam_cross",
    "beam_size",
    "channel_width",
    "log_scale",
    "snr",
    "margin",
    "level",
    "boxcar",
    *(f"level_{number}_noise" for number in (1, 2, 3)),
    *(f"boxcar_{number}_noise" for number in (0, 1, 5)),
)

ESTIMATES = (
    "x",
    "y",
    "z",
    "log_flux",
    "log_w20",
    "log_w50",
    "log_major",
    "log_minor",
    "inclination",
)
"""Each has a median and the logarithm of a Laplace scale. Flux is in beams times channels."""

SIZE_FLOOR = 0.5
"""Sizes are estimated as hypot(size, SIZE_FLOOR), since a point has no logarithm."""

POPULATIONS = ("discs", "others")
"""There is a whole answer for each. Its logit is of being real and of that population, against
being false. A model of version 1 knows only the first.
"""

LOGIT = 0
MEDIANS = slice(1, 1 + len(ESTIMATES))
SCALES = slice(MEDIANS.stop, MEDIANS.stop + len(ESTIMATES))
# Von Mises parameters: towards the side in later channels, and twice the major axis's angle.
KINEMATIC = slice(SCALES.stop, SCALES.stop + 2)
ELONGATION = slice(KINEMATIC.stop, KINEMATIC.stop + 2)
ANGLES = {"kinematic_angle": KINEMATIC, "angle": ELONGATION}
OUTPUTS = ELONGATION.stop


def first_channel_kms(channel_kms: np.ndarray) -> np.ndarray:
    """The channel width to tell a model of version 1, which knows only 8 to 45 km/s.

    Fine channels hold lines that are a few channels wide, and it has met those in wide ones.
    """
    return np.where(channel_kms < 5, 35, np.clip(channel_kms, 8, 45))


@dataclass(frozen=True)
class Symmetry:
    """Flips of the axes, followed by an exchange of x and y. The sky looks the same after any."""

    flip_x: bool = False
    flip_y: bool = False
    flip_z: bool = False
    swap: bool = False

    def views(self, views: np.ndarray) -> np.ndarray:
        """Transform an array of shape (n, CHANNELS, FEATURES)."""
        return np.take(views[:, ::-1] if self.flip_z else views, self.order, axis=2)

    def context(self, context: np.ndarray) -> np.ndarray:
        """Transform an array of shape (n, len(CONTEXT))."""
        turned = context.copy()
        turned[:, :2] *= self._double_angle
        return turned

    @cached_property
    def answers(self) -> np.ndarray:
        """The orthogonal matrix that transforms a row of outputs."""
        flips = np.diag([-1 if flip else 1 for flip in (self.flip_x, self.flip_y)])
        plane = flips[:, ::-1] if self.swap else flips
        spectral = -1 if self.flip_z else 1
        matrix = np.eye(OUTPUTS, dtype=np.float32)
        for start, part in (
            (MEDIANS.start, plane),
            (SCALES.start, np.abs(plane)),
            (KINEMATIC.start, plane * spectral),
            (ELONGATION.start, np.diag(self._double_angle)),
        ):
            matrix[start : start + 2, start : start + 2] = part
        matrix[MEDIANS.start + 2] *= spectral
        return matrix

    @property
    def _double_angle(self) -> np.ndarray:
        return np.array(
            [-1 if self.swap else 1, -1 if self.flip_x != self.flip_y else 1], np.float32
        )

    @cached_property
    def order(self) -> np.ndarray:
        """Where each feature of a transformed channel is taken from."""
        parts = []
        for start, side in ((0, FINE), (FINE**2, COARSE)):
            square = np.arange(start, start + side**2).reshape(side, side)
            square = square[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]
            parts.append((square.T if self.swap else square).ravel())
        return np.concatenate([*parts, [FEATURES - 1]])


SYMMETRIES = tuple(Symmetry(*flags) for flags in product((False, True), repeat=4))
