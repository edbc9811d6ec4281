"""Reduce CANDIDATE rows to one for each galaxy."""

from itertools import groupby
from operator import itemgetter

import numpy as np

from radiosift.core.beam import ellipse_axes
from radiosift.core.grid import BEAM_PIX, Grid
from radiosift.core.neighbours import neighbours
from radiosift.line.detect.candidates import centres, values
from radiosift.models.line_layout import SIDE

# Two places closer than this are one source, even if it is a point.
_BEAMS_APART, _ERRORS_APART = 0.9, 1.5
# An image artefact is at least this many times fainter than the source that causes it.
_BOWL_RATIO = 6.0
_BOWL_REACH_PIX = 8 * BEAM_PIX


def best_of_each_galaxy(candidates: np.ndarray, grid: Grid) -> np.ndarray:
    """The rows that are neither duplicates nor echoes, best score first.

    A row that stands for several is changed in place: it keeps its score, and takes the
    parameters of the member that saw the galaxy best.
    """
    if not len(candidates):
        return np.zeros(0, int)
    order = np.lexsort((*candidates["peak_xyz"].T[::-1], -candidates["score"]))
    kept = _merge(candidates, order, *_overlapping(candidates, grid))
    kept[_negative_bowls(candidates, kept, grid)] = False
    return order[kept[order]]


def _merge(candidates: np.ndarray, order: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Join peaks that the network places in one galaxy, such as two horns. Says which remain."""
    rank, kept = np.argsort(order), np.ones(len(order), bool)
    pairs = np.unique(np.sort([rank[a], rank[b]], axis=0), axis=1)
    lines, snr = candidates["line"], candidates["snr"]
    with np.errstate(divide="ignore", invalid="ignore"):
        relative_error = lines["integrated_flux"]["error"] / np.abs(
            lines["integrated_flux"]["value"]
        )
    for leader, links in groupby(order[pairs].T.tolist(), itemgetter(0)):
        if not kept[leader]:
            continue
        others = [other for _, other in links if kept[other]]
        kept[others] = False
        snr[leader] = max(snr[row] for row in (leader, *others))
        clear = [leader, *(row for row in others if snr[row] >= 0.7 * snr[leader])]
        lines[leader] = lines[min(clear, key=relative_error.__getitem__)]
    return kept


def _extents(candidates: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centres, major axes and half line widths, on the search grid."""
    half_width = values(candidates, "w20") / 2 / grid.binning
    # The network cannot know of a size beyond its view.
    major = np.minimum(values(candidates, "major"), SIDE / 2)
    return grid.from_cube(centres(candidates)), major, half_width


def _overlapping(candidates: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of one sign, of which one lies inside the other."""
    xyz, major, half_width = _extents(candidates, grid)
    lines, sign, step = candidates["line"], candidates["sign"], grid.step
    error = np.hypot(lines["x"]["error"] / step[0], lines["y"]["error"] / step[1])
    beam = _BEAMS_APART**2 * grid.beam
    # Of any pair that passes the test below, one is within this reach of the other.
    doubt = np.minimum(_ERRORS_APART * error, SIDE / 4)
    reach = np.sqrt(ellipse_axes(beam)[0] ** 2 + 2 * np.maximum(major**2, 2 * doubt**2))
    first, second = neighbours(xyz, reach, 1.5 * half_width.max() + 1)
    a, b = np.concatenate([first, second]), np.concatenate([second, first])
    offset = xyz[b] - xyz[a]
    angle = lines["angle"]["value"][a]
    along = np.stack([np.cos(angle), np.sin(angle)], axis=-1)
    minor2 = np.minimum(lines["minor"]["value"], major)[a] ** 2
    ellipse = beam + np.multiply.outer(minor2 + doubt[a] ** 2 + doubt[b] ** 2, np.eye(2))
    ellipse += np.einsum("n,ni,nj->nij", major[a] ** 2 - minor2, along, along)
    sky = np.vecdot(offset[:, :2], np.linalg.solve(ellipse, offset[:, :2, None])[..., 0])
    spectral = np.abs(offset[:, 2]) - half_width[a] - 0.5 * half_width[b]
    inside = (sky < 1) & (spectral < 1) & (sign[a] == sign[b])
    return a[inside], b[inside]


def _negative_bowls(candidates: np.ndarray, kept: np.ndarray, grid: Grid) -> np.ndarray:
    """Faint rows that share channels with a bright neighbour of the other sign.

    Bright sources sit in negative bowls. Those are not sources, nor a fair sample of the noise.
    """
    xyz, major, half_width = _extents(candidates, grid)
    snr, sign = candidates["snr"], candidates["sign"]
    reach = _BOWL_REACH_PIX + 2 * major
    # The ringing of a bad voxel is bright too, but the network does not take it for a source.
    bright = np.flatnonzero(kept & (snr > _BOWL_RATIO * snr.min()) & (candidates["score"] > 0))
    a, b = neighbours(xyz, reach, 2 * half_width.max(), bright)
    offset = xyz[b] - xyz[a]
    return b[
        (sign[a] != sign[b])
        & (snr[a] > _BOWL_RATIO * snr[b])
        & (np.hypot(offset[:, 0], offset[:, 1]) < reach[a])
        & (np.abs(offset[:, 2]) < half_width[a] + half_width[b])
    ]
