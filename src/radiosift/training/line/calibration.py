"""Measure a trained finder's calibration on validation examples."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from radiosift.core.reliability import LOWEST_SCORE, Calibration
from radiosift.line.detect.inference import ONE_SIGMA, averaged_outputs, chances, direction, logits
from radiosift.line.detect.populations import SURE_SCORE
from radiosift.models import line_layout as layout
from radiosift.models.card import WEIGHTS, ModelCard
from radiosift.training.line.examples import BYTE_STEP, Examples
from radiosift.training.line.objective import BATCH

# Slopes are fitted over the scores at which a catalogue's cut can fall.
_SLOPE_RANGE = 12.0
# Errors are corrected at these signal-to-noise ratios, from the examples that are nearest to each.
_TREND_SNR = [4.5, 6.0, 8.0, 12.0, 20.0, 40.0]
# A trend that rests on this many examples is drawn halfway to 1.
_TREND_PRIOR = 50
_CONCENTRATIONS = np.geomspace(0.25, 4, 81)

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
    excess = logits(answers) - LOWEST_SCORE
    real, kept = examples.real, excess > 0
    found = real & (logits(answers) > 1)
    own = answers[np.arange(len(answers)), examples.population % answers.shape[1]]
    rows = found if found.any() else real
    factors, trends = fit_errors(own[rows], examples.target[rows], examples.snr[rows])
    return Calibration(
        false_per_voxel=float(examples.weight[kept & ~real].sum() / examples.voxels.sum()),
        false_slope=score_slope(excess[kept & ~real], examples.weight[kept & ~real]),
        true_slope=score_slope(excess[kept & real], examples.weight[kept & real]),
        # Half of the mocks' sources are negative.
        false_per_negative=1.0,
        error_factors=factors,
        error_trends=trends,
        population_shares=_population_shares(answers, examples),
    )


def _population_shares(answers: np.ndarray, examples: Examples) -> list[float]:
    """Among the sure candidates, in channels of the widths in which discs are met."""
    width = examples.context[:, layout.CONTEXT.index("channel_width")]
    discs = width[examples.real & (examples.population == 0)]
    rows = (width >= discs.min(initial=np.inf)) & (width <= discs.max(initial=-np.inf))
    counts = chances(answers)[rows & (logits(answers) > SURE_SCORE)].sum(axis=0) + 1
    return (counts / counts.sum()).round(3).tolist() if len(counts) > 1 else []


def fit_errors(
    answers: np.ndarray, target: np.ndarray, snr: np.ndarray
) -> tuple[dict[str, float], dict[str, list[float]]]:
    """The `error_factors` and `error_trends` that make error bars hold 68% of true values."""
    nearest = np.abs(np.log(np.divide.outer(snr, _TREND_SNR))).argmin(axis=1)

    def trend(fit: Callable[[np.ndarray], float], known: np.ndarray) -> list[float]:
        groups = (known & (nearest == knot) for knot in range(len(_TREND_SNR)))
        return [
            round(float(fit(rows) ** (1 / (1 + _TREND_PRIOR / rows.sum()))), 3) if rows.any() else 1
            for rows in groups
        ]

    misses = np.abs(answers - target)[:, layout.MEDIANS] / np.exp(answers[:, layout.SCALES])
    factors, trends = {}, {"snr": _TREND_SNR}
    for name, miss in zip(layout.ESTIMATES, misses.T, strict=True):
        known = ~np.isnan(miss)
        factors[name] = round(float(np.quantile(miss[known], ONE_SIGMA)), 3) if known.any() else 1
        trends[name] = trend(partial(_one_sigma, miss / factors[name]), known)
    for name, part in layout.ANGLES.items():
        fit = partial(_concentration, answers[:, part], target[:, part])
        trends[name] = trend(fit, np.ones(len(snr), bool))
    return factors, trends


def _one_sigma(misses: np.ndarray, rows: np.ndarray) -> float:
    return float(np.quantile(misses[rows], ONE_SIGMA))


def _concentration(vectors: np.ndarray, true: np.ndarray, rows: np.ndarray) -> float:
    """The factor on von Mises vectors with which their spreads hold the true directions."""
    miss = np.abs(np.angle((vectors[rows] @ [1, 1j]) * (true[rows] @ [1, -1j])))
    held = [np.mean(miss < direction(each * vectors[rows])[1]) for each in _CONCENTRATIONS]
    return float(_CONCENTRATIONS[np.argmin(np.abs(np.subtract(held, ONE_SIGMA)))])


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
        false_per_negative=original.false_per_negative,
        error_trends=original.error_trends,
        population_shares=original.population_shares,
    )


def score_slope(excess: np.ndarray, weight: np.ndarray, fitted: float = _SLOPE_RANGE) -> float:
    """The maximum-likelihood exponential, with values beyond `fitted` only counted as such."""
    inside = weight[excess < fitted].sum()
    return float((inside + 1) / (weight @ np.minimum(excess, fitted) + 1))
