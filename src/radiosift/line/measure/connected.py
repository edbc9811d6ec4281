"""Voxels that touch. SciPy's labelling would add a tenth to a small cube's search, in imports."""

import numpy as np

from radiosift.core.neighbours import chained


def connected(mask: np.ndarray, seeds: np.ndarray | tuple[int, ...]) -> np.ndarray:
    """The parts of a 3-D mask, joined face to face, that hold any of the voxels `mask[seeds]`."""
    starts = mask.copy()
    starts[..., 1:] &= ~mask[..., :-1]
    # Runs along x are numbered from 1. Two that touch do so where one of them starts.
    runs = np.cumsum(starts, dtype=np.int32).reshape(mask.shape)
    count = int(runs[-1, -1, -1]) + 1
    runs *= mask
    links = []
    for low, high in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        touch = mask[low] & mask[high] & (starts[low] | starts[high])
        links.append([runs[low][touch], runs[high][touch]])
    groups = chained(count, *np.concatenate(links, axis=1))
    wanted = np.zeros(count, bool)
    wanted[groups[runs[seeds]]] = True
    wanted[0] = False
    return wanted[groups].take(runs)
