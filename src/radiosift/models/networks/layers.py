"""The layers that classifiers are built from. `norm` adds batch normalisation."""

from torch import Tensor, nn

Size = int | tuple[int, int]


class Residual(nn.Module):
    def __init__(self, change: nn.Module) -> None:
        super().__init__()
        self.change = change

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.change(maps)


def convolution(
    before: int, after: int, norm: bool, size: Size = 3, stride: Size = 1, padding: Size = 1
) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(before, after, size, stride, padding, bias=not norm),
        nn.BatchNorm2d(after) if norm else nn.Identity(),
        nn.ReLU(inplace=True),
    )


def dense(before: int, after: int, norm: bool) -> nn.Module:
    return nn.Sequential(
        nn.Linear(before, after, bias=not norm),
        nn.BatchNorm1d(after) if norm else nn.Identity(),
        nn.ReLU(inplace=True),
    )
