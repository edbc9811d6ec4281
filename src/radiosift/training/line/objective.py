"""What the finder network is trained to do."""

from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from radiosift.models import line_layout as layout
from radiosift.training.line.examples import BYTE_STEP, Examples

BATCH = 512

_DETECTION_WEIGHT, _POPULATION_WEIGHT = 12.0, 4.0
_DRIFT_WEIGHT, _LOGIT_SLACK, _IRRELEVANT_LOGIT = 16.0, 0.3, -5.0
_ESTIMATE_WEIGHTS = torch.tensor(
    [
        {"log_flux": 3.0, "log_w20": 2.0, "x": 0.7, "y": 0.7}.get(name, 1.0)
        for name in layout.ESTIMATES
    ]
)


def answer(network: nn.Module, examples: Examples, symmetry: layout.Symmetry) -> Tensor:
    """The network's answers when shown transformed examples, turned back to the original frame."""
    device = next(network.parameters()).device
    view, order, context, back = (
        torch.as_tensor(each, device=device)
        for each in (
            examples.view,
            symmetry.order,
            symmetry.context(examples.context),
            symmetry.answers.T,
        )
    )
    view = (view.flip(1) if symmetry.flip_z else view).float().mul_(BYTE_STEP)
    return network(view.gather(2, order.expand_as(view)), context) @ back


def with_views_on_gpu(examples: Examples) -> Examples:
    """Keep the views on the GPU if there is one with room, since copying them is most of a step."""
    if not torch.cuda.is_available() or examples.view.nbytes > torch.cuda.mem_get_info()[0] / 2:
        return examples
    return replace(examples, view=cast(np.ndarray, torch.from_numpy(examples.view).cuda()))


def drift_loss(
    network: nn.Module, original: nn.Module, examples: Examples, rng: np.random.Generator
) -> Tensor:
    """How far the answers have moved from those of the network that is being fine-tuned.

    The few mocks of a fine-tuning would be learned by heart, if their truth were the target.
    """
    symmetry = layout.SYMMETRIES[rng.integers(len(layout.SYMMETRIES))]
    answers = answer(network, examples, symmetry)
    with torch.no_grad():
        before = answer(original, examples, symmetry)
    # Scores rank candidates well beyond the range in which their probabilities differ.
    logits = [each[..., layout.LOGIT].clamp(min=_IRRELEVANT_LOGIT) for each in (answers, before)]
    chance = before[..., layout.LOGIT].softmax(dim=1) * real_logit(before).sigmoid()[:, None]
    scale = 1 + _LOGIT_SLACK * before.abs()
    scale[..., layout.MEDIANS], scale[..., layout.SCALES] = before[..., layout.SCALES].exp(), 1
    moved = ((answers - before) / scale).square()[..., layout.LOGIT + 1 :].sum(dim=2)
    detection = ((logits[0] - logits[1]) / scale[..., layout.LOGIT]).square().mean(dim=1)
    return (_DRIFT_WEIGHT * detection + (chance * moved).sum(dim=1)).mean()


def real_logit(answers: Tensor) -> Tensor:
    """Of being real, in any population."""
    return answers[..., layout.LOGIT].logsumexp(dim=1)


def finder_loss(network: nn.Module, examples: Examples, rng: np.random.Generator) -> Tensor:
    """Negative log-likelihood of the labels and, where they are known, of the true parameters."""
    answers = answer(network, examples, layout.SYMMETRIES[rng.integers(len(layout.SYMMETRIES))])
    target, weight, population = (
        torch.from_numpy(each).to(answers.device)
        for each in (examples.target, examples.weight, examples.population % answers.shape[1])
    )
    real = target[:, layout.LOGIT]
    detection = functional.binary_cross_entropy_with_logits(real_logit(answers), real, weight)
    # Labels give no true values at all, and a source that is not a disc has no inclination.
    known, target = ~target.isnan(), target.nan_to_num()
    kind = functional.cross_entropy(answers[..., layout.LOGIT], population, reduction="none")
    answers = answers.take_along_dim(population[:, None, None], dim=1)[:, 0]
    log_scale = answers[:, layout.SCALES].clamp(min=-5)
    miss = (answers[:, layout.MEDIANS] - target[:, layout.MEDIANS]).abs()
    measurement = (miss * torch.exp(-log_scale) + log_scale) * known[:, layout.MEDIANS]
    measurement = measurement @ _ESTIMATE_WEIGHTS.to(answers.device)
    for part in (layout.KINEMATIC, layout.ELONGATION):
        kappa = torch.sqrt(answers[:, part].square().sum(dim=1) + 1e-6)
        agreement = (answers[:, part] * target[:, part]).sum(dim=1)
        surprise = torch.log(torch.special.i0e(kappa)) + kappa - agreement
        measurement = measurement + surprise * known[:, part.start]
    measurement = measurement + _POPULATION_WEIGHT * kind * known[:, layout.MEDIANS.start]
    return _DETECTION_WEIGHT * detection + (measurement * real).mean()
