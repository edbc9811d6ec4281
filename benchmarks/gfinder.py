"""radiosift beside gfinder's method, on the same runtime and cores.

`depth` trains a baseline for each discard level on one mock and searches another. `speed` times
them on planes of the large file of jpeg2000.py.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import jpeg2000
import mocks
import numpy as np

import radiosift
from radiosift.evaluate.labels import Labelled
from radiosift.evaluate.matching import places
from radiosift.evaluate.validation import compare
from radiosift.simulate import preset


def baseline(work: Path, discard: int, threads: int | None) -> Path:
    """Trained on galaxies that show in single channels, each labelled in its brightest."""
    folder = work / f"gfinder_discard{discard}"
    if not (folder / "card.json").exists():
        mock = preset("askap", seed=4, galaxies=900)
        mock = replace(mock, population=replace(mock.population, faintest=20.0))
        case = mocks.stored(mock, "askap", work / "askap_training.fits")
        cube, labels = radiosift.open_cube(case.path), case.truth["x", "y", "z"]
        for row, half in zip(labels, case.truth["w50"].value / 8, strict=True):
            x, y, low = round(row["x"]), round(row["y"]), max(round(row["z"] - half), 0)
            window = (
                slice(low, round(row["z"] + half) + 1),
                slice(y - 2, y + 3),
                slice(x - 2, x + 3),
            )
            row["z"] = low + np.argmax(
                np.convolve(cube.read(window).sum(axis=(1, 2)), [1] * 5, "same")
            )
        labels.write(work / "askap_labels.ecsv", overwrite=True)
        options = {"labels": work / "askap_labels.ecsv", "discard": discard, "threads": threads}
        radiosift.train_finder(folder, case.path, architecture="gfinder", **options)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=("depth", "speed"))
    parser.add_argument("work", type=Path)
    parser.add_argument("--discards", nargs="+", type=int, default=(0, 1, 2))
    parser.add_argument("--planes", type=int, default=16, help="that each baseline is timed on")
    parser.add_argument("--distinct", type=int, default=96, help="planes in the large file")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    models = {"radiosift": None}
    models |= {
        f"gfinder, discard {n}": baseline(options.work, n, options.threads)
        for n in options.discards
    }
    if options.job == "depth":
        case = mocks.case(options.work, "askap", 1)
        for name, model in models.items():
            result = radiosift.find(case.path, model=model, threads=options.threads)
            print(
                name, repr(compare(result, Labelled(result.cube, places(case.truth)))), flush=True
            )
        return
    path = jpeg2000.large_file(
        argparse.Namespace(
            folder=options.work, quick=False, channels=None, distinct=options.distinct
        )
    )
    for name, model in models.items():
        planes = options.planes if model else 96
        started = time.perf_counter()
        result = radiosift.find(
            path, model=model, region=f"z=:{planes - 1}", threads=options.threads
        )
        seconds = time.perf_counter() - started
        # gfinder itself makes no noise model and measures nothing, so neither is held against it.
        seconds = result.run["seconds"]["heat map"] if model else seconds
        print(f"{name:<20}{seconds / planes:7.3f} s a plane, over {planes} planes", flush=True)


if __name__ == "__main__":
    main()
