"""How reliable the default catalogue is when a cube holds few, bright or unusual sources."""

import argparse
from dataclasses import replace

import numpy as np
from plain_gaussians import PlainGaussians

import radiosift
from radiosift.evaluate.matching import match, places
from radiosift.simulate import preset

SHAPE = (160, 256, 256)


def of_shapes(seed, shapes, **changes):
    mock = preset("ska", SHAPE, seed=seed, galaxies=100)
    population = replace(mock.population, shapes=shapes, width_kms=(30, 300), **changes)
    return replace(mock, population=population)


SKIES = {
    "5 discs": lambda seed: preset("ska", SHAPE, seed=seed, galaxies=5),
    "30 discs": lambda seed: preset("ska", SHAPE, seed=seed, galaxies=30),
    "10 plain Gaussians": lambda seed: PlainGaussians(seed, SHAPE, count=10),
    "100 bright discs": lambda seed: of_shapes(seed, ("disc",), faintest=12),
    "60 bright plain Gaussians": lambda seed: PlainGaussians(seed, SHAPE, count=60, faintest=12),
    "100 plain Gaussians": lambda seed: PlainGaussians(seed, SHAPE, count=100),
    "100 shells, tails and clumps": lambda seed: of_shapes(
        seed, ("shell", "tail", "clumps"), diameter_beams=3, faintest=5
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(1, 7))
    parser.add_argument("--model", help="a model folder, in place of the default")
    options = parser.parse_args()
    for name, make in SKIES.items():
        counts = []
        for mock in map(make, options.seeds):
            rows = radiosift.find(mock.hdu(), model=options.model).catalogue
            counts.append((len(rows), np.sum(match(places(rows), mock.truth) < 0)))
        rows, false = np.transpose(counts)
        print(
            f"{name:<30}{rows.sum():>5} rows, {1 - false.sum() / max(rows.sum(), 1):.1%} true; "
            f"{np.sum((false <= 1) | (false <= 0.08 * rows))} of {len(rows)} cubes have at most "
            f"one false row or are 92% true; false rows {false.tolist()}",
            flush=True,
        )


if __name__ == "__main__":
    main()
