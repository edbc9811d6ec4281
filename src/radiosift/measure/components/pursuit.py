"""Add Gaussians where the residual calls for them and fit, until only noise is left."""

from collections.abc import Iterator

import numpy as np

from radiosift.gaussians import FIT
from radiosift.measure.components.fitting import sweep
from radiosift.measure.components.pairs import split_cusps, split_pairs
from radiosift.measure.components.scene import Scene
from radiosift.measure.components.seeds import best_seeds, first_seeds

_MOST_ROUNDS = 5
# Another round is worth its time only after seeds this significant, which may hide others.
_STRONG_SNR = 7.0


def decompose(scene: Scene, negative: bool) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the sign and the fits, as gaussians.FIT, first above zero and then below.

    Each time, the scene has them taken out and that sign upward. Without `negative`, those below
    zero get one round only, which is all that it takes to count the noise.
    """
    above, below = _clear_ones(scene), np.zeros(0, FIT)
    if negative:
        scene.turn_over()
        below = _clear_ones(scene)
        scene.turn_over()
    scene.measure_noise_again()
    yield 1, _pursue(scene, above)
    scene.turn_over()
    yield -1, _pursue(scene, below) if negative else _grow(scene, below, best_seeds(scene, below))


def _clear_ones(scene: Scene) -> np.ndarray:
    seeds = first_seeds(scene)
    return split_cusps(scene, split_pairs(scene, sweep(scene, _grow(scene, seeds[:0], seeds))))


def _pursue(scene: Scene, fits: np.ndarray) -> np.ndarray:
    for _ in range(_MOST_ROUNDS):
        unsettled = fits[fits["stale"] & (fits["snr"] > _STRONG_SNR)]
        seeds = best_seeds(scene, unsettled)
        fits = _grow(scene, fits, seeds)
        if not np.any(seeds["snr"] > _STRONG_SNR):
            break
    return split_pairs(scene, sweep(scene, fits))


def _grow(scene: Scene, fits: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    scene.exchange(seeds[:0], seeds)
    return sweep(scene, np.concatenate([fits, seeds]))
