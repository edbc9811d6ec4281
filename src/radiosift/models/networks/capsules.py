"""A capsule network, with routing by agreement (Sabour, Frosst & Hinton 2017)."""

import torch
from torch import Tensor, nn

from radiosift.models.networks.fovea import CHANNELS
from radiosift.models.networks.layers import convolution

_KINDS, _PRIMARY_SIZE, _PLACES = 6, 8, 16
_CAPSULES, _SIZE = 8, 12
_ROUNDS = 3


class Capsules(nn.Module):
    """Gives the upper capsules' vectors and lengths, so that it needs no capsule for each class."""

    def __init__(self, norm: bool) -> None:
        super().__init__()
        self.primary = nn.Sequential(
            convolution(CHANNELS, 24, norm, size=4, stride=2),
            convolution(24, 48, norm, size=4, stride=2),
            nn.Conv2d(48, _KINDS * _PRIMARY_SIZE, 4, 2, 1),
        )
        shape = _KINDS * _PLACES, _PRIMARY_SIZE, _CAPSULES * _SIZE
        self.poses = nn.Parameter(0.2 * torch.randn(shape))

    def forward(self, view: Tensor) -> Tensor:
        parts = self.primary(view).permute(0, 2, 3, 1).reshape(-1, len(self.poses), _PRIMARY_SIZE)
        votes = (_squash(parts).transpose(0, 1) @ self.poses).transpose(0, 1)
        votes = votes.unflatten(2, (_CAPSULES, _SIZE))
        agreement = torch.zeros_like(votes[..., :1])
        for _ in range(_ROUNDS - 1):
            upper = _squash((agreement.softmax(2) * votes.detach()).sum(1, keepdim=True))
            agreement = agreement + (votes.detach() * upper).sum(3, keepdim=True)
        upper = _squash((agreement.softmax(2) * votes).sum(1))
        return torch.cat([upper.flatten(1), upper.norm(dim=2)], dim=1)


def _squash(vectors: Tensor) -> Tensor:
    """Keep each direction, and bring its length under one."""
    square = vectors.square().sum(-1, keepdim=True)
    return vectors * (square + 1e-8).sqrt() / (1 + square)
