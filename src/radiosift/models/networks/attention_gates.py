"""Attention gates: coarse maps choose where to pool finer ones (Schlemper et al. 2019)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from radiosift.models.networks.fovea import CHANNELS
from radiosift.models.networks.layers import convolution

_WIDTHS = (24, 48, 64)
_GATE_WIDTH = 16


class _Gate(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fine = nn.Conv2d(width, _GATE_WIDTH, 1)
        self.coarse = nn.Conv2d(_WIDTHS[-1], _GATE_WIDTH, 1, bias=False)
        self.score = nn.Conv2d(_GATE_WIDTH, 1, 1)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        guide = functional.interpolate(self.coarse(coarse), fine.shape[2:], mode="bilinear")
        weights = self.score((self.fine(fine) + guide).relu()).flatten(2).softmax(2)
        return (fine.flatten(2) * weights).sum(2)


class AttentionGates(nn.Module):
    def __init__(self, norm: bool) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(
                convolution(before, width, norm, size=4, stride=2), convolution(width, width, norm)
            )
            for before, width in zip((CHANNELS, *_WIDTHS), _WIDTHS, strict=False)
        )
        self.gates = nn.ModuleList(map(_Gate, _WIDTHS))

    def forward(self, view: Tensor) -> Tensor:
        maps = [view]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        pooled = [gate(fine, maps[-1]) for gate, fine in zip(self.gates, maps[1:], strict=True)]
        return torch.cat(pooled, dim=1)
