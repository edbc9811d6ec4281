"""The network that judges an image's Gaussians, and links them into sources."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from radiosift.models import continuum_layout as layout
from radiosift.models.continuum_layout import Kind

_WIDTH, _LINK_WIDTH, _THIRD_WIDTH = 96, 64, 24
_PLAIN_SLOPE = 4.0


class _MessageBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner, self.outer = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.outer(functional.relu(self.inner(x)))


class ContinuumNetwork(nn.Module):
    """From the inputs to the answers that `image_views` describes.

    Each link is judged in its own frame, with the other neighbours placed along and across it.
    That shows a core between two lobes, a lobe opposite, or a better partner.
    """

    def __init__(self) -> None:
        super().__init__()
        self.own = nn.Sequential(nn.Linear(layout.OWN, _WIDTH), _MessageBlock(_WIDTH))
        self.link = nn.Linear(layout.LINK - 2, _LINK_WIDTH)
        self.own_to_link = nn.Linear(_WIDTH, _LINK_WIDTH)
        self.as_first, self.as_third = (nn.Linear(_LINK_WIDTH, _THIRD_WIDTH) for _ in range(2))
        self.placing = nn.Linear(5, _THIRD_WIDTH)
        self.thirds = nn.Linear(_THIRD_WIDTH, _LINK_WIDTH)
        self.alone, self.in_company = _MessageBlock(_LINK_WIDTH), _MessageBlock(_LINK_WIDTH)
        self.context = nn.Sequential(nn.Linear(layout.CONTEXT, _LINK_WIDTH))
        self.odds = nn.Linear(_LINK_WIDTH, 1)
        self.gather = nn.Linear(_LINK_WIDTH, _WIDTH)
        self.verdict = nn.Sequential(_MessageBlock(_WIDTH), nn.Linear(_WIDTH, 1 + len(Kind)))
        self.crowding = nn.Linear(layout.CONTEXT, 1, bias=False)

    def forward(self, own: Tensor, links: Tensor, context: Tensor) -> Tensor:
        # Significance alone gives a good score, and a safe one on unfamiliar data.
        plain = _PLAIN_SLOPE * own[:, layout.SIGNIFICANCE, None] - 1
        own, exists = self.own(own), links[:, :, 2:3]
        x = self.alone(self.link(links[:, :, 2:]) + self.own_to_link(own)[:, None])
        thirds = self.as_first(x)[:, :, None] + self.as_third(x)[:, None]
        thirds = functional.relu(thirds + self.placing(_placing(links[:, :, :2])))
        others = exists[:, None] * (1 - torch.eye(layout.NEIGHBOURS, device=x.device))[:, :, None]
        company = self.thirds((thirds * others).amax(dim=2))
        odds = self.odds(self.in_company(x + company + self.context(context)[:, None]))
        verdict = self.verdict(own + self.gather((functional.relu(x) * exists).amax(dim=1)))
        parts = [
            plain + 3 * verdict[:, :1],
            self.crowding(context),
            verdict[:, 1:],
            2 * odds[:, :, 0] - 3,
        ]
        return torch.cat(parts, dim=1)


def _placing(offsets: Tensor) -> Tensor:
    """Shape (n, link, third, 5): where each third lies, if the link runs from 0 to 1."""
    x, y = offsets[:, :, :1], offsets[:, :, 1:]
    length2 = x * x + y * y + 0.05
    along = (x * x.transpose(1, 2) + y * y.transpose(1, 2)) / length2
    across = (x * y.transpose(1, 2) - y * x.transpose(1, 2)).abs() / length2
    near = [torch.exp(-6 * ((along - place) ** 2 + across**2)) for place in (-1.0, 0.5, 2.0)]
    return 2 * torch.stack([torch.tanh(along - 0.5), torch.tanh(2 * across), *near], dim=3)
