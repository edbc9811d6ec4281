"""Muon, which trains small dense networks in about half the steps that Adam needs.

PyTorch's own Muon works in bfloat16, which most CPUs emulate very slowly.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

# The quintic Newton-Schulz iteration of Jordan et al. (2024), as in torch.optim.Muon.
_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4


class Muon(torch.optim.Optimizer):
    """Momentum, with each matrix's update made nearly orthogonal and scaled as Adam's would be.

    A convolution's kernel is a matrix with a row for each output channel.
    """

    def __init__(
        self, matrices: Iterable[Tensor], lr: float, weight_decay: float, momentum: float
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "beta": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 1 - group["beta"])
                update = _orthogonalise(matrix.grad.lerp(momentum, group["beta"]).flatten(1))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                rate = 0.2 * group["lr"] * max(update.shape) ** 0.5
                matrix.sub_(update.reshape(matrix.shape), alpha=rate)


def _orthogonalise(matrix: Tensor) -> Tensor:
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    a, b, c = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if tall else x
