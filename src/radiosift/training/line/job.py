"""Train the line finder: on mocks, and on labelled cubes if there are any."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.torch import load_file
from torch import Tensor

from radiosift.errors import InputError
from radiosift.evaluate.labels import Labelled
from radiosift.models import line_layout as layout
from radiosift.models.card import WEIGHTS, ModelCard
from radiosift.models.networks.finder import FinderNetwork
from radiosift.training.line.calibration import calibrate, calibration_of
from radiosift.training.line.examples import Examples
from radiosift.training.line.labelled_examples import labelled_examples
from radiosift.training.line.objective import (
    BATCH,
    answer,
    drift_loss,
    finder_loss,
    real_logit,
    with_views_on_gpu,
)
from radiosift.training.loop import Job, Schedule
from radiosift.training.splitting import split_labels, split_rejected

_LEARNING_RATE, _RETRAINING_RATE, _FINE_TUNING_RATE = 3e-3, 1e-3, 2e-4
_VALIDATION_SHARE = 0.04
_FINE_TUNING_MOCKS, _FINE_TUNING_OWN = 96, 32
_CONTEXT_JITTER = 0.15


def finder_job(
    mocks: list[Path], cubes: list[Labelled], start: Path | None, version: int, size: int
) -> Job:
    """Labels teach only what is real, so each batch also has mocks, which keep up measuring.

    `version` is the layout of the mocks' examples, and `size` that of a batch of them.
    """
    network = FinderNetwork()
    if start is not None:
        network.load_state_dict(load_file(start / WEIGHTS))
    # A start of an older layout gives only the first weights.
    tuned = start if start and ModelCard.read(start).preprocessing_version == version else None
    if start != tuned:
        network.add_populations()
    original = deepcopy(network) if start is not None and cubes else None
    held = int(np.ceil(_VALIDATION_SHARE * len(mocks)))
    validation, training = Examples.load(mocks[:held]), Examples.load(mocks[held:])
    own_training, own_validation, own_test = _labelled(cubes, version) if cubes else (None,) * 3
    if not cubes:
        training = with_views_on_gpu(training)

    def batch_loss(rng: np.random.Generator) -> Tensor:
        if original is not None and own_training is not None:
            batch = training[rng.integers(len(training), size=_FINE_TUNING_MOCKS)]
            drift = drift_loss(network, original.to(network.unit.device), batch, rng)
            own = own_training.balanced(rng, _FINE_TUNING_OWN)
            # Or the network would know the user's cube by its noise, and learn for that one alone.
            jitter = rng.normal(0, _CONTEXT_JITTER, own.context.shape).astype(np.float32)
            return drift + finder_loss(network, replace(own, context=own.context + jitter), rng)
        batch = training[rng.integers(len(training), size=size // 2 if cubes else size)]
        if own_training is not None:
            batch = Examples.join([batch, own_training.balanced(rng, size // 2)])
        return finder_loss(network, batch, rng)

    def validation_loss() -> float:
        rng = np.random.default_rng(0)
        losses = [
            finder_loss(network, batch, rng).item() * len(batch)
            for batch in validation.batches(BATCH)
        ]
        loss = sum(losses) / len(validation)
        if own_validation:
            loss += finder_loss(network, own_validation.balanced(rng, 2 * BATCH), rng).item()
        return loss

    def test() -> dict[str, float]:
        if not own_test:
            return {}
        batch = own_test.balanced(np.random.default_rng(0), 2 * BATCH)
        said = real_logit(answer(network, batch, layout.SYMMETRIES[0])).cpu().numpy() > 0
        return {"test_accuracy": float(np.mean(said == batch.real))}

    return Job(
        network=network,
        inputs={"view": (layout.CHANNELS, layout.FEATURES), "context": (len(layout.CONTEXT),)},
        batch_loss=batch_loss,
        validation_loss=validation_loss,
        test=test,
        calibrate=lambda: calibration_of(network, tuned, lambda each: calibrate(each, validation)),
        learning_rate=_FINE_TUNING_RATE if tuned else _RETRAINING_RATE if start else _LEARNING_RATE,
        # A tenth of a user's labels are too few to choose a step by.
        schedule=Schedule(checks=8, weight_decay=0, keep_best=False)
        if original
        # On mocks alone most of the gain comes at the end, as the rate falls to zero.
        else Schedule(short_floats=True, keep_best=bool(cubes)),
    )


def _labelled(cubes: list[Labelled], version: int) -> tuple[Examples, Examples, Examples]:
    rng = np.random.default_rng(0)
    parts = [
        labelled_examples(*each, rng, version)
        for each in zip(cubes, split_labels(cubes), split_rejected(cubes), strict=True)
    ]
    training, validation, test = (Examples.join(list(each)) for each in zip(*parts, strict=True))
    if not training.real.any():
        raise InputError("No label has a peak near it. Check that the labels are for these cubes.")
    return training, validation, test
