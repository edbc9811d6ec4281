"""Divide labels into training, validation and test sets."""

import numpy as np

from radiosift.core.grid import BEAM_PIX
from radiosift.core.neighbours import linked_groups
from radiosift.errors import InputError
from radiosift.evaluate.labels import Labelled
from radiosift.line.detect.scan import standard_grid

TRAINING, VALIDATION, TEST = range(3)
SHARES = (0.8, 0.1, 0.1)

_FEWEST_GALAXIES = 10
# Labels this close may be of one galaxy, such as its two horns.
_SAME_GALAXY_BEAMS, _SAME_GALAXY_KMS = 4.0, 400.0


def split_labels(cubes: list[Labelled]) -> list[np.ndarray]:
    """The set of each cube's labels. Those that may be of one galaxy stay together."""
    sets, count = _split(cubes, [each.xyz for each in cubes])
    if count < _FEWEST_GALAXIES:
        cure = "Give" if all(each.complete for each in cubes) else "In `review`, accept"
        raise InputError(
            f"There are {count} separate labelled galaxies. {cure} at least {_FEWEST_GALAXIES}."
        )
    return sets


def split_rejected(cubes: list[Labelled]) -> list[np.ndarray]:
    """The set of each cube's rejected places."""
    return _split(cubes, [each.rejected for each in cubes])[0]


def _split(cubes: list[Labelled], places: list[np.ndarray]) -> tuple[list[np.ndarray], int]:
    groups, count = [], 0
    for each, xyz in zip(cubes, places, strict=True):
        pixels = _SAME_GALAXY_BEAMS * BEAM_PIX * standard_grid(each.cube).step.max()
        channels = _SAME_GALAXY_KMS / np.median(each.cube.spectral.width_kms)
        labels = linked_groups(xyz, pixels, channels) if len(xyz) else np.zeros(0, int)
        groups.append(labels + count)
        count += int(labels.max(initial=-1)) + 1
    ranks = np.random.default_rng(0).permutation(count)
    sets = np.searchsorted(np.rint(np.cumsum(SHARES) * count), ranks, side="right")
    return [sets[group] for group in groups], count


def random_sets(count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(SHARES), count, p=SHARES)
