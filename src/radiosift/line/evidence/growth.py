"""A curve of growth: widen a mask for as long as the next shell around it holds flux.

A threshold leaves out the faint outskirts of a source, which can hold most of a faint one's flux.
"""

from dataclasses import replace

import numpy as np

from radiosift.line.evidence.blocks import dilated
from radiosift.line.evidence.segments import Segment
from radiosift.line.evidence.smoothing import AdaptiveSmoothing

# The outskirts of a brighter source are above the threshold, or else too faint to matter.
_BRIGHTEST_SNR = 100.0
# Each shell is this share of the mask's thickness, and is kept if its sum is this significant.
_THICKNESS, _SHELL_SIGMAS = 0.15, 1.5
_MOST_SHELLS = 5


def grown(
    segment: Segment, data: np.ndarray, taken: np.ndarray, smoothing: AdaptiveSmoothing
) -> Segment:
    """`data` are in units of the sky's noise. Shells avoid `taken`, and are added to it."""
    for number in range(_MOST_SHELLS if segment.snr < _BRIGHTEST_SNR else 0):
        places = segment.places
        margin = np.ceil(_THICKNESS * (np.ptp(places, axis=1) + 1)).astype(int)
        low = np.maximum(places.min(axis=1) - margin, 0)
        box = tuple(map(slice, low, places.max(axis=1) + margin + 1))
        mask = np.zeros(taken[box].shape, bool)
        mask[*(places - low[:, None])] = True
        runs = [
            np.diff(mask, axis=axis, prepend=False, append=False).sum() / 2 for axis in range(3)
        ]
        steps = np.ceil(_THICKNESS * places.shape[1] / np.array(runs)).astype(int)
        shell = dilated(mask, *np.repeat(range(3), steps)) & ~taken[box] & (data[box] != 0)
        added = np.array(np.nonzero(shell)) + low[:, None]
        total = segment.sign * data[*added] @ smoothing.noise.sky[*added[1:]]
        last = total <= _SHELL_SIGMAS * np.sqrt(smoothing.sum_variance(places) * added.shape[1])
        if last and not number:
            break
        taken[*added] = True
        heights = np.r_[segment.heights, np.zeros(added.shape[1])]
        segment = replace(segment, places=np.hstack([places, added]), heights=heights)
        # A source that has outskirts keeps the first empty shell too, for what is left of them.
        if last:
            break
    return segment
