"""Train the model that joins Gaussians into sources.

python -m radiosift.training.continuum.association OUT continuum-templates morphology
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from radiosift.models.card import ASSOCIATION, ModelCard
from radiosift.models.networks.association import AssociationNetwork
from radiosift.training.continuum.pairs import LinkingField, PairExamples
from radiosift.training.loop import Job, Schedule, fit
from radiosift.training.mock_examples import PairMocks, make_examples
from radiosift.training.recipe import FIRST_TERMS
from radiosift.training.storing import start_torch, train_and_store, work_folder

_BATCH, _VALIDATION_EVERY = 2048, 10
_DRAFT_SHORTER = 4
# For `linking.by_model`. Chosen on validation mocks and on EMU's training split; the last also with
# the bright radio galaxies of the real images in view.
_DETAILS = {
    "model_weight": 0.8,
    "link_log_odds": 0.3,
    "field_weight": 2.0,
    "usual_paired_share": 0.15,
    "detached_log_odds": -2.5,
    "doubt_weight": 0.2,
}
_TEMPLATE_TERMS = (
    "3C radio galaxies from the SKA Science Data Challenge 2 simulator, "
    "github.com/PhilippaHartley/SKAO-SDC2, BSD-3-Clause; some are held out"
)


@dataclass(frozen=True)
class AssociationRecipe:
    """`templates` and `population` are folders of real galaxies, as for `train finder`."""

    templates: Path | None = None
    population: Path | None = None
    mocks: int = 2000
    steps: int = 4500


def train_association(
    out: Path, recipe: AssociationRecipe, threads: int | None = None
) -> ModelCard:
    """Make the mocks and train. After an interruption, the same call continues.

    A draft learns from faultless linkings. The model also learns from the draft's own.
    """
    threads, work = start_torch(threads), work_folder(out, recipe)
    mocks = PairMocks(recipe.templates, recipe.population)
    paths = make_examples(work / "examples", mocks, recipe.mocks, threads)
    fields = [LinkingField.load([path]) for path in paths]
    taught = _pairs(fields)
    draft = _job(*taught)
    fit(draft, recipe.steps // _DRAFT_SHORTER, work / "draft.safetensors", lambda _: None)

    @torch.no_grad()
    def pupil(evidence: np.ndarray) -> np.ndarray:
        return draft.network(torch.from_numpy(evidence))[:, 0].numpy()

    examples, held = _pairs(fields, pupil)
    job = _job(PairExamples.join([taught[0], examples]), held)
    folders = [each.name for each in (recipe.templates, recipe.population) if each]
    command = f"python -m {__spec__.name} {out.resolve().name} {' '.join(folders)}"
    data = ["Images from radiosift's simulator"]
    data += [_TEMPLATE_TERMS] * bool(recipe.templates) + [FIRST_TERMS] * bool(recipe.population)
    card = {
        "architecture": ASSOCIATION,
        "details": _DETAILS,
        "training": {"command": command, "data": data},
    }
    return train_and_store(out, job, recipe.steps, lambda: card, lambda *_: None)


def _pairs(
    fields: list[LinkingField], pupil: Callable[[np.ndarray], np.ndarray] | None = None
) -> tuple[PairExamples, PairExamples]:
    """The pairs to train on, and those of the mocks that are kept for validation."""
    examples: list[PairExamples] = []
    held: list[PairExamples] = []
    for number, field in enumerate(fields):
        pairs = field.pairs(np.random.default_rng(number), pupil)
        (examples if number % _VALIDATION_EVERY else held).extend(pairs)
    return PairExamples.join(examples), PairExamples.join(held)


def _job(examples: PairExamples, held: PairExamples) -> Job:
    network = AssociationNetwork(examples.evidence.shape[1])

    def loss(batch: PairExamples) -> Tensor:
        device = next(network.parameters()).device
        evidence, linked = (
            torch.from_numpy(each).to(device).float() for each in vars(batch).values()
        )
        return functional.binary_cross_entropy_with_logits(network(evidence)[:, 0], linked)

    return Job(
        network=network,
        inputs={"evidence": examples.evidence.shape[1:]},
        learning_rate=5e-3,
        batch_loss=lambda rng: loss(examples[rng.integers(len(examples), size=_BATCH)]),
        validation_loss=lambda: loss(held).item(),
        test=lambda: {"pairs": len(examples)},
        schedule=Schedule(weight_decay=0.1, checks=12, keep_best=False),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder for the model")
    parser.add_argument("templates", type=Path, help="the folder of 3C radio galaxies")
    parser.add_argument("population", type=Path, help="the folder that holds mirabest.npz")
    given = parser.parse_args()
    train_association(given.out, AssociationRecipe(given.templates, given.population))
