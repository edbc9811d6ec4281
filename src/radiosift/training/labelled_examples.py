"""Examples from the user's labelled cubes."""

import numpy as np
from scipy.spatial import KDTree

from radiosift.evaluate.labels import Labelled
from radiosift.grid import BEAM_PIX
from radiosift.models import views
from radiosift.pipeline.search import standard_grid
from radiosift.pyramid import KERNEL_FWHM, WIDTHS
from radiosift.training.examples import Examples, searched_tiles, thin
from radiosift.training.splitting import SHARES, TRAINING, random_sets

# A peak this near a label is its galaxy. One a little further may be, so it is not used.
_REACH_BEAMS, _REACH_KMS, _DOUBT = 1.5, 150.0, 2.2
_SHIFTS = np.array([(1, 0, 1), (0, 1, -1), (-1, 0, -2), (0, -1, 2)])


def labelled_examples(
    labelled: Labelled, sets: np.ndarray, rng: np.random.Generator
) -> list[Examples]:
    """Training, validation and test examples, given the set of each label.

    A peak with no label is false. Labels give no true parameters, so those targets are NaN.
    """
    grid = standard_grid(labelled.cube)
    labels = grid.from_cube(labelled.xyz)
    reach = np.array(
        [*[_REACH_BEAMS * BEAM_PIX] * 2, _REACH_KMS / np.median(grid.channel_kms(labels[:, 2]))]
    )
    tree = KDTree(labels / reach)
    parts: list[list[Examples]] = [[] for _ in SHARES]
    for tile, flattened, _, peaks in searched_tiles(grid):
        _, nearest = tree.query(peaks["xyz"] / reach)
        offset = peaks["xyz"] - labels[nearest]
        distance = np.maximum(
            np.hypot(offset[:, 0], offset[:, 1]) / (reach[0] + 0.25 * KERNEL_FWHM[peaks["level"]]),
            np.abs(offset[:, 2]) / (reach[2] + WIDTHS[peaks["boxcar"]] / 4),
        )
        clear = (peaks["sign"] < 0) | (distance <= 1) | (distance > _DOUBT)
        owner = np.where((distance <= 1) & (peaks["sign"] > 0), nearest, -1)
        chosen, weight = thin(peaks[clear], owner[clear], rng)
        peaks, owner = peaks[clear][chosen], owner[clear][chosen]
        belongs = np.where(owner >= 0, sets[owner], random_sets(len(peaks), rng))
        for number, part in enumerate(parts):
            rows = np.flatnonzero(belongs == number)
            target = np.full((len(rows), views.OUTPUTS), np.nan, np.float32)
            target[:, views.LOGIT] = owner[rows] >= 0
            part.append(
                Examples.of(
                    flattened, peaks[rows], target, weight[rows], SHARES[number] * tile.voxels
                )
            )
            # Both classes are shifted, or being off-centre would give the galaxies away.
            for shift in _SHIFTS if number == TRAINING else []:
                moved = peaks[rows]
                moved["xyz"] += shift
                part.append(Examples.of(flattened, moved, target, weight[rows], 0))
    return [Examples.join(part) for part in parts]
