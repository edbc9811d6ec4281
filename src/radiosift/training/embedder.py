"""Train the embedder of `rank`: python -m radiosift.training.embedder OUT mgcls_protege.npz

It imitates the second stage of a ResNet-50 at a sixteenth of the cost, and estimates how many beams
a picture is wide. It sees no score and no source of the evaluation set. This needs the
`transformers` package, which fetches the teacher from Hugging Face.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from sklearn.decomposition import PCA
from torch import Tensor

from radiosift.io.destination import staged
from radiosift.models.card import EMBEDDER, ModelCard
from radiosift.models.embedder_layout import EMBEDDING, FINENESS, OUTPUTS, SIDE
from radiosift.models.networks.embedder import EmbedderNetwork, pool
from radiosift.training.loop import Job, Schedule
from radiosift.training.storing import start_torch, train_and_store, work_folder

_TEACHER = "microsoft/resnet-50"
_TEACHER_MEAN, _TEACHER_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_DATA = [
    "MeerKAT Galaxy Cluster Legacy Survey cut-outs and their sizes, from Astronomaly Protege "
    "(Lochner & Rudnick 2024), BSD-3-Clause; no scores, and none of the evaluation set",
    f"Features of {_TEACHER}, trained on ImageNet, Apache-2.0",
]
_TYPICAL_SIZE_PIX = 50
_ALTERED, _HELD_OUT, _BATCH = 3500, 256, 48


@dataclass(frozen=True)
class EmbedderRecipe:
    cutouts: Path
    steps: int = 3200


def train_embedder(folder: Path, recipe: EmbedderRecipe, threads: int | None = None) -> ModelCard:
    start_torch(threads)
    saved = work_folder(folder, recipe) / "examples.npz"
    if not saved.exists():
        with staged(saved, True) as partial, partial.open("wb") as file:
            np.savez(file, *_examples(recipe.cutouts))
    with np.load(saved) as arrays:
        job = _job(*arrays.values())
    command = f"python -m radiosift.training.embedder {folder.name} {recipe.cutouts.name}"
    fields = {"architecture": EMBEDDER, "training": {"command": command, "data": _DATA}}
    return train_and_store(folder, job, recipe.steps, lambda: fields, lambda *_: None)


def _examples(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Pictures as bytes, and the answers to them. The first few are for validation."""
    rng = np.random.default_rng(0)
    with np.load(path) as data:
        usable = rng.permutation(np.flatnonzero(data["split"] != "eval"))
        pictures, sizes = data["images"][usable], data["size_pixels"][usable]
    originals = rng.choice(np.arange(_HELD_OUT, len(sizes)), _ALTERED, p=_shares(sizes[_HELD_OUT:]))
    altered, zooms = zip(*(_alter(pictures[each], rng) for each in originals), strict=True)
    pictures = np.concatenate([pictures, altered])
    taught = PCA(OUTPUTS - 1, random_state=0).fit_transform(_teach(pictures))
    answers = np.empty((len(pictures), OUTPUTS), np.float32)
    answers[:, EMBEDDING] = taught / np.sqrt(taught.var(axis=0).sum())
    answers[:, FINENESS] = np.log(np.r_[sizes, sizes[originals] * zooms] / _TYPICAL_SIZE_PIX)
    return pictures, answers


def _shares(sizes: np.ndarray) -> np.ndarray:
    """Large sources are few and varied, so they are drawn more often."""
    weights = np.minimum(sizes, 4 * _TYPICAL_SIZE_PIX) ** 0.8
    return weights / weights.sum()


def _alter(picture: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """As another survey might show it: turned, nearer or further, clipped, with another stretch."""
    zoom, angle = np.exp(rng.uniform(-0.4, 1.0)), rng.uniform(0, 2 * np.pi)
    axis, values = np.linspace(-1, 1, SIDE), picture / 255
    if zoom > 0.75:
        values = values * np.clip(4 * (1 - np.hypot(axis, axis[:, None])), 0, 1)
    matrix = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    middle = np.full(2, (SIDE - 1) / 2)
    values = ndimage.gaussian_filter(values, 0.35 * zoom)
    values = ndimage.affine_transform(values, matrix, middle - matrix @ middle, order=1)
    floor = rng.uniform(0, 0.5) * rng.integers(2) * values.max()
    values = np.maximum(values - floor, 0) ** np.exp(rng.uniform(-0.3, 0.8))
    return np.rint(255 * values / max(values.max(), 1e-9)).astype(np.uint8), zoom


@torch.inference_mode()
def _teach(pictures: np.ndarray) -> np.ndarray:
    from transformers import AutoModel

    teacher = AutoModel.from_pretrained(_TEACHER).eval()
    stages = torch.nn.Sequential(teacher.embedder, *teacher.encoder.stages[:2])
    mean, spread = (torch.tensor(each)[:, None, None] for each in (_TEACHER_MEAN, _TEACHER_SPREAD))
    batches = torch.from_numpy(pictures).split(8)
    return torch.cat(
        [pool(stages((each[:, None] / 255 - mean) / spread)) for each in batches]
    ).numpy()


def _job(pictures: np.ndarray, answers: np.ndarray) -> Job:
    network = EmbedderNetwork().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    shares = _shares(_TYPICAL_SIZE_PIX * np.exp(answers[_HELD_OUT:, FINENESS].astype(float)))

    def misses(batch: np.ndarray, rows: np.ndarray | slice) -> Tensor:
        device = next(network.parameters()).device
        found = network(torch.from_numpy(batch.copy()).to(device)[:, None] / 255)
        return (found - torch.from_numpy(answers[rows]).to(device)).square().mean(dim=0)

    def loss(squares: Tensor) -> Tensor:
        return squares[EMBEDDING].sum() + squares[FINENESS]

    def batch_loss(rng: np.random.Generator) -> Tensor:
        """The teacher saw each picture one way up, so the pupil learns to ignore which."""
        rows = _HELD_OUT + rng.choice(len(shares), _BATCH, p=shares)
        turned = [
            np.rot90(pictures[row], int(rng.integers(4)))[:: rng.choice([-1, 1])] for row in rows
        ]
        return loss(misses(np.array(turned), rows))

    def held_out() -> Tensor:
        return misses(pictures[:_HELD_OUT], slice(_HELD_OUT))

    return Job(
        network=network,
        inputs={"picture": (1, SIDE, SIDE)},
        learning_rate=6e-3,
        batch_loss=batch_loss,
        validation_loss=lambda: loss(held_out()).item(),
        test=lambda: {"fineness_error": round(held_out()[FINENESS].sqrt().item(), 3)},
        schedule=Schedule(muon_kernels=True, momentum=0.9, warm_up_steps=40, weight_decay=0.03),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder for the model")
    parser.add_argument("cutouts", type=Path, help="mgcls_protege.npz")
    given = parser.parse_args()
    train_embedder(given.out, EmbedderRecipe(given.cutouts))
