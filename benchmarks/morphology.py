"""Train the shipped classifier, or test the MiraBest recipe."""

import argparse
from pathlib import Path

import morphology_data as data
import numpy as np
from morphology_simulated import write_galaxies

from radiosift import train_classifier, validate
from radiosift.models.card import CARD

CREDIT = (
    "RadioGalaxyDataset (Griese et al. 2023, MIT), with labels by Gendre et al., Capetti et al., "
    "Baldi et al., Proctor, and Miraghaei & Best; its 400 test sources are left out",
    "Its images are from the FIRST survey (Becker, White & Helfand 1995), and are for scholarly, "
    "educational and private non-commercial use",
    "The simulated sources are from benchmarks/morphology.py",
)


def shipped(out, threads):
    """Work in progress is kept beside `out`, so the same command goes on after a stop."""
    work = out.with_name(f"{out.name}-work")
    work.mkdir(exist_ok=True)
    galaxies, compact = work / "simulated-galaxies.npz", work / "simulated-compact.npz"
    pretrained = work / "pretrained"
    if not (pretrained / CARD).exists():
        write_galaxies(galaxies, 24_000, seed=0)
        np.savez(compact, images=data.compact_sources(80, seed=0), labels=["compact"] * 80)
        networks = "polar,polar,residual,polar"
        train_classifier(
            pretrained, galaxies, network=networks, members=4, steps=2500, threads=threads
        )
    card = train_classifier(
        out, [data.GALAXIES, compact], start=pretrained, members=8, credit=CREDIT, threads=threads
    )
    print(card.training)


def mirabest(out, threads):
    images, accuracies = f"{data.MIRABEST}:flux", []
    for seed in range(3):
        model, taught = out / f"seed{seed}", ("split=train", *data.CONFIDENT)
        options = {"network": "polar", "members": 2, "steps": 450, "seed": seed}
        train_classifier(model, images, where=taught, threads=threads, **options)
        scores = validate(model, images, where=("split=test", *data.CONFIDENT), threads=threads)
        accuracies.append(scores.accuracy)
        print(f"Seed {seed}: {accuracies[-1]:.2%}", flush=True)
    print(f"Mean {np.mean(accuracies):.2%}, standard deviation {np.std(accuracies, ddof=1):.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=("shipped", "mirabest"))
    parser.add_argument("out", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    {"shipped": shipped, "mirabest": mirabest}[options.model](options.out, options.threads)
