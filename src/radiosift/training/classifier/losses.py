"""The ways in which a member of a classifier can learn. Each gives the loss of one batch."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from radiosift.models.networks.classifier import Member
from radiosift.training.classifier.batches import BATCH, Batches
from radiosift.training.classifier.generative import Gan

_SMOOTHING = 0.1
_GENERATED = BATCH // 4
_WEAK, _STRONG, _SURE = 0.3, 1.7, 0.9
_MARGIN = 4.0
_PROTOTYPE_VIEWS = 10 * BATCH


def supervised(
    member: Member, batches: Batches, rng: np.random.Generator, gan: Gan | None = None
) -> Tensor:
    rows = batches.draw(rng)
    views = batches.views(rows)
    if gan is not None:
        with torch.no_grad():
            views[:_GENERATED] = gan.sample(batches.labels(rows[:_GENERATED]))
    return _cross_entropy(member(views, batches.numbers(rows)), batches, rows)


def fixmatch(member: Member, batches: Batches, rng: np.random.Generator) -> Tensor:
    """A sure answer on a mildly changed source labels a strongly changed one (Sohn et al. 2020)."""
    known, others = batches.draw(rng, BATCH // 2), rng.choice(batches.everything, BATCH)
    with torch.no_grad():
        weak = member(batches.views(others, _WEAK), batches.numbers(others))
        chances, guesses = weak.softmax(1).max(1)
    views = torch.cat([batches.views(known), batches.views(others, _STRONG)])
    logits = member(views, batches.numbers(np.r_[known, others]))
    agreement = functional.cross_entropy(
        logits[len(known) :], guesses, reduction="none", label_smoothing=_SMOOTHING
    )
    taught = _cross_entropy(logits[: len(known)], batches, known)
    return taught + (agreement * (chances > _SURE)).mean()


def siamese(member: Member, batches: Batches, rng: np.random.Generator) -> Tensor:
    """Over all pairs, draw those of one class together and push the others a margin apart."""
    rows = batches.draw(rng)
    places, labels = member.embed(batches.views(rows), batches.numbers(rows)), batches.labels(rows)
    distances, same = torch.cdist(places, places), labels[:, None] == labels
    errors = torch.where(same, distances, (_MARGIN - distances).relu()).square() / _MARGIN
    return errors[same].mean() + errors[~same].sum() / (~same).sum().clamp(min=1)


@torch.no_grad()
def place_prototypes(member: Member, batches: Batches) -> None:
    """Make the head choose the class whose mean is nearest, which is a linear rule."""
    rng, labels = np.random.default_rng(0), batches.examples.labels[batches.labelled]
    for kind in range(len(member.head.bias)):
        rows = rng.choice(batches.labelled[labels == kind], _PROTOTYPE_VIEWS)
        mean = member.embed(batches.views(rows), batches.numbers(rows)).mean(0)
        member.head.weight[kind] = 2 * mean / _MARGIN
        member.head.bias[kind] = -mean.square().sum() / _MARGIN


def _cross_entropy(logits: Tensor, batches: Batches, rows: np.ndarray) -> Tensor:
    shifted = logits + batches.tensor(batches.offsets)
    return functional.cross_entropy(shifted, batches.labels(rows), label_smoothing=_SMOOTHING)
