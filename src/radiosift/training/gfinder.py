"""Train gfinder's patch classifier, as gfinder does, on labelled cubes."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

from radiosift.baselines.gfinder.heat_map import PATCH, STRIDE, normalised
from radiosift.errors import InputError
from radiosift.evaluate.labels import Labelled
from radiosift.models.networks.gfinder import gfinder_network
from radiosift.training.loop import Job
from radiosift.training.splitting import (
    SHARES,
    TEST,
    TRAINING,
    VALIDATION,
    random_sets,
    split_labels,
)

# Patches are cut this much too large, and then cropped anywhere that a strided window may fall.
_SIDE = PATCH + STRIDE
_NOISE_PER_PATCH = 8
_BATCH = 64
_CLEAR_CHANNELS = 40


@dataclass(frozen=True)
class Patches:
    """Each has shape (n, _SIDE, _SIDE)."""

    noise: np.ndarray
    galaxies: np.ndarray

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Tensor, Tensor]:
        """Shifted patches, half of each class, and their classes."""
        classes = np.arange(count) % 2
        crops = [
            pool[rng.integers(len(pool)), y : y + PATCH, x : x + PATCH]
            for pool, (y, x) in zip(
                ((self.noise, self.galaxies)[each] for each in classes),
                rng.integers(STRIDE + 1, size=(count, 2)),
                strict=True,
            )
        ]
        return torch.from_numpy(np.stack(crops)[:, None]), torch.from_numpy(classes)


def gfinder_job(cubes: list[Labelled], discard: int) -> Job:
    sets = _cut_patches(cubes, discard)
    network = gfinder_network(PATCH, discard)

    def outcome(number: int, rng: np.random.Generator, count: int) -> tuple[Tensor, Tensor]:
        patches, classes = sets[number].draw(rng, count)
        device = next(network.parameters()).device
        return network(patches.to(device)), classes.to(device)

    def test() -> dict[str, float]:
        logits, classes = outcome(TEST, np.random.default_rng(0), 16 * _BATCH)
        return {"test_accuracy": (logits.argmax(dim=1) == classes).float().mean().item()}

    return Job(
        network=network,
        inputs={"patch": (1, PATCH, PATCH)},
        batch_loss=lambda rng: functional.cross_entropy(*outcome(TRAINING, rng, _BATCH)),
        validation_loss=lambda: functional.cross_entropy(
            *outcome(VALIDATION, np.random.default_rng(0), 16 * _BATCH)
        ).item(),
        test=test,
        learning_rate=5e-4,
    )


def _cut_patches(cubes: list[Labelled], discard: int) -> list[Patches]:
    rng = np.random.default_rng(0)
    pools: list[tuple[list[np.ndarray], list[np.ndarray]]] = [([], []) for _ in SHARES]
    for each, sets in zip(cubes, split_labels(cubes), strict=True):
        each.cube.check_reduction(discard, None)
        shape, scale = np.array(each.cube.level_shape(discard)[::-1]), [2**discard, 2**discard, 1]
        labels = np.minimum(np.rint(each.xyz / scale).astype(int), shape - 1)
        # Noise comes from the labelled channels, so that only those are decoded.
        empty = np.repeat(labels, _NOISE_PER_PATCH, axis=0)
        empty[:, :2] = rng.integers(shape[:2], size=(len(empty), 2))
        reach = [STRIDE, STRIDE, _CLEAR_CHANNELS]
        empty = empty[KDTree(labels / reach).query(empty / reach, p=np.inf)[0] > 1]
        places = np.concatenate([empty, labels])
        belongs = np.concatenate([random_sets(len(empty), rng), sets])
        for channel in np.unique(places[:, 2]):
            plane = each.cube.read((slice(channel, channel + 1), slice(None), slice(None)), discard)
            padded = np.pad(normalised(plane[0]), _SIDE // 2)
            for row in np.flatnonzero(places[:, 2] == channel):
                x, y, _ = places[row]
                pools[belongs[row]][int(row >= len(empty))].append(
                    padded[y : y + _SIDE, x : x + _SIDE].copy()
                )
    if not all(noise for noise, _ in pools):
        raise InputError(
            "The labels leave too little empty sky at this level. Use a lower --discard."
        )
    return [Patches(np.stack(noise), np.stack(galaxies)) for noise, galaxies in pools]
