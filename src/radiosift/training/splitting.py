"""Divide labels into training, validation and test sets."""

import numpy as np

from radiosift.detect.peaks import linked_groups
from radiosift.errors import InputError
from radiosift.evaluate.labels import Labelled
from radiosift.grid import BEAM_PIX
from radiosift.pipeline.search import standard_grid

TRAINING, VALIDATION, TEST = range(3)
SHARES = (0.8, 0.1, 0.1)

_FEWEST_GALAXIES = 10
# Labels this close may be of one galaxy, such as its two horns.
_SAME_GALAXY_BEAMS, _SAME_GALAXY_KMS = 4.0, 400.0


def split_labels(cubes: list[Labelled]) -> list[np.ndarray]:
    """The set of each cube's labels. Those that may be of one galaxy stay together."""
    groups, count = [], 0
    for each in cubes:
        grid = standard_grid(each.cube)
        channels = _SAME_GALAXY_KMS / np.median(each.cube.spectral.width_kms)
        labels = linked_groups(each.xyz, _SAME_GALAXY_BEAMS * BEAM_PIX * grid.step.max(), channels)
        groups.append(labels + count)
        count += int(labels.max()) + 1
    if count < _FEWEST_GALAXIES:
        raise InputError(
            f"There are {count} separate labelled galaxies. Give at least {_FEWEST_GALAXIES}."
        )
    ranks = np.random.default_rng(0).permutation(count)
    sets = np.searchsorted(np.rint(np.cumsum(SHARES) * count), ranks, side="right")
    return [sets[group] for group in groups]


def random_sets(count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(SHARES), count, p=SHARES)
