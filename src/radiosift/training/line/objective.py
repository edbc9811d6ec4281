"""What the finder network is trained to do."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from radiosift.models import line_layout as layout
from radiosift.training.line.examples import BYTE_STEP, Examples

BATCH = 512

_DETECTION_WEIGHT = 12.0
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
    view = torch.from_numpy(symmetry.views(examples.view)).to(device).float().mul_(BYTE_STEP)
    context = torch.from_numpy(symmetry.context(examples.context)).to(device)
    return network(view, context) @ torch.from_numpy(symmetry.answers.T).to(device)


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
    chance = before[:, layout.LOGIT].sigmoid()
    # Scores rank candidates well beyond the range in which their probabilities differ.
    logits = [each[:, layout.LOGIT].clamp(min=_IRRELEVANT_LOGIT) for each in (answers, before)]
    scale = 1 + _LOGIT_SLACK * before.abs()
    scale[:, layout.MEDIANS], scale[:, layout.SCALES] = before[:, layout.SCALES].exp(), 1
    moved = ((answers - before) / scale).square()[:, layout.LOGIT + 1 :].sum(dim=1)
    detection = ((logits[0] - logits[1]) / scale[:, layout.LOGIT]).square()
    return (_DRIFT_WEIGHT * detection + chance * moved).mean()


def finder_loss(network: nn.Module, examples: Examples, rng: np.random.Generator) -> Tensor:
    """Negative log-likelihood of the labels and, where they are known, of the true parameters."""
    answers = answer(network, examples, layout.SYMMETRIES[rng.integers(len(layout.SYMMETRIES))])
    target, weight = (
        torch.from_numpy(a).to(answers.device) for a in (examples.target, examples.weight)
    )
    real = target[:, layout.LOGIT]
    detection = functional.binary_cross_entropy_with_logits(answers[:, layout.LOGIT], real, weight)
    measured = real * ~target.isnan().any(dim=1)
    target = target.nan_to_num()
    log_scale = answers[:, layout.SCALES].clamp(min=-5)
    miss = (answers[:, layout.MEDIANS] - target[:, layout.MEDIANS]).abs()
    measurement = (miss * torch.exp(-log_scale) + log_scale) @ _ESTIMATE_WEIGHTS.to(answers.device)
    for part in (layout.KINEMATIC, layout.ELONGATION):
        kappa = torch.sqrt(answers[:, part].square().sum(dim=1) + 1e-6)
        agreement = (answers[:, part] * target[:, part]).sum(dim=1)
        measurement = measurement + torch.log(torch.special.i0e(kappa)) + kappa - agreement
    return _DETECTION_WEIGHT * detection + (measurement * measured).mean()
