"""The cost of loading and exporting a results folder, and what measurements.npz adds to a search.

The long list of a cube is measured at random places, since a mock with that many galaxies would
take hours to make.
"""

import argparse
import io
import sys
import time
from pathlib import Path

import numpy as np
from astropy.table import Table
from speed import measure

import radiosift
from radiosift.api.measurements import Measurements

CASES = {
    "small cube": ({"kind": "ska", "size": 320, "channels": 400}, 0),
    "long cube list": ({"kind": "ska", "size": 320, "channels": 400}, 20_000),
    "small image": ({"kind": "continuum", "size": 1024}, 0),
    "crowded image": ({"kind": "deep", "size": 2500}, 0),
}


def cpu_seconds(function, repeats=3):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        function()
        times.append(time.process_time() - started)
    return min(times)


def time_case(name, work, mock, targets):
    path, folder, out = (work / f"{name}{end}" for end in (".fits", " results", " export"))
    radiosift.mock(**mock).write(path, overwrite=True)
    sides = np.array(radiosift.open_cube(path).shape[::-1])
    places = np.random.default_rng(0).uniform(0, sides - 1, (targets, 3))
    at = Table(places, names=list("xyz")) if targets else None
    started = time.process_time()
    (result := radiosift.find(path, at=at, threads=1)).write(folder, overwrite=True)
    search = time.process_time() - started

    def export(**options):
        return cpu_seconds(lambda: radiosift.export(folder, out, overwrite=True, **options), 1)

    def process(*words):
        return measure([sys.executable, *map(str, words)], 2).cpu

    stored = Measurements(radiosift.load(folder).search, result.ids)
    command = ["-m", "radiosift", "export", folder, "-o", out, "--overwrite"]
    figures = {
        "find and write": search,
        "of which measurements.npz": cpu_seconds(lambda: stored.write(io.BytesIO(), result.run)),
        "load": cpu_seconds(lambda: radiosift.load(folder)),
        "load, whole process": process("-c", f"import radiosift; radiosift.load({str(folder)!r})"),
        "export of FITS tables": export(products="fits"),
        "the same, whole command": process(*command, "--products", "fits"),
        "export at reliability 0.8": export(reliability=0.8),
        "the same, as a command": process(*command, "--reliability", 0.8),
    }
    sizes = {each.name: each.stat().st_size for each in folder.iterdir()}
    result.catalogue[1:].write(folder / "catalogue.ecsv", overwrite=True)
    figures["load after an edit"] = cpu_seconds(lambda: radiosift.load(folder))
    (folder / "measurements.npz").unlink()
    figures["load without measurements"] = cpu_seconds(lambda: radiosift.load(folder))
    share = sizes["measurements.npz"] / sum(sizes.values())
    print(
        f"{name}: {len(result.ids):,} rows, {sum(sizes.values()) / 1e6:.1f} MB, {share:.0%} stored"
    )
    for label, seconds in figures.items():
        print(f"  {label:28}{seconds:7.2f} CPU s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="folder for mocks and results")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.cases:
        time_case(name, options.work, *CASES[name])


if __name__ == "__main__":
    main()
