"""The job of training the continuum network."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from radiosift.core.reliability import LOWEST_SCORE, Calibration
from radiosift.errors import InputError
from radiosift.evaluate.labels import Labelled
from radiosift.models import continuum_layout as layout
from radiosift.models.card import WEIGHTS
from radiosift.models.continuum_layout import Kind
from radiosift.models.networks.continuum import ContinuumNetwork
from radiosift.training.continuum.examples import UNKNOWN, ImageExamples, labelled_examples
from radiosift.training.line.calibration import calibration_of, score_slope
from radiosift.training.loop import Job, Schedule

_BATCH, _LABELLED_PER_BATCH = 512, 64
_VALIDATION_EVERY, _MOST_VALIDATION = 10, 30_000
_SLOPE_RANGE = 8.0


class _Pool:
    """Draws the rare parts of larger sources more often, and weighs them less to match."""

    def __init__(self, examples: ImageExamples, size: int) -> None:
        self._examples, self._size = examples, size
        clear = examples.own[:, layout.SIGNIFICANCE] > 1
        rare = (examples.linked == 1).any(axis=1) | (examples.kind > Kind.COMPACT)
        odds = 1.0 + 2 * rare + 3 * (rare & clear)
        self._ends, self._weights = np.cumsum(odds), (odds.mean() / odds).astype(np.float32)

    def draw(self, rng: np.random.Generator) -> tuple[ImageExamples, np.ndarray]:
        rows = np.searchsorted(self._ends, rng.uniform(0, self._ends[-1], self._size))
        return self._examples[rows], self._weights[rows]


def image_finder_job(paths: list[Path], images: list[Labelled], start: Path | None) -> Job:
    """Every tenth mock, and every tenth label, is kept for validation."""
    held = ImageExamples.load(paths[::_VALIDATION_EVERY])[:_MOST_VALIDATION]
    others = [path for number, path in enumerate(paths) if number % _VALIDATION_EVERY]
    pools, checks = [_Pool(ImageExamples.load(others), _BATCH)], [held]
    if images:
        labelled = ImageExamples.join([labelled_examples(each) for each in images])
        if len(labelled) < 2:
            raise InputError("Fewer than two labels lie on a peak. Check their positions.")
        aside = np.arange(len(labelled)) % _VALIDATION_EVERY == 0
        pools.append(_Pool(labelled[~aside], _LABELLED_PER_BATCH))
        checks.append(labelled[aside])
    network = ContinuumNetwork()
    if start:
        network.load_state_dict(load_file(start / WEIGHTS))

    def batch_loss(rng: np.random.Generator) -> Tensor:
        drawn, weights = zip(*(pool.draw(rng) for pool in pools), strict=True)
        return _loss(network, ImageExamples.join(drawn), np.concatenate(weights))

    return Job(
        network=network,
        inputs={name: getattr(held, name).shape[1:] for name in ("own", "links", "context")},
        learning_rate=1e-3 if start else 5e-3,
        batch_loss=batch_loss,
        validation_loss=lambda: sum(_loss(network, each).item() for each in checks),
        test=dict,
        calibrate=lambda: calibration_of(network, start, lambda each: _calibration(each, held)),
        schedule=Schedule(weight_decay=0.03, checks=12, keep_best=bool(start)),
    )


def _answers(network: ContinuumNetwork, examples: ImageExamples) -> Tensor:
    device = next(network.parameters()).device
    inputs = (examples.own, examples.links, examples.context)
    return network(*(torch.from_numpy(each).to(device).float() for each in inputs))


def _loss(
    network: ContinuumNetwork, examples: ImageExamples, weights: np.ndarray | None = None
) -> Tensor:
    answers = _answers(network, examples)
    real, kind, linked = (
        torch.from_numpy(each).to(answers.device)
        for each in (examples.real, examples.kind, examples.linked)
    )

    def surprise(odds: Tensor, labels: Tensor) -> Tensor:
        known = (labels != UNKNOWN).float()
        return functional.binary_cross_entropy_with_logits(
            odds, labels * known, known, reduction="none"
        )

    kinds = functional.cross_entropy(
        answers[:, layout.KINDS], kind.long(), ignore_index=UNKNOWN, reduction="none"
    )
    losses = surprise(answers[:, layout.SCORE] + answers[:, layout.CROWDING], real) + 0.3 * kinds
    losses = losses + surprise(answers[:, layout.LINKS], linked).sum(dim=1)
    return (losses if weights is None else losses * torch.from_numpy(weights).to(losses)).mean()


def _calibration(network: ContinuumNetwork, examples: ImageExamples) -> Calibration:
    """Of Gaussians that stand alone, as those do that count the false rate."""
    excess = _answers(network, examples)[:, layout.SCORE].cpu().numpy() - LOWEST_SCORE
    kept = (excess > 0) & ~(examples.linked == 1).any(axis=1)
    false, true = (excess[kept & (examples.real == label)] for label in (0, 1))
    return Calibration(
        false_per_voxel=float(len(false) / examples.beams.sum()),
        false_slope=score_slope(false, np.ones(len(false)), _SLOPE_RANGE),
        true_slope=score_slope(true, np.ones(len(true)), _SLOPE_RANGE),
        error_factors={},
    )
