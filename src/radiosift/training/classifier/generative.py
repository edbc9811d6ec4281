"""Networks that draw views: a GAN for more examples, and an autoencoder for pretraining."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from radiosift.models.networks.classifier import Member
from radiosift.training.classifier.batches import BATCH, Batches

_CODE = 32


def _decoder(width: int, bands: int) -> nn.Module:
    """From a code to the square root of a view."""
    layers: list[nn.Module] = [nn.Linear(width, 48 * 16), nn.Unflatten(1, (48, 4, 4))]
    for before, after in ((48, 32), (32, 16), (16, bands)):
        layers += [nn.BatchNorm2d(before), nn.ReLU(), nn.ConvTranspose2d(before, after, 4, 2, 1)]
    return nn.Sequential(*layers)


class Autoencoder(nn.Module):
    """Teaches a member's trunks, with no labels, to keep what is needed to redraw a source."""

    def __init__(self, member: Member) -> None:
        super().__init__()
        self.member, self.narrow = member, nn.Linear(member.width, _CODE)
        self.decoder = _decoder(_CODE, len(member.trunks))

    def loss(self, batches: Batches, rng: np.random.Generator) -> Tensor:
        rows = rng.choice(batches.everything, BATCH)
        views = batches.views(rows)
        code = self.narrow(self.member.embed(views, batches.numbers(rows)))
        return 100 * functional.mse_loss(self.decoder(code), views.sqrt())


class Gan(nn.Module):
    """Draws views of a given class. It has a hinge loss and a score for each class."""

    def __init__(self, classes: int, bands: int) -> None:
        super().__init__()
        self.classes = classes
        self.generator = _decoder(_CODE + classes, bands)
        layers: list[nn.Module] = []
        for before, after in ((bands, 16), (16, 32), (32, 48)):
            layers += [nn.Conv2d(before, after, 4, 2, 1), nn.LeakyReLU(0.2)]
        self.critic = nn.Sequential(*layers, nn.Flatten(), nn.Linear(48 * 16, classes + 1))

    def sample(self, labels: Tensor) -> Tensor:
        return self._roots(labels).clamp(0, 1.2).square()

    def loss(self, batches: Batches, rng: np.random.Generator) -> Tensor:
        """Both players' losses in one, each cut off from the other's weights."""
        rows = batches.draw(rng)
        labels = batches.labels(rows)
        real, made = batches.views(rows).sqrt(), self._roots(labels)
        judged = self._score(self.critic(torch.cat([real, made.detach()])), labels.repeat(2))
        frozen = {name: value.detach() for name, value in self.critic.named_parameters()}
        fooled = self._score(torch.func.functional_call(self.critic, frozen, made), labels)
        return ((1 - judged[:BATCH]).relu() + (1 + judged[BATCH:]).relu() - fooled).mean()

    def _roots(self, labels: Tensor) -> Tensor:
        noise = torch.randn(len(labels), _CODE, device=labels.device)
        code = torch.cat([noise, 3 * functional.one_hot(labels, self.classes)], dim=1)
        # The sky is exactly zero, which only a rectifier can draw.
        return functional.leaky_relu(self.generator(code) / 4, 0.01)

    @staticmethod
    def _score(scores: Tensor, labels: Tensor) -> Tensor:
        return scores[:, -1] + scores.gather(1, labels[:, None])[:, 0]
