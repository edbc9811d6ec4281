"""Has a mock that is cut into nine fields, searched and merged, the rows of the whole mock?"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import radiosift
from radiosift.evaluate.merged_mocks import compare_rows
from radiosift.simulate.surveys import overlapping_fields

# How each mock is made, how it is cut, and the pixels or channels that neighbours share.
MOCKS = {
    "image": ({"kind": "continuum", "size": 2048}, (3, 3), 80),
    "cube": ({"kind": "ska", "size": 480, "channels": 400, "galaxies": 700}, (3, 3), 30),
    "windows": ({"kind": "ska", "size": 160, "channels": 3600, "galaxies": 700}, (9, 1, 1), 80),
}


def search(hdu, folder):
    if not folder.exists():
        radiosift.find(hdu, threads=1).write(folder, products="catalogue")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mocks", nargs="*", default=list(MOCKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102])
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the searches")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.mocks:
            recipe, counts, overlap = MOCKS[name]
            totals = []
            for seed in options.seeds:
                home = (options.keep or Path(scratch)) / f"{name}-{seed}"
                mock = radiosift.mock(**recipe, seed=seed)
                hdu = mock.hdu()
                whole = radiosift.merge(search(hdu, home / "whole")).catalogue
                fields = enumerate(overlapping_fields(hdu, counts, overlap))
                merged = radiosift.merge(search(each, home / f"{n}") for n, each in fields)
                totals.append(compare_rows(merged.catalogue, whole, hdu.header))
                print(name, seed, totals[-1], flush=True)
            print(name, {key: int(np.sum([each[key] for each in totals])) for key in totals[0]})


if __name__ == "__main__":
    main()
