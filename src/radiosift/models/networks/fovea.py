"""Look at a picture as an eye does: sharply in the middle, and coarsely far out.

Most radio galaxies are a few beams long and some are fifty. One small view with pixels that grow
outward resolves the first and holds the second, and lines through the host stay straight.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

VIEW_SIDE = 32
CHANNELS = 3

_REACH_PIX = 60.0
_GROWTH = 3.0
_SHARPEST_PIX = 1.5


class Fovea(nn.Module):
    grid: Tensor
    spacing: Tensor

    def __init__(self) -> None:
        super().__init__()
        axis = (torch.arange(VIEW_SIDE) + 0.5) * 2 / VIEW_SIDE - 1
        places = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), dim=-1)
        radius, scale = places.norm(dim=-1), _REACH_PIX / math.sinh(_GROWTH)
        grid = places * (scale * torch.sinh(_GROWTH * radius) / radius)[..., None]
        spacing = scale * _GROWTH * torch.cosh(_GROWTH * radius) * 2 / VIEW_SIDE
        self.register_buffer("grid", grid, persistent=False)
        self.register_buffer("spacing", spacing, persistent=False)

    def forward(self, pictures: Tensor, places: Tensor, blur: Tensor | float = 0.0) -> Tensor:
        """Sample pictures (n, band, y, x) at `places`: some copies of `grid`, moved and stacked.

        `places` has shape (n, copies * VIEW_SIDE, VIEW_SIDE, 2), in pixels from the middle.
        """
        spacing = self.spacing.repeat(places.shape[1] // VIEW_SIDE, 1) / _SHARPEST_PIX
        places = places * (2 / pictures.shape[-1])
        view = functional.grid_sample(pictures, places, align_corners=False)
        # Where samples are far apart they come from binned copies, so that none misses a hot spot.
        for share in ((spacing - 1 + blur).clamp(0, 1), (spacing / 2 - 1).clamp(0, 1)):
            pictures = functional.avg_pool2d(pictures, 2)
            coarse = functional.grid_sample(pictures, places, align_corners=False)
            view = view + share * (coarse - view)
        return view

    def stretch(self, view: Tensor) -> Tensor:
        """One band (n, 1, y, x) as CHANNELS: linear, logarithmic, and the size of each pixel."""
        sizes = (self.spacing.log() / 2).expand_as(view)
        return torch.cat([2 * view, torch.log1p(60 * view) / 3, sizes], dim=1)
