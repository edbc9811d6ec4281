"""A curve of growth: widen a mask for as long as the next shell around it holds flux.

A threshold leaves out the faint outskirts of a source, which can hold most of a faint one's flux.
"""

from dataclasses import replace

import numpy as np

from radiosift.line.evidence.association import WIDE_BEAMS, moments, sky_area
from radiosift.line.evidence.blocks import dilated
from radiosift.line.evidence.segments import Segment
from radiosift.line.evidence.smoothing import AdaptiveSmoothing

# The outskirts of a brighter source are above the threshold, and a shell with less than this share
# of its flux does not matter.
_BRIGHTEST_SNR, _LEAST_SHARE = 100.0, 0.02
# Each shell is this share of the mask's thickness, and is kept if its sum is this significant.
_THICKNESS, _SHELL_SIGMAS = 0.15, 2.0
_MOST_SHELLS = 5


def grown(
    segment: Segment, data: np.ndarray, taken: np.ndarray, smoothing: AdaptiveSmoothing
) -> Segment:
    """`data` are in units of the sky's noise. Shells avoid `taken`, and are added to it."""
    # A small source has no outskirts, and a shell around it would add only noise.
    _, _, spread = moments(np.zeros(len(segment.heights), int), segment.places, segment.heights)
    is_wide = sky_area(spread)[0] > WIDE_BEAMS * smoothing.noise.area
    for number in range(_MOST_SHELLS if is_wide and segment.snr < _BRIGHTEST_SNR else 0):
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
        error = np.sqrt(smoothing.sum_variance(places) * added.shape[1])
        last = total <= max(_SHELL_SIGMAS * error, _LEAST_SHARE * segment.heights.sum())
        if last and not number:
            break
        taken[*added] = True
        heights = np.r_[segment.heights, np.zeros(added.shape[1])]
        segment = replace(segment, places=np.hstack([places, added]), heights=heights)
        # A source that has outskirts keeps the first empty shell too, for what is left of them.
        if last:
            break
    return segment
