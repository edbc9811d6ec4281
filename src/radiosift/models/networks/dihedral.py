"""Convolutions that are equivariant to quarter turns and reflections (Cohen & Welling 2016)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from radiosift.models.networks.fovea import CHANNELS

ORDER = 8


def symmetry(maps: Tensor, number: int) -> Tensor:
    """One of the square's ORDER symmetries, applied to the last two axes."""
    maps = maps.transpose(-1, -2) if number & 4 else maps
    axes = [axis for axis, bit in ((-1, 1), (-2, 2)) if number & bit]
    return maps.flip(axes) if axes else maps


def _quotients() -> list[list[int]]:
    """[g][h] is the symmetry that, followed by g, gives h."""
    mark = torch.arange(4).view(2, 2)
    images = [symmetry(mark, each).tolist() for each in range(ORDER)]
    products = [
        [symmetry(symmetry(mark, k), g).tolist() for k in range(ORDER)] for g in range(ORDER)
    ]
    return [[row.index(image) for image in images] for row in products]


class _Convolution(nn.Module):
    """Each field has ORDER maps, one for each symmetry of its kernel. The first layer lifts."""

    kernel_order: Tensor

    def __init__(
        self, before: int, after: int, norm: bool, halve: bool, lift: bool = False
    ) -> None:
        super().__init__()
        size, depth = 4 if halve else 3, 1 if lift else ORDER
        shape = after, before, depth, size, size
        self.weight = nn.Parameter(torch.randn(shape) * (before * depth * size**2) ** -0.5)
        places = torch.arange(self.weight.numel()).view(shape)
        turned = [
            symmetry(places if lift else places[:, :, row], g) for g, row in enumerate(_quotients())
        ]
        order = torch.stack(turned, dim=1).reshape(after * ORDER, before * depth, size, size)
        self.register_buffer("kernel_order", order, persistent=False)
        self.norm = nn.BatchNorm3d(after) if norm else nn.Identity()
        self.stride = 2 if halve else 1

    def forward(self, maps: Tensor) -> Tensor:
        kernels = self.weight.flatten()[self.kernel_order]
        fields = functional.conv2d(maps, kernels, None, self.stride, 1).unflatten(1, (-1, ORDER))
        return self.norm(fields).relu().flatten(1, 2)


class _Invariant(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        fields = maps.unflatten(1, (-1, ORDER)).flatten(2)
        return torch.cat([fields.mean(2), fields.amax(2)], dim=1)


def dihedral(norm: bool) -> nn.Module:
    return nn.Sequential(
        _Convolution(CHANNELS, 4, norm, halve=True, lift=True),
        _Convolution(4, 6, norm, halve=True),
        _Convolution(6, 8, norm, halve=False),
        _Convolution(8, 12, norm, halve=True),
        _Convolution(12, 16, norm, halve=False),
        _Invariant(),
    )
