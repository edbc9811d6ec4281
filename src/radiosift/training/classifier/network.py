"""The job of training a classifier's network."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from radiosift.errors import InputError
from radiosift.execution.workers import Progress
from radiosift.models.card import WEIGHTS
from radiosift.models.networks.classifier import Design, Ensemble
from radiosift.morphology.classifier import FEATURE_MODELS, UNFAMILIAR, Classifier
from radiosift.training.classifier import losses as class_losses
from radiosift.training.classifier.batches import Batches
from radiosift.training.classifier.calibration import HeldOut
from radiosift.training.classifier.examples import UNLABELLED, ClassExamples
from radiosift.training.classifier.generative import Autoencoder, Gan
from radiosift.training.classifier.recipe import (
    AUTOENCODER,
    FIXMATCH,
    IMAGENET,
    SIAMESE,
    ClassRecipe,
)
from radiosift.training.loop import Job, Schedule, fit

_RATE, _TUNING_RATE, _IMAGENET_RATE, _GAN_RATE = 0.015, 0.005, 0.001, 0.002
# Validation sets are small, so the check that did best is mostly luck. The last is kept.
_SCHEDULE = Schedule(
    warm_up_steps=30, checks=6, weight_decay=0.25, momentum=0.9, keep_best=False, muon_kernels=True
)
_JUDGED_AT_ONCE = 32


class NetworkTraining:
    """Builds the network as the recipe says. `job` then runs any pretraining."""

    def __init__(self, examples: ClassExamples, recipe: ClassRecipe) -> None:
        self._examples, self._recipe = examples, recipe
        start = Classifier(recipe.starting_model) if recipe.starting_model else None
        self.design = _design(examples, recipe, start)
        torch.manual_seed(recipe.seed)
        self.network = Ensemble(self.design, pretrained=recipe.start == IMAGENET)
        if recipe.starting_model and start:
            _inherit(self.network, recipe.starting_model, start, examples)
        for kernel in self.network.parameters():
            if kernel.ndim == 4:
                kernel.data = kernel.data.contiguous(memory_format=torch.channels_last)
        self._held = examples.held_out(recipe.members, recipe.seed)
        fovea, kinds = self.network.fovea, recipe.augmentation
        self._batches = [Batches(examples, held, fovea, kinds) for held in self._held]

    def job(self, work: Path, report: Progress) -> Job:
        recipe, losses = self._recipe, []
        self.network.to("cuda" if torch.cuda.is_available() else "cpu")
        for number, (member, batches) in enumerate(
            zip(self.network.voters, self._batches, strict=True)
        ):
            learn: Callable[..., Tensor] = class_losses.supervised
            if recipe.start == AUTOENCODER:
                self._pretrain(Autoencoder(member), number, work, report)
            if recipe.method in (FIXMATCH, SIAMESE):
                learn = getattr(class_losses, recipe.method)
            elif "gan" in recipe.augmentation:
                gan = Gan(self.design.classes, self.design.bands)
                self._pretrain(gan, number, work, report)
                learn = partial(learn, gan=gan)
            losses.append(partial(learn, member, batches))
        inputs = {"pictures": self._examples.pictures.shape[1:]}
        tuned = _TUNING_RATE if recipe.starting_model else _RATE
        return Job(
            network=self.network,
            inputs=inputs | ({"numbers": (self.design.numbers,)} if self.design.numbers else {}),
            learning_rate=_IMAGENET_RATE if recipe.start == IMAGENET else tuned,
            batch_loss=lambda rng: self._seeded(losses, rng),
            validation_loss=lambda: self.held_out().loss(),
            test=dict,
            # Muon's matrix products would take most of the time of a large network's step.
            schedule=replace(_SCHEDULE, muon_kernels=not self.design.network.startswith("timm:")),
        )

    @torch.no_grad()
    def held_out(self) -> HeldOut:
        """Each member's answers on the sources that it was denied."""
        rows, scores = [np.zeros(0, int)], [np.zeros((0, self.design.classes))]
        for number, batches in enumerate(self._batches):
            if self._recipe.method == SIAMESE:
                class_losses.place_prototypes(self.network.voters[number], batches)
            denied = np.flatnonzero(self._held[number] & (self._examples.labels != UNLABELLED))
            for start in range(0, len(denied), _JUDGED_AT_ONCE):
                rows.append(some := denied[start : start + _JUDGED_AT_ONCE])
                views = self.network.views(batches.pictures(some))
                scores.append(self.network.vote(number, views, batches.numbers(some)).cpu().numpy())
        balance = "balance" in self._recipe.augmentation
        return HeldOut(self._examples, np.concatenate(rows), np.concatenate(scores), balance)

    def _seeded(self, losses: list[partial[Tensor]], rng: np.random.Generator) -> Tensor:
        """The loop's random numbers depend on the step alone, so mix in the recipe's seed."""
        rng = np.random.default_rng([self._recipe.seed, int(rng.integers(2**32))])
        torch.manual_seed(int(rng.integers(2**32)))
        return torch.stack([loss(rng) for loss in losses]).mean()

    def _pretrain(
        self, helper: Autoencoder | Gan, number: int, work: Path, report: Progress
    ) -> None:
        """For as many steps as the classifier gets."""
        is_gan, steps = isinstance(helper, Gan), self._recipe.steps
        name, loss = type(helper).__name__.lower(), partial(helper.loss, self._batches[number])
        job = Job(
            network=helper.to(self.network.fovea.grid.device),
            inputs={},
            learning_rate=_GAN_RATE if is_gan else _RATE,
            batch_loss=lambda rng: self._seeded([loss], rng),
            validation_loss=lambda: 0.0,
            test=dict,
            # Momentum makes two rivals circle each other.
            schedule=replace(_SCHEDULE, momentum=0.5) if is_gan else _SCHEDULE,
        )
        fit(job, steps, work / f"{name}{number}.safetensors", lambda at: report(name, at, steps))


def _design(examples: ClassExamples, recipe: ClassRecipe, start: Classifier | None) -> Design:
    network = recipe.network or (
        "timm:resnet18.a1_in1k" if recipe.start == IMAGENET else "residual"
    )
    norm = recipe.batch_norm
    if start:
        network, norm = start.card.details["network"], start.card.details.get("batch_norm", True)
        if network in FEATURE_MODELS:
            raise InputError(f"{recipe.start} is no network, so it cannot be fine-tuned.")
        # Each member copies one of the stored ones, in turn.
        names, stored = network.split(","), start.card.details["members"]
        if recipe.network not in (None, network):
            raise InputError(f"{recipe.start} is a {network} network. Drop --network.")
        network = ",".join(names[each % stored % len(names)] for each in range(recipe.members))
    return Design(
        network=network,
        classes=len(examples.classes),
        bands=examples.pictures.shape[1],
        numbers=len(examples.scales),
        members=recipe.members,
        dropout=recipe.dropout,
        batch_norm=norm,
    )


def _inherit(network: Ensemble, folder: Path, start: Classifier, examples: ClassExamples) -> None:
    """Copy the trunks, and the head's row for each class that has the same name."""
    details = start.card.details
    try:
        stored = load_file(folder / WEIGHTS)
    except (OSError, SafetensorError):
        raise InputError(f"{folder / WEIGHTS} is missing or damaged. Copy it again.") from None
    same_inputs = details["bands"] == examples.pictures.shape[1] and not (
        details["numbers"] or examples.scales
    )
    # Any row of the stored head after its classes is that of UNFAMILIAR.
    known = [*start.classes, UNFAMILIAR][: len(stored["members.0.head.bias"])]
    for number, member in enumerate(network.voters):
        prefix = f"members.{number % details['members']}."
        for band, trunk in enumerate(member.trunks):
            _load(trunk, stored, f"{prefix}trunks.{band % details['bands']}.")
        for row, name in enumerate(examples.classes):
            if same_inputs and name in known:
                for part, value in member.head.state_dict().items():
                    value[row] = stored[f"{prefix}head.{part}"][known.index(name)]


def _load(module: nn.Module, stored: dict[str, Tensor], prefix: str) -> None:
    module.load_state_dict({name: stored[prefix + name] for name in module.state_dict()})
