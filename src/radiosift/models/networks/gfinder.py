"""gfinder's patch classifier."""

from itertools import pairwise

from torch import nn

_FILTERS = (1, 8, 12, 16)
_DENSE = (128, 16)
_DROPOUT = 0.5


def gfinder_network(patch: int, discard: int) -> nn.Sequential:
    """Patches (n, 1, patch, patch) to the logits of noise and of galaxy, (n, 2)."""
    kernel = 3 if discard >= 3 else 5
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(_FILTERS):
        layers += [
            nn.Conv2d(inputs, outputs, kernel, padding="same"),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
        ]
    layers.append(nn.Flatten())
    for inputs, outputs in pairwise((_FILTERS[-1] * patch**2, *_DENSE)):
        layers += [
            nn.Linear(inputs, outputs),
            nn.BatchNorm1d(outputs),
            nn.ReLU(),
            nn.Dropout(_DROPOUT),
        ]
    return nn.Sequential(*layers, nn.Linear(_DENSE[-1], 2))
