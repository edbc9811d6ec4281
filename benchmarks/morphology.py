"""Train the shipped classifier, or test the MiraBest recipe."""

import argparse
import tempfile
from pathlib import Path

import morphology_data as data
import numpy as np

from radiosift.evaluate.classes import validate_classifier
from radiosift.morphology.classifier import Classifier
from radiosift.morphology.sample import open_sample
from radiosift.training.class_recipe import ClassRecipe
from radiosift.training.classifier import train_classifier

CREDIT = (
    "RadioGalaxyDataset (Griese et al. 2023, MIT), with labels by Gendre et al., Capetti et al., "
    "Baldi et al., Proctor, and Miraghaei & Best; its 400 test sources are left out",
    "Its images are from the FIRST survey (Becker, White & Helfand 1995), and are for scholarly, "
    "educational and private non-commercial use",
    "simulated-compact.npz holds 80 faint, unclipped sources from benchmarks/morphology_data.py",
)


def shipped(out, threads):
    simulated = Path(tempfile.gettempdir(), "simulated-compact.npz")
    np.savez(simulated, images=data.compact_sources(80, seed=0), labels=["compact"] * 80)
    recipe = ClassRecipe(
        inputs=(data.GALAXIES, simulated),
        network="polar,residual",
        members=5,
        steps=1500,
        credit=CREDIT,
    )
    print(train_classifier(out, threads=threads, **vars(recipe)).training)
    simulated.unlink()


def mirabest(out, threads):
    images = (Path(f"{data.MIRABEST}:flux"),)
    accuracies = []
    for seed in range(3):
        recipe = ClassRecipe(
            inputs=images,
            where=("split=train", *data.CONFIDENT),
            network="polar",
            members=2,
            steps=450,
            seed=seed,
        )
        train_classifier(out / f"seed{seed}", threads=threads, **vars(recipe))
        model, test = Classifier(out / f"seed{seed}"), ("split=test", *data.CONFIDENT)
        accuracies.append(validate_classifier(model, open_sample(images), test, threads).accuracy)
        print(f"Seed {seed}: {accuracies[-1]:.2%}", flush=True)
    print(f"Mean {np.mean(accuracies):.2%}, standard deviation {np.std(accuracies, ddof=1):.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=("shipped", "mirabest"))
    parser.add_argument("out", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    {"shipped": shipped, "mirabest": mirabest}[options.model](options.out, options.threads)
