"""Train the model that joins Gaussians into sources.

python -m radiosift.training.continuum.association OUT continuum-templates morphology
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from radiosift.models.card import ASSOCIATION, ModelCard
from radiosift.models.networks.association import AssociationNetwork
from radiosift.training.continuum.pairs import PairExamples
from radiosift.training.loop import Job, Schedule
from radiosift.training.mock_examples import PairMocks, make_examples
from radiosift.training.recipe import FIRST_TERMS
from radiosift.training.storing import start_torch, train_and_store, work_folder

_BATCH, _VALIDATION_EVERY = 2048, 10
# It doubles the odds of every link. Chosen on validation mocks and on EMU's training split.
_LINKED_WEIGHT = 2.0
# For groups that do not meet, and would make a complex source. In that split, far more of those are
# unrelated than in the mocks.
_DETAILS = {"detached_log_odds": -2.0}
_TEMPLATE_TERMS = (
    "3C radio galaxies from the SKA Science Data Challenge 2 simulator, "
    "github.com/PhilippaHartley/SKAO-SDC2, BSD-3-Clause; some are held out"
)


@dataclass(frozen=True)
class AssociationRecipe:
    """`templates` and `population` are folders of real galaxies, as for `train finder`."""

    templates: Path | None = None
    population: Path | None = None
    mocks: int = 3200
    steps: int = 6000


def train_association(
    out: Path, recipe: AssociationRecipe, threads: int | None = None
) -> ModelCard:
    """Make the mocks and train. After an interruption, the same call continues."""
    threads, folder = start_torch(threads), work_folder(out, recipe) / "examples"
    mocks = PairMocks(recipe.templates, recipe.population)
    paths = list(make_examples(folder, mocks, recipe.mocks, threads))
    paths = [path for path in paths if len(PairExamples.load([path]))]
    held = PairExamples.load(paths[::_VALIDATION_EVERY])
    examples = PairExamples.load([path for n, path in enumerate(paths) if n % _VALIDATION_EVERY])
    network = AssociationNetwork(examples.evidence.shape[1])

    def loss(batch: PairExamples) -> Tensor:
        device = next(network.parameters()).device
        evidence, linked = (
            torch.from_numpy(each).to(device).float() for each in vars(batch).values()
        )
        return functional.binary_cross_entropy_with_logits(
            network(evidence)[:, 0], linked, pos_weight=linked.new_tensor(_LINKED_WEIGHT)
        )

    def batch_loss(rng: np.random.Generator) -> Tensor:
        return loss(examples[rng.integers(len(examples), size=_BATCH)])

    job = Job(
        network=network,
        inputs={"evidence": examples.evidence.shape[1:]},
        learning_rate=5e-3,
        batch_loss=batch_loss,
        validation_loss=lambda: loss(held).item(),
        test=lambda: {"pairs": len(examples)},
        schedule=Schedule(weight_decay=0.1, checks=12, keep_best=False),
    )
    folders = [each.name for each in (recipe.templates, recipe.population) if each]
    command = f"python -m {__spec__.name} {out.resolve().name} {' '.join(folders)}"
    data = ["Images from radiosift's simulator"]
    data += [_TEMPLATE_TERMS] * bool(recipe.templates) + [FIRST_TERMS] * bool(recipe.population)
    fields = {
        "architecture": ASSOCIATION,
        "details": _DETAILS,
        "training": {"command": command, "data": data},
    }
    return train_and_store(out, job, recipe.steps, lambda: fields, lambda *_: None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder for the model")
    parser.add_argument("templates", type=Path, help="the folder of 3C radio galaxies")
    parser.add_argument("population", type=Path, help="the folder that holds mirabest.npz")
    given = parser.parse_args()
    train_association(given.out, AssociationRecipe(given.templates, given.population))
