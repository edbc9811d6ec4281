"""Reduce candidates to one for each galaxy."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from radiosift.detect.peaks import close_pairs
from radiosift.grid import BEAM_PIX, Grid
from radiosift.source import Candidate

# An image artefact is at least this many times fainter than the source that causes it.
_ECHO_RATIO = 6.0
_ECHO_REACH_PIX = 8 * BEAM_PIX


class _Extents:
    """Candidates' centres and sizes on the search grid, as arrays."""

    def __init__(self, candidates: list[Candidate], grid: Grid) -> None:
        lines = [each.line for each in candidates]
        self.xyz = grid.from_cube(np.array([line.xyz for line in lines]))
        self.major, self.minor, self.angle, self.half_width, self.error = np.array(
            [
                (
                    line.major.value,
                    line.minor.value,
                    line.angle.value,
                    line.w20.value / 2 / grid.binning,
                    np.hypot(line.x.error / grid.step[0], line.y.error / grid.step[1]),
                )
                for line in lines
            ]
        ).T
        self.sign = np.array([each.sign for each in candidates])
        self.snr = np.array([each.snr for each in candidates])

    def pairs(self, sky_reach: float) -> tuple[np.ndarray, np.ndarray]:
        """Both orders of every pair that is within reach and may share channels."""
        a, b = close_pairs(self.xyz, sky_reach, 2 * self.half_width.max() + 1)
        return np.concatenate([a, b]), np.concatenate([b, a])


def merge_duplicates(candidates: list[Candidate], grid: Grid) -> list[Candidate]:
    """Join peaks that the network places in one galaxy, such as two horns. Best score first.

    A group takes its best score, and the parameters of the member that saw the galaxy best.
    """
    if not candidates:
        return []
    candidates = sorted(candidates, key=lambda each: (-each.score, *each.peak_xyz))
    extents = _Extents(candidates, grid)
    a, b = extents.pairs(float(np.max(extents.major + 2 * extents.error)) + BEAM_PIX)
    offset = extents.xyz[b] - extents.xyz[a]
    turned = (offset[:, 0] + 1j * offset[:, 1]) * np.exp(-1j * extents.angle[a])
    slack = np.hypot(0.9 * BEAM_PIX, 1.5 * np.hypot(extents.error[a], extents.error[b]))
    sky = np.hypot(
        turned.real / np.hypot(extents.major[a], slack),
        turned.imag / np.hypot(extents.minor[a], slack),
    )
    spectral = np.abs(offset[:, 2]) - extents.half_width[a] - 0.5 * extents.half_width[b]
    inside = (sky < 1) & (spectral < 1) & (extents.sign[a] == extents.sign[b])
    overlapping = defaultdict(set)
    for first, second in zip(a[inside].tolist(), b[inside].tolist(), strict=True):
        overlapping[min(first, second)].add(max(first, second))
    taken: set[int] = set()
    merged = []
    for index, leader in enumerate(candidates):
        if index in taken:
            continue
        others = sorted(overlapping[index] - taken)
        taken.update(others)
        group = [leader, *(candidates[other] for other in others)]
        snr = max(each.snr for each in group)
        clearest = min(
            (each for each in group if each.snr >= 0.7 * snr or each is leader),
            key=lambda each: each.line.total.relative_error,
        )
        merged.append(replace(leader, line=clearest.line, snr=snr))
    return merged


def drop_echoes(candidates: list[Candidate], grid: Grid) -> list[Candidate]:
    """Drop faint candidates that share channels with a bright neighbour of the other sign.

    Bright sources sit in negative bowls. Those are not sources, nor a fair sample of the noise.
    """
    if not candidates:
        return []
    extents = _Extents(candidates, grid)
    reach = _ECHO_REACH_PIX + 2 * extents.major
    a, b = extents.pairs(float(reach.max()))
    offset = extents.xyz[b] - extents.xyz[a]
    echoes = (
        (extents.sign[a] != extents.sign[b])
        & (extents.snr[a] > _ECHO_RATIO * extents.snr[b])
        & (np.hypot(offset[:, 0], offset[:, 1]) < reach[a])
        & (np.abs(offset[:, 2]) < extents.half_width[a] + extents.half_width[b])
    )
    dropped = set(b[echoes].tolist())
    return [each for index, each in enumerate(candidates) if index not in dropped]
