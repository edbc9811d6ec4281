"""A classifier: members that each have a trunk for every band, and that vote on turned views."""

import math
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from radiosift.models.networks.dihedral import ORDER, symmetry
from radiosift.models.networks.fovea import CHANNELS, VIEW_SIDE, Fovea
from radiosift.models.networks.layers import dense
from radiosift.models.networks.trunks import make_trunk

_NUMBER_WIDTH = 16
# So many members differ enough that one view each will do, at half the cost.
_VOTES, _CROWD = 10, 5
_HEAD_WIDTH = 96


@dataclass(frozen=True, kw_only=True)
class Design:
    """`network` names a trunk, or several with commas, which the members take in turn."""

    network: str
    classes: int
    bands: int = 1
    numbers: int = 0
    members: int = 1
    dropout: float = 0.2
    batch_norm: bool = True

    def trunk(self, member: int) -> str:
        names = self.network.split(",")
        return names[member % len(names)]


class Member(nn.Module):
    def __init__(self, design: Design, number: int, pretrained: bool) -> None:
        super().__init__()
        self.fovea = Fovea()
        name = design.trunk(number)
        self.trunks = nn.ModuleList(
            make_trunk(name, design.batch_norm, pretrained) for _ in range(design.bands)
        )
        with torch.no_grad():
            blank = torch.zeros(1, CHANNELS, VIEW_SIDE, VIEW_SIDE)
            width = self.trunks[0].eval()(blank).shape[1]
        self.numbers = dense(design.numbers, _NUMBER_WIDTH, False) if design.numbers else None
        self.width = width * design.bands + _NUMBER_WIDTH * bool(design.numbers)
        self.dropout = nn.Dropout(design.dropout)
        self.head = nn.Linear(self.width, design.classes)
        # Adam moves every weight alike, so a wide head would otherwise learn too fast.
        self.gain = math.sqrt(_HEAD_WIDTH / self.width)

    def embed(self, view: Tensor, numbers: Tensor | None) -> Tensor:
        """From the fovea's views (n, band, y, x) and numbers (n, k), to (n, width)."""
        parts = []
        for band, trunk in enumerate(self.trunks):
            channels = self.fovea.stretch(view[:, band : band + 1])
            if self.training:
                channels = channels.contiguous(memory_format=torch.channels_last)
            parts.append(trunk(channels))
        if self.numbers is not None:
            parts.append(self.numbers(numbers))
        return torch.cat(parts, dim=1) * self.gain

    def forward(self, view: Tensor, numbers: Tensor | None) -> Tensor:
        return self.head(self.dropout(self.embed(view, numbers)))


class Ensemble(nn.Module):
    """Pictures (n, band, y, x) to logits, averaged over members, turns and reflections."""

    def __init__(self, design: Design, pretrained: bool = False) -> None:
        super().__init__()
        self.fovea = Fovea()
        self.members = nn.ModuleList(
            Member(design, number, pretrained) for number in range(design.members)
        )

    @property
    def voters(self) -> list[Member]:
        """`members`, with their type."""
        return cast(list[Member], list(self.members))

    def forward(self, pictures: Tensor, numbers: Tensor | None = None) -> Tensor:
        views = self.views(pictures)
        votes = [self.vote(number, views, numbers) for number in range(len(self.members))]
        return torch.stack(votes).mean(0)

    def views(self, pictures: Tensor) -> tuple[Tensor, ...]:
        """Upright and turned by 45 degrees. The square's symmetries give 16 from these."""
        half = math.sqrt(0.5)
        grid = self.fovea.grid
        places = torch.cat([grid, grid @ grid.new_tensor([[half, half], [-half, half]])])
        return self.fovea(pictures, places.expand(pictures.shape[0], -1, -1, -1)).chunk(2, dim=2)

    def vote(self, number: int, views: tuple[Tensor, ...], numbers: Tensor | None) -> Tensor:
        """One member's logits. Each member takes other views; one alone takes eight."""
        members = len(self.members)
        count = 1 if members >= _CROWD else min(_VOTES // members, ORDER)
        turns = [number * count + each for each in range(count)]
        # A Gray code visits all eight symmetries, and every other one is a reflection.
        seen = [symmetry(views[(n + n // ORDER) % 2], (n ^ n >> 1) % ORDER) for n in turns]
        repeated = None if numbers is None else numbers.repeat(count, 1)
        return self.members[number](torch.cat(seen), repeated).unflatten(0, (count, -1)).mean(0)
