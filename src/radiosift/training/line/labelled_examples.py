"""Examples from the user's labelled cubes."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from radiosift.core.grid import BEAM_PIX, Grid
from radiosift.evaluate.labels import Labelled
from radiosift.line.detect.network_inputs import NormalisedBlock
from radiosift.line.detect.scan import standard_grid
from radiosift.line.pyramid import KERNEL_FWHM, WIDTHS
from radiosift.models import line_layout as layout
from radiosift.training.line.examples import Examples, searched_tiles, thin
from radiosift.training.splitting import SHARES, TRAINING, random_sets

# A peak this near a label is its galaxy. One a little further may be, so it is not used.
_REACH_BEAMS, _REACH_KMS, _DOUBT = 1.5, 150.0, 2.2
_SHIFTS = np.array([(1, 0, 1), (0, 1, -1), (-1, 0, -2), (0, -1, 2)])
# The network knows noise already, so most of the false examples that are drawn are rejected ones.
_REJECTED_PER_NOISE = 4.0


def labelled_examples(
    labelled: Labelled,
    sets: np.ndarray,
    rejected_sets: np.ndarray,
    rng: np.random.Generator,
    version: int,
) -> list[Examples]:
    """Training, validation and test examples, given the set of each label and rejected place.

    Negative and rejected peaks are false; so is a peak with no label, if the labels are complete.
    Labels give no true parameters, so those targets are NaN.
    """
    grid = standard_grid(labelled.cube)
    owner_sets = np.r_[sets, rejected_sets]
    parts: list[list[Examples]] = [[] for _ in SHARES]
    rejected_parts: list[list[Examples]] = [[] for _ in SHARES]
    for tile, normalised, _, peaks in searched_tiles(grid):
        label, distance = _nearest(peaks, labelled.xyz, grid)
        fault, fault_distance = _nearest(peaks, labelled.rejected, grid)
        real = (distance <= 1) & (fault_distance > 1)
        rejected = (fault_distance <= 1) & (distance > 1)
        owner = np.select([real, rejected], [label, len(sets) + fault], -1)
        clear = real | rejected | (peaks["sign"] < 0) | (labelled.complete & (distance > _DOUBT))
        chosen, weight = thin(peaks[clear], owner[clear], rng)
        peaks, owner, real, rejected = (a[clear][chosen] for a in (peaks, owner, real, rejected))
        belongs = np.where(owner >= 0, owner_sets[owner], random_sets(len(peaks), rng))
        for number, share in enumerate(SHARES):
            for kept, rows, voxels in (
                (parts, (belongs == number) & ~rejected, share * tile.voxels),
                (rejected_parts, (belongs == number) & rejected, 0),
            ):
                chosen_rows = peaks[rows], real[rows], weight[rows]
                kept[number] += _views(
                    normalised, *chosen_rows, voxels, number == TRAINING, version
                )
    return [
        _with_rejected(Examples.join(plain), Examples.join(faults))
        for plain, faults in zip(parts, rejected_parts, strict=True)
    ]


def _nearest(peaks: np.ndarray, xyz: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Each peak's nearest place, and how far that is in units of a label's reach."""
    if not len(xyz):
        return np.zeros(len(peaks), int), np.full(len(peaks), np.inf)
    places = grid.from_cube(xyz)
    sky, channels = _REACH_BEAMS * BEAM_PIX, _REACH_KMS / np.median(grid.channel_kms(places[:, 2]))
    reach = np.array([sky, sky, channels])
    _, nearest = KDTree(places / reach).query(peaks["xyz"] / reach)
    dx, dy, dz = (peaks["xyz"] - places[nearest]).T
    distance = np.maximum(
        np.hypot(dx, dy) / (sky + 0.25 * KERNEL_FWHM[peaks["level"]]),
        np.abs(dz) / (channels + WIDTHS[peaks["boxcar"]] / 4),
    )
    return np.asarray(nearest), np.where(peaks["sign"] > 0, distance, np.inf)


def _views(
    normalised: NormalisedBlock,
    peaks: np.ndarray,
    real: np.ndarray,
    weight: np.ndarray,
    voxels: float,
    shifted: bool,
    version: int,
) -> list[Examples]:
    target = np.full((len(peaks), layout.OUTPUTS), np.nan, np.float32)
    target[:, layout.LOGIT] = real
    parts = [Examples.of(normalised, peaks, target, weight, voxels, version)]
    # Both classes are shifted, or being off-centre would give the galaxies away.
    for shift in _SHIFTS if shifted else []:
        moved = peaks.copy()
        moved["xyz"] += shift
        parts.append(Examples.of(normalised, moved, target, weight, 0, version))
    return parts


def _with_rejected(plain: Examples, rejected: Examples) -> Examples:
    noise = max(plain.weight[~plain.real].sum(), 1)
    weight = np.full(len(rejected), _REJECTED_PER_NOISE * noise / max(len(rejected), 1), np.float32)
    return Examples.join([plain, replace(rejected, weight=weight)])
