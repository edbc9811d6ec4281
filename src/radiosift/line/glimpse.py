"""A first look at a candidate, which has no mask: its spectrum, and the channels of its line."""

from typing import NamedTuple, Self

import numpy as np

from radiosift.core.cube import Cube
from radiosift.core.windows import Window, indices, whole, widened

_REACH_CHANNELS = 96
_UNKNOWN_BEAM_PIX = 4.0


class Glimpse(NamedTuple):
    """The mean of the file's own pixels in a `window` that is a beam wide, for each channel.

    `line` has the channels around the place whose sum stands out most with its sign.
    """

    window: Window
    spectrum: np.ndarray
    line: slice

    @classmethod
    def at(cls, cube: Cube, xyz: np.ndarray, snr: float) -> Self:
        window = glimpse_window(cube, xyz)
        spectrum = mean_present(cube.read(window), (1, 2))
        channels, values = indices(window[0]), np.nan_to_num(-spectrum if snr < 0 else spectrum)
        distance = np.abs(channels - np.rint(xyz[2]).clip(channels[0], channels[-1])).astype(int)
        sums, counts = np.bincount(distance, values).cumsum(), np.bincount(distance).cumsum()
        line = channels[distance <= np.argmax(sums / np.sqrt(counts))].tolist()
        return cls(window, spectrum, slice(line[0], line[-1] + 1))


def glimpse_window(cube: Cube, xyz: np.ndarray, beams: float = 0.5) -> Window:
    """Give the voxels within so many beams of a place, in the channels that a glimpse reads."""
    beam = _UNKNOWN_BEAM_PIX if cube.beam_pix is None else np.linalg.det(cube.beam_pix) ** 0.25
    place = np.rint(xyz[::-1]).astype(int).clip(0, np.array(cube.shape) - 1).tolist()
    z, y, x = (slice(at, at + 1) for at in place)
    reach = int(beams * beam)
    return widened((z, y, x), (_REACH_CHANNELS, reach, reach), whole(cube.shape))


def mean_present(data: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """Average the values that are finite. The mean of none is NaN."""
    present = np.isfinite(data)
    count = present.sum(axis)
    return np.asarray(data.sum(axis, where=present) / np.where(count, count, np.nan))
