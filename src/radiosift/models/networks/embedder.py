"""The network that describes a picture of a source in a few numbers."""

import torch
from torch import Tensor, nn

from radiosift.models.embedder_layout import OUTPUTS

_TRUNK_WIDTH = 256


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class EmbedderNetwork(nn.Module):
    """Pictures (n, 1, SIDE, SIDE) to answers (n, OUTPUTS).

    Local patterns are averaged over the whole picture and over its middle, where the source is.
    """

    def __init__(self) -> None:
        super().__init__()
        self.early = nn.Sequential(
            _convolution(1, 16, 4, 2),
            _convolution(16, 32, 4, 2),
            _convolution(32, 64, 4, 2),
        )
        self.blocks = nn.ModuleList(_convolution(64, 64) for _ in range(2))
        self.spread = _convolution(64, 160, 1)
        self.trunk = nn.Sequential(nn.Linear(2 * 160, _TRUNK_WIDTH), nn.SiLU())
        self.head = nn.Linear(2 * 160 + _TRUNK_WIDTH, OUTPUTS)

    def forward(self, picture: Tensor) -> Tensor:
        x = self.early(picture.contiguous(memory_format=torch.channels_last))
        for block in self.blocks:
            x = x + block(x)
        pooled = pool(self.spread(x)) - 0.5
        return self.head(torch.cat([pooled, self.trunk(pooled)], dim=1))


def pool(maps: Tensor) -> Tensor:
    """The roots of the means of non-negative maps, over all of each and over its middle."""
    edge = maps.shape[2] // 4
    middle = maps[:, :, edge:-edge, edge:-edge]
    return torch.sqrt(torch.cat([maps.mean((2, 3)), middle.mean((2, 3))], dim=1) + 1e-3)
