"""A network on spokes and rings, in which turning a source only slides its maps round.

Spokes are the rows, since runtimes join rows far more quickly than columns.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from radiosift.models.networks.fovea import CHANNELS
from radiosift.models.networks.layers import Residual, Size, convolution

_RINGS, _SPOKES = 24, 32
_WIDTH = 24


class _Unroll(nn.Module):
    places: Tensor

    def __init__(self) -> None:
        super().__init__()
        radii = torch.linspace(0.03, 0.97, _RINGS)[:, None]
        angles = (torch.arange(_SPOKES)[:, None] + 0.5) * 2 * math.pi / _SPOKES
        places = radii * torch.stack([angles.cos(), angles.sin()], dim=-1)
        self.register_buffer("places", places, persistent=False)

    def forward(self, view: Tensor) -> Tensor:
        places = self.places.expand(view.shape[0], -1, -1, -1)
        rings = functional.grid_sample(view, places, align_corners=False)
        return rings.contiguous(memory_format=torch.channels_last) if self.training else rings


class _Wrap(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([maps[:, :, -1:], maps, maps[:, :, :1]], dim=2)


class _Opposite(nn.Module):
    """Put each direction beside the opposite one: a straight source has a lobe in both."""

    def forward(self, maps: Tensor) -> Tensor:
        near, far = maps.chunk(2, dim=2)
        return torch.cat([maps, torch.cat([far, near], dim=2)], dim=1)


class _Strongest(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.flatten(2).amax(2)


def polar(norm: bool) -> nn.Module:
    def ring(before: int, after: int, size: int = 3, stride: Size = 1) -> nn.Module:
        return nn.Sequential(_Wrap(), convolution(before, after, norm, size, stride, (0, 1)))

    return nn.Sequential(
        _Unroll(),
        ring(CHANNELS, _WIDTH, 4, 2),
        Residual(ring(_WIDTH, _WIDTH)),
        ring(_WIDTH, 2 * _WIDTH, 3, (1, 2)),
        Residual(ring(2 * _WIDTH, 2 * _WIDTH)),
        ring(2 * _WIDTH, 2 * _WIDTH, 4, 2),
        _Opposite(),
        convolution(4 * _WIDTH, 4 * _WIDTH, norm, (1, _RINGS // 8), padding=0),
        _Wrap(),
        convolution(4 * _WIDTH, 4 * _WIDTH, norm, (3, 1), padding=0),
        _Strongest(),
    )
