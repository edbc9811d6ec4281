"""Outline bright galaxies side by side, with the result of taking them one at a time.

Galaxies that are far apart are outlined separately. If two prove to reach the same candidate,
their groups are joined and done again.
"""

import numpy as np

from radiosift.core.neighbours import chained, linked_groups, split_by
from radiosift.core.windows import Window
from radiosift.execution.workers import Workers
from radiosift.line.detect.candidates import as_candidate, values
from radiosift.line.measure.segmentation import GridMask, Segments, is_bright, segment
from radiosift.line.noise.model import NoiseModel

_GROUP_REACH_PIX, _GROUP_REACH_MAJORS, _GROUP_REACH_CHANNELS = 16, 3, 24
_GROUPS_PER_TASK = 16


def file_order(grid_xyz: np.ndarray, noise: NoiseModel) -> np.ndarray:
    """Places in the order of the search, so that each part of a file comes from the disk once."""
    starts = [maps.chunk.core.start for maps in noise.maps]
    return np.lexsort((grid_xyz[:, 1], np.searchsorted(starts, grid_xyz[:, 2] + 0.5)))


def segment_galaxies(
    candidates: np.ndarray, noise: NoiseModel, workers: Workers
) -> tuple[dict[int, GridMask], np.ndarray]:
    """For CANDIDATE rows of one sign: outlines by row, and the rows that are parts of others."""
    order = np.argsort(-candidates["snr"], kind="stable")
    ranked = candidates[order]
    peaks, major = noise.grid.from_cube(ranked["peak_xyz"]), values(ranked, "major")
    by_channel = np.argsort(peaks[:, 2])
    channels = peaks[by_channel, 2]

    def peaks_in(window: Window) -> list[int]:
        low, high = np.array([(part.start - 1, part.stop) for part in window[::-1]]).T
        near = by_channel[slice(*channels.searchsorted([low[2], high[2]]))]
        return sorted(near[np.all((peaks[near] > low) & (peaks[near] < high), axis=1)].tolist())

    def outline(groups: list[tuple[int, ...]]) -> list[Segments]:
        return [
            segment(each, lambda n: as_candidate(ranked[n]), peaks_in, noise) for each in groups
        ]

    bright = np.flatnonzero(is_bright(ranked["snr"], major))
    reach = np.maximum(_GROUP_REACH_MAJORS * major[bright], _GROUP_REACH_PIX)
    labels = linked_groups(peaks[bright], reach, _GROUP_REACH_CHANNELS)
    claims: dict[tuple[int, ...], Segments] = {}
    while True:
        groups = [tuple(each.tolist()) for each in split_by(bright, labels)]
        new = [each for each in groups if each not in claims]
        if not new:
            break
        # Backwards, from the part that is still in the page cache. Measuring then goes forwards.
        new = [new[number] for number in file_order(peaks[[each[0] for each in new]], noise)[::-1]]
        tasks = [new[at : at + _GROUPS_PER_TASK] for at in range(0, len(new), _GROUPS_PER_TASK)]
        for task, found in zip(tasks, workers.run("outline", outline, tasks), strict=True):
            claims.update(zip(task, found, strict=True))
        labels = _joined([[*each, *claims[each].met] for each in groups])[labels]
    outlines = {int(order[n]): one for each in groups for n, one in claims[each].outlines.items()}
    return outlines, order[[n for each in groups for n in claims[each].parts]]


def _joined(met: list[list[int]]) -> np.ndarray:
    """A new number for each group, the same for those that met the same candidate."""
    candidate = np.concatenate(met)
    group = np.repeat(np.arange(len(met)), list(map(len, met)))[np.argsort(candidate)]
    same = np.flatnonzero(np.diff(np.sort(candidate)) == 0)
    return chained(len(met), group[same], group[same + 1])
