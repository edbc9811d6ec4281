"""Random changes to a source that leave its class alone."""

import math
from collections.abc import Collection

import torch
from torch import Tensor

from radiosift.models.networks.fovea import Fovea

_SHIFT_PIX, _FAR_SHIFT_PIX, _FAR_SHARE = 0.8, 3.0, 0.1
_ZOOM, _SHEAR = 0.12, 0.06
_BLUR, _GAMMA, _GAIN, _FLOOR = 0.7, 0.2, 0.1, 0.05


def augmented(
    fovea: Fovea, pictures: Tensor, kinds: Collection[str], strength: float = 1
) -> Tensor:
    """The fovea's view of each picture (n, band, y, x). Its bands are all changed alike."""
    count, device = len(pictures), pictures.device

    def normal(kind: str, spread: float, *shape: int) -> Tensor:
        return torch.randn(count, *shape, device=device) * spread * strength * (kind in kinds)

    def uniform(kind: str, *shape: int) -> Tensor:
        return torch.rand(count, *shape, device=device) * (kind in kinds)

    angle = 2 * math.pi * uniform("rotations")
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    mirror = torch.where(uniform("flips", 1, 2) > 0.5, -1, 1)
    zoom = (torch.eye(2, device=device) + normal("zoom", _SHEAR, 2, 2)) * mirror
    matrix = turn @ zoom * normal("zoom", _ZOOM, 1, 1).exp()
    # Some catalogues centre a source on its light, well away from its host.
    far = uniform("shifts", 1, 1) > 1 - _FAR_SHARE
    shift = normal("shifts", 1, 1, 2) * torch.where(far, _FAR_SHIFT_PIX, _SHIFT_PIX)
    places = (fovea.grid.view(-1, 2) @ matrix + shift).view(count, *fovea.grid.shape)
    # Resampling blurs, and another survey's noise puts the floor elsewhere.
    view = fovea(pictures, places, _BLUR * uniform("zoom", 1, 1, 1) ** 3)
    view = (view - _FLOOR * strength * uniform("contrast", 1, 1, 1) ** 3).clamp(min=0)
    view = view ** normal("contrast", _GAMMA, 1, 1, 1).exp()
    return view * normal("brightness", _GAIN, 1, 1, 1).exp()
