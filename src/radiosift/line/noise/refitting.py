"""Fit the continuum under a user's mask again, from the channels that the mask leaves free."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from radiosift.core.windows import Window, divided, lengths, whole, widened
from radiosift.line.noise.continuum import FEWEST_SEGMENTS, basis, least_squares
from radiosift.line.noise.model import NoiseModel
from radiosift.line.noise.patches import BaselinePatch, BaselinePatches

_LEAST_REACH, _STRIP_VOXELS = 32, 2**20


def refitted(noise: NoiseModel, box: Window, masked: Callable[[Window], np.ndarray]) -> NoiseModel:
    """Give the model a straight baseline under a box, unless too few channels are left to show one.

    `masked` marks the voxels of a window that hold lines.
    """
    window = widened(box, (max(lengths(box)[0], _LEAST_REACH), 0, 0), whole(noise.grid.cube.shape))
    depth, rows, columns = lengths(window)
    terms, strips = basis(np.linspace(-1, 1, depth), 2), []
    for y in divided(window[1], min(-(-math.prod(lengths(window)) // _STRIP_VOXELS), rows)):
        data = noise.without_stripes(strip := (window[0], y, window[2])).reshape(depth, -1)
        present = ~np.isnan(data)
        free = present & ~masked(strip).reshape(depth, -1)
        if np.any(present.any(axis=0) & (free.sum(axis=0) < FEWEST_SEGMENTS)):
            return noise
        strips.append(least_squares(terms, np.nan_to_num(data), free, np.zeros(2)))
    levels = np.hstack(strips).reshape(2, rows, columns).astype(np.float32)
    patch = BaselinePatch(window, np.zeros(depth, np.float32), levels)
    return replace(noise, patches=BaselinePatches([patch]))
