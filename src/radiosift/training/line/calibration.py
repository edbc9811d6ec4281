"""Measure a trained finder's calibration on validation examples."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from radiosift.core.reliability import LOWEST_SCORE, Calibration
from radiosift.line.detect.inference import averaged_outputs
from radiosift.models import line_layout as layout
from radiosift.models.card import WEIGHTS, ModelCard
from radiosift.training.line.examples import BYTE_STEP, Examples
from radiosift.training.line.objective import BATCH

# Slopes are fitted over the scores at which a catalogue's cut can fall.
_SLOPE_RANGE = 12.0

Network = TypeVar("Network", bound=nn.Module)


@torch.no_grad()
def calibrate(network: nn.Module, examples: Examples) -> Calibration:
    def run(
        view: np.ndarray, context: np.ndarray, symmetry: layout.Symmetry = layout.SYMMETRIES[0]
    ) -> np.ndarray:
        inputs = symmetry.views(view), symmetry.context(context)
        return network(*map(torch.from_numpy, inputs)).numpy() @ symmetry.answers.T

    answers = np.concatenate(
        [
            averaged_outputs(run, [(each.view * np.float32(BYTE_STEP), each.context)])
            for each in examples.batches(BATCH)
        ]
    )
    excess = answers[:, layout.LOGIT] - LOWEST_SCORE
    real, kept = examples.real, excess > 0
    found = real & (answers[:, layout.LOGIT] > 1)
    misses = np.abs(answers - examples.target)[:, layout.MEDIANS] / np.exp(
        answers[:, layout.SCALES]
    )
    factors = np.quantile(misses[found if found.any() else real], 0.683, axis=0)
    return Calibration(
        false_per_voxel=float(examples.weight[kept & ~real].sum() / examples.voxels.sum()),
        false_slope=score_slope(excess[kept & ~real], examples.weight[kept & ~real]),
        true_slope=score_slope(excess[kept & real], examples.weight[kept & real]),
        error_factors=dict(
            zip(layout.ESTIMATES, factors.astype(float).round(3).tolist(), strict=True)
        ),
    )


def calibration_of(
    network: Network, start: Path | None, measure: Callable[[Network], Calibration]
) -> Calibration:
    """What `measure` gives; but after fine-tuning, the starting model's, changed as that changed.

    The few mocks of a fine-tuning would give a far noisier one than the hundreds behind the start.
    """
    after = measure(network)
    if start is None or (original := ModelCard.read(start).calibration) is None:
        return after
    untuned = deepcopy(network)
    untuned.load_state_dict(load_file(start / WEIGHTS))
    before = measure(untuned)

    def changed(value: float, old: float, new: float) -> float:
        return value * new / old if old and new else value

    all_three = original, before, after
    return Calibration(
        false_per_voxel=changed(*(each.false_per_voxel for each in all_three)),
        false_slope=changed(*(each.false_slope for each in all_three)),
        true_slope=changed(*(each.true_slope for each in all_three)),
        error_factors={
            name: round(changed(*(each.error_factors[name] for each in all_three)), 3)
            for name in original.error_factors
        },
    )


def score_slope(excess: np.ndarray, weight: np.ndarray, fitted: float = _SLOPE_RANGE) -> float:
    """The maximum-likelihood exponential, with values beyond `fitted` only counted as such."""
    inside = weight[excess < fitted].sum()
    return float((inside + 1) / (weight @ np.minimum(excess, fitted) + 1))
