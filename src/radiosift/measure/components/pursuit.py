"""Add Gaussians where the residual calls for them and fit, until only noise is left."""

import numpy as np

from radiosift.measure.components.fitting import sweep
from radiosift.measure.components.pairs import split_pairs
from radiosift.measure.components.scene import Scene
from radiosift.measure.components.seeds import best_seeds, first_seeds

_MOST_ROUNDS = 5
# Another round is worth its time only after seeds this significant, which may hide others.
_STRONG_SNR = 7.0


def pursue(scene: Scene) -> np.ndarray:
    """The positive Gaussians of a scene, as gaussians.FIT. They are taken from its residual."""
    seeds = first_seeds(scene)
    fits = split_pairs(scene, sweep(scene, _grow(scene, seeds[:0], seeds)))
    scene.measure_noise_again()
    for _ in range(_MOST_ROUNDS):
        seeds = best_seeds(scene)
        fits = _grow(scene, fits, seeds)
        if not np.any(seeds["snr"] > _STRONG_SNR):
            break
    return split_pairs(scene, sweep(scene, fits))


def glance(scene: Scene) -> np.ndarray:
    """One round only, which is all that noise needs."""
    seeds = best_seeds(scene)
    return _grow(scene, seeds[:0], seeds)


def _grow(scene: Scene, fits: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    scene.exchange(seeds[:0], seeds)
    return sweep(scene, np.concatenate([fits, seeds]))
